"""Work on rows a block at a time, whether they are in memory, on disk or on a Dask cluster."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse
from sklearn import get_config

from .._typing import Array, Input, Matrix
from .containers import check_dask_shape, in_memory, is_dask, join_rows, refuse_shuffled, take_rows

T = TypeVar("T")

_FAN_IN = 4

Sums = tuple[Array, ...]

# Larger blocks gain nothing in the matrix products, and fall out of the processor's cache.
_MAX_BLOCK_ROWS = 1024
_TEMPORARIES = 4


@dataclass(frozen=True)
class Partitions:
    """Delayed blocks of whole rows. Dask is optional, so each method imports it."""

    parts: list[Any]
    sizes: Array
    width: int

    @classmethod
    def of(cls, X: Input, name: str = "X") -> Self:
        import dask

        check_dask_shape(X, name)
        refuse_shuffled(X, name)
        if is_dask(X):
            X = X.rechunk({1: -1})
            parts = X.to_delayed().ravel()
            sizes = X.chunks[0]
        else:
            # Dask may merge a file's partitions for some queries and not others, so count these.
            parts = X.to_delayed()
            sizes = dask.compute(*map(dask.delayed(len), parts))
        kept = np.flatnonzero(sizes)
        return cls([parts[place] for place in kept], np.array(sizes, np.int64)[kept], X.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.sizes.sum()), self.width

    def __getitem__(self, rows: Array) -> Any:
        """Load these rows, given in rising order."""
        return join_rows(self.gather(take_rows, rows))

    def gather(self, function: Callable[[Any, Array], T], rows: Array) -> list[T]:
        """Compute ``function(part, its places)`` for the parts that hold these rising rows."""
        import dask

        shared = _share(function)
        ends = np.cumsum(self.sizes)
        groups = np.split(rows, np.searchsorted(rows, ends[:-1]))
        tasks = [
            shared(part, group - start)
            for part, group, start in zip(self.parts, groups, ends - self.sizes, strict=True)
            if len(group)
        ]
        return list(dask.compute(*tasks))

    def apply(self, function: Callable[..., Any], by_row: Matrix | None = None) -> list[Any]:
        """Delay a function of each part, and of its rows of any ``by_row``."""
        shared = _share(function)
        ends = np.cumsum(self.sizes)
        return [
            shared(part, *([] if by_row is None else [by_row[end - size : end]]))
            for part, size, end in zip(self.parts, self.sizes, ends, strict=True)
        ]

    def to_array(
        self, function: Callable[..., Array], n_columns: int, dtype: Any, by_row: Any = None
    ) -> Any:
        """Return `apply`'s results as one lazy array."""
        import dask.array

        meta = np.empty((0, 0), dtype)
        results = self.apply(function, by_row)
        chunks = [
            dask.array.from_delayed(result, (size, n_columns), meta=meta)
            for result, size in zip(results, self.sizes.tolist(), strict=True)
        ]
        return dask.array.concatenate(chunks)

    def sum(self, function: Callable[..., T], add: Callable[[T, T], T], by_row: Matrix) -> T:
        """Add up `apply`'s results."""
        import dask

        parts = self.apply(function, by_row)
        # A tree of sums keeps a worker from holding every chunk's matrices at once.
        while len(parts) > 1:
            groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
            parts = [dask.delayed(reduce)(add, group) for group in groups]
        return parts[0].compute()


class SharedFunction:
    """A function that is pickled only once, however often the workers hand it on.

    A call fills the function's caches. If a worker pickled it for another during a call, that
    would fail, and Dask would wait for it for ever.
    """

    def __init__(self, function: Callable[..., Any] | None, pickled: bytes = b"") -> None:
        self.function = function
        self.pickled = pickled

    def __call__(self, *arguments: Any) -> Any:
        if self.function is None:
            self.function = pickle.loads(self.pickled)
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask depends on it, and Dask's local schedulers never come here.
        import cloudpickle

        if not self.pickled:
            self.pickled = cloudpickle.dumps(self.function)
        return SharedFunction, (None, self.pickled)


def _share(function: Callable[..., Any]) -> Callable[..., Any]:
    """Put a function, with the matrices that it holds, into the graph only once."""
    import dask

    node = dask.delayed([SharedFunction(function)])
    return lambda *arguments: dask.delayed(_call)(node, *arguments)


def _call(boxed: list[SharedFunction], *arguments: Any) -> Any:
    return boxed[0](*arguments)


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
    sizes = np.abs(values).max(axis=0, initial=0)
    limits = np.finfo(np.float32)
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


def output_dtype(X: Matrix) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64
