"""A Gram matrix K, held in whichever form makes products with it cheapest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._kernel.factor import Factor
from ..._kernel.protocol import KernelRows, mirror_panels
from ..._typing import Array


@dataclass(frozen=True)
class FactoredGram:
    factor: Factor

    def dense(self) -> Array:
        joined = self.factor.joined()
        return joined @ joined.T

    def times(self, vectors: Array) -> Array:
        return self.factor.times(self.factor.sums(vectors))


@dataclass(frozen=True)
class UpperGram:
    """Blocks of rows, each from the diagonal on: half the memory, and nothing to mirror."""

    panels: list[tuple[slice, Array]]

    @classmethod
    def of(cls, rows: KernelRows) -> Self:
        return cls(list(rows.upper_panels()))

    def dense(self) -> Array:
        return mirror_panels(self.panels, self.panels[0][1].shape[1])

    def times(self, vectors: Array) -> Array:
        # K is symmetric, and BLAS is faster with the thin matrix on the left.
        left = np.ascontiguousarray(vectors.T)
        product = np.zeros_like(left)
        for rows, panel in self.panels:
            product[:, rows.start :] += left[:, rows] @ panel
            product[:, rows] += left[:, rows.stop :] @ panel[:, len(panel) :].T
        return product.T


Gram = FactoredGram | UpperGram


def hold_gram(rows: KernelRows) -> Gram:
    factor = rows.kernel.thin_factor(rows.prepared)
    # Two products with a wide factor cost more than one with K.
    if factor is None or 2 * factor.width > len(rows):
        return UpperGram.of(rows)
    return FactoredGram(factor)
