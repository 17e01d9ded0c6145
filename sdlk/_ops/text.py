"""Read a column's values as words, numbers or dates. pandas is imported when first needed."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from .._data.frames import as_objects
from .._typing import Array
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
        """Give NaN for what is no number."""
        return parse_numbers([self.truths.get(text.lower(), text) for text in texts])


def parse_numbers(texts: Iterable[str]) -> Array:
    return np.array([float(text) if _NUMBER.fullmatch(text.lower()) else np.nan for text in texts])


def distinct_values(column: Any) -> tuple[list[Any], Array]:
    """Give a column's different values, with None for a missing one, and each row's place."""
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
    """Give the time on the clock, in ``zone`` where there is one, or NaT for what does not fit."""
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
