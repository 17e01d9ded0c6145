"""Write a matrix in as few bytes as lose nothing, as plain arrays.

Each column takes the cheaper of two forms: the narrowest type that holds its values, or a list of
its distinct values with a code of a few bits for each row.
"""

from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix

_TYPES = np.uint8, np.int8, np.uint16, np.int16, np.float32, np.int32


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
    types, left = np.full(len(columns), columns.dtype), np.arange(len(columns))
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
