"""Read one column as numbers, dates or categories, with NaN for its gaps."""

import re
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from .._typing import Array
from . import text
from .frames import as_floats, as_objects
from .warn import warn

# Of a column. More categories than this are replaced by their means of y.
MAX_ONE_HOT = 40
# A column of text with more different numbers than this in it is not one of categories, unless it
# has more different words than the second.
_MANY_NUMBERS, _STRAY_WORDS = 10, 3
# Words of which this share are different, in at least so many rows, are names or free text.
_ALL_DIFFERENT, _ENOUGH_ROWS = 0.9, 20
_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class Numbers:
    # The source's numbers were text, as codes are, so words may follow.
    was_text: bool = False
    width = 1

    def __call__(self, column: Any, name: str) -> Array:
        if column.dtype == nw.Duration:
            return (column.to_numpy() / np.timedelta64(1, "ms"))[:, None]
        if column.dtype.is_numeric() or column.dtype == nw.Boolean:
            return as_floats(column)[:, None]
        texts, places = _distinct_texts(column)
        numbers = text.parse_numbers(texts)
        others = set(texts[np.isnan(numbers)])
        if words := sorted(others - text.find_gap_marks(others)):
            found = f"The column {column.name!r} of {name} holds {words[:5]}, where "
            if not self.was_text or np.isin(texts, words)[places].mean() > 0.5:
                raise ValueError(f"{found}the source has numbers. Mark gaps with NaN or None.")
            warn(
                f"{found}the source has numbers, written as text. Those words are read as gaps. If "
                "the column holds codes, make it categorical."
            )
        return numbers[places, None]


@dataclass(frozen=True)
class Dates:
    """Gives the day since 1970, the month, the weekday and the hour, in the source's time zone."""

    date_format: str = "ISO8601"
    zone: str | None = None
    width = 4
    # In days, after which each of the four repeats.
    periods = np.inf, 365, 7, 1

    def __call__(self, column: Any, name: str) -> Array:
        times = self._read_times(column, name)
        days = times.astype(np.int64) / _MILLISECONDS_A_DAY
        months = times.astype("datetime64[M]").astype(np.int64) % 12
        # 1970 began on a Thursday.
        parts = np.c_[days, months, (np.floor(days) + 3) % 7, 24 * (days % 1)]
        return np.where(np.isnat(times)[:, None], np.nan, parts)

    def _read_times(self, column: Any, name: str) -> Array:
        if column.dtype == nw.Datetime:
            if self.zone and column.dtype.time_zone:
                column = column.dt.convert_time_zone(self.zone)
            return column.dt.replace_time_zone(None).to_numpy().astype("datetime64[ms]")
        texts, places = _distinct_texts(column)
        times = text.parse_dates(texts, self.date_format, self.zone)
        if (failed := np.isnat(times)).any():
            times[failed] = text.parse_dates(texts[failed], "ISO8601", self.zone)
        others = set(texts[np.isnat(times)])
        if odd := sorted(others - text.find_gap_marks(others)):
            raise ValueError(
                f"The column {column.name!r} of {name} holds {odd[0]!r}, where the source has "
                "dates in another form. Parse it as dates too."
            )
        return times[places]


@dataclass(frozen=True)
class Categories:
    """Gives each word's row of ``table``. A gap is "", and a new word gets the last row."""

    words: dict[str, int]
    table: Array

    @classmethod
    def of(cls, words: Array, Y: Array | None) -> Self:
        known, codes = np.unique(words, return_inverse=True)
        each, is_gap = np.arange(len(known))[:, None], known == ""
        if len(known) > MAX_ONE_HOT and Y is not None:
            table = _encode_by_y(codes, Y, each[:, 0])
        else:
            encoder = OneHotEncoder(max_categories=MAX_ONE_HOT, handle_unknown="ignore")
            encoder.set_output(transform="default").fit(codes[words != "", None])
            table = encoder.transform(each).toarray()
        table = np.vstack([table, np.full(table.shape[1], np.nan)])
        if is_gap.any():
            table[0] = np.nan
            table = np.c_[table, np.r_[is_gap, False]]
        return cls({word: place for place, word in enumerate(known.tolist())}, table)

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def __call__(self, column: Any, name: str) -> Array:
        return self.table[self._read_codes(column)]

    def cross_fitted(self, column: Any, Y: Array, order: Array) -> Array:
        """Encode the source's rows, each without its own y, which a model would learn to read."""
        values = self.table[codes := self._read_codes(column)]
        if len(self.words) > MAX_ONE_HOT:
            for fold in KFold(5, shuffle=True, random_state=0).split(codes):
                kept, held = (order[rows] for rows in fold)
                held = held[~np.isnan(values[held, 0])]
                values[held, : Y.shape[1]] = _encode_by_y(codes[kept], Y[kept], codes[held])
        return values

    def find_new(self, column: Any) -> Array:
        """Give the word of each row that has one which the source lacks."""
        texts, places = _distinct_texts(column)
        words = np.array(list(map(text.spell, texts)), object)[places[self._read_codes(column) < 0]]
        return words[~np.isin(words, ["", *text.find_gap_marks(set(words))])]

    def _read_codes(self, column: Any) -> Array:
        texts, places = _distinct_texts(column)
        words = list(map(text.spell, texts))
        gaps = text.find_gap_marks(word for word in words if word not in self.words)
        return np.array([self.words.get("" if w in gaps else w, -1) for w in words])[places]


