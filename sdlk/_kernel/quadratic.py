"""The fitted PDQK: a fixed kernel plus a product of learned features."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from .._ops import KernelExpansion
from .._typing import Array, Matrix
from .factor import Factor
from .fixed import FixedKernel
from .protocol import Kernel, KernelRows


class Known(Protocol):
    """Quicker ways to some results on the rows that a kernel was learned from."""

    @property
    def base_gram(self) -> Array | None: ...

    def products(self, *fixed: Array) -> Array:
        """Give `block_products` of the base kernel's factor and the learned features."""


@dataclass(frozen=True)
class QuadraticRows:
    """Rows as the base kernel prepared them, and their learned features."""

    base: Any
    features: Array
    known: Known | None = None

    @property
    def base_gram(self) -> Array | None:
        return None if self.known is None else self.known.base_gram

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Array | slice) -> "QuadraticRows":
        return QuadraticRows(self.base[rows], self.features[rows])


@dataclass(frozen=True)
class QuadraticKernel(Kernel):
    """base_scale k_b(x, z) + eta f(x)'f(z), where f(x) = factor'(b(x) - beta_mean)."""

    base: FixedKernel
    base_scale: float
    anchors: KernelRows
    beta_mean: Array
    factor: Array
    eta: float

    @property
    def width(self) -> int:
        return max(self.base.width, self.anchors.kernel.width, *self.factor.shape)

    @cached_property
    def features(self) -> KernelExpansion:
        return anchored_features(self.anchors, self.beta_mean, self.factor)

    def prepare(self, X: Matrix) -> QuadraticRows:
        return QuadraticRows(self.base.prepare(X), self.features.in_blocks(X))

    def between(self, left: QuadraticRows, right: QuadraticRows) -> Array:
        if left is right and left.base_gram is not None:
            values = self.base_scale * left.base_gram
        else:
            values = self.base.between(left.base, right.base)
            values *= self.base_scale
        values += (self.eta * left.features) @ right.features.T
        return values

    def multiply(self, left: QuadraticRows, right: QuadraticRows, weights: Array) -> Array:
        fixed = self.base.multiply(left.base, right.base, self.base_scale * weights)
        return fixed + left.features @ (self.eta * (right.features.T @ weights))

    def thin_factor(self, prepared: QuadraticRows) -> Factor | None:
        fixed = self.base.thin_factor(prepared.base)
        if fixed is None or prepared.base_gram is not None:
            return None
        scales = *(np.sqrt(self.base_scale) * scale for scale in fixed.scales), np.sqrt(self.eta)
        known = prepared.known
        products = None if known is None else partial(known.products, *fixed.blocks)
        return Factor((*fixed.blocks, prepared.features), scales, products)

    def expand(self, rows: KernelRows, weights: Array) -> KernelExpansion:
        base_rows = KernelRows.already_prepared(self.base, rows.X, rows.prepared.base)
        sums = self.eta * (weights.T @ rows.prepared.features).T
        learned = anchored_features(self.anchors, self.beta_mean, self.factor @ sums)
        return base_rows.expand(self.base_scale * weights).plus(learned)


def anchored_features(anchors: KernelRows, mean: Array, weights: Array) -> KernelExpansion:
    """Build the map x -> weights'(b(x) - mean)."""
    return anchors.expand(weights).less(mean @ weights)
