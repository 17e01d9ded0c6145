"""Drift, or a change in y? This is the one place that tells them apart, where anything can."""

import numpy as np

from .._data.labels import Labels, class_means
from .._data.matrices import column_moments
from .._data.rows import as_float, spread_rows
from .._data.sample import Sample
from .._typing import Array

# Of each domain. A median needs no more.
_MEDIAN_ROWS, _MEDIAN_COLUMNS = 1500, 500
# The usual column's gap that no change in y explains, in the source's deviations: from the first
# to the second, drift becomes certain. The benchmark has too few such tasks to fit a slope to.
_DOUBTFUL_TO_CERTAIN = 1.0, 2.0
# No change in y moves the target's mean this many of the source's Mahalanobis deviations.
_CERTAIN_DISTANCE = 20
# Nor does it put the usual target row this many times a column's range outside that range.
_CERTAIN_REACH = 10


def certainty_of_drift(sample: Sample, measured: Array, mean_distance: float = 0.0) -> float:
    """Say, from 0 to 1, how sure the size of the gap alone makes it that the columns drifted."""
    rows = spread_rows(np.arange(sample.n_source), _MEDIAN_ROWS)
    parts = sample.X[rows], spread_rows(sample.target, _MEDIAN_ROWS)
    varies = column_moments(parts[0])[1] > 0
    columns = spread_rows(np.flatnonzero(measured & varies), _MEDIAN_COLUMNS)
    if not len(columns):
        return 0.0
    source, target = (as_float(part[:, columns], keep_sparse=False) for part in parts)
    reach = np.abs(target - np.clip(target, source.min(axis=0), source.max(axis=0)))
    is_out_of_reach = np.mean(reach > _CERTAIN_REACH * np.ptp(source, axis=0), axis=0) > 0.5
    # The range of a column that is nearly always blank, as a border pixel is, says nothing.
    has_range = np.ptp(np.quantile(source, (0.25, 0.75), axis=0), axis=0) > 0
    if mean_distance >= _CERTAIN_DISTANCE or (is_out_of_reach & has_range).any():
        return 1.0
    difference = median_unexplained_difference(source, target, sample.y[rows])
    return float(np.interp(difference, _DOUBTFUL_TO_CERTAIN, (0, 1)))


def median_unexplained_difference(source: Array, target: Array, labels: Labels) -> float:
    """Give the usual column's gap beyond what a change in y would make, in source deviations."""
    mean, deviations, Y = source.mean(axis=0), source.std(axis=0), labels.as_columns()
    source, target = (source - mean) / deviations, (target - mean) / deviations
    # The medians must agree, as a few far rows move the means of a target that stood still.
    differences = np.array(
        [target.mean(axis=0), np.median(target, axis=0) - np.median(source, axis=0)]
    )
    if labels.n_classes:
        means, counts = class_means(source, labels.values, labels.n_classes)
        left = differences[:, None] - means[counts > 0]
    else:
        moves = Y.T @ source
        left = differences - np.linalg.lstsq(moves.T, differences.T, rcond=None)[0].T @ moves
    return float(np.median(np.abs(left), axis=-1).min())
