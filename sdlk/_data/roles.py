"""Tell a column of measurements from one of codes, and from one that only names or counts rows."""

from enum import IntEnum

import numpy as np
from scipy import stats

from .._typing import Array
from .rows import Rows, as_float, spread_rows


class Role(IntEnum):
    # It can drift.
    MEASUREMENT = 0
    # It is never rescaled.
    CODE = 1
    # No model sees it: an identifier, a growing time, or a column that tells nothing.
    SET_ASIDE = 2


_FEWEST_ROWS, ROLE_ROWS = 20, 3000
# This share of the target's values lies past one end of the source's, in a column that grows.
_BEYOND = 0.9
# The middle half of evenly spread values takes half of their range, and of a bell curve a third.
_FLAT = 0.38
# Whole numbers that never repeat are a counter, if chance would have given this many repeats.
_MISSING_TIES = 8
# A code has at least this many rows on average.
_ROWS_A_CODE = 4
# Of evenly common codes, none is this many standard errors commoner than the mean.
_EVEN = 4
# So many columns that reach about as high are pixels or channels.
_MANY_ALIKE = 20
# Neighbouring values' counts vary this many times as much as chance makes a smooth histogram's.
_JAGGED = 12


def some_rows(rows: Rows) -> Array:
    """Give as many rows as the roles need, in their order."""
    return as_float(rows.spread(ROLE_ROWS), keep_sparse=False)


def find_roles(source: Array, target: Array) -> Array:
    """Judge columns of numbers, which may have gaps."""
    roles = np.full(source.shape[1], Role.MEASUREMENT)
    # A column of fractions that the target stays within needs no closer look.
    lowest, highest, some = np.fmin.reduce(source), np.fmax.reduce(source), spread_rows(target, 50)
    is_within = np.sum((lowest < some) & (some < highest), axis=0) > len(some) / 2
    for column in np.flatnonzero(~(is_within & np.any(source % 1 > 0, axis=0))):
        ours, theirs = (
            values[~np.isnan(values)] for values in (source[:, column], target[:, column])
        )
        if len(ours) >= _FEWEST_ROWS:
            roles[column] = _find_role(ours, theirs)
    # What most columns do is the way of one instrument, as with a large offset.
    for role in (Role.CODE, Role.SET_ASIDE):
        if np.sum(roles == role) > max(3, len(roles) // 2):
            roles[roles == role] = Role.MEASUREMENT
    for code in np.flatnonzero(roles == Role.CODE):
        if np.sum(np.abs(highest - highest[code]) < highest[code] / 4) > _MANY_ALIKE:
            roles[code] = Role.MEASUREMENT
    return roles


def grows(source: Array, target: Array) -> bool:
    """Tell whether the target's values go on from where the source's end."""
    source, target = source[~np.isnan(source)], target[~np.isnan(target)]
    if not (len(source) and len(target)):
        return False
    sides = target - source.max(), source.min() - target
    return any(
        past.max() > 0 and np.count_nonzero(past >= 0) >= _BEYOND * len(past) for past in sides
    )


def _find_role(source: Array, target: Array) -> Role:
    # No code or counter is below zero, as a signal's strength may be.
    is_whole, is_beyond = not np.any(source % 1) and source.min() >= 0, grows(source, target)
    if not (is_whole or is_beyond):
        return Role.MEASUREMENT
    values, counts = np.unique(source, return_counts=True)
    if len(values) < 3:
        return Role.MEASUREMENT
    steps = np.diff(values)
    is_flat = np.ptp(np.quantile(source, (0.25, 0.75))) > _FLAT * np.ptp(values)
    if is_beyond:
        # A scaler leaves a counter's steps equal.
        is_counted = is_whole or (counts.max() == 1 and np.allclose(steps, steps[0]))
        changes = np.diff(source)
        is_sorted = np.all(changes >= 0) or np.all(changes <= 0)
        if (is_flat and is_counted) or (is_sorted and np.all(np.diff(target) * changes.sum() >= 0)):
            return Role.SET_ASIDE
    if not is_whole:
        return Role.MEASUREMENT
    if counts.max() == 1 and np.sum(1 / steps) / 2 > _MISSING_TIES:
        return Role.SET_ASIDE
    if _ROWS_A_CODE * len(values) > len(source) or np.isin(target, values).sum() < _BEYOND * len(
        target
    ):
        return Role.MEASUREMENT
    is_even = counts.max() < counts.mean() + _EVEN * np.sqrt(counts.mean())
    return Role.CODE if (is_flat and is_even) or _is_jagged(values, counts) else Role.MEASUREMENT


def _is_jagged(values: Array, counts: Array) -> bool:
    """A count or a rounded value is about as common as its neighbours, and a code need not be."""
    steps = np.diff(values)
    steps /= np.gcd.reduce(steps.astype(np.int64))
    # Common values far from any other, as postal codes are.
    if np.median(steps[np.minimum(counts[1:], counts[:-1]) >= _ROWS_A_CODE].tolist() or 1) > 2:
        return True
    # The ends are left out, as a sensor's limits gather values.
    bends = np.diff(2 * np.sqrt(counts[1:-1]), 2)
    # Twice the root of a Poisson count has a variance of 1, and so its second difference one of 6.
    return len(bends) > 4 and bool(np.median(bends**2) > _JAGGED * 6 * stats.chi2.median(1))
