"""Find values so far out that they drown the rest, and warn of their true cause."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._typing import Array, Matrix
from .matrices import column_moments, squared_distances
from .warn import warn

_FAR = 10
_OUTLIER = 100
_FEWEST_ROWS = 10
_CENTRE_ROWS = 101
_LISTED = 10


def warn_of_extremes(
    source: Matrix,
    target: Matrix,
    positions: tuple[Array, Array],
    columns: list[Any] | None = None,
    *,
    by_column: bool = True,
) -> bool:
    """Give at most one warning, and say so. ``positions`` number the rows within each domain."""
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


def _outliers(X: Matrix, positions: Array, domain: str, columns: list[Any] | None) -> str:
    if (n_rows := X.shape[0]) < _FEWEST_ROWS:
        return ""
    if sparse.issparse(X):
        centre, distances = 0, row_norms(X)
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
    source: tuple[Array, Array], target: tuple[Array, Array], columns: list[Any] | None
) -> str:
    """Find columns that hardly vary in the source, and in which the target is far away."""
    (mean, variance), (target_mean, target_variance) = source, target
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


def _names(indices: Any, columns: list[Any] | None) -> list[Any]:
    return [int(index) if columns is None else columns[index] for index in indices]
