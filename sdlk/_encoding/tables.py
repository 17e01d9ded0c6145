"""Learn a table's encoding, and give each column that it makes a role."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.frames import holds_only_numbers, is_frame, split_columns
from .._data.labels import Labels
from .._data.rows import as_float
from .._ops import Categories, Dates, Encode, Numbers
from .._typing import Array, Input, Matrix, Names
from .readers import MAX_ONE_HOT, SPELLING, Reader, cross_fitted, find_new_words, find_reader
from .relevance import follows_cycle, is_irregular, says_something
from .roles import guess_roles

# So few values are more likely a rating, and a kernel tells them apart anyway.
_FEW_CODES = 5
# Of an array's column that the user calls a category.
_MOST_MARKS = 200
# In days, after which a date's month, weekday and hour repeat.
_PERIODS = 365, 7, 1
# Of many classes, so many of the commonest stand for y.
_MOST_CLASSES = 20


def encode_measurements(width: int) -> Encode:
    measured = np.ones(width, bool)
    return Encode((), Numbers(SPELLING), np.arange(width), measured, ~measured)


def label_columns(labels: Labels) -> Array:
    """Return y as dense columns of unit variance."""
    if not labels.n_classes:
        return labels.as_columns()
    commonest = np.argsort(-np.bincount(labels.values, minlength=labels.n_classes), kind="stable")
    # Of two classes, one tells all.
    Y = 1.0 * (labels.values[:, None] == commonest[: 1 if len(commonest) == 2 else _MOST_CLASSES])
    return Y / np.where(Y.std(axis=0) > 0, Y.std(axis=0), 1)


def learn_encoding(
    source: Any, Y: Array, roles: Mapping[int, str] | None = None, *, refuses: bool = False
) -> Encode:
    """``Y`` has `label_columns`, and ``roles`` the user's own, by place.

    An ambiguous column is refused, or else set aside.
    """
    roles = roles or {}
    found = encode_measurements(source.shape[1])
    if not holds_only_numbers(source) or (is_frame(source) and "category" in roles.values()):
        columns = enumerate(split_columns(source))
        readers = tuple(_find_reader(each, Y, roles.get(place), refuses) for place, each in columns)
        origins = np.repeat(found.origins, [getattr(each, "width", 1) for each in readers])
        measured = np.array([isinstance(each, Numbers) for each in readers])[origins]
        ignored = np.array([each is None for each in readers])[origins]
        found = Encode(readers, found.numbers, origins, measured, ignored)
    given = np.array([roles.get(place, "") for place in found.origins.tolist()])
    found = without(found, found.origins[given == "ignore"])
    is_measured = found.measured & np.isin(given, ("", "measurement"))
    found = replace(found, measured=is_measured, is_declared=given != "")
    if not isinstance(numbers := found(source, "X"), np.ndarray):
        if "category" in roles.values():
            raise ValueError(
                "Sparse rows hold no categories. Change column_roles, or pass a frame."
            )
        return found
    numbers = as_float(numbers, keep_sparse=False)
    has_values = ~np.isnan(numbers).all(axis=0)
    found = without(found, np.setdiff1d(found.origins, found.origins[has_values]))
    found = _with_scales(_with_guesses(found, numbers, Y), numbers)
    is_category = (given == "category") & (not found.readers)
    return _with_marks(found, source, Y, np.flatnonzero(is_category))


def name_roles(encode: Encode, columns: Names | None) -> dict[Any, str]:
    """Give each of the user's columns its role, under its name or position."""
    roles = {}
    for place in np.unique(encode.origins).tolist():
        is_made = encode.origins == place
        reader = encode.readers[place] if encode.readers else None
        if encode.ignored[is_made].all():
            role = "ignore"
        elif isinstance(reader, Categories) or (
            is_made.sum() > 1 and not isinstance(reader, Dates)
        ):
            role = "category"
        else:
            role = "measurement" if encode.measured[is_made].all() else "fixed"
        roles[place if columns is None else columns[place]] = role
    return roles


def find_days(encode: Encode) -> Array:
    """Return the columns that hold a date's day since 1970."""
    firsts = np.unique(encode.origins, return_index=True)[1]
    return firsts[_made_by(encode, Dates)[firsts]] if encode.readers else firsts[:0]


