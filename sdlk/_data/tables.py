"""Rows in the two forms that the committee's members take."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array, Matrix
from .containers import join_rows, take_rows


@dataclass(frozen=True)
class Table:
    """Rows as numbers, and as the user gave them, which is how the user's own model gets them."""

    numbers: Matrix
    given: Any
    # Marks the numbers that fill a gap, if there are any.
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
        """What each column's gaps were filled with, or zero if it has none."""
        if self.missing is None:
            return np.zeros(self.shape[1])
        filled = self.numbers[self.missing.argmax(axis=0), np.arange(self.shape[1])]
        return np.where(self.missing.any(axis=0), filled, 0)

    def __getitem__(self, rows: Array | slice) -> "Table":
        numbers, missing = self.numbers[rows], None if self.missing is None else self.missing[rows]
        if self.given is self.numbers:
            return Table(numbers, numbers, missing)
        positions = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        return Table(numbers, take_rows(self.given, positions), missing)

    def join(self, other: "Table") -> "Table":
        numbers, missing = join_rows([self.numbers, other.numbers]), None
        if self.missing is not None or other.missing is not None:
            missing = np.isnan(np.vstack([self.unfilled, other.unfilled]))
        is_plain = self.given is self.numbers and other.given is other.numbers
        return Table(
            numbers, numbers if is_plain else join_rows([self.given, other.given]), missing
        )


def as_table(X: Any) -> Table:
    return X if isinstance(X, Table) else Table(X, X)
