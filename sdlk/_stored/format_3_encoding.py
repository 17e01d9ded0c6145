"""How format 3's predictors read a table, which their answers depend on."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._data.containers import is_dask
from .._data.frames import as_objects, holds_only_numbers, is_frame, split_columns
from .._data.matrices import check_values, read_matrix
from .._data.warn import warn
from .._typing import Array, Matrix

_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class FillingEncoding:
    kinds: tuple[str, ...]
    medians: Array
    origins: Array
    one_hot: Any = None
    bounds: Array | None = None
    standard: Array | None = None
    texts: tuple[int, ...] = ()

    def __call__(self, X: Any, name: str) -> Matrix:
        if not self.kinds and holds_only_numbers(X):
            return _fill(read_matrix(X, name, gaps=True), self.medians)
        if not is_frame(X):
            raise ValueError(f"{name} must be a data frame, as the source has words or dates.")
        columns = split_columns(X)
        kinds = self.kinds or ("number",) * len(columns)
        numbers, words = _read_columns(columns, kinds, name, self.texts)
        numbers = _fill(numbers, self.medians)
        if self.bounds is not None and self.standard is not None:
            numbers = (np.clip(numbers, *self.bounds) - self.standard[0]) / self.standard[1]
        if self.one_hot is None:
            return numbers
        return np.hstack([numbers, self.one_hot.transform(words).toarray()])


def _fill(X: Matrix, medians: Array) -> Matrix:
    if sparse.issparse(X) or is_dask(X) or X.dtype.kind != "f" or not np.isnan(X.sum(dtype=float)):
        return X
    return np.where(np.isnan(X), medians, X)


def _read_columns(
    columns: list[Any], kinds: tuple[str, ...], name: str, texts: tuple[int, ...] = ()
) -> tuple[Array, Array]:
    def read(place: int) -> Array:
        if kinds[place] == "date":
            return read_dates(columns[place], name)
        return read_numbers(columns[place], name, was_text=place in texts)

    pairs, nothing = list(zip(columns, kinds, strict=True)), np.empty((len(columns[0]), 0))
    numbers = np.column_stack(
        [nothing] + [read(i) for i, kind in enumerate(kinds) if kind != "word"]
    )
    words = np.column_stack([nothing] + [read_words(each) for each, k in pairs if k == "word"])
    return check_values(numbers, name, gaps=True), words


def read_numbers(column: Any, name: str, *, was_text: bool = False) -> Array:
    """``was_text`` says that the source's numbers were text, as codes are, so words may follow."""
    if column.dtype == nw.Duration:
        column = column.dt.total_milliseconds()
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return np.asarray(column.cast(nw.Float64).to_numpy(), dtype=float)
    values = as_objects(column)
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


def read_dates(column: Any, name: str) -> Array:
    """Give columns for the day since 1970, the month, the weekday and the hour, in local time."""
    if column.dtype == nw.Datetime:
        times = column.dt.replace_time_zone(None).to_numpy().astype("datetime64[ms]")
    else:
        values = as_objects(column)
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
    values = as_objects(column)
    words = {value: _as_word(value) for value in set(values)}
    return np.array([words[value] for value in values], dtype=object)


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
