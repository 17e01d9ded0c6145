"""Tell what a column of text holds, by skrub, and spell categories one way.

skrub and pandas are slow to import, so they wait for the first column that needs them.
"""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np

from .._typing import Array

# Beside skrub's own, in the spelling that `spell` gives.
_GAP_MARKS = ["na", "#n/a", "<na>", "nat", "-", "--", ".", "missing", "unknown"]
_TRUTHS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
_OFFSET = r"(?<=\d)\s?(?:Z|UTC|[+-]\d\d:?\d\d)$"
_NAMES_A_MONTH = re.compile(r"(\d\d?\W+[A-Za-z]{3,9}|[A-Za-z]{3,9}\W+\d\d?)\W+\d{4}")
LIKE_A_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)($|[ T])"
)
# As "51,26", "1 200.5", "$30", "(4)", "12 %" and "5 kg" are.
LIKE_A_NUMBER = re.compile(r"\W{0,2}\d+([.,'\s]\d{3})*([.,]\d+)?(\s?[^\w\s]|\s[^\W\d]+)?")


def as_text(value: Any) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float | np.floating) and value % 1 == 0:
        value = int(value)
    return "" if value is None else unicodedata.normalize("NFKC", str(value)).strip()


def spell(text: str) -> str:
    """Letter case, spacing and leading zeros make no other category, nor does "Yes" for True."""
    word = re.sub(r"[\s_]+", " ", text).strip().casefold()
    return _TRUTHS.get(word) or re.sub(r"^0*(\d+)(\.0+)?$", r"\1", word)


def find_gap_marks(texts: Iterable[str]) -> set[str]:
    if not (texts := [text for text in texts if text]):
        return {""}
    import pandas as pd
    from skrub import Cleaner

    # The last word keeps a column of marks alone from being dropped, or read as dates.
    words = pd.DataFrame({"word": [*map(spell, texts), "a word"]})
    cleaned = Cleaner(null_strings=_GAP_MARKS).fit_transform(words).word
    return {"", *np.array(texts, object)[cleaned.isna()[:-1]]}


def parse_numbers(texts: Array) -> Array:
    """Give NaN for what is no number. skrub's own parser would round to float32."""
    import pandas as pd

    words = pd.Series(texts, dtype=object).str.lower().replace(_TRUTHS)
    return pd.to_numeric(words, errors="coerce").to_numpy(float)


def find_date_format(texts: Array) -> str | None:
    if not np.isnat(parse_dates(texts, "ISO8601", None)).any():
        return "ISO8601"
    # skrub finds no one format where "May" may be short or long. A month's name leaves no doubt.
    if not np.isnat(parse_dates(texts, "mixed", None)).any():
        return "mixed"
    import pandas as pd
    from skrub import ToDatetime
    from skrub.core import RejectColumn

    try:
        found = ToDatetime().fit(pd.Series(texts, dtype="string", name="")).format_
    except RejectColumn:
        return None
    return found if "%d" in found else None


def parse_dates(texts: Array, date_format: str, zone: str | None) -> Array:
    """Give the time on the clock, in ``zone`` where there is one, or NaT for what does not fit."""
    import pandas as pd

    given = pd.Series(texts, dtype=object)
    has_offset = given.str.contains(f":.*{_OFFSET}").to_numpy(bool)
    if date_format == "mixed":
        # pandas would guess at the order of day and month in any other form.
        given = given.where(given.str.match(_NAMES_A_MONTH), "")
    clock = given.mask(has_offset, given.str.replace(_OFFSET, "", regex=True))
    plain = re.sub(r"\s?%[zZ]", "", date_format)
    times = pd.to_datetime(clock, format=plain, errors="coerce").to_numpy(
        "datetime64[ms]", copy=True
    )
    if zone is not None and has_offset.any():
        zoned = pd.to_datetime(given[has_offset], format=date_format, errors="coerce", utc=True)
        times[has_offset] = zoned.dt.tz_convert(zone).dt.tz_localize(None)
    return times
