"""Turn a table into numbers. Missing values stay NaN, and pandas is imported when first needed."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._data.frames import (
    as_floats,
    as_objects,
    as_series,
    has_numpy_kind,
    holds_only_numbers,
    is_frame,
    native_columns,
)
from .._data.matrices import check_values, read_matrix, zero_columns
from .._typing import Array, Input, Matrix
from .._utils.warn import warn
from .base import Operator

_ZONE_OFFSET = r"(?<=\d)\s?(?:Z|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|[A-Z]{2,3}T|UTC)$"
# pandas 2 crashes on some hashes that it takes for numbers, so this says what is one.
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf|infinity)", re.ASCII)
_ISO_TIME = re.compile(r"\d{4}-(0\d|1[012])-[0-3]\d([T ][0-2]\d:[0-5]\d(:[0-5]\d(\.\d+)?)?)?")
_NAMES_A_MONTH = re.compile(r"(\d\d?\W+[A-Za-z]{3,9}|[A-Za-z]{3,9}\W+\d\d?)\W+\d{4}")
_SPACES = re.compile(r"[\s_]+")
_WHOLE_NUMBER = re.compile(r"^0*(\d+)(\.0+)?$")


@dataclass(frozen=True, eq=False)
class Spelling(Operator):
    """The words that stand for 1 and 0, and those that stand for a missing value."""

    truths: dict[str, str]
    missing: tuple[str, ...]

    def __call__(self, text: str) -> str:
        """Letter case, spacing and leading zeros make no other word, nor does "Yes" for True."""
        word = _SPACES.sub(" ", text).strip().casefold()
        return self.truths.get(word) or _WHOLE_NUMBER.sub(r"\1", word)

    def is_missing(self, text: str) -> bool:
        word = self(text)
        return not word or word in self.missing

    def parse_numbers(self, texts: Array) -> Array:
        """Return NaN for what is no number."""
        return parse_numbers([self.truths.get(text.lower(), text) for text in texts])


def parse_numbers(texts: Iterable[str]) -> Array:
    return np.array([float(text) if _NUMBER.fullmatch(text.lower()) else np.nan for text in texts])


def distinct_values(column: Any) -> tuple[list[Any], Array]:
    """Return a column's different values, with None for a missing one, and each row's place."""
    found: dict[Any, int] = {}
    places = np.array([found.setdefault(value, len(found)) for value in as_objects(column)])
    return list(found), places


def distinct_texts(column: Any) -> tuple[Array, Array]:
    values, places = distinct_values(column)
    return np.array(list(map(_as_text, values)), object), places


def _as_text(value: Any) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float | np.floating) and value % 1 == 0:
        value = int(value)
    return "" if value is None else unicodedata.normalize("NFKC", str(value)).strip()


def parse_dates(texts: Array, date_format: str, zone: str | None) -> Array:
    """Return the time on the clock, in ``zone`` where there is one, or NaT for what is no date."""
    import pandas as pd

    given = pd.Series(texts, dtype=object)
    has_offset = given.str.contains(f":.*{_ZONE_OFFSET}").to_numpy(bool)
    if date_format == "mixed":
        # pandas would guess at the order of day and month in any other form.
        given = given.where(given.str.match(_NAMES_A_MONTH), "")
    clock = given.mask(has_offset, given.str.replace(_ZONE_OFFSET, "", regex=True))
    plain = re.sub(r"\s?%[zZ]", "", date_format)
    times = pd.to_datetime(clock, format=plain, errors="coerce").to_numpy(
        "datetime64[ms]", copy=True
    )
    if date_format == "ISO8601":
        # pandas 2 ends in 2262, and "9999-12-31" is a common way to write "never".
        for place in np.flatnonzero(np.isnat(times)):
            if _ISO_TIME.fullmatch(clock.iloc[place]):
                with suppress(ValueError):
                    times[place] = np.datetime64(clock.iloc[place], "ms")
    if zone is not None and has_offset.any():
        zoned = pd.to_datetime(given[has_offset], format=date_format, errors="coerce", utc=True)
        times[has_offset] = zoned.dt.tz_convert(zone).dt.tz_localize(None)
    return times


@dataclass(frozen=True, eq=False)
class Numbers(Operator):
    """Reads a column of numbers, which may be written as text."""

    spelling: Spelling
    # Words in up to this share of the rows are read as missing values, with a warning.
    most_words: float = 0.0

    def __call__(self, column: Any, name: str) -> Array:
        if has_numpy_kind(column, "biuf"):
            return column.to_numpy(float)[:, None]
        column = as_series(column)
        dtype = column.dtype
        if dtype.is_numeric() or dtype == nw.Boolean:
            return as_floats(column)[:, None]
        if dtype == nw.Duration:
            return (column.to_numpy() / np.timedelta64(1, "ms"))[:, None]
        texts, places = distinct_texts(column)
        numbers = self.spelling.parse_numbers(texts)
        others = set(texts[np.isnan(numbers)])
        if words := sorted(text for text in others if not self.spelling.is_missing(text)):
            found = f"The column {column.name!r} of {name} holds {words[:5]}, where "
            if np.isin(texts, words)[places].mean() > self.most_words:
                raise ValueError(f"{found}the source has numbers. Mark missing values with NaN.")
            warn(
                f"{found}the source has numbers, written as text. Those words are read as missing "
                "values. If the column holds codes, say so in column_roles."
            )
        return numbers[places, None]


@dataclass(frozen=True, eq=False)
class Dates(Operator):
    """Gives the day since 1970, the month, the weekday and the hour, in the source's time zone."""

    spelling: Spelling
    date_format: str = "ISO8601"
    zone: str | None = None

    @property
    def width(self) -> int:
        return 4

    def __call__(self, column: Any, name: str) -> Array:
        times = self._read_times(column, name)
        parts = np.empty((len(times), 4))
        parts[:, 0] = days = times.astype(np.int64) / 86_400_000
        parts[:, 1] = times.astype("datetime64[M]").astype(np.int64) % 12
        # 1970 began on a Thursday.
        parts[:, 2] = (np.floor(days) + 3) % 7
        parts[:, 3] = 24 * (days % 1)
        parts[np.isnat(times)] = np.nan
        return parts

    def _read_times(self, column: Any, name: str) -> Array:
        if has_numpy_kind(column, "M"):
            return column.to_numpy().astype("datetime64[ms]")
        column = as_series(column)
        if (dtype := column.dtype) == nw.Datetime:
            if dtype.time_zone:
                is_other = self.zone not in (None, dtype.time_zone)
                column = column.dt.convert_time_zone(self.zone) if is_other else column
                column = column.dt.replace_time_zone(None)
            return column.to_numpy().astype("datetime64[ms]")
        texts, places = distinct_texts(column)
        times = parse_dates(texts, self.date_format, self.zone)
        if (failed := np.isnat(times)).any():
            times[failed] = parse_dates(texts[failed], "ISO8601", self.zone)
        others = texts[np.isnat(times)]
        if odd := sorted(text for text in others if not self.spelling.is_missing(text)):
            raise ValueError(
                f"The column {column.name!r} of {name} holds {odd[0]!r}, where the source has "
                "dates in another form. Parse it as dates too."
            )
        return times[places]


