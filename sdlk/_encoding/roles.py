"""Guess which columns of numbers are identifiers or codes, in ways that do no harm when wrong.

A role belongs to the source. What has drifted, or only goes on counting, is found for each target.
The arrays may have missing values, and the order of their rows has no part in any result.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from .._typing import Array, Names
from .relevance import says_something

ROLES = "measurement", "category", "fixed", "ignore"

_FEWEST_ROWS = 20
# This share of the target's values lies past one end of the source's, in a column that goes on.
_BEYOND = 0.9
# A target goes on where the source ends, if it has this many rows and starts within this share of
# the source's range.
_FEWEST_TO_GO_ON = 10
_NEAR_THE_END = 0.05
# The middle half of evenly spread values takes half of their range, and of a bell curve a third.
_FLAT = 0.38
# Whole numbers that never repeat are no measurement, if chance would have given this many repeats.
_MISSING_TIES = 8
# A code has at least this many rows on average.
_ROWS_A_CODE = 4
# Of evenly common codes, none is this many standard errors commoner than the mean.
_EVEN = 4
# So many columns that reach about as high are pixels or channels.
_MANY_ALIKE = 20
_WIDE = 200
# Neighbouring values' counts vary this many times as much as chance makes a smooth histogram's.
_JAGGED = 12


def read_column_roles(column_roles: Any, columns: Names | None, width: int) -> dict[int, str]:
    """Return the roles that the user has set, by the columns' places."""
    if column_roles is None:
        return {}
    if not isinstance(column_roles, Mapping):
        raise ValueError(f"column_roles must be a dict of columns and roles, got {column_roles!r}.")
    roles: dict[int, str] = {}
    names = columns or []
    for key, role in column_roles.items():
        if role not in ROLES:
            raise ValueError(f"column_roles[{key!r}] must be one of {ROLES}, got {role!r}.")
        places = [place for place, name in enumerate(names) if name == key]
        if not places and isinstance(key, int | np.integer) and -width <= key < width:
            places = [int(key) % width]
        if not places:
            raise ValueError(
                f"column_roles names {key!r}, which is no column of X, nor a position."
            )
        roles |= dict.fromkeys(places, str(role))
    return roles


def guess_roles(source: Array, candidates: Array, Y: Array) -> tuple[Array, Array]:
    """Mark the identifiers, and the codes, among the marked ``candidates``.

    What looks like an identifier and says something of y, as a dose may, counts as a code.
    """
    never_repeats, is_code = np.zeros((2, source.shape[1]), bool)
    # No code or counter is below zero, as a signal's strength may be.
    is_whole = ~np.any((source > np.floor(source)) | (source < 0), axis=0)
    highest = np.fmax.reduce(source)
    # Wide rows are one instrument's, in which only whole numbers can be anything else.
    for column in np.flatnonzero(candidates & (is_whole | (len(candidates) <= _WIDE))):
        if np.sum(np.abs(highest - highest[column]) < highest[column] / 4) > _MANY_ALIKE:
            continue
        values, counts = np.unique(_known(source[:, column]), return_counts=True)
        if counts.sum() >= _FEWEST_ROWS and len(values) > 2:
            never_repeats[column] = counts.max() == 1 and _are_numbered(values, is_whole[column])
            is_code[column] = is_whole[column] and _are_codes(values, counts)
    never_repeats = _unless_most(never_repeats)
    is_code = _unless_most(is_code)
    is_identifier = never_repeats.copy()
    for column in np.flatnonzero(never_repeats):
        is_identifier[column] = not _says_something_alone(source, int(column), Y, never_repeats)
    return is_identifier, is_code | (never_repeats & ~is_identifier)


def find_counting_columns(
    source: Array, target: Array, candidates: Array, is_code: Array, Y: Array
) -> Array:
    """Mark the ``candidates`` that only go on counting in the target, as an ID or a time does."""
    counts = _unless_most(candidates & lies_beyond(source, target))
    suspects = counts.copy()
    for column in np.flatnonzero(suspects).tolist():
        ours = _known(source[:, column])
        theirs = _known(target[:, column])
        values = np.unique(ours)
        if len(ours) < _FEWEST_ROWS or len(values) < 3 or not _is_flat(ours):
            counts[column] = False
        elif len(values) < len(ours):
            # Ages and levels repeat too, so what repeats goes only if it is of no use.
            counts[column] = not _says_something_alone(source, column, Y, suspects)
        else:
            gap = max(theirs.min() - values[-1], values[0] - theirs.max())
            goes_on = len(theirs) >= _FEWEST_TO_GO_ON and abs(gap) < _NEAR_THE_END * np.ptp(values)
            counts[column] = is_code[column] or goes_on
    return counts


def lies_beyond(source: Array, target: Array) -> Array:
    """Mark the columns in which nearly all of the target is at or past one end of the source."""
    lowest = np.fmin.reduce(source)
    highest = np.fmax.reduce(source)
    n_beyond = np.maximum(np.sum(target >= highest, axis=0), np.sum(target <= lowest, axis=0))
    n_known = np.sum(~np.isnan(target), axis=0)
    return (lowest < highest) & (n_known > 0) & (n_beyond >= _BEYOND * n_known)


def share_of_new_values(source: Array, target: Array) -> float:
    """Return the share of a column's values in the target that the source never has."""
    target = _known(target)
    return float(np.mean(~np.isin(target, source))) if len(target) else 0.0


def _says_something_alone(source: Array, column: int, Y: Array, suspects: Array) -> bool:
    """Two suspects may tell the same, and neither must be dropped on the other's account."""
    return says_something(np.c_[source[:, column], source[:, ~suspects]], 0, Y)


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]


def _unless_most(marks: Array) -> Array:
    """What most columns do is the way of one instrument, as with a large offset."""
    return marks & (marks.sum() <= max(3, len(marks) // 2))


def _is_flat(values: Array) -> bool:
    return bool(np.ptp(np.quantile(values, (0.25, 0.75))) > _FLAT * np.ptp(values))


def _are_numbered(values: Array, is_whole: bool) -> bool:
    steps = np.diff(values)
    # A scaler leaves a counter's steps equal.
    if not is_whole:
        return bool(np.allclose(steps, steps[0], atol=0))
    return _is_flat(values) or bool(np.sum(1 / steps) / 2 > _MISSING_TIES)


def _are_codes(values: Array, counts: Array) -> bool:
    """A count or a rounded value is about as common as its neighbours, and a code need not be."""
    if _ROWS_A_CODE * len(values) > counts.sum():
        return False
    is_even = counts.max() < counts.mean() + _EVEN * np.sqrt(counts.mean())
    if is_even and _is_flat(np.repeat(values, counts)):
        return True
    steps = np.diff(values)
    steps /= np.gcd.reduce(steps.astype(np.int64))
    # Common values far from any other, as postal codes are.
    if np.median(steps[np.minimum(counts[1:], counts[:-1]) >= _ROWS_A_CODE].tolist() or 1) > 2:
        return True
    # The ends are left out, as a sensor's limits gather values.
    bends = np.diff(2 * np.sqrt(counts[1:-1]), 2)
    # Twice the root of a Poisson count has a variance of 1, and so its second difference one of 6.
    return len(bends) > 4 and bool(np.median(bends**2) > _JAGGED * 6 * stats.chi2.median(1))