def without(encode: Encode, columns: Array) -> Encode:
    """Set these of the user's columns aside, and forget their words and values."""
    ignored = encode.ignored | np.isin(encode.origins, columns)
    readers = [None if place in columns else each for place, each in enumerate(encode.readers)]
    bounds = encode.bounds
    standard = encode.standard
    marks = encode.marks
    if bounds is not None and standard is not None:
        is_ignored = ignored[: bounds.shape[1]]
        bounds = np.where(is_ignored, [[-np.inf], [np.inf]], bounds)
        standard = np.where(is_ignored, [[0.0], [1.0]], standard)
    if marks is not None:
        marks = np.array([marks[0], np.where(ignored[-marks.shape[1] :], 0, marks[1])])
    return replace(
        encode,
        readers=tuple(readers),
        measured=encode.measured & ~ignored,
        ignored=ignored,
        bounds=bounds,
        standard=standard,
        marks=marks,
    )


def cross_fit(encode: Encode, numbers: Matrix, rows: Array, source: Any, Y: Any) -> None:
    """Rewrite the columns that were made from y, in these ``rows``, which are ``source``'s."""
    columns = {
        place: (reader, column, np.flatnonzero(encode.origins == place))
        for place, (reader, column) in enumerate(
            zip(encode.readers, split_columns(source), strict=True)
        )
        if isinstance(reader, Categories)
    }
    if not columns:
        return
    # The folds follow the rows' values, so that their order changes nothing. Means of y would not
    # do for that: two categories may share one, or differ by its rounding.
    codes = [reader.read_codes(column) for reader, column, _ in columns.values()]
    others = numbers[rows][:, ~_made_by(encode, Categories)]
    order = np.lexsort([*np.nan_to_num(np.c_[others, Y]).round(9).T, *codes])
    for reader, column, made in columns.values():
        numbers[np.ix_(rows, made)] = cross_fitted(reader, column, Y, order)


def new_words_by_column(encode: Encode, X: Input) -> dict[int, Array]:
    """Return `find_new_words` for each of the user's columns that has any."""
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


def _with_guesses(encode: Encode, source: Array, Y: Array) -> Encode:
    assert encode.is_declared is not None
    is_aside, is_code = guess_roles(source, encode.measured & ~encode.is_declared, Y)
    for column in find_days(encode):
        if encode.is_declared[column]:
            continue
        days = source[:, column]
        is_aside[column] = not says_something(source, column, Y)
        for part, period in enumerate(_PERIODS, column + 1):
            # A cycle is of use once the source has been round it, and y has followed it.
            is_round = np.nanmax(days) - np.nanmin(days) >= 0.95 * period
            is_aside[part] = not (is_round and follows_cycle(source[:, part], days / period, Y))
    # If nothing else is left to learn from, they serve, whatever they look like.
    ignored = encode.ignored if np.all(encode.ignored | is_aside) else encode.ignored | is_aside
    measured = encode.measured & ~is_code & ~ignored
    return replace(encode, measured=measured, ignored=ignored, is_code=is_code)


def _with_scales(encode: Encode, source: Array) -> Encode:
    if not encode.readers:
        return encode
    is_date = _made_by(encode, Dates)
    is_word = _made_by(encode, Categories)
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


def _with_marks(encode: Encode, source: Any, Y: Array, categories: Array) -> Encode:
    """A smooth model cannot read a code by its size, so each value gets a column too."""
    assert encode.is_code is not None and encode.is_declared is not None
    if not len(columns := np.union1d(np.flatnonzero(encode.is_code), categories)):
        return encode
    numbers = as_float(encode(source, "X"), keep_sparse=False)
    marks = []
    for column in columns:
        values = np.unique(numbers[~np.isnan(numbers[:, column]), column])
        if column in categories and len(values) > _MOST_MARKS:
            raise ValueError(
                f"The column {column} has {len(values):,} categories, and an array's may have "
                f"{_MOST_MARKS}. Pass a data frame."
            )
        has_some = _FEW_CODES < len(values) <= MAX_ONE_HOT
        if column in categories or (has_some and is_irregular(numbers[:, column], Y)):
            marks += [(column, value) for value in values]
    if not marks:
        return encode
    flags = "measured", "ignored", "is_code", "is_declared"
    padded: Any = {name: np.pad(getattr(encode, name), (0, len(marks))) for name in flags}
    origins = np.r_[encode.origins, encode.origins[[column for column, _ in marks]]]
    return replace(encode, origins=origins, marks=np.transpose(marks), **padded)


def _find_reader(column: Any, Y: Array, role: str | None, refuses: bool) -> Reader | None:
    try:
        return find_reader(column, Y, role)
    except ValueError:
        if refuses or role:
            raise
        return None
