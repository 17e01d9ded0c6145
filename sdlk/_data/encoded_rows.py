"""A table that is turned into numbers a block at a time, as its rows are asked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array
from .encoding import Encoding
from .matrices import take_rows
from .tables import Table


@dataclass(frozen=True)
class EncodedRows:
    """Categories may make a table hundreds of times as large, so it is never encoded whole."""

    table: Any
    encoding: Encoding
    # Whether each block brings the user's own rows along.
    keeps_given: bool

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
