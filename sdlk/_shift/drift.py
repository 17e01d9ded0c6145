"""Estimate a drift in the columns' offsets and gains, and tell it from a change in y."""

import numpy as np

from .._data.labels import Labels, class_means, indicator
from .._data.matrices import column_moments
from .._data.rows import Rows, as_float, spread_rows
from .._data.sample import Sample
from .._ops import ClassOffsets
from .._ops.correction import sharpen
from .._typing import Array
from .moments import VARIANCE_FLOOR, find_variety

# Each class's offset is drawn toward the common one as if by this many more rows.
_PRIOR_ROWS = 2
# Rarer classes than this share are favoured no further.
_RARE = 0.02
# A column's own log gain, beyond the common one, is believed from this on, and wholly at twice it.
# Smaller ones are mostly noise, and would change which rows are neighbours.
_DOUBTFUL_GAIN = 0.45
# The spread of fewer rows is no evidence of a gain.
_FEW_TO_ENOUGH = 5, 20

_FEWEST_LABELS = 10
# The offset is removed if the columns' squared z-scores have this mean, or one has this z.
_PLAIN_MEAN = 4.0
_PLAIN_Z = 5.0
# The variance of the move that other class priors cause, over that between the classes.
_PRIOR_CHANGE = 0.25

# Of each domain. A median needs no more.
_MEDIAN_ROWS = 1500
_MEDIAN_COLUMNS = 500
# The usual column's shift that no change in y explains, in the source's deviations: from the first
# to the second, drift becomes certain. The benchmark has too few such tasks to fit a slope to.
_DOUBTFUL_TO_CERTAIN = 1.0, 2.0
# No change in y moves the target's mean this many of the source's Mahalanobis deviations.
_CERTAIN_DISTANCE = 20
# Nor does it put the usual target row this many times a column's range outside that range.
_CERTAIN_REACH = 10


def fit_class_offsets(
    source: Array, codes: Array, target: Array, probabilities: Array
) -> ClassOffsets:
    # A common class outvotes a rare one in doubtful rows, and would draw them over to itself.
    odds = (probabilities.mean(axis=0) + _RARE) ** -0.25
    memberships = sharpen(probabilities * odds)
    gains, overall, offsets = match_classes(source, codes, target, memberships, _DOUBTFUL_GAIN)
    return ClassOffsets(overall + offsets, gains - 1, odds)


def match_classes(
    source: Array, codes: Array, target: Array, memberships: Array, doubtful_gain: float
) -> tuple[Array, Array, Array]:
    """Return the gains, the common offsets and each class's own that match the moments in classes.

    Missing values are NaN.
    """
    _, ours, our_variances = _by_class(source, indicator(codes, memberships.shape[1]).toarray())
    counts, theirs, variances = _by_class(target, memberships)
    # A column that has all but died is not blown up. One in other units keeps its variety.
    variety = [find_variety(Rows(X)) for X in (source, target)]
    floors = np.where(2 * variety[1] < variety[0], VARIANCE_FLOOR, 1e-16)
    least = floors * np.maximum(our_variances, variances) + 1e-300
    logs = np.log((our_variances + least) / (variances + least)) / 2
    common = np.median(logs[varies]) if (varies := our_variances * variances > 0).any() else 0.0
    own = (logs - common) * np.clip(np.abs(logs - common) / doubtful_gain - 1, 0, 1)
    gains = np.exp(
        np.interp(len(target), _FEW_TO_ENOUGH, (0, 1)) * (variances > 0) * (common + own)
    )
    # A class that only the target's labels know has no place in the source to go to.
    counts = counts * (np.bincount(codes, minlength=len(counts)) > 0)[:, None]
    differences = ours - gains * theirs
    overall = np.sum(counts * differences, axis=0) / (counts.sum(axis=0) + 1e-300)
    return gains, overall, counts / (counts + _PRIOR_ROWS) * (differences - overall)


def _by_class(X: Array, memberships: Array) -> tuple[Array, Array, Array]:
    """Return each class's counts of values and its means, and the variances within classes."""
    known = ~np.isnan(X)
    centre = np.where(known, X, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    X = np.where(known, X - centre, 0)
    counts = memberships.T @ known
    means = memberships.T @ X / (counts + 1e-12)
    total = np.sum(X**2, axis=0)
    within = total - np.sum(counts * means**2, axis=0)
    variances = np.where(within > 1e-9 * total, within, 0) / np.maximum(known.sum(axis=0), 1)
    return counts, centre + means, variances * (total > 1e-24 * len(X) * centre**2)


def find_labelled_offset(sample: Sample, columns: Array) -> Array | None:
    """Return the offset in these columns, if the labelled rows lie plainly off their classes.

    All rows measure it, but for its part along the class means, which only the labels can.
    """
    labels = sample.y
    given = sample.y_target
    counts = np.bincount(labels.values, minlength=labels.n_classes)
    is_known = counts[given.values] > 0
    if (n_labels := is_known.sum()) < _FEWEST_LABELS or not len(columns):
        return None
    source = sample.source[:, columns]
    target = sample.target[:, columns]
    codes = given.values[is_known]
    means = class_means(source, labels.values, labels.n_classes)[0]
    residuals = target[sample.labelled[is_known]] - means[codes]
    within = (source - means[labels.values]).std(axis=0)
    scale = np.maximum(within, residuals.std(axis=0)) + 1e-3 * source.std(axis=0)
    noise = (1 + np.sum(1 / counts[codes]) * np.bincount(codes).max() / n_labels) / n_labels
    by_labels = residuals.mean(axis=0) / scale
    squares = by_labels**2 / noise
    if squares.mean() < _PLAIN_MEAN and squares.max() < _PLAIN_Z**2:
        return None
    mean = source.mean(axis=0)
    by_all = (target.mean(axis=0) - mean) / scale
    spread = (means - mean) / scale * np.sqrt(counts / counts.sum())[:, None]
    _, sizes, axes = np.linalg.svd(spread, full_matrices=False)
    believed = _PRIOR_CHANGE * sizes**2 / (_PRIOR_CHANGE * sizes**2 + noise)
    return scale * (by_all + (believed * (axes @ (by_labels - by_all))) @ axes)


def certainty_of_drift(sample: Sample, measured: Array, mean_distance: float = 0.0) -> float:
    """Return, from 0 to 1, how sure the shift's size alone makes it that the columns drifted."""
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
    """Return the usual column's shift beyond what a change in y would make, in deviations."""
    mean = source.mean(axis=0)
    deviations = source.std(axis=0)
    Y = labels.as_columns()
    source = (source - mean) / deviations
    target = (target - mean) / deviations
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
