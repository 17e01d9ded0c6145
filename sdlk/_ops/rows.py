"""The training rows that a model keeps, each stored once however many operators need it."""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from .._data.rows import as_float, stack
from .._typing import Array, Matrix
from .base import Operator, rewrite
from .packing import pack, unpack

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class StoredRows(Operator):
    """A matrix whose row i is row ``places[i]`` of its lenders' own rows, followed by ``own``."""

    own: Matrix
    lenders: tuple["StoredRows", ...] = ()
    places: Array | None = None
    # What standardised the columns. Undone, it may leave numbers that need fewer bytes.
    standard: Array | None = None
    # ``places`` holds only while the lenders stay as they are.
    is_sealed = True

    def __len__(self) -> int:
        return self.own.shape[0] if self.places is None else len(self.places)

    def __call__(self) -> Matrix:
        if self.places is None:
            return self.own
        rows = stack([*(lender.own for lender in self.lenders), self.own])[self.places]
        return rows.astype(self.own.dtype, copy=False)

    def to_arrays(self) -> dict[str, Any]:
        return {
            "own": pack(self.own, self.standard),
            "lenders": self.lenders,
            "places": self.places,
        }

    @classmethod
    def from_arrays(cls, values: dict[str, Any]) -> Self:
        own = values["own"]
        return cls(unpack(own), values["lenders"], values["places"], own.get("standard"))


def share_rows(model: T) -> T:
    """Give the model with each `StoredRows` borrowing the rows that an earlier one has."""
    # By a row's bytes: who owns it, and its place there.
    owners: dict[bytes, tuple[StoredRows, int]] = {}

    def share(rows: Operator) -> Operator:
        if not isinstance(rows, StoredRows):
            return rows
        X = rows()
        keys = _row_bytes(X)
        is_own = np.array([key not in owners for key in keys], bool)
        own = np.flatnonzero(is_own)
        places, starts, n_lent = np.empty(len(keys), np.int32), {}, 0
        for row in np.flatnonzero(~is_own):
            lender, place = owners[keys[row]]
            if lender not in starts:
                starts[lender] = n_lent
                n_lent += lender.own.shape[0]
            places[row] = starts[lender] + place
        places[own] = n_lent + np.arange(len(own))
        if starts:
            shared = StoredRows(X[own], tuple(starts), places, rows.standard)
        else:
            shared = StoredRows(X, standard=rows.standard)
        owners.update({keys[row]: (shared, place) for place, row in enumerate(own)})
        return shared

    return rewrite(model, share)


def _row_bytes(X: Matrix) -> list[bytes]:
    """Equal bytes mean equal rows, of one width and one layout."""
    if not sparse.issparse(X):
        return [b"dense" + row.tobytes() for row in as_float(X, keep_sparse=False)]
    X, width = as_float(X, keep_sparse=True), b"%d wide" % X.shape[1]
    entries = np.c_[X.indices, X.data]
    return [width + row.tobytes() for row in np.split(entries, X.indptr[1:-1])][: X.shape[0]]
