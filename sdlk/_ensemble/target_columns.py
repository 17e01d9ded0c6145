"""What one target shows of the columns: which have drifted, only count on, or are constant."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np

from .._data.containers import take_rows
from .._data.frames import is_frame
from .._data.labels import indicator
from .._data.matrices import column_moments
from .._data.rows import Rows, as_float
from .._data.sample import Sample
from .._data.tables import Table
from .._encoding.relevance import linear_share, says_something
from .._encoding.roles import find_counting_columns, lies_beyond, share_of_new_values
from .._encoding.tables import find_days, label_columns
from .._ops import Affine, Blank, Encode
from .._shift.moments import count_distinct_values
from .._typing import Array
from .._utils.warn import warn

# A column with more different values than this can drift unseen. One with fewer is a flag or a
# rating, unless most of the target's values are new.
CONTINUOUS = 10
_MOST = 0.5
# A code has drifted if this share of the target's values are new.
_SOME = 0.1
# A value in this share of the rows, which lies this many times the others' range away, is a mark.
_COMMON = 0.05
_FAR = 10
# A column is stuck if no class of the source would be constant in it but by this chance.
_STUCK_CHANCE = 1e-6


@dataclass(frozen=True)
class TargetColumns:
    """``encoding`` marks the columns that are measurements for this target."""

    encoding: Encode
    # Marks those that may be mapped on to the source.
    drifting: Array
    # The columns that only go on counting, as an ID does.
    set_aside: Array
    # Those that vary in the source, and are constant or missing in the target.
    constant: Array

    @property
    def unused(self) -> Array:
        return np.union1d(self.constant, self.set_aside)

    @classmethod
    def of(cls, sample: Sample, encoding: Encode) -> Self:
        none = np.zeros(len(encoding.origins), bool)
        is_code = (none if encoding.is_code is None else encoding.is_code) & ~encoding.ignored
        is_declared = none if encoding.is_declared is None else encoding.is_declared
        counts = count_distinct_values(Rows(sample.source))
        is_continuous = counts > min(CONTINUOUS, sample.n_source // 2)
        drifting = encoding.measured & (is_continuous | (is_declared & (counts > 1)))
        if not isinstance(sample.X, np.ndarray) or not sample.n_target:
            return cls(encoding, drifting, np.arange(0), find_constant_columns(sample, encoding))

        source, target = (rows.matrix for rows in sample.unfilled)
        candidates = (encoding.measured | is_code) & ~is_declared
        # A code would seem to say nothing beside the last columns, which mark its values.
        plain = slice(None if encoding.marks is None else -encoding.marks.shape[1])
        is_aside = none.copy()
        Y = label_columns(sample.y)
        is_aside[plain] = find_counting_columns(
            source[:, plain], target[:, plain], candidates[plain], is_code[plain], Y
        )
        days = find_days(encoding)
        is_aside[days] = lies_beyond(source[:, days], target[:, days]) & ~is_declared[days]
        if np.all(is_aside | encoding.ignored):
            is_aside = none.copy()
        for column in np.flatnonzero(candidates & ~drifting & ~is_aside & (counts > 1)):
            new = share_of_new_values(source[:, column], target[:, column])
            drifting[column] = new > (_SOME if is_code[column] else _MOST)
        # Once a code has drifted, the columns that mark its values are of no use.
        is_mark = np.isin(encoding.origins, encoding.origins[is_code & (drifting | is_aside)])
        is_aside |= is_mark & ~is_code
        measured = (encoding.measured | drifting) & ~is_aside
        encoding = replace(encoding, measured=measured)
        constant = find_constant_columns(sample, encoding)
        return cls(encoding, drifting & ~is_aside, np.flatnonzero(is_aside), constant)

    def check(self, sample: Sample, names: list[Any]) -> None:
        """Refuse what only the user can settle. ``names`` has one for each column."""
        if not isinstance(sample.X, np.ndarray):
            return
        source, target = (rows.matrix for rows in sample.unfilled)
        encoding = self.encoding
        days = find_days(self.encoding)
        firsts = np.unique(encoding.origins, return_index=True)[1]
        for column in np.setdiff1d(np.intersect1d(self.set_aside, firsts), days):
            _check_counter(source, column, sample, names[column])
        is_guessed = True if encoding.is_declared is None else ~encoding.is_declared
        _refuse_marks(source, target, np.flatnonzero(self.drifting & is_guessed), names)


def _check_counter(source: Array, column: int, sample: Sample, name: Any) -> None:
    if not says_something(source, column, Y := label_columns(sample.y)):
        return
    found = (
        f"The column {name!r} goes on in the target from where the source ends, as an ID or a time "
        "does, but it says something of y."
    )
    in_order = Y[np.argsort(source[:, column]), 0]
    is_sorted_by_y = np.all(np.diff(in_order) >= 0) or np.all(np.diff(in_order) <= 0)
    if not (sample.y.n_classes or is_sorted_by_y) and linear_share(source, column, Y) > _MOST:
        raise ValueError(
            f"{found} Give it the role 'ignore', 'fixed' or 'measurement' in column_roles."
        )
    warn(f"{found} It is left out. To keep it, give it a role in column_roles.")


def _refuse_marks(source: Array, target: Array, columns: Array, names: list[Any]) -> None:
    """A few cells of -999 are held in bounds, but so many would pass for a drift."""
    for ends in (np.fmin.reduce(target[:, columns]), np.fmax.reduce(target[:, columns])):
        counts = np.sum(target[:, columns] == ends, axis=0)
        is_common = counts > max(_COMMON * len(target), 3)
        for column, end in zip(columns[is_common], ends[is_common], strict=True):
            others = np.unique(target[np.abs(target[:, column] - end) > 0, column])
            known = np.r_[others, source[~np.isnan(source[:, column]), column]]
            if len(others) > CONTINUOUS and np.abs(known - end).min() > _FAR * np.ptp(others):
                raise ValueError(
                    f"The column {names[column]!r} has one far value in many rows of the target, "
                    "and in none of the source. If it marks missing values, as -999 may, "
                    "write NaN. "
                    "If it is real, give the column a role in column_roles."
                )


def find_constant_columns(sample: Sample, encoding: Encode) -> Array:
    """Find all that is made of a column which the target lacks, or in which it is stuck."""
    constant = _find_stuck_columns(sample, encoding.measured)
    if sample.missing is not None and sample.n_target:
        is_absent = sample.missing[sample.n_source :].all(axis=0)
        constant = np.r_[
            constant, np.flatnonzero(is_absent & (column_moments(sample.source)[1] > 0))
        ]
    return np.flatnonzero(np.isin(encoding.origins, encoding.origins[constant]))


def _find_stuck_columns(sample: Sample, candidates: Array) -> Array:
    """Find columns that vary in the source and are constant in the target, as absent genes are."""
    source = sample.source
    target = sample.target
    values, variances = column_moments(target)
    columns = np.flatnonzero(candidates & (variances == 0))
    # A flag that is constant in the target describes the target: that is no fault.
    columns = columns[count_distinct_values(Rows(source[:, columns])) > 2]
    if sample.n_target < 3 or not len(columns):
        return np.arange(0)
    codes = sample.y.values if sample.y.n_classes else np.zeros(sample.n_source, int)
    classes = indicator(codes, codes.max() + 1).T
    counts = np.bincount(codes)[:, None]
    is_zero = values[columns] == 0
    other = np.zeros((len(counts), len(columns)))
    other[:, is_zero] = as_float(classes @ (source[:, columns[is_zero]] != 0), keep_sparse=False)
    dense = as_float(source[:, columns[~is_zero]], keep_sparse=False)
    other[:, ~is_zero] = classes @ ~np.isclose(dense, values[columns[~is_zero]], 1e-9, 0)
    chances = np.where(counts > 0, 1 - other / (counts + 2), 0).max(axis=0) ** sample.n_target
    return columns[chances < _STUCK_CHANCE / len(candidates)]


def affine_in_both_units(encoding: Encode, columns: Array, gains: Array, offsets: Array) -> Affine:
    """Return the map of these encoded columns, which changes the user's own table alike."""
    mean, scale = (0, 1) if encoding.standard is None else encoding.standard[:, columns]
    given_offsets = scale * offsets + (1 - gains) * mean
    return Affine(columns, gains, offsets, encoding.origins[columns], given_offsets, True)


def blank_as_in(source: Table, encoding: Encode, columns: Array) -> Blank:
    """In a data frame, the columns get the values of the source's fullest row."""
    fullest = 0 if source.missing is None else source.missing[:, columns].sum(axis=1).argmin()
    # A date whose day is left out still has its hour.
    others = np.delete(np.where(encoding.ignored, -1, encoding.origins), columns)
    places = np.setdiff1d(encoding.origins[columns], others)
    row = None
    if is_frame(source.given) and len(places):
        whole = nw.from_native(take_rows(source.given, np.array([fullest])), eager_only=True)
        row = nw.maybe_reset_index(whole[:, places.tolist()]).to_native()
    return Blank(columns, places, row)
