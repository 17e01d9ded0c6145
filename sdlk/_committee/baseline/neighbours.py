"""The nearest source rows' vote, which stands in for the trees in a quick baseline."""

from ..._data.neighbours import TIE_SLOPE
from ..._ops import NeighbourVote, Steps, StoredRows
from .training import TrainingSet

_VOTERS = 10


def fit_neighbours(training: TrainingSet, is_fold: bool) -> Steps:
    rows, labels = StoredRows(training.rows.numbers), training.labels
    # The count shrinks with the classes: a class of one row cannot win ten votes.
    count = max(1, min(_VOTERS, len(rows) // labels.n_classes // 2))
    return (
        NeighbourVote(rows, labels.values, training.weights, labels.n_classes, count, TIE_SLOPE),
    )
