"""A Gram matrix as FF', where F is narrower than it is long."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class Factor:
    """F, as blocks of columns with a scale each. Joining them would copy all rows."""

    blocks: tuple[Array, ...]
    scales: tuple[float, ...]

    @property
    def width(self) -> int:
        return sum(block.shape[1] for block in self.blocks)

    def joined(self) -> Array:
        joined = np.hstack(self.blocks)
        joined *= self._column_scales()
        return joined

    def times(self, vectors: Array) -> Array:
        """Give F @ vectors."""
        scaled, blocks = vectors.T * self._column_scales(), self.blocks
        # BLAS is faster with the thin matrix on the left.
        first, *others = (
            scaled[:, columns] @ block.T
            for columns, block in zip(_column_ranges(blocks), blocks, strict=True)
        )
        return sum(others, first).T

    def sums(self, weights: Array) -> Array:
        """Give F' @ weights."""
        return (np.hstack([weights.T @ block for block in self.blocks]) * self._column_scales()).T

    def _column_scales(self) -> Array:
        return np.repeat(self.scales, [block.shape[1] for block in self.blocks])


def _column_ranges(blocks: Sequence[Array]) -> list[slice]:
    ends = accumulate((block.shape[1] for block in blocks), initial=0)
    return [slice(*each) for each in pairwise(ends)]
