"""Grow an orthonormal basis, a block of columns at a time."""

from collections.abc import Callable

import numpy as np

from ..._data.algebra import orthonormalise
from ..._typing import Array

_SPARE_BLOCKS = 7
_EXTRA_VECTORS = 8
# BLAS takes as long for a part of this many vectors as for all.
_LANES = 8


def count_block(n_components: int) -> int:
    """Size a block so that it can hold an eigenvalue that all components share."""
    return -(-(n_components + _EXTRA_VECTORS) // _LANES) * _LANES


def power_steps(times: Callable[[Array], Array], n_rows: int, width: int, n_steps: int) -> Array:
    """Give a random block that leans toward the leading eigenvectors.

    Early on, such a step gains as much as a block of the basis, and does not enlarge it.
    """
    block = np.random.default_rng(0).random((width, n_rows)).T - 0.5
    for _ in range(n_steps):
        block = orthonormalise(times(block))
    return block


class Basis:
    """Orthonormal columns, and their image under the operator ``times``."""

    def __init__(
        self, times: Callable[[Array], Array], columns: Array, image: Array, noise: float
    ) -> None:
        self.times, self.columns, self.image, self.noise = times, columns, image, noise
        self._column_store, self._image_store = _Columns(columns), _Columns(image)

    def grow(self, candidates: Array, n_blocks: int) -> Array:
        """Add Krylov blocks. Give the next candidates, which are none once nothing is new."""
        for _ in range(n_blocks):
            fresh = new_directions(candidates, self.columns, self.noise)
            if fresh.shape[1] == 0:
                return fresh
            candidates = self.times(fresh)
            self.columns = self._column_store.add(fresh)
            self.image = self._image_store.add(candidates)
        return candidates


class _Columns:
    """A matrix that grows by columns, and is seldom copied."""

    def __init__(self, first: Array) -> None:
        self.rows, self.count = first.T, first.shape[1]

    def add(self, columns: Array) -> Array:
        start, self.count = self.count, self.count + columns.shape[1]
        if self.count > len(self.rows):
            grown = np.empty((_SPARE_BLOCKS * columns.shape[1] + start, len(columns)))
            grown[:start] = self.rows[:start]
            self.rows = grown
        self.rows[start : self.count] = columns.T
        return self.rows[: self.count].T


def new_directions(candidates: Array, basis: Array, noise: float) -> Array:
    """Orthonormalise the part of the candidates that is outside the basis and above noise."""
    for floor in (noise, 0.5):
        if candidates.shape[1] == 0:
            break
        candidates = candidates - (candidates.T @ basis @ basis.T).T
        squares, axes = np.linalg.eigh(candidates.T @ candidates)
        kept = squares > max(floor**2, 1e-13 * squares[-1])
        candidates = ((axes[:, kept] / np.sqrt(squares[kept])).T @ candidates.T).T
    return candidates
