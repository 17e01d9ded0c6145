"""Class scores from the nearest stored rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.labels import indicator
from .._data.neighbours import nearest, nearest_by_cosine, unit_rows
from .._typing import Array
from .base import Operator
from .linear import softmax
from .rows import StoredRows


@dataclass(frozen=True, eq=False)
class NeighbourVote(Operator):
    """The weighted vote of the ``count`` nearest rows."""

    rows: StoredRows
    codes: Array
    weights: Array
    n_classes: int
    count: int
    # Each later row is this much further, so that their order decides ties, and not rounding.
    tie_slope: float

    def __call__(self, X: Array) -> Array:
        rows = self.rows()
        halves, shape = np.sum(rows**2, axis=1) / 2, (len(X), len(rows))
        found, _ = nearest(
            lambda batch: X[batch] @ rows.T - halves, shape, self.count, tie_slope=self.tie_slope
        )
        votes = np.zeros((len(X), self.n_classes))
        np.add.at(votes, (np.arange(len(X))[:, None], self.codes[found]), self.weights[found])
        return votes / votes.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class LabelSpreading(Operator):
    """Scores a row by its cosines to unit rows of both domains.

    The class centres and the nearest source rows vote, half each. The nearest target rows' scores
    then get the weight ``spread``. A row that is one of the target's keeps its scores.
    """

    source: StoredRows
    codes: Array
    target: StoredRows
    scores: Array
    n_voters: int
    n_neighbours: int
    temperature: float
    spread: float
    # The cosine above which two rows are the same.
    same: float
    tie_slope: float

    @cached_property
    def _rows(self) -> tuple[Array, Array, Array]:
        """The source, the target, and the class centres over the temperature."""
        centres = unit_rows(indicator(self.codes, self.scores.shape[1]).T @ self.source())
        return self.source(), self.target(), centres.T / self.temperature

    def __call__(self, embedding: Array) -> Array:
        source, target, centres = self._rows
        rows = unit_rows(embedding)
        scores = softmax(rows @ centres)
        voters, _ = nearest_by_cosine(rows, source, self.n_voters, tie_slope=self.tie_slope)
        np.add.at(scores, (np.arange(len(rows))[:, None], self.codes[voters]), 1 / self.n_voters)
        scores /= 2
        count = max(self.n_neighbours, 1)
        found, cosines = nearest_by_cosine(rows, target, count, tie_slope=self.tie_slope)
        around = self.scores[found.T]
        if self.n_neighbours:
            scores += self.spread * (around.sum(axis=0) / count - scores)
        return np.where(cosines[:, :1] > self.same, around[0], scores)
