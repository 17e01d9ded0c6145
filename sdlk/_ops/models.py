"""Small models: a logistic regression, nearest neighbours, and the user's own estimator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._data.labels import indicator
from .._data.neighbours import nearest, nearest_by_cosine, unit_rows
from .._data.tables import Table
from .._typing import Array, Matrix
from .._utils.parallel import call_fork_safely
from .base import Operator
from .rows import StoredRows


@dataclass(frozen=True, eq=False)
class SoftmaxLinear(Operator):
    """softmax(x @ weights + intercepts). A class that was never seen has an intercept of -inf."""

    weights: Array
    intercepts: Array

    def __call__(self, X: Matrix) -> Array:
        return softmax(X @ self.weights + self.intercepts)


def softmax(scores: Array) -> Array:
    """Normalise each row. SciPy's function checks its input for longer than one row takes."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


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
        halves = np.sum(rows**2, axis=1) / 2
        shape = (len(X), len(rows))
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
    # They are added to the centres' logits.
    log_priors: Array | float = 0.0

    @cached_property
    def _rows(self) -> tuple[Array, Array, Array]:
        """The source, the target, and the class centres over the temperature."""
        centres = unit_rows(indicator(self.codes, self.scores.shape[1]).T @ self.source())
        return self.source(), self.target(), centres.T / self.temperature

    def __call__(self, embedding: Array) -> Array:
        source, target, centres = self._rows
        rows = unit_rows(embedding)
        scores = softmax(rows @ centres + self.log_priors)
        voters, _ = nearest_by_cosine(rows, source, self.n_voters, tie_slope=self.tie_slope)
        np.add.at(scores, (np.arange(len(rows))[:, None], self.codes[voters]), 1 / self.n_voters)
        scores /= 2
        count = max(self.n_neighbours, 1)
        found, cosines = nearest_by_cosine(rows, target, count, tie_slope=self.tie_slope)
        around = self.scores[found.T]
        if self.n_neighbours:
            scores += self.spread * (around.sum(axis=0) / count - scores)
        return np.where(cosines[:, :1] > self.same, around[0], scores)


@dataclass(frozen=True, eq=False)
class UsersEstimator(Operator):
    """Gets the rows as the user gave them. ``classes`` is None for a regressor."""

    estimator: Any
    classes: Array | None
    takes_table = True

    def __call__(self, rows: Table) -> Array:
        if self.classes is None:
            predictions = call_fork_safely(self.estimator.predict, rows.given)
            return np.asarray(predictions, float).reshape(rows.shape[0], -1)
        # A frozen estimator may know classes that y lacks.
        places = np.asarray(self.estimator.classes_)[:, None] == self.classes
        found = call_fork_safely(self.estimator.predict_proba, rows.given) @ places
        if places.any(axis=1).all():
            return found
        found += 1e-12
        return found / found.sum(axis=1, keepdims=True)
