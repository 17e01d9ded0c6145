"""Hand functions of blocks to Dask's workers, one chunk each."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import dask
import dask.array
import numpy as np

from .._typing import Array, Matrix

T = TypeVar("T")

_FAN_IN = 4


def map_chunks(
    function: Callable[..., Array], X: Any, n_columns: int, dtype: Any, by_row: Array | None = None
) -> Any:
    """Apply a function to each chunk or partition, and to its rows of any ``by_row``."""
    if isinstance(X, dask.array.Array):
        X = X.rechunk({1: -1})
        parts, sizes = X.to_delayed().ravel(), X.chunks[0]
    else:
        # Dask may merge a file's partitions for some queries and not others, so count these ones.
        parts = X.to_delayed()
        sizes = dask.compute(*map(dask.delayed(len), parts))
    shared, meta = _share(function), np.empty((0, 0), dtype)
    chunks = [
        dask.array.from_delayed(
            shared(part, *([] if by_row is None else [by_row[end - size : end]])),
            (size, n_columns),
            meta=meta,
        )
        for part, size, end in zip(parts, sizes, np.cumsum(sizes), strict=True)
        if size
    ]
    return dask.array.concatenate(chunks)


def sum_chunks(
    function: Callable[[Matrix, Matrix], T], add: Callable[[T, T], T], X: Matrix, labels: Matrix
) -> T:
    shared = _share(function)
    ends = np.cumsum(X.chunks[0])
    parts = [
        shared(chunk, labels[end - size : end])
        for chunk, size, end in zip(X.to_delayed().ravel(), X.chunks[0], ends, strict=True)
        if size
    ]
    # A tree of sums keeps a worker from holding every chunk's matrices at once.
    while len(parts) > 1:
        groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
        parts = [dask.delayed(reduce)(add, group) for group in groups]
    return parts[0].compute()


def _share(function: Callable[..., Any]) -> Callable[..., Any]:
    """Put a function, with the matrices that it holds, into the graph only once."""
    node = dask.delayed([function])
    return lambda *arguments: dask.delayed(_call)(node, *arguments)


def _call(boxed: list[Callable[..., Any]], *arguments: Any) -> Any:
    return boxed[0](*arguments)
