"""Find the cells that would mislead a smooth model: missing values, and outliers."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._typing import Array, Matrix, Names
from .._utils.limits import SAMPLE_ROWS
from .._utils.warn import warn
from .matrices import column_moments, squared_distances
from .rows import Rows, spread_rows

_QUANTILE_ROWS = 1000
# A wild value lies this many times the width of the middle nine tenths outside them.
_WILD = 10

_FAR = 10
_OUTLIER = 100
_FEWEST_ROWS = 10
_CENTRE_ROWS = 101
_LISTED = 10


def find_missing(X: Matrix) -> Array | None:
    """Only dense floats in memory can have any."""
    has_missing = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isnan(X.sum(dtype=float))
    return np.isnan(X) if has_missing else None


def missing_fractions(rows: Rows) -> Array:
    """Return each column's share of missing values, in a sample of the rows."""
    if isinstance(rows.matrix, np.ndarray):
        missing = find_missing(rows.spread(SAMPLE_ROWS))
        if missing is not None:
            return missing.mean(axis=0)
    return np.zeros(rows.matrix.shape[1])


def column_medians(X: Matrix, otherwise: Array | float = 0.0) -> Array:
    """Return what fills a domain's missing values. ``otherwise`` serves a column that has no value.

    A drift that is removed takes a domain's own medians to the source's.
    """
    medians = _quantiles(X, [0.5])[0] if isinstance(X, np.ndarray) else np.zeros(X.shape[1])
    return np.where(np.isnan(medians), otherwise, medians)


def find_wild_values(X: Matrix) -> tuple[Array, Array]:
    """Return the bounds of each column's ordinary values, and the wild ones, such as -999."""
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
    """Return values from each column. One sort is much quicker than NumPy's nanquantile."""
    ranked = np.sort(X if find_missing(X) is not None else spread_rows(X, _QUANTILE_ROWS), axis=0)
    ranked = ranked.astype(float)
    places = np.outer(levels, np.maximum(np.count_nonzero(~np.isnan(ranked), axis=0) - 1, 0))
    ends = (np.take_along_axis(ranked, f(places).astype(int), 0) for f in (np.floor, np.ceil))
    return np.mean(list(ends), axis=0)


def warn_of_extremes(
    source: Matrix,
    target: Matrix,
    positions: tuple[Array, Array],
    columns: Names | None = None,
    *,
    by_column: bool = True,
) -> bool:
    """Return at most one warning, and say so. ``positions`` number the rows within each domain."""
    message = _outliers(source, positions[0], "source", columns)
    if target.shape[0]:
        message = message or _outliers(target, positions[1], "target", columns)
        moments = column_moments(source), column_moments(target)
        if not message and source.shape[0] >= _FEWEST_ROWS:
            message = _runaway_columns(*moments, columns)
            if message and not by_column:
                # The caller deals with such columns, and they explain any difference of scale.
                return False
        message = message or _other_scale(*moments)
    if message:
        warn(message)
    return bool(message)


def _outliers(X: Matrix, positions: Array, domain: str, columns: Names | None) -> str:
    if (n_rows := X.shape[0]) < _FEWEST_ROWS:
        return ""
    if sparse.issparse(X):
        centre = 0
        distances = row_norms(X)
    else:
        # A sort is several times as fast as np.median's two partitions.
        ranked = np.sort(X[:: n_rows // _CENTRE_ROWS + 1], axis=0)
        centre = (ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
        distances = np.sqrt(squared_distances(X, centre))
    usual = np.quantile(distances, 0.9, method="lower")
    far = np.flatnonzero(distances > _OUTLIER * usual)
    if not (usual and len(far)):
        return ""
    worst = distances.argmax()
    return (
        f"The {domain} has outliers, which drown the other rows: rows "
        f"{positions[far[:_LISTED]].tolist()}. Row {positions[worst]} lies "
        f"{distances[worst] / usual:.2g} times as far out as most, chiefly in column "
        f"{_names([abs(X[[worst]] - centre).argmax()], columns)[0]!r}. Correct, clip or drop them."
    )


def _runaway_columns(
    source: tuple[Array, Array], target: tuple[Array, Array], columns: Names | None
) -> str:
    """Find columns that hardly vary in the source, and in which the target is far away."""
    (mean, variance) = source
    (target_mean, target_variance) = target
    squares = target_variance + (target_mean - mean) ** 2
    if not (varies := variance > 0).any():
        return ""
    usual = np.median(np.maximum(variance, squares)[varies])
    far = squares > _FAR**2 * np.maximum(variance, usual)
    if squares[far].sum() <= _FAR * max(squares[~far].sum(), variance.sum()):
        return ""
    worst = np.argsort(-squares * far)[: min(far.sum(), _LISTED)]
    return (
        f"In columns {_names(worst, columns)}, the target lies up to "
        f"{np.sqrt(squares[worst[0]] / usual):.2g} times as far from the source as in a typical "
        "column, which drowns the others. Either their units differ, or they hardly vary in the "
        "source and a scaler has blown them up. Drop them, or scale each domain by itself."
    )


def _other_scale(source: tuple[Array, Array], target: tuple[Array, Array]) -> str:
    scales = [np.sqrt(np.mean(mean**2 + variances)) for mean, variances in (source, target)]
    if not 0 < _FAR * min(scales) < max(scales):
        return ""
    return (
        f"The target's scale ({scales[1]:.3g}) is more than ten times off the source's "
        f"({scales[0]:.3g}). Check that both domains are in the same units."
    )


def _names(indices: Any, columns: Names | None) -> list[Any]:
    return [int(index) if columns is None else columns[index] for index in indices]
