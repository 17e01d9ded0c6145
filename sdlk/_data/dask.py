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


def map_chunks(function: Callable[[Matrix], Array], X: Matrix, n_columns: int, dtype: Any) -> Any:
    shared = _share(function)
    chunks = [
        dask.array.from_delayed(shared(chunk), (size, n_columns), meta=np.empty((0, 0), dtype))
        for chunk, size in zip(X.to_delayed().ravel(), X.chunks[0], strict=True)
    ]
    return dask.array.concatenate(chunks)


def map_with_rows(
    function: Callable[[Matrix, Array], Array], X: Matrix, values: Array, dtype: Any
) -> Any:
    """Apply a function that keeps the shape to each chunk, and to its rows' ``values``."""
    shared, ends = _share(function), np.cumsum(X.chunks[0])
    chunks = [
        dask.array.from_delayed(
            shared(chunk, values[end - size : end]),
            (size, X.shape[1]),
            meta=np.empty((0, 0), dtype),
        )
        for chunk, size, end in zip(X.to_delayed().ravel(), X.chunks[0], ends, strict=True)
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