Reader = Numbers | Dates | Categories


def find_reader(column: Any, Y: Array | None) -> Reader | None:
    """Give None for a column that tells a model nothing: of names, free text, lists or one word."""
    if column.dtype.is_numeric() or column.dtype in (nw.Boolean, nw.Duration):
        return Numbers()
    if column.dtype in (nw.Date, nw.Datetime):
        return Dates(zone=getattr(column.dtype, "time_zone", None))
    if any(isinstance(value, list | dict | set | np.ndarray) for value in column.to_list()):
        return None
    texts, places = _distinct_texts(column)
    is_gap = np.isin(texts, list(text.find_gap_marks(texts)))
    if is_gap.all():
        return None
    if column.dtype not in (nw.Categorical, nw.Enum) and (
        found := _read_text(column, texts[~is_gap])
    ):
        return found
    # Among words, "none" is an answer, as of chest pain. "None" is how Python writes a gap.
    words = np.where(
        is_gap & (texts != "none"), "", np.array(list(map(text.spell, texts)), object)
    )[places]
    count, n_rows = len(set(words)), np.count_nonzero(words != "")
    if count == 1 or (n_rows >= _ENOUGH_ROWS and count > _ALL_DIFFERENT * n_rows):
        return None
    return Categories.of(words, Y)


def _read_text(column: Any, texts: Array) -> Numbers | Dates | None:
    """Find numbers or dates among different texts. What only looks like them is refused."""
    words = texts[np.isnan(text.parse_numbers(texts))]
    n_numbers = len(texts) - len(words)
    if not len(words) or (n_numbers > _MANY_NUMBERS and len(words) <= _STRAY_WORDS):
        # No measurement is written with a leading zero, as a postal code is.
        is_code = any(re.match(r"0\d", each) for each in texts)
        return None if is_code else Numbers(was_text=column.dtype == nw.String or len(words) > 0)
    refusal = f"The column {column.name!r} holds {words[:3].tolist()}, which look like "
    if len(texts) > _MANY_NUMBERS and all(map(text.LIKE_A_NUMBER.fullmatch, words)):
        raise ValueError(
            f"{refusal}numbers with a decimal comma, a separator or a unit. Make the column "
            "numeric, as read_csv's decimal and thousands do, or categorical."
        )
    is_like_dates = np.mean([bool(text.LIKE_A_DATE.match(each)) for each in texts]) > 0.5
    date_format = None if n_numbers else text.find_date_format(texts)
    if date_format is not None and re.match(r"%[md]\W%[md]", date_format):
        swapped = date_format[3:5] + date_format[2] + date_format[:2] + date_format[5:]
        date_format = (
            date_format if np.isnat(text.parse_dates(texts, swapped, None)).any() else None
        )
    if date_format is None and is_like_dates:
        raise ValueError(f"{refusal}dates of no one certain format. Parse the column as dates.")
    return None if date_format is None else Dates(date_format)


def _distinct_texts(column: Any) -> tuple[Array, Array]:
    """Give a column's different values as text, and each row's place among them."""
    found: dict[Any, int] = {}
    places = np.array([found.setdefault(value, len(found)) for value in as_objects(column)])
    return np.array(list(map(text.as_text, found)), object), places


def _encode_by_y(codes: Array, Y: Array, wanted: Array) -> Array:
    encoder = TargetEncoder(target_type="continuous").set_output(transform="default")
    return np.hstack([encoder.fit(codes[:, None], y).transform(wanted[:, None]) for y in Y.T])
