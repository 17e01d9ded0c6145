"""Take a data frame of any library apart, and put its columns back in their own types."""

from typing import Any

import narwhals as nw
import numpy as np

from .._typing import Array, Input
from .containers import is_lazy, is_pandas, matrix_of
from .labels import is_missing
from .matrices import read_matrix, refuse_empty
from .rows import Partitions


def is_frame(X: Input) -> bool:
    if isinstance(X, np.ndarray):
        return False
    return nw.dependencies.is_pandas_dataframe(X) or nw.dependencies.is_into_dataframe(X)


def read_table(X: Input, name: str) -> Any:
    """Return a frame as it is, and Dask's rows unread. Check all else as a matrix."""
    X = matrix_of(X)
    if is_lazy(X):
        X = Partitions.of(X, name)
    elif not is_frame(X):
        return read_matrix(X, name, allow_nan=True)
    refuse_empty(X, name)
    return X


def holds_only_numbers(X: Input) -> bool:
    if not is_frame(X):
        return True
    if is_pandas(X):
        # pandas allows repeated column names, which narwhals does not.
        return all(dtype.kind in "biuf" for dtype in X.dtypes.tolist())
    return all(t.is_numeric() or t == nw.Boolean for t in nw.from_native(X).schema.values())


def split_columns(X: Input) -> list[Any]:
    """Return each column as a narwhals series."""
    return [as_series(column) for column in native_columns(X)]


def native_columns(X: Input) -> list[Any]:
    """Leave pandas's columns as they are, as wrapping one takes longer than reading a few rows."""
    if is_pandas(X):
        return [column for _, column in X.items()]
    return list(nw.from_native(X, eager_only=True).iter_columns())


def as_series(column: Any) -> Any:
    return nw.from_native(column, series_only=True)


def has_numpy_kind(column: Any, kinds: str) -> bool:
    return isinstance(dtype := column.dtype, np.dtype) and dtype.kind in kinds


def as_floats(column: Any) -> Array:
    """Read a numeric or boolean column, with NaN for its missing values."""
    if not is_pandas(native := column.to_native()):
        # Arrow's cast refuses whole numbers that a float would round.
        native = column.cast(nw.Int8) if column.dtype == nw.Boolean else column
        # NumPy has no such type.
        native = column.cast(nw.Float64) if column.dtype in (nw.Int128, nw.UInt128) else native
        return np.asarray(native.to_numpy(), dtype=float)
    return native.to_numpy(dtype=float, na_value=np.nan)


def as_objects(column: Any) -> Array:
    """Return Python values, with None for every kind of missing value."""
    values = np.fromiter(listed := column.to_list(), object, len(column))
    if set(map(type, listed)) != {str}:
        values[is_missing(values)] = None
    return values


def with_values(column: Any, values: Array) -> Any:
    """Return a column of the same name and type. Whole numbers are rounded, and kept in range."""
    if column.dtype.is_integer():
        limits = np.iinfo(str(column.dtype).lower().replace("128", "64"))
        values = np.clip(values.round(), limits.min, limits.max)
    backend = nw.get_native_namespace(column)
    native = column.to_native()
    found = nw.new_series(column.name, values, backend=backend)
    if is_pandas(native):
        return nw.from_native(found.to_native().astype(native.dtype), series_only=True)
    if column.null_count():
        found = found.scatter(np.flatnonzero(np.isnan(values)).tolist(), None)
    return found.cast(column.dtype)


def with_objects(column: Any, values: Array) -> Any:
    """Return a column of the same name and type, with these texts, durations or other objects."""
    if is_pandas(native := column.to_native()):
        return as_series(type(native)(values, native.index, native.dtype, native.name))
    backend = nw.get_native_namespace(column)
    dtype = nw.String if column.dtype in (nw.Categorical, nw.Enum) else column.dtype
    return nw.new_series(column.name, values.tolist(), dtype, backend=backend)


def with_floats(X: Input, columns: dict[int, Array]) -> Any:
    """Return a copy of a frame with these values in these places. NaN is the library's own null."""
    if is_pandas(X):
        X = X.copy()
        for place, values in columns.items():
            X.isetitem(
                place, values.astype(np.float32 if X.dtypes.iloc[place] == np.float32 else float)
            )
        return X
    frame = nw.from_native(X, eager_only=True)
    new = []
    for place, values in columns.items():
        old = frame[:, place]
        column = nw.new_series(old.name, values, backend=nw.get_native_namespace(frame))
        column = (
            column.scatter(np.flatnonzero(old.is_null().to_numpy()).tolist(), None)
            if old.null_count()
            else column
        )
        new.append(column.cast(nw.Float32) if old.dtype == nw.Float32 else column)
    return frame.with_columns(new).to_native() if new else X
