"""Estimate a drift in the columns' offsets and gains, and tell it from a change in y."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._data.labels import Labels, class_means, indicator
from .._data.matrices import column_moments
from .._data.rows import Rows, as_float, spread_rows
from .._data.sample import Sample
from .._typing import Array
from .moments import VARIANCE_FLOOR, find_variety

# Each class's offset is drawn toward the common one as if by this many more rows.
_PRIOR_ROWS = 2
# A column's own log gain, beyond the common one, is believed from this on, and wholly at twice it.
# Smaller ones are mostly noise, and would change which rows are neighbours.
_DOUBTFUL_GAIN = 0.45
# The spread of fewer rows is no evidence of a gain.
_FEW_TO_ENOUGH = 5, 20
# A class's own factor is believed where its mean is so many standard errors from zero.
_DOUBTFUL_FACTOR = 3.0
# No factor takes a column's largest value beyond so many times the source's.
_HIGHEST_PEAK = 3.0
# Squared z-scores: one that shows a drift by itself, and the least that drifted columns average.
_CERTAIN_SCORE = 100.0
_LEAST_SIZE = 4.0
_EM_STEPS = 50
# A column is changed only if it has drifted with this probability.
_SURE = 0.75
# How far, in deviations, wrongly predicted rows may move a class's mean.
_PREDICTED_BIAS = 0.25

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


@dataclass(frozen=True)
class ClassMatch:
    """The drift of each column, as matching the classes' moments shows it.

    ``offsets`` and ``factors`` have a row for each class, and a last that is common to all.
    """

    # x -> gains * x + offsets takes the target to the source.
    gains: Array
    offsets: Array
    # And so does x -> factors * x, for a non-negative column.
    factors: Array
    # Of shape (n_classes, n_columns).
    source_means: Array
    target_means: Array
    # Of shape (2, n_columns): the squared z-scores of the differences in mean and in spread.
    scores: Array
    # The same for the classes' means, beyond what wrongly predicted classes can cause.
    large_scores: Array


def match_classes(source: Array, codes: Array, target: Array, memberships: Array) -> ClassMatch:
    """Estimate a drift, given each target row's memberships, of shape (n_target, n_classes).

    Missing values are NaN.
    """
    one_hot = indicator(codes, memberships.shape[1]).toarray()
    our_counts, ours, our_variances = _by_class(source, one_hot)
    counts, theirs, variances = _by_class(target, memberships)
    # A column that has all but died is not blown up. One in other units keeps its variety.
    variety = [find_variety(Rows(X)) for X in (source, target)]
    floors = np.where(2 * variety[1] < variety[0], VARIANCE_FLOOR, 1e-16)
    least = floors * np.maximum(our_variances, variances) + 1e-300
    logs = np.log((our_variances + least) / (variances + least)) / 2
    varies = our_variances * variances > 0
    common = np.median(logs[varies]) if varies.any() else 0.0
    own = (logs - common) * np.clip(np.abs(logs - common) / _DOUBTFUL_GAIN - 1, 0, 1)
    trust = np.interp(len(target), _FEW_TO_ENOUGH, (0, 1))
    gains = np.exp(trust * (variances > 0) * (common + own))

    # A class that only the target's labels know has no place in the source to go to.
    counts = counts * (our_counts > 0)
    shares = counts / (counts.sum(axis=0) + 1e-300)
    believed = counts / (counts + _PRIOR_ROWS)
    differences = ours - gains * theirs
    overall = np.sum(shares * differences, axis=0)
    offsets = np.vstack([overall + believed * (differences - overall), overall])

    noise = our_variances / np.maximum(our_counts, 1) + variances / np.maximum(counts, 1)
    levels = np.sum(shares * ours, axis=0), np.sum(shares * theirs, axis=0)
    overall_noise = np.sum(shares**2 * noise, axis=0)
    factor = estimate_factors(*levels, np.sqrt(overall_noise))
    own_factors = estimate_factors(ours, factor * theirs, _DOUBTFUL_FACTOR * np.sqrt(noise))
    factors = np.vstack([factor * own_factors**believed, factor])
    # A word that has become rare has a low mean, and its few counts must not be blown up.
    peaks = [np.max(np.nan_to_num(X), axis=0) + 1e-300 for X in (source, target)]
    factors = np.minimum(factors, np.maximum(_HIGHEST_PEAK * peaks[0] / peaks[1], 1))

    gain_noise = sum(1 / (2 * np.maximum(each.sum(axis=0), 1)) for each in (our_counts, counts))
    is_compared = counts >= 1
    of_means = np.maximum(
        squared_scores(np.subtract(*levels), overall_noise),
        _sum_scores(squared_scores(ours - theirs, noise), is_compared),
    )
    scores = np.array([of_means, varies * logs**2 / gain_noise])
    slack = _PREDICTED_BIAS**2 * our_variances
    large = _sum_scores(squared_scores(ours - theirs, noise + slack), is_compared)
    return ClassMatch(gains, offsets, factors, ours, theirs, scores, large)


def _sum_scores(scores: Array, is_compared: Array) -> Array:
    """Add up the classes' squared z-scores, less what chance adds for each class but one."""
    extra = np.maximum(is_compared.sum(axis=0) - 1, 0)
    return np.sum(scores * is_compared, axis=0) - extra - 2 * np.sqrt(2 * extra)


def squared_scores(differences: Array, variances: Array) -> Array:
    """Return squared z-scores. With no variance, any difference has a huge one."""
    return differences**2 / (variances + 1e-12 * differences**2 + 1e-300)


def estimate_factors(goals: Array, levels: Array, errors: Array) -> Array:
    """Return goals / levels, drawn toward 1 where a level is within its standard error of zero."""
    padding = np.minimum(errors, errors**2 / (np.minimum(np.abs(goals), np.abs(levels)) + 1e-300))
    return (np.maximum(goals, 0) + padding + 1e-300) / (np.maximum(levels, 0) + padding + 1e-300)


def find_drifted_columns(scores: Array) -> Array:
    """Mark the columns that have drifted, from squared z-scores of shape (n_tests, n_columns).

    EM fits a mixture of unchanged columns, and others whose scores are some times as large. So
    where most have drifted, a small score is a small drift, and where few have, it is chance.
    """
    # Scores are capped, so that one column in other units does not set the others' scale.
    scores = np.minimum(scores, _CERTAIN_SCORE)
    drifted = np.full(scores.shape[1], 0.5)
    for _ in range(_EM_STEPS):
        share = (drifted.sum() + 0.5) / (len(drifted) + 1)
        sizes = np.maximum(scores @ drifted / (drifted.sum() + 1e-9), 1)
        sizes *= max(_LEAST_SIZE / sizes.max(), 1) ** (sizes == sizes.max())
        evidence = (1 - 1 / sizes) @ scores / 2 - np.log(sizes).sum() / 2
        drifted = special.expit(special.logit(share) + evidence)
    return (drifted > _SURE) | (scores.max(axis=0) == _CERTAIN_SCORE)


def _by_class(X: Array, memberships: Array) -> tuple[Array, Array, Array]:
    """Return each class's counts of values and its means, and the variances within classes."""
    known = ~np.isnan(X)
    centre = np.where(known, X, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    X = np.where(known, X - centre, 0)
    counts = memberships.T @ known
    means = memberships.T @ X / (counts + 1e-12)
    total = memberships.sum(axis=1) @ X**2
    within = total - np.sum(counts * means**2, axis=0)
    variances = np.where(within > 1e-9 * total, within, 0) / np.maximum(counts.sum(axis=0), 1)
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
