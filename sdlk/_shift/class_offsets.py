"""Move a batch on to the source class by class, so that other class shares stay as they are."""

import numpy as np

from .._data.labels import indicator
from .._data.rows import Rows
from .._ops.correction import ClassOffsets, sharpen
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
    """Give the gains, the common offsets and each class's own that match the moments in classes.

    Gaps are NaN.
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
    """Give each class's counts of values and its means, and the variances within classes."""
    known = ~np.isnan(X)
    centre = np.where(known, X, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    X = np.where(known, X - centre, 0)
    counts = memberships.T @ known
    means = memberships.T @ X / (counts + 1e-12)
    total = np.sum(X**2, axis=0)
    within = total - np.sum(counts * means**2, axis=0)
    variances = np.where(within > 1e-9 * total, within, 0) / np.maximum(known.sum(axis=0), 1)
    return counts, centre + means, variances * (total > 1e-24 * len(X) * centre**2)
