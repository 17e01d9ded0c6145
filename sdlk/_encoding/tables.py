"""Learn a table's encoding, and give each column that it makes a role."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.feature_selection import f_classif

from .._data.frames import holds_only_numbers, split_columns
from .._data.labels import indicator
from .._data.roles import ROLE_ROWS, Role, find_roles, grows, some_rows
from .._data.rows import Rows, spread_rows
from .._data.sample import order_by_value
from .._ops import Categories, Dates, Encode, Numbers
from .._typing import Array, Matrix
from .columns import MAX_ONE_HOT, SPELLING, Reader, cross_fitted, find_new_words, find_reader

# So few values are more likely a rating, and a kernel tells them apart anyway.
_FEW_CODES = 5
# From so many turns of a cycle on, a pattern in it must repeat to count.
_TURNS_TO_REPEAT = 3
# In days, after which each of a date's four columns repeats.
_PERIODS = np.inf, 365, 7, 1


def encode_measurements(width: int) -> Encode:
    measured = np.ones(width, bool)
    return Encode((), Numbers(SPELLING), np.arange(width), measured, ~measured)


def learn_encoding(
    source: Any, target: Any, Y: Array | None = None, *, refuses: bool = False
) -> Encode:
    """``Y`` has the labels as columns. An ambiguous column is refused, or else set aside."""
    found = encode_measurements(source.shape[1])
    if not holds_only_numbers(source):
        readers = tuple(_find_reader(each, Y, refuses) for each in split_columns(source))
        origins = np.repeat(found.origins, [getattr(each, "width", 1) for each in readers])
        measured = np.array([isinstance(each, Numbers) for each in readers])[origins]
        ignored = np.array([each is None for each in readers])[origins]
        found = Encode(readers, found.numbers, origins, measured, ignored)
    if not isinstance(ours := found(source, "X"), np.ndarray):
        return found
    if ours.dtype.kind == "f":
        has_values = ~np.isnan(ours).all(axis=0)
        found = without(found, np.setdiff1d(found.origins, found.origins[has_values]))
    theirs = ours[:0] if target is None else found(target, "X_target")
    Y = None if Y is None else spread_rows(Y, ROLE_ROWS)
    judged = _with_roles(found, some_rows(Rows(ours)), some_rows(Rows(theirs)), Y)
    judged = _with_scales(judged, ours)
    codes = np.flatnonzero(found.measured & ~judged.measured & ~judged.ignored)
    return _with_marks(judged, source, codes)


def without(encode: Encode, columns: Array) -> Encode:
    """Set these of the user's columns aside, and forget their words and values."""
    ignored = encode.ignored | np.isin(encode.origins, columns)
    readers = [None if place in columns else each for place, each in enumerate(encode.readers)]
    bounds, standard, marks = encode.bounds, encode.standard, encode.marks
    if bounds is not None and standard is not None:
        is_ignored = ignored[: bounds.shape[1]]
        bounds = np.where(is_ignored, [[-np.inf], [np.inf]], bounds)
        standard = np.where(is_ignored, [[0.0], [1.0]], standard)
    if marks is not None:
        marks = np.array([marks[0], np.where(ignored[-marks.shape[1] :], 0, marks[1])])
    measured = encode.measured & ~ignored
    return Encode(
        tuple(readers), encode.numbers, encode.origins, measured, ignored, bounds, standard, marks
    )


def cross_fit(encode: Encode, numbers: Matrix, rows: Array, source: Any, Y: Any) -> None:
    """Rewrite the columns that were made from y, in these ``rows``, which are ``source``'s."""
    if not any(isinstance(reader, Categories) for reader in encode.readers):
        return
    # The folds follow the rows' values, so that their order changes nothing.
    order = order_by_value(np.nan_to_num(np.c_[numbers[rows], Y]), len(rows), None)
    for place, column in enumerate(split_columns(source)):
        reader, made = encode.readers[place], np.flatnonzero(encode.origins == place)
        if isinstance(reader, Categories) and not encode.ignored[made[0]]:
            numbers[np.ix_(rows, made)] = cross_fitted(reader, column, Y, order)


