"""Tell the source's rows from the target's, and give each the model that fits it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._data.rows import Rows
from .._data.tables import as_table
from .._typing import Array, Input, Matrix
from .base import Operator


@dataclass(frozen=True, eq=False)
class RandomFeatures(Operator):
    """Some columns, scaled and added up into a few, and random Fourier features of those sums.

    With n rows of ``frequencies``, the i-th of ``columns`` goes into sum i mod n.
    """

    columns: Array
    factors: Array
    mean: Array
    frequencies: Array

    @cached_property
    def _folding(self) -> Matrix:
        places = self.columns, np.arange(len(self.columns)) % max(len(self.frequencies), 1)
        return sparse.csr_array((self.factors, places), (len(self.mean), len(self.frequencies)))

    def __call__(self, X: Matrix) -> Array:
        if isinstance(X, np.ndarray):
            folded = self._fold_dense(X)
        else:
            folded = (X @ self._folding).toarray() - self.mean @ self._folding
        phases = folded @ self.frequencies
        size = self.frequencies.shape[1] ** -0.5
        return np.concatenate([folded, size * np.cos(phases), size * np.sin(phases)], axis=1)

    def _fold_dense(self, X: Array) -> Array:
        scaled = (X - self.mean)[:, self.columns] * self.factors
        n_sums = len(self.frequencies)
        # A missing value speaks for neither domain.
        scaled[np.isnan(scaled)] = 0
        folded = scaled[:, :n_sums]
        for start in range(n_sums, scaled.shape[1], max(n_sums, 1)):
            part = scaled[:, start : start + n_sums]
            folded[:, : part.shape[1]] += part
        return folded


@dataclass(frozen=True, eq=False)
class DomainClassifier(Operator):
    """Gives each row the weight, from 0 to 1, of the target's treatment."""

    features: RandomFeatures
    # Of the log likelihood ratio, the target's over the source's.
    slopes: Array
    intercept: float
    # The log ratios between which a row goes from the source's treatment to the target's.
    ramp: tuple[float, float]
    # The sorted log ratios of rows that look like the source's, and were given as the target's.
    known: Array
    # Log ratios this near are one row's, whatever the rounding in earlier steps.
    same: float
    # Whether the target holds rows like the source's beside others, as from two instruments.
    is_mixed: bool

    @property
    def width(self) -> int:
        return len(self.slopes)

    def log_ratios(self, X: Matrix) -> Array:
        return self.features(X) @ self.slopes + self.intercept

    def __call__(self, X: Input) -> Array:
        logs = self.log_ratios(as_table(X).numbers)
        weights = np.interp(logs, self.ramp, (0, 1))
        below, above = (self.known.searchsorted(logs + step) for step in (-self.same, self.same))
        weights[above > below] = 1
        return weights

    def new_rows(self, target: Rows) -> Array:
        """Return the positions of the rows that mostly get the target's treatment."""
        return np.flatnonzero(target.map(lambda X: self(X)[:, None], 1, self.width) > 0.5)


@dataclass(frozen=True)
class Gate:
    """Mixes the source's model and a target's, row by row. It is put together for each call."""

    classifier: DomainClassifier
    source: Any
    target: Any

    @property
    def width(self) -> int:
        return max(self.classifier.width, self.source.width, self.target.width)

    def __call__(self, X: Input) -> Array:
        if not (weights := self.classifier(X)).any():
            return self.source(X)
        predictions = self.target(X)
        if len(rows := (weights < 1).nonzero()[0]):
            source = self.source(X[rows])
            predictions[rows] = source + weights[rows, None] * (predictions[rows] - source)
        return predictions


def active_classifier(
    classifier: DomainClassifier | None, *, is_marked: bool
) -> DomainClassifier | None:
    """Return the classifier if it decides these rows' treatment.

    A row that the user marks as a target's gets the target's, unless that target is mixed.
    """
    return None if classifier is None or (is_marked and not classifier.is_mixed) else classifier


def route(classifier: DomainClassifier | None, source: Any, target: Any, *, is_marked: bool) -> Any:
    """Return the model that gives each row the ``source``'s treatment or the ``target``'s."""
    classifier = active_classifier(classifier, is_marked=is_marked)
    return target if classifier is None else Gate(classifier, source, target)
