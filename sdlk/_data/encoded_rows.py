"""A table that is turned into numbers a block at a time, as its rows are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._typing import Array, Matrix
from .containers import take_rows
from .partitions import Partitions
from .rows import Rows
from .tables import Table


@dataclass(frozen=True)
class EncodedRows:
    """Categories may make a table hundreds of times as large, so it is never encoded whole."""

    table: Any
    encoding: Callable[[Any, str], Matrix]
    # Whether each block brings the user's own rows along.
    keeps_given: bool

    def rows(self, index: Array | None = None) -> Rows:
        return (_OnWorkers if isinstance(self.table, Partitions) else Rows)(self, index)

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    def __getitem__(self, rows: Array | slice) -> Table:
        count = self.shape[0]
        positions = np.arange(*rows.indices(count)) if isinstance(rows, slice) else rows
        is_whole = isinstance(rows, slice) and len(positions) == count
        given = self.table if is_whole else take_rows(self.table, positions)
        numbers = self.encoding(given, "X")
        return Table(numbers, given if self.keeps_given else numbers)


class _OnWorkers(Rows):
    """Encoded rows of Dask's partitions, each of which is read once for all of its blocks."""

    def map(self, function: Callable[[Matrix], Array], n_columns: int, width: int) -> Array:
        empty = replace(self.matrix, table=None)

        def apply(part: Any, rows: Array) -> Array:
            return Rows(replace(empty, table=part), rows).map(function, n_columns, width)

        index = np.arange(len(self)) if self.index is None else self.index
        return np.vstack(self.matrix.table.gather(apply, index))
