"""Decide whether a column holds numbers, dates or categories, and build its reader."""

import re
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from .._ops import Categories, Dates, Numbers, Spelling
from .._ops.text import distinct_texts, parse_dates
from .._typing import Array

# Of a column. More categories than this are replaced by their means of y.
MAX_ONE_HOT = 40
# A column of text with more different numbers than this in it is not one of categories, unless it
# has more different words than the second.
_MANY_NUMBERS, _STRAY_WORDS = 10, 3
# Words of which this share are different, in at least so many rows, are names or free text.
_ALL_DIFFERENT, _ENOUGH_ROWS = 0.9, 20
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
# As "51,26", "1 200.5", "$30", "(4)", "12 %" and "5 kg" are.
_LIKE_A_NUMBER = re.compile(r"\W{0,2}\d+([.,'\s]\d{3})*([.,]\d+)?(\s?[^\w\s]|\s[^\W\d]+)?")

Reader = Numbers | Dates | Categories


def find_reader(column: Any, Y: Array | None) -> Reader | None:
    """Give None for a column that tells a model nothing: of names, free text, lists or one word."""
    if column.dtype.is_numeric() or column.dtype in (nw.Boolean, nw.Duration):
        return Numbers(SPELLING)
    if column.dtype in (nw.Date, nw.Datetime):
        return Dates(SPELLING, zone=getattr(column.dtype, "time_zone", None))
    if any(isinstance(value, list | dict | set | np.ndarray) for value in column.to_list()):
        return None
    texts, places = distinct_texts(column)
    is_gap = np.array(list(map(SPELLING.is_missing, texts)))
    if is_gap.all():
        return None
    if column.dtype not in (nw.Categorical, nw.Enum) and (
        found := _read_text(column, texts[~is_gap])
    ):
        return found
    # Among words, "none" is an answer, as of chest pain. "None" is how Python writes a gap.
    spelled = np.array(list(map(SPELLING, texts)), object)
    words = np.where(is_gap & (texts != "none"), "", spelled)[places]
    count, n_rows = len(set(words)), np.count_nonzero(words != "")
    if count == 1 or (n_rows >= _ENOUGH_ROWS and count > _ALL_DIFFERENT * n_rows):
        return None
    return _learn_categories(words, Y)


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
    """Give the word of each row that has one which the source lacks."""
    texts, places = distinct_texts(column)
    words = np.array(list(map(reader.spelling, texts)), object)
    is_word = np.array([not reader.spelling.is_missing(word) for word in words])
    return words[places[(reader.read_codes(column) < 0) & is_word[places]]]


def _learn_categories(words: Array, Y: Array | None) -> Categories:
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
    return Categories(SPELLING, {word: place for place, word in enumerate(known.tolist())}, table)


def _read_text(column: Any, texts: Array) -> Numbers | Dates | None:
    """Find numbers or dates among different texts. What only looks like them is refused."""
    words = texts[np.isnan(SPELLING.parse_numbers(texts))]
    n_numbers = len(texts) - len(words)
    if not len(words) or (n_numbers > _MANY_NUMBERS and len(words) <= _STRAY_WORDS):
        # No measurement is written with a leading zero, as a postal code is.
        is_code = any(re.match(r"0\d", each) for each in texts)
        was_text = column.dtype == nw.String or len(words) > 0
        return None if is_code else Numbers(SPELLING, _MOST_WORDS * was_text)
    refusal = f"The column {column.name!r} holds {words[:3].tolist()}, which look like "
    if len(texts) > _MANY_NUMBERS and all(map(_LIKE_A_NUMBER.fullmatch, words)):
        raise ValueError(
            f"{refusal}numbers with a decimal comma, a separator or a unit. Make the column "
            "numeric, as read_csv's decimal and thousands do, or categorical."
        )
    is_like_dates = np.mean([bool(_LIKE_A_DATE.match(each)) for each in texts]) > 0.5
    date_format = None if n_numbers else _find_date_format(texts)
    if date_format is not None and re.match(r"%[md]\W%[md]", date_format):
        swapped = date_format[3:5] + date_format[2] + date_format[:2] + date_format[5:]
        date_format = date_format if np.isnat(parse_dates(texts, swapped, None)).any() else None
    if date_format is None and is_like_dates:
        raise ValueError(f"{refusal}dates of no one certain format. Parse the column as dates.")
    return None if date_format is None else Dates(SPELLING, date_format)


def _find_date_format(texts: Array) -> str | None:
    if not np.isnat(parse_dates(texts, "ISO8601", None)).any():
        return "ISO8601"
    # skrub finds no one format where "May" may be short or long. A month's name leaves no doubt.
    if not np.isnat(parse_dates(texts, "mixed", None)).any():
        return "mixed"
    # Both are slow to import, and skrub writes to the home folder.
    import pandas as pd
    from skrub import ToDatetime
    from skrub.core import RejectColumn

    try:
        found = ToDatetime().fit(pd.Series(texts, dtype="string", name="")).format_
    except RejectColumn:
        return None
    return found if "%d" in found else None


def _encode_by_y(codes: Array, Y: Array, wanted: Array) -> Array:
    encoder = TargetEncoder(target_type="continuous").set_output(transform="default")
    return np.hstack([encoder.fit(codes[:, None], y).transform(wanted[:, None]) for y in Y.T])
