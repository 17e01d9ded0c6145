"""Turn the eigenvectors into the map from rows to scaled components."""

from dataclasses import dataclass

import numpy as np

from .._kernels.base import Expansion, Kernel
from .._typing import Array, Matrix
from .._warn import warn


@dataclass(frozen=True)
class Projection:
    """The map X -> k(X, rows) W - offset, where k(X, rows) has ``width`` columns."""

    expansion: Expansion
    offset: Array
    width: int

    def __call__(self, X: Matrix) -> Array:
        return self.expansion(X) - self.offset


def warn_of_rank(found: int, n_components: int, has_extremes: bool) -> None:
    # Extreme values, of which a warning has told, leave the other components below rounding.
    if found < n_components and not has_extremes:
        warn(
            f"The data's rank under this kernel allows only {found} components, below "
            f"n_components={n_components}. The other columns are zero."
        )


def component_scaling(centred: Array, deviation: Array, whiten: float, n_components: int) -> Array:
    """Build the matrix that fixes signs, whitens, and pads with zero columns."""
    found = len(deviation)
    size = np.abs(centred)
    # The largest entry is positive; the first one wins where symmetric data ties them.
    largest = np.argmax(size >= (1 - 1e-6) * size.max(axis=0), axis=0)
    signs = np.where(centred[largest, np.arange(found)] < 0, -1, 1)
    return np.eye(found, n_components) * (signs / deviation**whiten)[:, None]


def build_projection(kernel: Kernel, rows: Matrix, weights: Array, mean: Array) -> Projection:
    width = max(rows.shape[0], weights.shape[1], kernel.width)
    return Projection(kernel.expand(rows, weights), mean, width)
