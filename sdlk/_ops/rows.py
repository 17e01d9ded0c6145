"""The training rows that a model keeps: each once, and in as few bytes as lose nothing.

Each column takes the cheaper of two forms: the narrowest type that holds its values, or a list of
its distinct values with a code of a few bits for each row.
"""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from .._data.rows import as_float, stack
from .._typing import Array, Matrix
from .base import Operator, rewrite

T = TypeVar("T")

_TYPES = np.uint8, np.int8, np.uint16, np.int16, np.float32, np.int32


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
    """Return the model with each `StoredRows` borrowing the rows that an earlier one has."""
    # By a row's bytes: who owns it, and its place there.
    owners: dict[bytes, tuple[StoredRows, int]] = {}

    def share(rows: Operator) -> Operator:
        if not isinstance(rows, StoredRows):
            return rows
        X = rows()
        keys = _row_bytes(X)
        is_own = np.array([key not in owners for key in keys], bool)
        own = np.flatnonzero(is_own)
        places = np.empty(len(keys), np.int32)
        starts = {}
        n_lent = 0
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
    width = b"%d wide" % X.shape[1]
    X = as_float(X, keep_sparse=True)
    entries = np.c_[X.indices, X.data]
    return [width + row.tobytes() for row in np.split(entries, X.indptr[1:-1])][: X.shape[0]]


def pack(X: Matrix, standard: Array | None = None) -> dict[str, Any]:
    """``standard`` has the means and deviations by which X's first columns were standardised."""
    if sparse.issparse(X):
        parts = [pack(part[:, None]) for part in (X.data, X.indices, X.indptr)]
        return {"shape": X.shape, "csr": parts}
    packed: dict[str, Any] = {"shape": X.shape, "dtype": X.dtype.str, "blocks": []}
    if not X.size:
        return packed
    columns = np.array(X.T, order="C")
    if standard is not None:
        packed["standard"] = _restore_units(columns, standard)
    ranked = np.sort(columns, axis=1)
    is_first = np.ones(columns.shape, bool)
    # Missing values sort last, and count as one value.
    is_first[:, 1:] = (ranked[:, 1:] != ranked[:, :-1]) & (ranked[:, :-1] == ranked[:, :-1])
    counts = is_first.sum(axis=1)
    bits = np.ceil(np.log2(counts)).astype(int)
    types = _narrowest_types(columns)
    sizes = np.array([each.itemsize for each in types])
    is_coded = bits * len(X) / 8 + counts * X.itemsize < sizes * len(X)
    for dtype in dict.fromkeys(types[~is_coded]):
        chosen = np.flatnonzero(~is_coded & (types == dtype))
        packed["blocks"].append({"columns": chosen, "values": columns[chosen].astype(dtype)})
    for n_bits in np.unique(bits[is_coded]):
        chosen = np.flatnonzero(is_coded & (bits == n_bits))
        levels = [ranked[column, is_first[column]] for column in chosen]
        packed["blocks"].append({"columns": chosen, **_to_codes(columns[chosen], levels, n_bits)})
    return packed


def unpack(packed: dict[str, Any]) -> Matrix:
    if "csr" in packed:
        return sparse.csr_array(
            tuple(unpack(each)[:, 0] for each in packed["csr"]), packed["shape"]
        )
    columns = np.empty(packed["shape"][::-1], packed["dtype"])
    for block in packed["blocks"]:
        is_coded = "levels" in block
        values = _from_codes(block, columns.shape[1]) if is_coded else block["values"]
        columns[block["columns"]] = values
    if "standard" in packed:
        means, deviations = packed["standard"][:, :, None]
        columns[: len(means)] = (columns[: len(means)] - means) / deviations
    return np.ascontiguousarray(columns.T)


def _restore_units(columns: Array, standard: Array) -> Array:
    """Put the columns that came as float32 back in their units. Give what standardises them."""
    means, deviations = standard[:, :, None]
    standardised = columns[: len(means)]
    with np.errstate(over="ignore"):
        given = (standardised * deviations + means).astype(np.float32)
    is_exact = _are_equal((given - means) / deviations, standardised)
    standardised[is_exact] = given[is_exact]
    return np.where(is_exact, standard, [[0.0], [1.0]])


def _narrowest_types(columns: Array) -> Array:
    types = np.full(len(columns), columns.dtype)
    left = np.arange(len(columns))
    for dtype in map(np.dtype, _TYPES):
        if dtype.itemsize < columns.itemsize:
            # The first few values rule out most columns.
            fitting = left[_fit_in(columns[left, :32], dtype)]
            fitting = fitting[_fit_in(columns[fitting], dtype)]
            types[fitting] = dtype
            left = np.setdiff1d(left, fitting)
    return types


def _fit_in(columns: Array, dtype: np.dtype) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        return _are_equal(columns.astype(dtype), columns)


def _are_equal(left: Array, right: Array) -> Array:
    return np.all((left == right) | ((left != left) & (right != right)), axis=1)


def _to_codes(columns: Array, levels: list[Array], n_bits: int) -> dict[str, Any]:
    codes = np.array(list(map(np.searchsorted, levels, columns)), np.min_scalar_type(2**n_bits))
    return {
        "levels": np.concatenate(levels),
        "starts": np.cumsum([0, *map(len, levels[:-1])]),
        "bits": [np.packbits(codes & (1 << bit) > 0, axis=1) for bit in range(n_bits)],
    }


def _from_codes(block: dict[str, Any], n_rows: int) -> Array:
    codes = np.zeros((len(block["starts"]), n_rows), np.min_scalar_type(2 ** len(block["bits"])))
    for bit, plane in enumerate(block["bits"]):
        codes |= np.unpackbits(plane, axis=1, count=n_rows).astype(codes.dtype) << bit
    return block["levels"][block["starts"][:, None] + codes]
