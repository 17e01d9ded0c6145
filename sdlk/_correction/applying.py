"""Write the batches' corrections into the user's own table: an array, sparse rows or a frame."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._data.containers import take_rows
from .._data.frames import is_frame, split_columns, with_floats
from .._data.rows import as_float, blocks, output_dtype
from .._data.sites import group_rows
from .._ops import CorrectBatch, Encode
from .._typing import Array, Input, Matrix
from .._utils.limits import MAX_CORRECTED
from .batch_effect import changed_columns


@dataclass(frozen=True)
class ApplyCorrections:
    """Corrects a table, given each row's place among the ``corrections``, or a negative one."""

    encoding: Encode
    corrections: tuple[CorrectBatch | None, ...]
    # Marks the user's columns that are never negative in the reference.
    is_non_negative: Array
    is_marked: bool

    def __call__(self, table: Input, places: Array) -> Any:
        if is_frame(table):
            return self._of_frame(table, places)
        result = table.astype(output_dtype(table))
        # Models of format 4 fill the zeros.
        if sparse.issparse(table) and any(c and c.keeps_zeros is None for c in self.corrections):
            _refuse_large_sparse(table)
            result = result.toarray()
        for correction, rows in self._each_block(places):
            values = as_float(table[rows], keep_sparse=False)
            values = self._correct(correction, table[rows], values, np.arange(table.shape[1]))
            if sparse.issparse(result):
                # No zero has changed, so only the stored cells are written.
                counts = np.diff(result.indptr)[rows]
                within = np.repeat(np.arange(len(rows)), counts)
                cells = np.arange(len(within)) + (result.indptr[rows + 1] - counts.cumsum())[within]
                result.data[cells] = values[within, result.indices[cells]]
            else:
                result[rows] = values
        return result

    def on_partitions(self, X: Input, places: Array) -> Any:
        """Correct a Dask frame lazily. It keeps its divisions and its unknown categories."""
        empty = sys.modules["dask.dataframe.utils"].make_meta(X)
        meta = with_floats(empty, dict.fromkeys(self._frame_columns(empty).tolist(), np.empty(0)))
        starts = None
        if np.ptp(places):
            starts = np.cumsum([0, *X.map_partitions(len).compute()])
        else:
            places = places[:1]
        correct = partial(self._of_partition, places, starts)

        def apply(part: Any, partition_info: Any = None) -> Any:
            return correct(part, partition_info["number"]) if len(part) else meta

        return X.map_partitions(apply, meta=meta, enforce_metadata=False)

    def _of_partition(self, places: Array, starts: Array | None, part: Any, number: int) -> Any:
        if starts is None:
            return self._of_frame(part, np.repeat(places, len(part)))
        if len(part) != starts[number + 1] - starts[number]:
            raise ValueError("Dask has cut this frame anew. Call persist() on it first.")
        return self._of_frame(part, places[starts[number] : starts[number + 1]])

    def _of_frame(self, table: Input, places: Array) -> Any:
        chosen = self._frame_columns(table)
        columns = split_columns(table)
        # The encoding judges any words among the numbers.
        read = replace(self.encoding.numbers, most_words=1.0)
        values = np.empty((len(places), len(chosen)), order="F")
        for index, place in enumerate(chosen):
            values[:, index] = read(columns[place], "X")[:, 0]
        for correction, rows in self._each_block(places):
            values[rows] = self._correct(correction, take_rows(table, rows), values[rows], chosen)
        return with_floats(table, dict(zip(chosen.tolist(), values.T, strict=True)))

    def _frame_columns(self, table: Input) -> Array:
        """Return the places of the columns that any correction changes."""
        found = [changed_columns(each, self.encoding) for each in self.corrections if each]
        places = np.unique(np.concatenate([np.arange(0), *found]))
        columns = split_columns(table)
        # A duration has no place for a fraction.
        return places[np.array([columns[place].dtype != nw.Duration for place in places], bool)]

    def _each_block(self, places: Array) -> Iterator[tuple[CorrectBatch, Array]]:
        for place, rows in group_rows(places).items():
            if place >= 0 and (correction := self.corrections[place]) is not None:
                width = max(correction.width, len(self.is_non_negative))
                yield from ((correction, rows[block]) for block in blocks(len(rows), width))

    def _correct(self, correction: CorrectBatch, rows: Input, given: Array, places: Array) -> Array:
        """Return the corrected values of the user's columns at these sorted ``places``."""
        changes = correction(self.encoding(rows, "X"), is_marked=self.is_marked)
        if self.encoding.standard is not None:
            changes *= self.encoding.standard[1, correction.columns]
        origins = self.encoding.origins[correction.columns]
        is_here = np.isin(origins, places)
        columns = np.searchsorted(places, origins[is_here])
        changes = changes[:, is_here]
        old = given[:, columns]
        if correction.keeps_zeros is not None:
            changes[(old == 0) & (correction.keeps_zeros[is_here] | sparse.issparse(rows))] = 0
        floors = np.where(self.is_non_negative[origins[is_here]], 0, -np.inf)
        values = given.copy()
        values[:, columns] = np.where(changes == 0, old, np.maximum(old + changes, floors))

        if correction.parts is not None:
            parts = np.searchsorted(places, correction.parts)
            totals = values[:, parts].sum(axis=1)
            is_changed = changes.any(axis=1) & (totals > 0)
            values[np.ix_(is_changed, parts)] *= correction.total / totals[is_changed, None]
        return values


def _refuse_large_sparse(X: Matrix) -> None:
    if X.shape[0] * X.shape[1] > MAX_CORRECTED:
        raise ValueError(
            f"This corrector, of sdlk 0.4, makes sparse rows dense, and these {X.shape[0]:,} x "
            f"{X.shape[1]:,} are past the limit of {MAX_CORRECTED:,} numbers. Fit it again, or "
            "transform fewer rows at a time."
        )
