"""Work on rows a block at a time, whether they are in memory, on disk or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config

from .._typing import Array, Matrix
from .containers import in_memory, is_dask
from .partitions import Partitions

Sums = tuple[Array, ...]

# Larger blocks gain nothing in the matrix products, and fall out of the processor's cache.
_MAX_BLOCK_ROWS = 1024
_TEMPORARIES = 4


def block_rows(width: int) -> int:
    """Count the rows of this width that scikit-learn's ``working_memory`` allows."""
    allowed = get_config()["working_memory"] * 2**20 // (8 * _TEMPORARIES * max(width, 1))
    return int(min(max(allowed, 1), _MAX_BLOCK_ROWS))


def batches(n_rows: int, size: int) -> Iterator[slice]:
    # scikit-learn's gen_batches checks its arguments for longer than a small batch takes.
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    return batches(n_rows, block_rows(width))


def as_float(X: Matrix, *, keep_sparse: bool) -> Matrix:
    """Convert a block to float64, in the layout that the fitted rows had."""
    if keep_sparse:
        return sparse.csr_array(X, dtype=np.float64)
    is_sparse = not isinstance(X, np.ndarray) and sparse.issparse(X)
    return np.asarray(X.toarray() if is_sparse else X, dtype=np.float64)


def stack(parts: list[Matrix]) -> Matrix:
    """Join rows as float64. The result is sparse if any part is."""
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([as_float(part, keep_sparse=True) for part in parts], format="csr")
    # Row by row, whatever the parts' layout, so that sums round alike.
    return np.concatenate(parts, out=np.empty((sum(map(len, parts)), parts[0].shape[1])))


def map_rows(
    function: Callable[[Matrix], Array],
    X: Matrix,
    *,
    n_columns: int,
    width: int,
    dtype: Any = np.float64,
) -> Matrix:
    """Apply a function that makes ``width`` numbers a row on its way to ``n_columns``."""
    size = block_rows(width)

    def apply(chunk: Matrix, dtype: Any = dtype) -> Array:
        result = np.empty((chunk.shape[0], n_columns), dtype=dtype)
        for start in range(0, chunk.shape[0], size):
            values = function(chunk[start : start + size])
            if not can_hold(dtype, values):
                if is_lazy:
                    raise ValueError("The result is past float32's range. Pass float64 rows.")
                return apply(chunk, np.float64)
            result[start : start + size] = values
        return result

    if is_lazy := is_dask(X):
        return Partitions.of(X).to_array(apply, n_columns, dtype)
    return apply(X)


def can_hold(dtype: Any, values: Array) -> bool:
    """Tell whether float64 values neither overflow nor lose their digits in this type."""
    if dtype != np.float32:
        return True
    sizes, limits = np.abs(values).max(axis=0, initial=0), np.finfo(np.float32)
    smallest = sizes.min(where=sizes > 0, initial=1)
    return bool(sizes.max(initial=0) <= limits.max and smallest >= limits.tiny)


def add_sums(first: Sums, second: Sums) -> Sums:
    return tuple(a + b for a, b in zip(first, second, strict=True))


@dataclass(frozen=True)
class Rows:
    """The rows ``index`` of a matrix, or all of them, which are read only on demand."""

    matrix: Matrix
    index: Array | None = None

    def __len__(self) -> int:
        return self.matrix.shape[0] if self.index is None else len(self.index)

    def take(self, positions: Array | slice) -> Matrix:
        rows = self.matrix[positions if self.index is None else self.index[positions]]
        return rows.compute() if is_dask(rows) else rows

    def spread(self, max_rows: int) -> Matrix:
        """Load at most so many evenly spaced rows."""
        return self.take(spread_positions(len(self), max_rows))

    def select(self, positions: Array) -> Self:
        return type(self)(self.matrix, positions if self.index is None else self.index[positions])

    def map(self, function: Callable[[Matrix], Array], n_columns: int, width: int) -> Array:
        """Apply a function to each block, and gather the results in memory."""
        if self.index is None or is_dask(self.matrix):
            X = self.matrix if self.index is None else self.matrix[self.index]
            return in_memory(map_rows(function, X, n_columns=n_columns, width=width))
        sizes = {"n_columns": n_columns, "width": width}
        return map_rows(lambda rows: function(self.matrix[rows]), self.index, **sizes)

    def sum_blocks(
        self, function: Callable[[Matrix, Matrix], Sums], labels: Matrix, width: int
    ) -> Sums:
        """Add up ``function(block, its labels)`` over all blocks."""
        size = block_rows(width)

        def add_up(rows: Rows, row_labels: Matrix) -> Sums:
            parts = batches(len(rows), size)
            return reduce(add_sums, (function(rows.take(b), row_labels[b]) for b in parts))

        if is_dask(self.matrix):
            X = self.matrix if self.index is None else self.matrix[self.index]
            return Partitions.of(X).sum(
                lambda chunk, part: add_up(Rows(chunk), part), add_sums, labels
            )
        return add_up(self, labels)


def column_means(X: Matrix) -> Array:
    if sparse.issparse(X):
        return np.asarray(X.mean(axis=0)).ravel()
    means = X.mean(axis=0)
    # The mean of equal numbers can round away from them, which would pass for variance.
    near = np.flatnonzero(np.isclose(means, X[0], rtol=1e-9, atol=0) & (means != X[0]))
    constant = near[np.all(X[:, near] == X[0, near], axis=0)]
    means[constant] = X[0, constant]
    return means


def spread_rows(X: Matrix, max_rows: int) -> Matrix:
    """Take at most ``max_rows`` evenly spaced rows."""
    return X if X.shape[0] <= max_rows else X[spread_positions(X.shape[0], max_rows)]


def spread_positions(n_rows: int, max_rows: int) -> Array:
    count = min(n_rows, max_rows)
    # NumPy 1's default integer has 32 bits on Windows, which the product would overflow.
    return np.arange(count, dtype=np.int64) * n_rows // max(count, 1)
