"""Find the cells that would mislead a smooth model: gaps, and a few wild values."""

import numpy as np

from .._typing import Array, Matrix
from .limits import SAMPLE_ROWS
from .rows import Rows, spread_rows

_QUANTILE_ROWS = 1000
# A wild value lies this many times the width of the middle nine tenths outside them.
_WILD = 10


def find_missing(X: Matrix) -> Array | None:
    """Only dense floats in memory can have any."""
    has_missing = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isnan(X.sum(dtype=float))
    return np.isnan(X) if has_missing else None


def missing_fractions(rows: Rows) -> Array:
    """Give each column's share of gaps, in a sample of the rows."""
    if isinstance(rows.matrix, np.ndarray):
        missing = find_missing(rows.spread(SAMPLE_ROWS))
        if missing is not None:
            return missing.mean(axis=0)
    return np.zeros(rows.matrix.shape[1])


def column_medians(X: Matrix, otherwise: Array | float = 0.0) -> Array:
    """Give what fills a domain's gaps. ``otherwise`` serves a column that has no value.

    A drift that is removed takes a domain's own medians to the source's.
    """
    medians = _quantiles(X, [0.5])[0] if isinstance(X, np.ndarray) else np.zeros(X.shape[1])
    return np.where(np.isnan(medians), otherwise, medians)


def find_wild_values(X: Matrix) -> tuple[Array, Array]:
    """Give the bounds of each column's ordinary values, and the wild ones, such as -999."""
    if not isinstance(X, np.ndarray) or len(X) < 20:
        return np.empty((2, 0)), np.empty(0)
    low, lower, upper, high = _quantiles(X, [0.05, 0.25, 0.75, 0.95])
    # In a column that is mostly blank, as a rare word's is, the large values are the signal.
    reach = np.where(lower < upper, _WILD * (high - low), np.inf)
    is_wild = (low - reach > X) | (high + reach < X)
    if not is_wild.any():
        return np.empty((2, 0)), np.empty(0)
    ordinary = np.where(is_wild, np.nan, X)
    return np.array([np.fmin.reduce(ordinary), np.fmax.reduce(ordinary)]), np.unique(X[is_wild])


def _quantiles(X: Array, levels: list[float]) -> Array:
    """Give values from each column. One sort is much quicker than NumPy's nanquantile."""
    ranked = np.sort(X if find_missing(X) is not None else spread_rows(X, _QUANTILE_ROWS), axis=0)
    ranked = ranked.astype(float)
    places = np.outer(levels, np.maximum(np.count_nonzero(~np.isnan(ranked), axis=0) - 1, 0))
    ends = (np.take_along_axis(ranked, f(places).astype(int), 0) for f in (np.floor, np.ceil))
    return np.mean(list(ends), axis=0)
