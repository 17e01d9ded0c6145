"""What the rest of the package asks of a fitted kernel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._rows import block_rows, blocks
from .._typing import Array, Matrix

# Parts that have one entry for each row, so that slicing each part slices the rows.
Prepared = tuple[Any, ...]

_GRAM_BLOCK_ROWS = 256


class Kernel(ABC):
    """A kernel that prepares each row once, however many others it is compared with."""

    @property
    def width(self) -> int:
        """Count the numbers that preparing one row makes along the way."""
        return 0

    @abstractmethod
    def prepare(self, X: Matrix) -> Prepared: ...

    @abstractmethod
    def between(self, left: Prepared, right: Prepared) -> Array:
        """Return a new float64 matrix of kernel values."""

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self.between(self.prepare(X), self.prepare(Z))

    def gram(self, X: Matrix) -> Array:
        """Compute the upper triangle of k(X, X) in blocks, and mirror it."""
        prepared, n_rows = self.prepare(X), X.shape[0]
        gram = np.empty((n_rows, n_rows))
        size = min(_GRAM_BLOCK_ROWS, block_rows(n_rows))
        for start in range(0, n_rows, size):
            rows, rest = slice(start, start + size), slice(start, None)
            block = self.between(_take(prepared, rows), _take(prepared, rest))
            gram[rest, rows] = block.T
            gram[rows, rest] = block
        return gram

    def thin_factor(self, X: Matrix) -> Array | None:
        """Give F with k(X, X) = FF', where one is at hand that is narrower than it is long."""
        return None

    def total_variance(self, X: Matrix) -> float:
        """Give the mean squared distance from the mean, in the kernel's feature space."""
        prepared, n_rows = self.prepare(X), X.shape[0]
        trace = total = 0.0
        for rows in blocks(n_rows, n_rows):
            block = self.between(_take(prepared, rows), prepared)
            trace += np.trace(block, offset=rows.start)
            total += block.sum()
        variance = trace / n_rows - total / n_rows**2
        return float(variance) if variance > 1e-14 * abs(trace) / n_rows else 0.0

    def expand(self, rows: Matrix, weights: Array) -> "Expansion":
        """Build the function X -> k(X, rows) @ weights."""
        return Expansion(self, self.prepare(rows), weights)

    def multiply(self, left: Prepared, right: Prepared, weights: Array) -> Array:
        """Evaluate an expansion from the parts that `expand` stored."""
        return self.between(left, right) @ weights


@dataclass(frozen=True)
class Expansion:
    """Weighted sums of a kernel's values against fixed rows."""

    kernel: Kernel
    rows: Prepared
    weights: Any

    def __call__(self, X: Matrix) -> Array:
        return self.kernel.multiply(self.kernel.prepare(X), self.rows, self.weights)


def _take(prepared: Prepared, rows: slice) -> Prepared:
    return tuple(part[rows] for part in prepared)
