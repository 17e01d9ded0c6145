"""Read a data frame's columns as numbers, dates or words."""

from contextlib import suppress
from datetime import date
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np

from .._typing import Array
from .labels import is_missing
from .matrices import is_pandas, read_matrix, refuse_empty
from .warn import warn

NUMBER, DATE, WORD = "number", "date", "word"
# A column of text with more different numbers than this in it is not one of categories.
_MANY_NUMBERS = 10
_MILLISECONDS_A_DAY = 86_400_000


def is_frame(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X)


def read_table(X: Any, name: str) -> Any:
    """Give a frame as it is, and check anything else as a matrix that may have gaps."""
    if not is_frame(X):
        return read_matrix(X, name, gaps=True)
    refuse_empty(X, name)
    return X


def holds_only_numbers(X: Any) -> bool:
    if not is_frame(X):
        return True
    if is_pandas(X):
        # pandas allows repeated column names, which narwhals does not.
        return all(dtype.kind in "biuf" for dtype in X.dtypes)
    return all(t.is_numeric() or t == nw.Boolean for t in nw.from_native(X).schema.values())


def split_columns(X: Any) -> list[Any]:
    return list(nw.from_native(X, eager_only=True).iter_columns())


def find_kind(column: Any) -> str:
    if column.dtype.is_numeric() or column.dtype in (nw.Boolean, nw.Duration):
        return NUMBER
    if column.dtype in (nw.Date, nw.Datetime):
        return DATE
    if column.dtype in (nw.Categorical, nw.Enum):
        return WORD
    values = set(_objects(column)) - {None}
    if values and all(isinstance(value, date) for value in values):
        return DATE
    words = sorted((value for value in values if _as_number(value) is None), key=str)
    if words and len(values) - len(words) > max(_MANY_NUMBERS, 3 * len(words)):
        warn(
            f"The column {column.name!r} holds numbers and also {words[:5]}, so it is read as "
            "categories. If those stand for gaps, make them NaN and the column numeric."
        )
    return WORD if words else NUMBER


def read_numbers(column: Any, name: str, *, was_text: bool = False) -> Array:
    """``was_text`` says that the source's numbers were text, as codes are, so words may follow."""
    if column.dtype == nw.Duration:
        column = column.dt.total_milliseconds()
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return np.asarray(column.cast(nw.Float64).to_numpy(), dtype=float)
    values = _objects(column)
    numbers = {value: np.nan if value is None else _as_number(value) for value in set(values)}
    if words := [value for value, number in numbers.items() if number is None]:
        found = f"The column {column.name!r} of {name} holds {sorted(words, key=str)[:5]}, where "
        if not was_text:
            raise ValueError(f"{found}the source has numbers. Mark gaps with NaN or None.")
        warn(
            f"{found}the source has numbers, written as text. Those words are read as gaps. If "
            "the column holds codes, make it categorical."
        )
    return np.array([numbers[value] for value in values], dtype=float)


def is_text(column: Any) -> bool:
    return column.dtype == nw.String


def read_dates(column: Any, name: str) -> Array:
    """Give columns for the day since 1970, the month, the weekday and the hour, in local time."""
    if column.dtype == nw.Datetime:
        times = column.dt.replace_time_zone(None).to_numpy().astype("datetime64[ms]")
    else:
        values = _objects(column)
        if odd := [value for value in values if not isinstance(value, date | None)]:
            raise ValueError(
                f"The column {column.name!r} of {name} holds {odd[0]!r}, where the source has "
                "dates. Parse it as dates too."
            )
        times = values.astype("datetime64[ms]")
    days = times.astype(np.int64) / _MILLISECONDS_A_DAY
    months = times.astype("datetime64[M]").astype(np.int64) % 12
    # 1970 began on a Thursday.
    parts = np.c_[days, months, (np.floor(days) + 3) % 7, 24 * (days % 1)]
    return np.where(np.isnat(times)[:, None], np.nan, parts)


def read_words(column: Any) -> Array:
    """Give each value as text, and a gap as "". A number reads alike as 1, 1.0, "1" or True."""
    values = _objects(column)
    words = {value: _as_word(value) for value in set(values)}
    return np.array([words[value] for value in values], dtype=object)


def read_gaps(column: Any) -> Array:
    return (
        np.isnan(read_numbers(column, ""))
        if column.dtype.is_numeric()
        else read_words(column) == ""
    )


def _objects(column: Any) -> Array:
    """Give Python values, with None for every kind of gap."""
    values = np.fromiter(column.to_list(), object, len(column))
    values[is_missing(values)] = None
    return values


def _as_number(value: Any) -> float | None:
    if isinstance(value, str):
        value = {"true": 1, "false": 0, "": np.nan}.get(value.strip().lower(), value)
    if isinstance(value, str | Number | np.bool_):
        with suppress(ValueError, TypeError):
            return float(value)  # type: ignore[arg-type]
    return None


def _as_word(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str) and value.strip().lower() not in ("true", "false"):
        return value.strip()
    number = _as_number(value)
    return str(value) if number is None else f"{number:.15g}"


def with_values(column: Any, values: Array) -> Any:
    """Give a column of the same name and type. Whole numbers are rounded, and kept in range."""
    if column.dtype.is_integer():
        limits = np.iinfo(str(column.dtype).lower().replace("128", "64"))
        values = np.clip(values.round(), limits.min, limits.max)
    backend, native = nw.get_native_namespace(column), column.to_native()
    found = nw.new_series(column.name, values, backend=backend)
    if is_pandas(native):
        return nw.from_native(found.to_native().astype(native.dtype), series_only=True)
    if column.null_count():
        found = found.scatter(np.flatnonzero(np.isnan(values)).tolist(), None)
    return found.cast(column.dtype)