def new_words_by_column(encode: Encode, X: Any) -> dict[int, Array]:
    """Give `find_new_words` for each of the user's columns that has any."""
    columns = split_columns(X) if encode.readers else ()
    found = {
        place: find_new_words(reader, column)
        for place, (reader, column) in enumerate(zip(encode.readers, columns, strict=True))
        if isinstance(reader, Categories) and place not in encode.set_aside
    }
    return {place: words for place, words in found.items() if len(words)}


def _made_by(encode: Encode, kind: type) -> Array:
    is_kind = np.array([isinstance(reader, kind) for reader in encode.readers], bool)
    return is_kind[encode.origins] & ~encode.ignored


def _with_roles(encode: Encode, source: Array, target: Array, Y: Array | None) -> Encode:
    roles, judged = np.where(encode.ignored, Role.SET_ASIDE, Role.CODE), encode.measured
    roles[judged] = find_roles(source[:, judged], target[:, judged])
    for place, reader in enumerate(encode.readers):
        made = np.flatnonzero(encode.origins == place)
        if isinstance(reader, Dates) and grows(days := source[:, made[0]], target[:, made[0]]):
            # A cycle is of use once the source has been round it, and y has followed it.
            span = np.nanmax(days) - np.nanmin(days)
            for column, period in zip(made, _PERIODS, strict=True):
                if span < 0.95 * period or not _follows(Y, source[:, column], days / period):
                    roles[column] = Role.SET_ASIDE
    if np.all(roles == Role.SET_ASIDE):
        # If nothing else is left to learn from, they serve, whatever they look like.
        return encode
    return replace(encode, measured=roles == Role.MEASUREMENT, ignored=roles == Role.SET_ASIDE)


def _with_scales(encode: Encode, source: Array) -> Encode:
    if not encode.readers:
        return encode
    is_date, is_word = _made_by(encode, Dates), _made_by(encode, Categories)
    if not (is_date | is_word).any():
        return encode
    scaled = ~encode.ignored & ~is_word
    standard = np.repeat([[0.0], [1.0]], len(scaled), axis=1)
    bounds = np.repeat([[-np.inf], [np.inf]], len(scaled), axis=1)
    ends = np.array([np.nanmin(source[:, scaled], 0), np.nanmax(source[:, scaled], 0)])
    deviations = np.where(ends[0] < ends[1], np.nanstd(source[:, scaled], axis=0), 1)
    standard[:, scaled] = np.nanmean(source[:, scaled], axis=0), deviations
    bounds[:, is_date] = ends[:, is_date[scaled]]
    return replace(encode, bounds=bounds, standard=standard)


def _with_marks(encode: Encode, source: Any, codes: Array) -> Encode:
    """A smooth model cannot read a code by its size, so each value gets a column too."""
    if not len(codes):
        return encode
    numbers = encode(source, "X")
    marks = [
        (column, value)
        for column in codes
        if _FEW_CODES < len(values := np.unique(numbers[:, column])) <= MAX_ONE_HOT
        for value in values[~np.isnan(values)]
    ]
    if not marks:
        return encode
    return replace(
        encode,
        origins=np.r_[encode.origins, encode.origins[[column for column, _ in marks]]],
        measured=np.pad(encode.measured, (0, len(marks))),
        ignored=np.pad(encode.ignored, (0, len(marks))),
        marks=np.transpose(marks),
    )


def _follows(Y: Array | None, phases: Array, turns: Array) -> bool:
    """Test whether y's mean differs between the hours, the weekdays or the months."""
    known = ~np.isnan(phases)
    groups, turns = phases[known] // 1, turns[known]
    if Y is None or not 1 < len(np.unique(groups)) < len(groups):
        return False
    Y = Y[known][:, np.ptp(Y[known], axis=0) > 0]
    if np.ptp(turns) >= _TURNS_TO_REPEAT:
        # y may come in streaks, so all the rows of one Monday are one piece of evidence.
        runs, codes = np.unique(np.c_[groups, turns // 1], axis=0, return_inverse=True)
        members = indicator(codes.ravel(), len(runs)).T
        Y, groups = members @ Y / (members @ np.ones((len(Y), 1))), runs[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        return Y.size > 0 and bool(f_classif(Y, groups)[1].min() < 1e-3 / Y.shape[1])


def _find_reader(column: Any, Y: Array | None, refuses: bool) -> Reader | None:
    try:
        return find_reader(column, Y)
    except ValueError:
        if refuses:
            raise
        return None
