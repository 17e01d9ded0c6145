"""Decide whether a column holds numbers, dates or categories, and build its reader."""

import re
import warnings
from collections import Counter
from datetime import datetime, timezone
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from .._data.containers import is_pandas
from .._ops import Categories, Dates, Numbers, Spelling
from .._ops.encode import distinct_texts, parse_dates
from .._typing import Array
from .._utils.limits import MAX_MAGNITUDE
from .relevance import words_predict

# Of a column. More categories than this are replaced by their means of y.
MAX_ONE_HOT = 40
# A column of text with more different numbers than this in it is not one of categories.
_MANY_NUMBERS = 10
# Words of which this share are different, in at least so many rows, are names or free text.
_ALL_DIFFERENT = 0.9
_ENOUGH_ROWS = 20
# Where the source's numbers were text, as codes are, this share of later rows may hold words.
_MOST_WORDS = 0.5

SPELLING = Spelling(
    truths={"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"},
    missing=(
        *("null", "none", "nan", "-nan", "nat", "na", "<na>", "n/a", "#n/a", "missing", "unknown"),
        *("?", "-", "--", ".", "..."),
    ),
)
_LIKE_A_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)($|[ T])"
)
# As "51,26", "1 200.5", "$30", "(4)", "<0.1", "12 %" and "5kg" are.
_LIKE_A_NUMBER = re.compile(r"\W{0,2}\d+([.,'\s]\d{3})*([.,]\d+)?\D{0,8}")
_TIMES_OF_DAY = "%H:%M:%S", "%H:%M", "%H:%M:%S.%f"
_CURE = "or give it the role 'category' or 'ignore' in column_roles."

Reader = Numbers | Dates | Categories


def find_reader(column: Any, Y: Array, role: str | None = None) -> Reader | None:
    """Return None for a column that tells a model nothing: of names, lists or one word."""
    if role == "ignore":
        return None
    if role != "category":
        if column.dtype.is_numeric() or column.dtype in (nw.Boolean, nw.Duration):
            return Numbers(SPELLING)
        if column.dtype in (nw.Date, nw.Datetime):
            return Dates(SPELLING, zone=_name_zone(column))
    if any(isinstance(value, list | dict | set | np.ndarray) for value in column.to_list()):
        return None
    texts, places = distinct_texts(column)
    is_missing = np.array(list(map(SPELLING.is_missing, texts)))
    if is_missing.all():
        return None
    is_number = role in ("measurement", "fixed")
    if is_number or (role is None and column.dtype not in (nw.Categorical, nw.Enum)):
        counts = np.bincount(places)[~is_missing]
        if found := _read_text(column, texts[~is_missing], counts, is_number):
            return found
    # Among words, "none" is a reply, as of chest pain. "None" is how Python writes a missing one.
    is_missing &= texts != "none"
    words = np.where(is_missing, "", _spell(texts))[places]
    count = len(set(words))
    n_rows = np.count_nonzero(words != "")
    if role is None and n_rows >= _ENOUGH_ROWS and count > _ALL_DIFFERENT * n_rows:
        if words_predict(texts[places], Y):
            raise ValueError(
                f"The column {column.name!r} is free text whose words predict y. "
                "Turn it into numbers first, as sdlk's Embedder does, pass an estimator "
                f"that reads it, {_CURE}"
            )
        return None
    return None if count == 1 else _learn_categories(words, Y)


def cross_fitted(reader: Categories, column: Any, Y: Array, order: Array) -> Array:
    """Encode the source's rows, each without its own y, which a model would learn to read."""
    values = reader.table[codes := reader.read_codes(column)]
    if len(reader.words) > MAX_ONE_HOT:
        for fold in KFold(5, shuffle=True, random_state=0).split(codes):
            kept, held = (order[rows] for rows in fold)
            held = held[~np.isnan(values[held, 0])]
            values[held, : Y.shape[1]] = _encode_by_y(codes[kept], Y[kept], codes[held])
    return values


def find_new_words(reader: Categories, column: Any) -> Array:
    """Return the word of each row that has one which the source lacks."""
    texts, places = distinct_texts(column)
    words = np.array(list(map(reader.spelling, texts)), object)
    is_word = np.array([not reader.spelling.is_missing(word) for word in words])
    return words[places[(reader.read_codes(column) < 0) & is_word[places]]]


