"""The fitted PDQK as a kernel: a fixed term plus a product of learned features."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array, Matrix
from .base import Expansion, Kernel, Prepared
from .basis import Features


@dataclass(frozen=True)
class LearnedKernel(Kernel):
    """base_scale k_b(x, z) + eta f(x)'f(z). A prepared row ends in its features f."""

    base: Kernel
    base_scale: float
    features: Features
    eta: float

    @property
    def width(self) -> int:
        return max(self.base.width, *self.features.weights.shape)

    def prepare(self, X: Matrix) -> Prepared:
        return *self.base.prepare(X), self._features_of(X)

    def _features_of(self, X: Matrix) -> Array:
        return self.features(X)

    def thin_factor(self, X: Matrix) -> Array | None:
        if (fixed := self.base.thin_factor(X)) is None:
            return None
        fixed *= np.sqrt(self.base_scale)
        return np.hstack([fixed, np.sqrt(self.eta) * self._features_of(X)])

    def between(self, left: Prepared, right: Prepared) -> Array:
        values = self.base.between(left[:-1], right[:-1])
        values *= self.base_scale
        values += (self.eta * left[-1]) @ right[-1].T
        return values

    def expand(self, rows: Matrix, weights: Array) -> Expansion:
        # The weights go into the features, whose values are then the learned term's whole share.
        mixed = self.features.mixed(self.eta * self._features_of(rows).T @ weights)
        fixed = self.base.expand(rows, self.base_scale * weights)
        return Expansion(LearnedKernel(self.base, 1.0, mixed, 1.0), fixed.rows, fixed.weights)

    def multiply(self, left: Prepared, right: Prepared, weights: Array) -> Array:
        return self.base.multiply(left[:-1], right, weights) + left[-1]


@dataclass(frozen=True)
class PrimedKernel(LearnedKernel):
    """A learned kernel during a fit, when its training rows' features are already known."""

    rows: Matrix
    row_features: Array

    def _features_of(self, X: Matrix) -> Array:
        return self.row_features if X is self.rows else self.features(X)
