"""What the rest of the package asks of a fitted kernel."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .. import _ops
from .._data.rows import batches, block_rows, blocks
from .._ops import KernelExpansion
from .._typing import Array, Matrix
from .factor import Factor

_PANEL_ROWS = 384


class Kernel(ABC):
    """A kernel that prepares each row once, however many others it is compared with.

    What `prepare` returns is the kernel's own business. Others only take rows of it.
    """

    @property
    def width(self) -> int:
        """Count the numbers that preparing one row makes along the way."""
        return 0

    @abstractmethod
    def prepare(self, X: Matrix) -> Any: ...

    @abstractmethod
    def between(self, left: Any, right: Any) -> Array:
        """Return a new float64 matrix of kernel values."""

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self.between(self.prepare(X), self.prepare(Z))

    def multiply(self, left: Any, right: Any, weights: Array) -> Array:
        """Give ``between(left, right) @ weights``, a block of rows at a time."""
        parts = blocks(len(left), len(right))
        return np.vstack([self.between(left[rows], right) @ weights for rows in parts])

    def thin_factor(self, prepared: Any) -> Factor | None:
        """Give F with k(X, X) = FF', where one is at hand that is narrower than it is long."""
        return None

    def total_variance(self, X: Matrix) -> float:
        """Give the mean squared distance from the mean, in the kernel's feature space."""
        n_rows = X.shape[0]
        trace = total = 0.0
        for rows, block in KernelRows(self, X).gram_blocks():
            trace += np.trace(block, offset=rows.start)
            total += block.sum()
        variance = trace / n_rows - total / n_rows**2
        return float(variance) if variance > 1e-14 * abs(trace) / n_rows else 0.0

    @abstractmethod
    def expand(self, rows: "KernelRows", weights: Array) -> KernelExpansion:
        """Give x -> k(x, rows) @ weights, in whatever form is quickest."""


@dataclass(frozen=True)
class KernelRows:
    """Rows under a kernel. Their prepared form is computed once."""

    kernel: Kernel
    X: Matrix

    @classmethod
    def already_prepared(cls, kernel: Kernel, X: Matrix, prepared: Any) -> Self:
        rows = cls(kernel, X)
        vars(rows)["prepared"] = prepared
        return rows

    @cached_property
    def prepared(self) -> Any:
        return self.kernel.prepare(self.X)

    @cached_property
    def operator(self) -> _ops.Kernel:
        """x -> k(x, these rows) under a fixed kernel. All expansions over the rows share it."""
        operator = _ops.Kernel.on(self.kernel.function, self.X)  # type: ignore[attr-defined]
        vars(operator)["prepared"] = self.prepared
        return operator

    def __len__(self) -> int:
        return self.X.shape[0]

    def __getitem__(self, rows: Array | slice) -> Self:
        return self.already_prepared(self.kernel, self.X[rows], self.prepared[rows])

    def against(self, X: Matrix) -> Array:
        """Give k(X, these rows)."""
        return self.kernel.between(self.kernel.prepare(X), self.prepared)

    def times(self, other: "KernelRows", weights: Array) -> Array:
        """Give k(these rows, the other's) @ weights."""
        return self.kernel.multiply(self.prepared, other.prepared, weights)

    def expand(self, weights: Array) -> KernelExpansion:
        return self.kernel.expand(self, weights)

    def gram(self) -> Array:
        """Give k(X, X)."""
        return mirror_panels(self.upper_panels(), len(self))

    def upper_panels(self) -> Iterator[tuple[slice, Array]]:
        """Give k(X, X) in blocks of rows, each from the diagonal on."""
        if len(self) <= block_rows(len(self)):
            # BLAS knows a product with a matrix's own transpose, and does half the work.
            yield slice(0, len(self)), self.kernel.between(self.prepared, self.prepared)
            return
        for rows in batches(len(self), min(_PANEL_ROWS, block_rows(len(self)))):
            yield rows, self.kernel.between(self.prepared[rows], self.prepared[rows.start :])

    def gram_blocks(self) -> Iterator[tuple[slice, Array]]:
        for rows in blocks(len(self), len(self)):
            yield rows, self.kernel.between(self.prepared[rows], self.prepared)


def mirror_panels(panels: Iterable[tuple[slice, Array]], n_rows: int) -> Array:
    gram = np.empty((n_rows, n_rows))
    for rows, panel in panels:
        if len(panel) == n_rows:
            return panel
        gram[rows.stop :, rows] = panel[:, len(panel) :].T
        gram[rows, rows.start :] = panel
    return gram
