"""How unlike every known class a row is.

A row's strangeness is its distance to the source, against the usual distances around it, as in the
local outlier factor. A class that the source lacks is a cluster of strange rows, so the neighbours
have a say. The model's doubt is added, and held-out source rows turn the sum into a rank.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._committee.features import kernel_features
from ..._committee.steps import Steps, count_width, run_steps
from ..._committee.task import Task
from ..._data.neighbours import nearest
from ..._data.rows import spread_rows
from ..._typing import Array

# Of each domain, as the neighbours that rows are compared with.
_MAX_ROWS = 2500
_IN_SOURCE, _IN_BOTH = 5, 10
# Ranks among fewer source rows mean little.
FEWEST_HELD_OUT = 10
# The neighbours' share of a row's strangeness, and the weight of the log of the model's doubt.
# Both were chosen on the sets that benchmarks/studies.py scores.
_NEIGHBOURS_SAY, _DOUBT = 2 / 3, 0.25
# Squared distances under this count as equal, on features of unit total variance.
_SMALLEST_SQUARE = 1e-6


@dataclass(frozen=True)
class Novelty:
    """``steps`` take target rows to features. ``rows`` has the source's, and then the target's."""

    steps: Steps
    rows: Array
    # Each source row's log squared distance to its neighbours.
    spacings: Array
    # Of each of ``rows`` by itself.
    strangeness: Array
    # The held-out source rows' scores, sorted.
    reference: Array
    # The target's median. A shift makes a committee less sure of all rows, which is no novelty.
    usual_doubt: float

    @classmethod
    def fit(cls, task: Task, on_target: Array, scaled: bool) -> tuple[Self, Array] | None:
        """Give the sample's target rows' values too. ``scaled`` undoes a drift first."""
        sample = task.sample
        # Copies with different labels would be each other's neighbours.
        kept = spread_rows(np.sort(np.unique(sample.groups, return_index=True)[1]), _MAX_ROWS)
        places, held_out = task.baseline.held_out_at(sample.positions[kept])
        if len(places) < FEWEST_HELD_OUT:
            return None
        features, scaling = task.unlabelled.cached(kernel_features, scaled)
        base_map = features.base_map
        assert base_map is not None
        source, target = np.split(features.base_features, [sample.n_source])
        rows = np.vstack([source[kept], spread_rows(target, _MAX_ROWS)])
        spacings = _neighbours(source[kept], source[kept], _IN_SOURCE)[0]
        strangeness, neighbours = _strangeness(rows, rows, spacings)
        doubt = _doubt(held_out) - np.median(_doubt(held_out))
        scores = np.sort(_score(strangeness[places], strangeness[neighbours[places]], doubt))
        usual_doubt = float(np.median(_doubt(on_target)))
        found = cls(
            task.from_given_rows((*scaling, base_map)),
            rows,
            spacings,
            strangeness,
            scores,
            usual_doubt,
        )
        if len(target) > _MAX_ROWS:
            return found, found._rank(*_strangeness(target, rows, spacings), on_target)
        return found, found._rank(strangeness[len(kept) :], neighbours[len(kept) :], on_target)

    @property
    def width(self) -> int:
        return max(count_width([self.steps]), len(self.rows))

    def __call__(self, X: Any, probabilities: Array) -> Array:
        features = run_steps([self.steps], X)[0]
        return self._rank(*_strangeness(features, self.rows, self.spacings), probabilities)

    def _rank(self, strangeness: Array, neighbours: Array, probabilities: Array) -> Array:
        doubt, count = _doubt(probabilities) - self.usual_doubt, len(self.reference)
        scores = _score(strangeness, self.strangeness[neighbours], doubt)
        values, ties = np.unique(self.reference, return_counts=True)
        ranks = np.interp(scores, values, np.cumsum(ties) - ties / 2)
        # Past the strangest source row, the last half of a rank keeps the rows in order.
        excess = np.maximum(scores - values[-1], 0)
        return (ranks + (count - ranks) * excess / (1 + excess)) / count


def _strangeness(queries: Array, rows: Array, spacings: Array) -> tuple[Array, Array]:
    """Give each query's strangeness by itself, and its neighbours among both domains' rows."""
    distance, nearest_source = _neighbours(queries, rows[: len(spacings)], _IN_SOURCE)
    spacing, neighbours = _neighbours(queries, rows, _IN_BOTH)
    return distance - (spacing + spacings[nearest_source].mean(axis=1)) / 2, neighbours


def _score(strangeness: Array, of_neighbours: Array, doubt: Array) -> Array:
    return (
        strangeness + _NEIGHBOURS_SAY * (of_neighbours.mean(axis=1) - strangeness) + _DOUBT * doubt
    )


def _doubt(probabilities: Array) -> Array:
    return np.log(1.001 - probabilities.max(axis=1))


def _neighbours(queries: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """Give the log of the mean squared distance to the nearest rows, and which they are.

    A query that is one of the rows is not its own neighbour.
    """
    count, lengths = min(count, len(rows) - 1), np.sum(rows**2, axis=1)
    found, closeness = nearest(
        lambda batch: 2 * queries[batch] @ rows.T - lengths,
        (len(queries), len(rows)),
        count + 1,
        tie_slope=1e-13,
    )
    squares = np.maximum(np.sum(queries**2, axis=1, keepdims=True) - closeness, 0)
    is_own = squares[:, :1] < 1e-9
    squares, found = (np.where(is_own, each[:, 1:], each[:, :-1]) for each in (squares, found))
    return np.log(squares.mean(axis=1) + _SMALLEST_SQUARE), found