@dataclass(frozen=True, eq=False)
class Categories(Operator):
    """Gives each word's row of ``table``. A missing value is "", and a new word gets the last."""

    spelling: Spelling
    words: dict[str, int]
    table: Array

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def __call__(self, column: Any, name: str) -> Array:
        return self.table[self.read_codes(column)]

    def read_codes(self, column: Any) -> Array:
        texts, places = distinct_texts(column)
        return np.array([self._find(text) for text in texts])[places]

    def _find(self, text: str) -> int:
        # Spellings that the source has side by side are kept as they are written.
        word = text if text in self.words else self.spelling(text)
        if word not in self.words and self.spelling.is_missing(word):
            word = ""
        return self.words.get(word, -1)


@dataclass(frozen=True, eq=False)
class Encode(Operator):
    """``readers`` has one for each of the user's columns, or is empty if all are numeric.

    Numbers alone keep their units. Beside categories or dates they are standardised.
    """

    readers: tuple[Any, ...]
    # Reads a column that has no reader of its own, should it come as text.
    numbers: Numbers
    # For each column that is made: the user's column that it comes from, whether it is a
    # measurement, which can drift, and whether it is ignored, and so all zeros.
    origins: Array
    measured: Array
    ignored: Array
    # Rows of lower and upper bounds, which keep a model from extrapolating in time.
    bounds: Array | None = None
    # Rows of means and deviations.
    standard: Array | None = None
    # The last columns mark the rows in which a numeric code has a value: these are the code's
    # column, and that value.
    marks: Array | None = None
    # For `adapt`: the columns that are rescaled only on evidence of a drift, and those whose role
    # the user has set.
    is_code: Array | None = None
    is_declared: Array | None = None

    @property
    def set_aside(self) -> Array:
        """The user's columns of which nothing is used."""
        return np.setdiff1d(self.origins, self.origins[~self.ignored])

    @cached_property
    def _n_read(self) -> int:
        return len(self.origins) - (0 if self.marks is None else self.marks.shape[1])

    @cached_property
    def _made(self) -> dict[int, Array]:
        """By each of the user's columns that is read, the columns that it makes."""
        origins = self.origins[: self._n_read]
        places = np.unique(origins[~self.ignored[: self._n_read]]).tolist()
        return {place: np.flatnonzero(origins == place) for place in places}

    def __call__(self, X: Input, name: str) -> Matrix:
        numbers = self._read(X, name)
        if self.marks is None:
            return numbers
        numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
        columns, values = self.marks
        codes = numbers[:, columns.astype(int)]
        is_marked = np.abs(codes - values) <= 1e-12 * (1 + np.abs(values))
        is_marked &= ~self.ignored[self._n_read :]
        return np.concatenate([numbers, np.where(np.isnan(codes), np.nan, is_marked)], axis=1)

    def _read(self, X: Input, name: str) -> Matrix:
        ignored = self.ignored[: self._n_read]
        if not self.readers and holds_only_numbers(X):
            return zero_columns(read_matrix(X, name, allow_nan=True), ignored)
        if not is_frame(X):
            raise ValueError(f"{name} must be a data frame, as the source has words or dates.")
        numbers = np.zeros((X.shape[0], self._n_read))
        columns = native_columns(X)
        for place, made in self._made.items():
            reader = self.readers[place] if self.readers else self.numbers
            if reader is not None:
                numbers[:, made] = reader(columns[place], name)
        check_values(numbers, name, allow_nan=True, given=X, origins=self.origins)
        if self.bounds is not None and self.standard is not None:
            numbers = (numbers.clip(*self.bounds) - self.standard[0]) / self.standard[1]
        numbers[:, ignored] = 0
        return numbers
