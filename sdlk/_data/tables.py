"""Turn a table with words, dates and gaps into numbers, by rules that the source alone sets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from .._typing import Array, Matrix
from . import frames
from .frames import DATE, NUMBER, WORD
from .matrices import check_values, in_memory, is_dask, join_rows, read_matrix, take_rows
from .warn import warn

# Of a column of words. The rarer ones share a column, so that names and ids cost little.
MAX_CATEGORIES = 40
_MEDIAN_ROWS = 1000


@dataclass(frozen=True)
class Table:
    """Rows as numbers, and as the user gave them, which is how the user's own model gets them."""

    numbers: Matrix
    given: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape

    def __getitem__(self, rows: Array | slice) -> "Table":
        numbers = self.numbers[rows]
        if self.given is self.numbers:
            return Table(numbers, numbers)
        positions = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        return Table(numbers, take_rows(self.given, positions))

    def join(self, other: "Table") -> "Table":
        numbers = join_rows([self.numbers, other.numbers])
        is_plain = self.given is self.numbers
        return Table(numbers, numbers if is_plain else join_rows([self.given, other.given]))


def as_table(X: Any) -> Table:
    return X if isinstance(X, Table) else Table(X, X)


@dataclass(frozen=True)
class Encoding:
    """Numbers and dates come first, with their gaps filled. One-hot columns of the words follow.

    ``kinds`` is empty for a source of numbers alone, which keeps its units. A mixed table's numbers
    are standardised, to stand beside its one-hot columns.
    """

    kinds: tuple[str, ...]
    medians: Array
    # For each column that is made, the user's column that it comes from.
    origins: Array
    one_hot: Any = None
    # Rows of lower and upper bounds, which keep a model from extrapolating in time.
    bounds: Array | None = None
    # Rows of means and deviations.
    standard: Array | None = None
    # The places of the user's columns that hold text.
    texts: tuple[int, ...] = ()

    @classmethod
    def of(cls, source: Any) -> Self:
        if frames.holds_only_numbers(source):
            X = read_matrix(source, "X", gaps=True)
            return cls((), _find_medians(X), np.arange(X.shape[1]))
        columns = frames.split_columns(source)
        kinds = tuple(map(frames.find_kind, columns))
        numbers, words = _read_columns(columns, kinds, "X")
        origins = np.repeat(
            np.arange(len(kinds)), [{NUMBER: 1, DATE: 4, WORD: 0}[k] for k in kinds]
        )
        texts = tuple(place for place, column in enumerate(columns) if frames.is_text(column))
        medians = _find_medians(numbers)
        if set(kinds) == {NUMBER}:
            return cls((), medians, origins, texts=texts)
        numbers, is_date = _fill(numbers, medians), np.array(kinds)[origins] == DATE
        bounds = np.where(
            is_date, [numbers.min(axis=0), numbers.max(axis=0)], [[-np.inf], [np.inf]]
        )
        deviations = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1)
        standard, one_hot = np.array([numbers.mean(axis=0), deviations]), None
        if WORD in kinds:
            one_hot = OneHotEncoder(
                max_categories=MAX_CATEGORIES, handle_unknown="infrequent_if_exist"
            )
            one_hot.set_output(transform="default").fit(words)
            widths = [min(len(each), MAX_CATEGORIES) for each in one_hot.categories_]
            origins = np.r_[origins, np.repeat(np.flatnonzero(np.array(kinds) == WORD), widths)]
        return cls(kinds, medians, origins, one_hot, bounds, standard, texts)

    def __call__(self, X: Any, name: str) -> Matrix:
        if not self.kinds and frames.holds_only_numbers(X):
            return _fill(read_matrix(X, name, gaps=True), self.medians)
        if not frames.is_frame(X):
            raise ValueError(f"{name} must be a data frame, as the source has words or dates.")
        columns = frames.split_columns(X)
        kinds = self.kinds or (NUMBER,) * len(columns)
        numbers, words = _read_columns(columns, kinds, name, self.texts)
        numbers = _fill(numbers, self.medians)
        if self.bounds is not None and self.standard is not None:
            numbers = (np.clip(numbers, *self.bounds) - self.standard[0]) / self.standard[1]
        if self.one_hot is None:
            return numbers
        return np.hstack([numbers, self.one_hot.transform(words).toarray()])

    @property
    def measured(self) -> Array:
        """Mark the columns that come from the user's numbers, and not from words or dates."""
        if not self.kinds:
            return np.ones(len(self.origins), bool)
        return np.array(self.kinds)[self.origins] == NUMBER

    def warn_of_respelt_words(self, target: Any) -> None:
        """Warn of categories that the source has in other letters, as "Male" for "male"."""
        if self.one_hot is None:
            return
        pairs = zip(frames.split_columns(target), self.kinds, strict=True)
        columns = [column for column, kind in pairs if kind == WORD]
        for column, known in zip(columns, self.one_hot.categories_, strict=True):
            found = set(frames.read_words(column))
            absent = {word.casefold(): word for word in set(known) - found}
            if new := sorted(word for word in found - set(known) if word.casefold() in absent):
                warn(
                    f"The column {column.name!r} has {new[0]!r} in the target and "
                    f"{absent[new[0].casefold()]!r} in the source. They count as two categories: "
                    "spell them alike if they are one."
                )


def _fill(X: Matrix, medians: Array) -> Matrix:
    if sparse.issparse(X) or is_dask(X) or X.dtype.kind != "f" or not np.isnan(X.sum(dtype=float)):
        return X
    return np.where(np.isnan(X), medians, X)


def count_gaps(X: Any) -> Array:
    """Give each of the user's columns' share of gaps."""
    if not frames.holds_only_numbers(X):
        return np.array([np.mean(frames.read_gaps(each)) for each in frames.split_columns(X)])
    X = read_matrix(X, "X", gaps=True)
    return np.isnan(X).mean(axis=0) if isinstance(X, np.ndarray) else np.zeros(X.shape[1])


def _read_columns(
    columns: list[Any], kinds: tuple[str, ...], name: str, texts: tuple[int, ...] = ()
) -> tuple[Array, Array]:
    def read(place: int) -> Array:
        if kinds[place] == DATE:
            return frames.read_dates(columns[place], name)
        return frames.read_numbers(columns[place], name, was_text=place in texts)

    pairs, nothing = list(zip(columns, kinds, strict=True)), np.empty((len(columns[0]), 0))
    numbers = np.column_stack([nothing] + [read(i) for i, kind in enumerate(kinds) if kind != WORD])
    words = np.column_stack([nothing] + [frames.read_words(each) for each, k in pairs if k == WORD])
    return check_values(numbers, name, gaps=True), words


def _find_medians(X: Matrix) -> Array:
    if sparse.issparse(X) or not X.shape[1]:
        return np.zeros(X.shape[1])
    if is_dask(X) or not np.isnan(X.sum(dtype=float)):
        # These serve only later rows' gaps, so a sample will do.
        rows = np.sort(in_memory(X[:: X.shape[0] // _MEDIAN_ROWS + 1]), axis=0).astype(float)
        return (rows[len(rows) // 2] + rows[(len(rows) - 1) // 2]) / 2
    return SimpleImputer(strategy="median", keep_empty_features=True).fit(X).statistics_
