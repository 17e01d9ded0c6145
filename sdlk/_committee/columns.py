"""Keep a column from misleading the models: one in huge units, or one that the target lacks."""

from collections.abc import Callable

import numpy as np

from .._data.labels import indicator
from .._data.matrices import column_moments
from .._data.rows import Rows, as_float, spread_rows
from .._data.sample import Sample
from .._kernel.features import base_components, choose_base_rank
from .._kernel.fixed import fit_kernel
from .._ops import Encode, Scale
from .._shift.linear import ridge_log_loss
from .._shift.moments import count_distinct_values
from .._typing import Array, Matrix
from .gp_posterior import unexplained_share

# A column is shrunk until the target lies at most this many of its deviations from the source.
_MAX_REACH = 5
# Standardising is tried where one column's deviation is this many times a usual one's.
_UNEVEN = 10
# Up to this many columns, each may matter, so the smallest counts as usual. Else the median does.
_FEW_COLUMNS = 100
# Standardising must cut a linear model's loss to this share, because it also amplifies noise.
_CLEARLY_BETTER = 0.9
# A column is dead if no class of the source would be constant in it but by this chance.
_DEAD_CHANCE = 1e-6


def even_out_columns(sample: Sample) -> tuple[Scale, bool]:
    """Find one scaling for both domains. Say whether it standardises the columns.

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
    assert sample.labels is not None
    rows = spread_rows(np.arange(sample.n_source), 1000)
    X = scaling(sample.X[rows])
    features = base_components(
        fit_kernel("", "linear", None, X, centre_linear=True), X, choose_base_rank(0)
    )[1]
    if sample.labels.classes is None:
        return unexplained_share(features, sample.labels[rows].as_columns())
    return ridge_log_loss(features, sample.labels.values[rows], sample.labels.n_classes)


def find_dead_columns(sample: Sample, encoding: Encode) -> Array:
    """Find all that is made of a column which the target lacks, or in which it is stuck."""
    dead = _find_stuck_columns(sample, encoding.measured)
    if sample.missing is not None and sample.n_target:
        is_absent = sample.missing[sample.n_source :].all(axis=0)
        dead = np.r_[dead, np.flatnonzero(is_absent & (column_moments(sample.source)[1] > 0))]
    return np.flatnonzero(np.isin(encoding.origins, encoding.origins[dead]))


def _find_stuck_columns(sample: Sample, candidates: Array) -> Array:
    """Find columns that vary in the source and are constant in the target, as absent genes are."""
    source, target = sample.source, sample.target
    values, variances = column_moments(target)
    columns = np.flatnonzero(candidates & (variances == 0))
    # A flag that is constant in the target describes the target: that is no fault.
    columns = columns[count_distinct_values(Rows(source[:, columns])) > 2]
    if sample.n_target < 3 or not len(columns):
        return np.arange(0)
    assert sample.labels is not None
    codes = sample.labels.values if sample.labels.n_classes else np.zeros(sample.n_source, int)
    classes, counts = indicator(codes, codes.max() + 1).T, np.bincount(codes)[:, None]
    is_zero = values[columns] == 0
    other = np.zeros((len(counts), len(columns)))
    other[:, is_zero] = as_float(classes @ (source[:, columns[is_zero]] != 0), keep_sparse=False)
    dense = as_float(source[:, columns[~is_zero]], keep_sparse=False)
    other[:, ~is_zero] = classes @ ~np.isclose(dense, values[columns[~is_zero]], 1e-9, 0)
    chances = np.where(counts > 0, 1 - other / (counts + 2), 0).max(axis=0) ** sample.n_target
    return columns[chances < _DEAD_CHANCE / len(candidates)]