def _learn_categories(words: Array, Y: Array) -> Categories:
    known, codes = np.unique(words, return_inverse=True)
    each = np.arange(len(known))[:, None]
    is_blank = known == ""
    if len(known) > MAX_ONE_HOT:
        table = _encode_by_y(codes, Y, each[:, 0])
    else:
        table = np.eye(len(known))[:, ~is_blank]
    table = np.vstack([table, np.full(table.shape[1], np.nan)])
    if is_blank.any():
        table[0] = np.nan
        table = np.c_[table, np.r_[is_blank, False]]
    return Categories(SPELLING, {word: place for place, word in enumerate(known.tolist())}, table)


def _spell(texts: Array) -> Array:
    """Return each text's plain spelling, unless two share it: "Aa" beside "aa" is no slip."""
    spelled = np.array(list(map(SPELLING, texts)), object)
    counts = Counter(map(SPELLING, set(texts)))
    return np.where([counts[word] > 1 for word in spelled], texts, spelled)


def _read_text(column: Any, texts: Array, counts: Array, is_number: bool) -> Numbers | Dates | None:
    """Find numbers or dates among different texts. What only looks like them is refused.

    ``counts`` are the texts' rows, and ``is_number`` says that the user has ruled categories out.
    """
    numbers = SPELLING.parse_numbers(texts)
    if not is_number and np.any(np.abs(numbers[np.isfinite(numbers)]) > MAX_MAGNITUDE):
        # An identifier such as "850E67".
        return None
    is_word = np.isnan(numbers)
    words = np.sort(texts[is_word])
    has_many = is_number or len(texts) > _MANY_NUMBERS
    # A word with a digit in it, such as "<0.1", is no missing value.
    are_remarks = has_many and not any(re.search(r"\d", word) for word in words)
    if not len(words) or (are_remarks and np.average(is_word, 0, counts) < _MOST_WORDS):
        # No measurement is written with a leading zero, as a postal code is.
        is_code = not is_number and any(re.match(r"0\d", each) for each in texts)
        was_text = column.dtype == nw.String or len(words) > 0
        return None if is_code else Numbers(SPELLING, _MOST_WORDS * was_text)
    if is_word.all() and (date_format := _find_date_format(words)):
        return Dates(SPELLING, date_format)
    refusal = f"The column {column.name!r} holds {words[:3].tolist()}, which "
    if np.mean([bool(_LIKE_A_DATE.match(each)) for each in texts]) > 0.5:
        raise ValueError(f"{refusal}look like dates of no one certain format. Parse them, {_CURE}")
    # Diagnoses are written "428" and "V57", and no measurement starts with a letter.
    are_codes = np.mean([bool(re.match(r"[^\W\d]+\d", word)) for word in words]) > 0.5
    may_be_numbers = has_many and not are_codes
    if may_be_numbers and np.mean([bool(_LIKE_A_NUMBER.fullmatch(each)) for each in texts]) > 0.5:
        raise ValueError(
            f"{refusal}look like numbers with a decimal comma, a unit or remarks among them. Make "
            f"the column numeric, as read_csv's decimal and thousands do, {_CURE}"
        )
    if is_number:
        raise ValueError(f"{refusal}are no numbers or dates. Parse them, {_CURE}")
    return None


def _find_date_format(texts: Array) -> str | None:
    """Return the one format that reads all these sorted texts, if there is one."""
    # It is slow to import.
    from pandas.tseries.api import guess_datetime_format

    def fits(date_format: str) -> bool:
        # The first text rules most formats out quickly.
        parts = texts[:1], texts
        return not any(np.isnat(parse_dates(part, date_format, None)).any() for part in parts)

    # "mixed" reads only dates that name their month, which leaves no doubt.
    if found := next(filter(fits, ("ISO8601", "mixed", *_TIMES_OF_DAY)), None):
        return found
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guesses = {guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)}
    # A year that comes first is followed by the month.
    formats = [each for each in guesses if each and "%d" in each and not re.match(r"%Y.?%d", each)]
    formats = list(filter(fits, formats))
    return formats[0] if len(formats) == 1 else None


def _name_zone(column: Any) -> str | None:
    """A fixed offset may bear any name, such as "CEST", which no library can look up."""
    zone = getattr(column.to_native().dtype, "tz", None) if is_pandas(column.to_native()) else None
    if isinstance(zone, timezone) and zone.utcoffset(None):
        offset = datetime(2000, 1, 1, tzinfo=zone).strftime("%z")
        return f"{offset[:3]}:{offset[3:5]}"
    return getattr(column.dtype, "time_zone", None)


def _encode_by_y(codes: Array, Y: Array, wanted: Array) -> Array:
    encoder = TargetEncoder(target_type="continuous").set_output(transform="default")
    return np.hstack([encoder.fit(codes[:, None], y).transform(wanted[:, None]) for y in Y.T])
