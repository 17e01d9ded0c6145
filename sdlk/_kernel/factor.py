"""A Gram matrix as FF', where F is narrower than it is long."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from .._typing import Array

_MOST_CANCELLED = 10


@dataclass(frozen=True)
class Factor:
    """F, as blocks of columns with a scale each. Joining them would copy all rows.

    ``known_products`` gives `block_products` of the blocks, where there is a quicker way to it.
    """

    blocks: tuple[Array, ...]
    scales: tuple[float, ...]
    known_products: Callable[[], Array] | None = None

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

    def products(self) -> Array:
        """Give F'F."""
        products = self.known_products() if self.known_products else block_products(*self.blocks)
        scales = self._column_scales()
        for columns, scale in zip(_column_ranges(self.blocks), self.scales, strict=True):
            products[columns] *= scale * scales
        return products

    def _column_scales(self) -> Array:
        return np.repeat(self.scales, [block.shape[1] for block in self.blocks])


def block_products(*blocks: Array) -> Array:
    """Give the products of all the blocks' columns with each other."""
    parts = list(zip(_column_ranges(blocks), blocks, strict=True))
    products = np.empty((parts[-1][0].stop,) * 2)
    for (rows, left), (columns, right) in combinations_with_replacement(parts, 2):
        np.matmul(left.T, right, out=products[rows, columns])
        if rows != columns:
            products[columns, rows] = products[rows, columns].T
    return products


def mix_last_block(products: Array, mixing: Array) -> Array | None:
    """Give the products of [A, B @ mixing] from those of [A, B], which a cache may own.

    Give None where the mixing cancels B's columns, so that their rounding would show.
    """
    first, last = slice(len(products) - len(mixing)), slice(len(products) - len(mixing), None)
    mixed = np.empty(products.shape)
    mixed[first, first] = products[first, first]
    mixed[last] = mixing.T @ products[last]
    mixed[last, last] = mixed[last, last] @ mixing
    mixed[first, last] = mixed[last, first].T
    uncancelled = np.sum(products.diagonal()[last] @ mixing**2)
    return mixed if uncancelled <= _MOST_CANCELLED * mixed.diagonal()[last].sum() else None


def _column_ranges(blocks: Sequence[Array]) -> list[slice]:
    ends = accumulate((block.shape[1] for block in blocks), initial=0)
    return [slice(*each) for each in pairwise(ends)]
