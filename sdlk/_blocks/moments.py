"""Each site's means and deviations over all of its rows, and standardising by them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._input.matrices import column_moments, is_dask
from .._typing import Array, Matrix
from .rows import Rows, Sums, as_float, map_rows


def site_statistics(sites: Sequence[Rows], floor: float) -> tuple[Array, Array]:
    """Give the means and the deviations, with a row for each site."""
    means, variances = map(np.array, zip(*map(_moments, sites), strict=True))
    gains = np.array([[typical_ratio(own, variances[0])] for own in variances])
    largest = gains * (variances / gains).max(axis=0)
    # A column that is constant at one site borrows its size from the others.
    variances = np.where(variances > 0, np.maximum(variances, floor * largest), largest)
    return means, np.sqrt(np.where(variances > 0, variances, 1))


def typical_ratio(variances: Array, reference: Array) -> float:
    both = (variances > 0) & (reference > 0)
    return float(np.median(variances[both] / reference[both])) if both.any() else 1.0


def standardise(X: Matrix, sites: Array, means: Array, scales: Array) -> Matrix:
    """Give each row less its site's means, over its site's scales. Sparse rows stay so."""
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    if is_dask(X):

        def scale_chunk(chunk: Matrix, block_info: Any) -> Matrix:
            rows = slice(*block_info[0]["array-location"][0])
            return standardise(chunk, sites[rows], means, scales)

        return X.map_blocks(scale_chunk, meta=np.empty((0, 0), dtype))
    if sparse.issparse(X) and not means.any():
        X = X.astype(dtype)
        X.data /= scales[np.repeat(sites, np.diff(X.indptr)), X.indices]
        return X

    def scale_block(rows: Array) -> Array:
        return (as_float(X[rows], keep_sparse=False) - means[sites[rows]]) / scales[sites[rows]]

    sizes = {"n_columns": X.shape[1], "width": X.shape[1]}
    return map_rows(scale_block, np.arange(X.shape[0]), dtype=dtype, **sizes)


def _moments(rows: Rows) -> tuple[Array, Array]:
    if sparse.issparse(rows.matrix):
        return column_moments(as_float(rows.take(slice(None)), keep_sparse=True))
    # Sums about a row of the data keep their digits, and are zero for a constant column.
    origin = as_float(rows.take(np.arange(1)), keep_sparse=False)[0]

    def sums(block: Matrix, _: Matrix) -> Sums:
        values = as_float(block, keep_sparse=False) - origin
        return values.sum(axis=0), np.square(values).sum(axis=0)

    total, squares = rows.sum_blocks(sums, np.empty((len(rows), 0)), len(origin))
    offset = total / len(rows)
    return origin + offset, np.maximum(squares / len(rows) - offset**2, 0)
