"""Bring the columns to one size where their units would mislead a smooth model."""

from collections.abc import Callable

import numpy as np

from .._data.matrices import column_moments
from .._data.rows import spread_rows
from .._data.sample import Sample
from .._kernel.features import principal_components
from .._ops import Scale
from .._shift.linear import ridge_log_loss
from .._typing import Matrix
from .gaussian_process import unexplained_share

# A column is shrunk until the target lies at most this many of its deviations from the source.
_MAX_REACH = 5
# Standardising is tried where one column's deviation is this many times a usual one's.
_UNEVEN = 10
# Up to this many columns, each may matter, so the smallest counts as usual. Else the median does.
_FEW_COLUMNS = 100
# Standardising must cut a linear model's loss to this share, because it also amplifies noise.
_CLEARLY_BETTER = 0.9


def even_out_columns(sample: Sample) -> tuple[Scale, bool]:
    """Find one scaling for both domains. Return whether it standardises the columns.

    It does where the source's own labels show that their units hide the signal. Otherwise it
    only shrinks the columns in which the target lies far outside the source.
    """
    mean, variances = column_moments(sample.source)
    squares = variances
    if sample.n_target:
        target_mean, target_variances = column_moments(sample.target)
        squares = np.maximum(variances, target_variances + (target_mean - mean) ** 2)
    if not (varies := variances > 0).any():
        return Scale(np.ones(len(mean))), False
    usual = np.median(variances[varies]) if len(mean) > _FEW_COLUMNS else variances[varies].min()
    if variances.max() > _UNEVEN**2 * usual:
        standard = Scale(np.where(squares > 0, squares, np.inf) ** -0.5)
        losses = [_linear_loss(sample, scaling) for scaling in (standard, lambda X: X)]
        if losses[0] < _CLEARLY_BETTER * losses[1] - 0.01:
            return standard, True
    reach = _MAX_REACH**2 * np.maximum(variances, np.median(squares[varies]))
    return Scale(np.sqrt(reach / np.maximum(squares, reach))), False


def _linear_loss(sample: Sample, scaling: Callable[[Matrix], Matrix]) -> float:
    rows = spread_rows(np.arange(sample.n_source), 1000)
    X = scaling(sample.X[rows])
    features = principal_components(X)[1]
    if sample.y.classes is None:
        return unexplained_share(features, sample.y[rows].as_columns())
    return ridge_log_loss(features, sample.y.values[rows], sample.y.n_classes)
