"""Move a batch's rows on to the source, each as its likely class has to move."""

from dataclasses import dataclass

import numpy as np

from .._data.rows import as_float
from .._typing import Array, Matrix
from .base import Operator
from .columns import Clip
from .ensemble import Ensemble
from .gate import DomainClassifier, active_classifier


@dataclass(frozen=True, eq=False)
class ClassOffsets(Operator):
    """A row x of probabilities p moves by sharpen(p * odds) @ offsets + slopes * x."""

    offsets: Array
    slopes: Array
    odds: Array

    def __call__(self, X: Array, probabilities: Array) -> Array:
        return sharpen(probabilities * self.odds) @ self.offsets + self.slopes * X


@dataclass(frozen=True, eq=False)
class CorrectBatch(Operator):
    """Gives the change in ``columns`` of the encoded rows."""

    classifier: Ensemble
    domain_classifier: DomainClassifier | None
    columns: Array
    clip: Clip
    offsets: ClassOffsets

    @property
    def width(self) -> int:
        return max(self.classifier.width, len(self.columns))

    def __call__(self, X: Matrix, *, is_marked: bool) -> Array:
        values = as_float(X[:, self.columns], keep_sparse=False)
        # A missing value stays missing, and a mark such as -999 that mark.
        changes = np.where(self.clip(values) == values, self.offsets(values, self.classifier(X)), 0)
        classifier = active_classifier(self.domain_classifier, is_marked=is_marked)
        return changes if classifier is None else classifier(X)[:, None] * changes


def sharpen(probabilities: Array) -> Array:
    return probabilities**2 / np.sum(probabilities**2, axis=1, keepdims=True)
