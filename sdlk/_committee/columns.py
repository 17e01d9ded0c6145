"""One scaling of the columns for both domains, so that no column drowns the rest."""

from collections.abc import Callable

import numpy as np

from .._blocks.rows import spread_rows
from .._blocks.sample import Sample
from .._input.matrices import column_moments
from .._kernels.fixed import fit_kernel
from .._learning.features import base_components, choose_base_rank
from .._shift.linear import fit_ridge
from .._shift.scaling import Scaling
from .._typing import Matrix
from .process import unexplained_share

# A column is shrunk until the target lies at most this many of its deviations from the source.
_MAX_REACH = 5
# Standardising is tried where one column's deviation is this many times a usual one's.
_UNEVEN = 10
# Up to this many columns, each may matter, so the smallest counts as usual. Else the median does.
_FEW_COLUMNS = 100
# Standardising must cut a linear model's loss to this share, because it also amplifies noise.
_CLEARLY_BETTER = 0.9


def even_out_columns(sample: Sample) -> tuple[Scaling, bool]:
    """Find one scaling for both domains. Say whether it standardises the columns.

    It does where the source's own labels show that their units hide the signal. Otherwise it
    only shrinks the columns in which the target lies far outside the source.
    """
    mean, variances = column_moments(sample.X[: sample.n_source])
    squares = variances
    if sample.n_target:
        target_mean, target_variances = column_moments(sample.X[sample.n_source :])
        squares = np.maximum(variances, target_variances + (target_mean - mean) ** 2)
    if not (varies := variances > 0).any():
        return Scaling(np.ones(len(mean))), False
    usual = np.median(variances[varies]) if len(mean) > _FEW_COLUMNS else variances[varies].min()
    if variances.max() > _UNEVEN**2 * usual:
        standard = Scaling(np.where(squares > 0, squares, np.inf) ** -0.5)
        losses = [_linear_loss(sample, scaling) for scaling in (standard, lambda X: X)]
        if losses[0] < _CLEARLY_BETTER * losses[1] - 0.01:
            return standard, True
    reach = _MAX_REACH**2 * np.maximum(variances, np.median(squares[varies]))
    return Scaling(np.sqrt(reach / np.maximum(squares, reach))), False


def _linear_loss(sample: Sample, scaling: Callable[[Matrix], Matrix]) -> float:
    assert sample.labels is not None
    rows = spread_rows(np.arange(sample.n_source), 1000)
    X = scaling(sample.X[rows])
    features = base_components(
        fit_kernel("", "linear", None, X, centre_linear=True), X, choose_base_rank(0)
    )[1]
    if sample.labels.classes is None:
        return unexplained_share(features, sample.labels[rows].as_columns())
    return fit_ridge(features, sample.labels.values[rows], sample.labels.n_classes)[1]
