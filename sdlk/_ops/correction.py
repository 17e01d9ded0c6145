"""Remove a batch effect. A row's correction depends on its values alone, never on its label."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.rows import as_float
from .._typing import Array, Matrix
from .base import Operator
from .columns import Clip
from .ensemble import Ensemble
from .gate import DomainClassifier, active_classifier
from .models import softmax


@dataclass(frozen=True, eq=False)
class NewStates(Operator):
    """Returns, from 0 to 1, how far each row is of a state that the reference lacks.

    Rows are compared with the centres of the batch's clusters, along some ``axes``.
    """

    # Of shapes (n_columns,) and (n_columns, n_axes).
    mean: Array
    axes: Array
    # Of shapes (n_clusters, n_axes) and (n_clusters,).
    centres: Array
    is_new: Array
    # The variance of a cluster along one axis.
    variance: float

    def __call__(self, X: Array) -> Array:
        rows = np.nan_to_num(X - self.mean) @ self.axes
        closeness = rows @ self.centres.T - np.sum(self.centres**2, axis=1) / 2
        return softmax(closeness / self.variance) @ self.is_new


@dataclass(frozen=True, eq=False)
class ClassOffsets(Operator):
    """A row x of memberships m = sharpen(p * odds) moves by m @ offsets + slopes * x.

    ``slopes`` may have a row for each class too. With ``new_states``, both have a last row, the
    batch's common correction, for the rows of no known class.
    """

    offsets: Array
    slopes: Array
    odds: Array
    new_states: NewStates | None = None

    def __call__(self, X: Array, probabilities: Array) -> Array:
        memberships = sharpen(probabilities * self.odds)
        if self.new_states is not None:
            is_new = self.new_states(X)[:, None]
            memberships = np.hstack([(1 - is_new) * memberships, is_new])
        slopes = self.slopes if self.slopes.ndim == 1 else memberships @ self.slopes
        return memberships @ self.offsets + slopes * X


@dataclass(frozen=True, eq=False)
class LinearOffsets(Operator):
    """A row x moves by offsets + slopes * x + (x - mean) @ left @ right.

    The last term reads the row's covariates off its values, where the batch effect depends on them.
    """

    offsets: Array
    slopes: Array
    mean: Array
    # Of shapes (n_columns, rank) and (rank, n_columns).
    left: Array
    right: Array

    def __call__(self, X: Array) -> Array:
        return (
            self.offsets + self.slopes * X + np.nan_to_num(X - self.mean) @ self.left @ self.right
        )


@dataclass(frozen=True, eq=False)
class CorrectBatch(Operator):
    """Returns the change in ``columns`` of the encoded rows."""

    # Predicts the classes for `ClassOffsets`. `LinearOffsets` needs none.
    classifier: Ensemble | None
    domain_classifier: DomainClassifier | None
    columns: Array
    clip: Clip
    offsets: Any
    # Marks those of ``columns`` in which a zero stays zero.
    keeps_zeros: Array | None = None
    # The user's columns that add up to ``total`` in each row, if any do.
    parts: Array | None = None
    total: float = 1.0

    @property
    def width(self) -> int:
        return max(1 if self.classifier is None else self.classifier.width, len(self.columns))

    def __call__(self, X: Matrix, *, is_marked: bool) -> Array:
        values = self.clip.as_missing(as_float(X[:, self.columns], keep_sparse=False))
        if self.classifier is None:
            changes = self.offsets(values)
        else:
            changes = self.offsets(values, self.classifier(X))
        # A missing value stays missing, and a mark such as -999 that mark.
        changes = np.where(np.isnan(values), 0, changes)
        classifier = active_classifier(self.domain_classifier, is_marked=is_marked)
        return changes if classifier is None else classifier(X)[:, None] * changes


def sharpen(probabilities: Array) -> Array:
    return probabilities**2 / np.sum(probabilities**2, axis=1, keepdims=True)
