"""The fitted PDQK: a fixed kernel plus a product of learned features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._typing import Array, Matrix
from .factor import Factor
from .protocol import Expansion, FeatureMap, Kernel, KernelRows


@dataclass(frozen=True)
class QuadraticRows:
    """Rows as the base kernel prepared them, and their learned features."""

    base: Any
    features: Array

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Array | slice) -> "QuadraticRows":
        return QuadraticRows(self.base[rows], self.features[rows])


@dataclass(frozen=True)
class QuadraticKernel(Kernel):
    """base_scale k_b(x, z) + eta f(x)'f(z), where f(x) = factor'(b(x) - beta_mean)."""

    base: Kernel
    base_scale: float
    anchors: KernelRows
    beta_mean: Array
    factor: Array
    eta: float

    @property
    def width(self) -> int:
        return max(self.base.width, self.anchors.kernel.width, *self.factor.shape)

    @cached_property
    def features(self) -> FeatureMap:
        return anchored_features(self.anchors, self.beta_mean, self.factor)

    def prepare(self, X: Matrix) -> QuadraticRows:
        return QuadraticRows(self.base.prepare(X), self.features(X))

    def between(self, left: QuadraticRows, right: QuadraticRows) -> Array:
        values = self.base.between(left.base, right.base)
        values *= self.base_scale
        values += (self.eta * left.features) @ right.features.T
        return values

    def multiply(self, left: QuadraticRows, right: QuadraticRows, weights: Array) -> Array:
        fixed = self.base.multiply(left.base, right.base, self.base_scale * weights)
        return fixed + left.features @ (self.eta * (right.features.T @ weights))

    def thin_factor(self, prepared: QuadraticRows) -> Factor | None:
        if (fixed := self.base.thin_factor(prepared.base)) is None:
            return None
        scales = *(np.sqrt(self.base_scale) * scale for scale in fixed.scales), np.sqrt(self.eta)
        return Factor((*fixed.blocks, prepared.features), scales)

    def expand(self, rows: KernelRows, weights: Array) -> Expansion:
        base_rows = KernelRows.already_prepared(self.base, rows.X, rows.prepared.base)
        mixed = self.factor @ (self.eta * rows.prepared.features.T @ weights)
        learned = anchored_features(self.anchors, self.beta_mean, mixed)
        return QuadraticExpansion(base_rows.expand(self.base_scale * weights), learned)


@dataclass(frozen=True)
class QuadraticExpansion:
    fixed: Expansion
    learned: FeatureMap

    @property
    def width(self) -> int:
        return max(self.fixed.width, self.learned.expansion.width)

    def __call__(self, X: Matrix) -> Array:
        return self.fixed(X) + self.learned(X)


def anchored_features(anchors: KernelRows, mean: Array, weights: Array) -> FeatureMap:
    """Build the map x -> weights'(b(x) - mean)."""
    return FeatureMap(anchors.expand(weights), mean @ weights)
