"""Tell the source's rows from the target's, so that each gets the treatment that fits it.

A ridge regression tells them apart, on standardised columns and on Rahimi and Recht's random
Fourier features, which keep no training row as landmarks would. Its held-out scores calibrate it.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from .._data.cells import find_missing
from .._data.rows import Rows, spread_rows, stack
from .._ops import DomainClassifier, RandomFeatures
from .._shift.linear import LeaveOneOutRidge
from .._shift.moments import Moments
from .._typing import Array, Matrix
from .._utils.limits import SAMPLE_ROWS

# Of each domain.
_MAX_ROWS = 1000
_FEWEST_ROWS = 5
# More columns than this are added up into so many, with random signs.
_MAX_COLUMNS = 256
_WAVES = 100
# A row gets the target's treatment from this log likelihood ratio on, which is prior odds of about
# three to one for the target, and the source's from this much lower.
_TARGET_FROM = -1.0
_RAMP = 0.5
# New target rows are the main job, so at most this share of them may miss their treatment.
_MISSED = 1 / 200
# Target labels can show that equal rows have another y there, so a row then needs this much more
# evidence for the source.
_WITH_LABELS = 4.0
# Scores this near are one row's, whatever the rounding in earlier steps.
_SAME = 1e-6
# In a mixed target, each part has at least this share of the rows, and the new part's scores lie
# this many deviations from the source's.
_LEAST_PART = 0.05
_APART = 5


def fit_domain_classifier(
    source: Rows, target: Rows, *, has_labels: bool = False, unread: Array | tuple[()] = ()
) -> DomainClassifier | None:
    """Return None where the rows are too few, or cannot be told apart at all.

    The ``unread`` columns are not read, nor those in which the target has no value.
    """
    if min(len(source), len(target)) < _FEWEST_ROWS:
        return None
    parts = [rows.spread(_MAX_ROWS) for rows in (source, target)]
    missing = find_missing(parts[1])
    absent = () if missing is None else np.flatnonzero(missing.all(axis=0))
    features = _draw_features(X := stack(parts), np.r_[unread, absent])
    ridge = LeaveOneOutRidge.of(features(X))
    is_target = np.arange(X.shape[0]) >= parts[0].shape[0]
    is_new = _find_new_part(ridge, is_target)
    labels = is_target if is_new is None else is_new
    slopes, intercept, scores = ridge.fit(labels)
    ours = scores[~labels]
    theirs = scores[labels]
    if (distance := theirs.mean() - ours.mean()) <= 0:
        return None
    # The log ratio of two normal densities of one variance.
    gain = distance / max((ours.var() + theirs.var()) / 2, 1e-4 * distance**2)
    intercept -= (ours.mean() + theirs.mean()) / 2
    found = DomainClassifier(
        features,
        gain * slopes,
        float(gain * intercept),
        ramp=(_TARGET_FROM - _RAMP, _TARGET_FROM),
        known=np.empty(0),
        same=_SAME,
        is_mixed=is_new is not None,
    )
    if found.is_mixed:
        return found
    held_out = gain * (theirs - (ours.mean() + theirs.mean()) / 2)
    # Few rows do not show so low a quantile, and the normal one may be too high for many.
    top = min(
        _TARGET_FROM - _WITH_LABELS * has_labels,
        np.quantile(held_out, _MISSED, method="lower"),
        held_out.mean() + stats.t.ppf(_MISSED, len(theirs) - 1) * held_out.std(ddof=1),
    )
    seen = target.select(spread_rows(np.arange(len(target)), SAMPLE_ROWS))
    logs = seen.map(lambda X: found.log_ratios(X)[:, None], 1, found.width)[:, 0]
    return replace(found, ramp=(float(top - _RAMP), float(top)), known=np.sort(logs[logs < top]))


def _draw_features(X: Matrix, unread: Array) -> RandomFeatures:
    moments = Moments.of(Rows(X))
    rng = np.random.RandomState(0)
    columns = np.setdiff1d(np.flatnonzero(variances := moments.variances), unread)
    factors = rng.choice([-1, 1], len(columns)) / np.sqrt(variances[columns] * len(columns))
    frequencies = rng.standard_normal((min(len(columns), _MAX_COLUMNS), _WAVES // 2))
    return RandomFeatures(columns, factors, moments.mean, frequencies)


def _find_new_part(ridge: LeaveOneOutRidge, is_target: Array) -> Array | None:
    """Mark the target's rows that lie clear of the source, if the others are just like it."""
    is_new = is_target
    fewest = max(_FEWEST_ROWS, _LEAST_PART * is_target.sum())
    for _ in range(4):
        scores = ridge.fit(is_new)[2]
        is_new = is_target & (scores > _split_in_two(scores[is_target]))
        if min(is_new.sum(), (is_target & ~is_new).sum()) < fewest:
            return None
    ours = scores[~is_target]
    theirs = scores[is_new]
    # A class that is rare in the source, and common in the target, has source rows on its side.
    is_clear = theirs.mean() - ours.mean() > _APART * np.sqrt((ours.var() + theirs.var()) / 2)
    if not is_clear or np.mean(ours > (ours.mean() + theirs.mean()) / 2) > 0.002:
        return None
    is_old = is_target[~is_new]
    scores = LeaveOneOutRidge.of(ridge.rotated[~is_new]).fit(is_old)[2]
    test = stats.mannwhitneyu(scores[is_old], scores[~is_old], alternative="greater")
    return None if test.pvalue < 1e-3 else is_new


def _split_in_two(values: Array) -> float:
    """Return Otsu's threshold, which leaves the least variance on its two sides."""
    counts = np.arange(1, len(values))
    values = np.sort(values)
    sums = np.cumsum(values - values.mean())[:-1]
    return values[np.argmax(sums**2 / (counts * counts[::-1]))]
