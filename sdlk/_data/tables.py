"""A block of rows as operators take it: as numbers, and as the user gave it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._typing import Array, Input, Matrix
from .containers import join_rows, take_rows
from .rows import Partitions, Rows


@dataclass(frozen=True)
class Table:
    """Rows as numbers, and as the user gave them, which is how the user's own model gets them."""

    numbers: Matrix
    given: Input
    # Marks the numbers that fill a missing value, if there are any.
    missing: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape

    @property
    def unfilled(self) -> Matrix:
        return (
            self.numbers if self.missing is None else np.where(self.missing, np.nan, self.numbers)
        )

    @property
    def fill_values(self) -> Array:
        """What each column's shifts were filled with, or zero if it has none."""
        if self.missing is None:
            return np.zeros(self.shape[1])
        filled = self.numbers[self.missing.argmax(axis=0), np.arange(self.shape[1])]
        return np.where(self.missing.any(axis=0), filled, 0)

    def __getitem__(self, rows: Array | slice) -> "Table":
        numbers = self.numbers[rows]
        missing = None if self.missing is None else self.missing[rows]
        if self.given is self.numbers:
            return Table(numbers, numbers, missing)
        positions = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        return Table(numbers, take_rows(self.given, positions), missing)

    def join(self, other: "Table") -> "Table":
        numbers = join_rows([self.numbers, other.numbers])
        missing = None
        if self.missing is not None or other.missing is not None:
            missing = np.isnan(np.vstack([self.unfilled, other.unfilled]))
        is_plain = self.given is self.numbers and other.given is other.numbers
        return Table(
            numbers, numbers if is_plain else join_rows([self.given, other.given]), missing
        )


def as_table(X: Input) -> Table:
    return X if isinstance(X, Table) else Table(X, X)


@dataclass(frozen=True)
class EncodedRows:
    """Categories may make a table hundreds of times as large, so it is never encoded whole."""

    table: Input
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
