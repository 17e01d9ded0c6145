"""A Dask array or frame, of which only the rows that are asked for reach this machine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np

from .._typing import Array, Matrix
from .containers import check_dask_shape, is_dask, join_rows, refuse_shuffled, take_rows

T = TypeVar("T")

_FAN_IN = 4


@dataclass(frozen=True)
class Partitions:
    """Delayed blocks of whole rows. Dask is optional, so each method imports it."""

    parts: list[Any]
    sizes: Array
    width: int

    @classmethod
    def of(cls, X: Any, name: str = "X") -> Self:
        import dask

        check_dask_shape(X, name)
        refuse_shuffled(X, name)
        if is_dask(X):
            X = X.rechunk({1: -1})
            parts, sizes = X.to_delayed().ravel(), X.chunks[0]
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

        shared, ends = _share(function), np.cumsum(self.sizes)
        groups = np.split(rows, np.searchsorted(rows, ends[:-1]))
        tasks = [
            shared(part, group - start)
            for part, group, start in zip(self.parts, groups, ends - self.sizes, strict=True)
            if len(group)
        ]
        return list(dask.compute(*tasks))

    def apply(self, function: Callable[..., Any], by_row: Matrix | None = None) -> list[Any]:
        """Delay a function of each part, and of its rows of any ``by_row``."""
        shared, ends = _share(function), np.cumsum(self.sizes)
        return [
            shared(part, *([] if by_row is None else [by_row[end - size : end]]))
            for part, size, end in zip(self.parts, self.sizes, ends, strict=True)
        ]

    def to_array(
        self, function: Callable[..., Array], n_columns: int, dtype: Any, by_row: Any = None
    ) -> Any:
        """Give `apply`'s results as one lazy array."""
        import dask.array

        meta, results = np.empty((0, 0), dtype), self.apply(function, by_row)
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


def _share(function: Callable[..., Any]) -> Callable[..., Any]:
    """Put a function, with the matrices that it holds, into the graph only once."""
    import dask

    node = dask.delayed([function])
    return lambda *arguments: dask.delayed(_call)(node, *arguments)


def _call(boxed: list[Callable[..., Any]], *arguments: Any) -> Any:
    return boxed[0](*arguments)
