"""Operators that change each column by itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._data.cells import find_missing
from .._data.containers import take_rows
from .._data.frames import as_floats, as_objects, is_frame, with_objects, with_values
from .._data.matrices import zero_columns
from .._data.rows import as_float
from .._data.tables import Table
from .._typing import Array, Matrix
from .base import Operator
from .encode import distinct_texts, parse_numbers


@dataclass(frozen=True, eq=False)
class Impute(Operator):
    """Gives each missing value its column's entry of ``values``, and marks it as filled."""

    values: Array
    takes_table = True

    def __call__(self, rows: Table) -> Table:
        if (missing := find_missing(rows.numbers)) is None:
            return rows
        return replace(rows, numbers=np.where(missing, self.values, rows.numbers), missing=missing)


@dataclass(frozen=True, eq=False)
class Clip(Operator):
    """Brings the ``wild`` values that a fit has seen, such as -999, within each column's bounds."""

    # Rows of lower and upper bounds.
    bounds: Array
    wild: Array

    def __call__(self, X: Matrix) -> Matrix:
        if not len(self.wild):
            return X
        X = as_float(X, keep_sparse=False)
        clipped = np.minimum(np.maximum(X, self.bounds[0]), self.bounds[1])
        rows, columns = np.nonzero(clipped != X)
        if len(rows):
            # An earlier step may round a row otherwise in another batch.
            values = X[rows, columns]
            below = self.wild.searchsorted(values - 1e-9 * abs(values))
            above = self.wild.searchsorted(values + 1e-9 * abs(values))
            clipped[rows, columns] = np.where(above > below, clipped[rows, columns], values)
        return clipped

    def as_missing(self, X: Array) -> Array:
        """Return dense rows with NaN for their wild values."""
        return np.where(self(X) == X, X, np.nan)


@dataclass(frozen=True, eq=False)
class Scale(Operator):
    """x -> (x[columns] - centre) * factors, in which None leaves a part out.

    A ``softness`` then divides x by sqrt(|x|^2 + softness). At unit length a row would lose the
    difference between classes that lie on one line from the centre.
    """

    factors: Array | None
    centre: Array | None = None
    columns: Array | None = None
    softness: float = 0.0

    @property
    def width(self) -> int:
        return max(
            (len(each) for each in (self.factors, self.centre) if each is not None), default=1
        )

    @cached_property
    def _has_factors(self) -> bool:
        return self.factors is not None and bool(np.any(self.factors != 1))

    def __call__(self, X: Matrix) -> Matrix:
        if self.columns is not None:
            X = X.take(self.columns, axis=1) if isinstance(X, np.ndarray) else X[:, self.columns]
        if self.centre is None and not isinstance(X, np.ndarray):
            return self._of_sparse(as_float(X, keep_sparse=True))
        X = as_float(X, keep_sparse=False)
        X = X if self.centre is None else X - self.centre
        if self._has_factors:
            X = X * self.factors
        if self.softness:
            X = X * (np.einsum("ij,ij->i", X, X)[:, None] + self.softness) ** -0.5
        return X

    def _of_sparse(self, X: Matrix) -> Matrix:
        X = X @ sparse.diags_array(self.factors)
        if self.softness:
            X = sparse.diags_array((row_norms(X, squared=True) + self.softness) ** -0.5) @ X
        return X


@dataclass(frozen=True, eq=False)
class Affine(Operator):
    """x -> gains * x + offsets, in some columns of the numbers and of the user's own table."""

    columns: Array
    gains: Array
    offsets: Array
    # The same columns' places in the user's table, and the offsets in its units.
    given_columns: Array
    given_offsets: Array
    # Whether durations, and numbers that the user's table holds as text or objects, change too.
    of_any_type: bool = False
    takes_table = True

    def __call__(self, rows: Table) -> Table:
        numbers = self._of_matrix(rows.numbers)
        if rows.given is rows.numbers:
            return Table(numbers, numbers, rows.missing)
        if not is_frame(rows.given):
            return Table(numbers, self._of_matrix(rows.given), rows.missing)
        frame = nw.from_native(rows.given, eager_only=True)
        changed = []
        for place, gain, offset in zip(
            self.given_columns, self.gains, self.given_offsets, strict=True
        ):
            column = frame[:, int(place)]
            if column.dtype.is_numeric():
                changed.append(with_values(column, gain * as_floats(column) + offset))
            elif self.of_any_type and column.dtype != nw.Boolean:
                changed.append(_affine_in_own_type(column, gain, offset))
        return Table(numbers, frame.with_columns(changed).to_native(), rows.missing)

    def _of_matrix(self, X: Matrix) -> Matrix:
        if sparse.issparse(X) and not self.offsets.any():
            gains = np.ones(X.shape[1])
            gains[self.columns] = self.gains
            return (X @ sparse.diags_array(gains)).tocsr()
        X = as_float(X, keep_sparse=False).copy()
        X[:, self.columns] = self.gains * X[:, self.columns] + self.offsets
        return X


def _affine_in_own_type(column: Any, gain: float, offset: float) -> Any:
    """Change durations, and numbers that are text or objects. Other cells stay as they are."""
    if column.dtype == nw.Duration:
        given = column.to_numpy()
        values = given * gain + np.timedelta64(round(1000 * offset), "us")
        return with_objects(column, values.astype(given.dtype))
    (texts, places) = distinct_texts(column)
    values = as_objects(column)
    numbers = gain * parse_numbers(texts)[places] + offset
    for row in np.flatnonzero(~np.isnan(numbers)):
        values[row] = str(numbers[row]) if isinstance(values[row], str) else numbers[row]
    return with_objects(column, values)


@dataclass(frozen=True, eq=False)
class Blank(Operator):
    """Makes some columns constant, in the numbers and in the user's own table."""

    columns: Array
    # The same columns' places in the user's table, and one row of them, whose values they get.
    # There is a row only where the user's estimator takes a data frame.
    given_columns: Array
    row: Any
    takes_table = True

    def __call__(self, rows: Table) -> Table:
        numbers = self._of_matrix(rows.numbers)
        missing = None if rows.missing is None else self._of_matrix(rows.missing) > 0
        if rows.given is rows.numbers:
            return Table(numbers, numbers, missing)
        if not is_frame(rows.given):
            return Table(numbers, self._of_matrix(rows.given), missing)
        if not len(self.given_columns):
            return Table(numbers, rows.given, missing)
        frame = nw.from_native(rows.given, eager_only=True)
        names = [frame.columns[place] for place in self.given_columns]
        if self.row is None:
            blanks = [nw.lit(0.0).alias(name) for name in names]
        else:
            copies = nw.from_native(take_rows(self.row, np.zeros(len(frame), int)), eager_only=True)
            blanks = [nw.maybe_reset_index(copies).get_column(name) for name in names]
        return Table(numbers, frame.with_columns(blanks).to_native(), missing)

    def _of_matrix(self, X: Matrix) -> Matrix:
        return zero_columns(X, np.isin(np.arange(X.shape[1]), self.columns))
