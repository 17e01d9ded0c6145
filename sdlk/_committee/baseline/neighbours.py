"""The nearest source rows' vote, which stands in for the trees in a quick baseline."""

from dataclasses import dataclass

import numpy as np

from ..._data.neighbours import nearest
from ..._typing import Array
from ..steps import Steps
from .training import TrainingSet

_VOTERS = 10


@dataclass(frozen=True)
class Neighbours:
    rows: Array
    codes: Array
    weights: Array
    n_classes: int

    def __call__(self, X: Array) -> Array:
        # The count shrinks with the classes: a class of one row cannot win ten votes.
        count = max(1, min(_VOTERS, len(self.rows) // self.n_classes // 2))
        halves, shape = np.sum(self.rows**2, axis=1) / 2, (len(X), len(self.rows))
        found = nearest(lambda b: X[b] @ self.rows.T - halves, shape, count, tie_slope=1e-11)[0]
        votes = np.zeros((len(X), self.n_classes))
        np.add.at(votes, (np.arange(len(X))[:, None], self.codes[found]), self.weights[found])
        return votes / votes.sum(axis=1, keepdims=True)


def fit_neighbours(training: TrainingSet, is_fold: bool) -> Steps:
    labels = training.labels
    return (Neighbours(training.rows.numbers, labels.values, training.weights, labels.n_classes),)
