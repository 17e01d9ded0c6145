"""Check the matrices that users pass, without copying them."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils import check_array

from .._typing import Array, Input, Matrix
from .._utils.limits import MAX_MAGNITUDE
from .columns import column_labels
from .containers import (
    check_dask_shape,
    count_rows,
    is_dask,
    is_dask_table,
    matrix_of,
    refuse_shuffled,
)
from .rows import Partitions

# Of the squared mean: a smaller variance loses over two digits to a plain sum of squares.
_OWN_SHARE = 1e-2


def read_matrix(X: Input, name: str, *, allow_nan: bool = False) -> Matrix:
    """Return X as a finite two-dimensional array, CSR matrix or Dask array.

    ``allow_nan`` allows NaN in a dense array that is in memory.
    """
    X = matrix_of(X)
    if is_dask_table(X):
        parts = Partitions.of(X, name)
        refuse_empty(parts, name)
        dtype = np.float32 if (X.dtypes == np.float32).all() else np.float64
        X = parts.to_array(
            lambda part: _read_in_memory(part, name).astype(dtype), parts.width, dtype
        )
    if is_dask(X):
        check_dask_shape(X, name)
        refuse_shuffled(X, name)
        dtype = X.dtype if X.dtype.kind in "biuf" else np.float64
        X = X.rechunk({1: -1}).map_blocks(_read_in_memory, name, meta=np.empty((0, 0), dtype))
    else:
        X = _read_in_memory(X, name, allow_nan)
    refuse_empty(X, name)
    return X


def _refuse_dates(X: Input, name: str) -> None:
    if (frame := nw.from_native(X, pass_through=True, eager_only=True)) is not X:
        dates = [column for column, dtype in frame.schema.items() if dtype.is_temporal()]
        found = f"dates or times in the columns {dates[:10]}" if dates else ""
    else:
        found = "dates or times" if isinstance(X, np.ndarray) and X.dtype.kind in "Mm" else ""
    if found:
        raise ValueError(f"{name} has {found}. Drop them, or turn them into numbers, such as days.")


def _read_in_memory(X: Input, name: str, allow_nan: bool = False) -> Matrix:
    given = X
    # scikit-learn's check takes longer than a prediction for one row does, so plain input skips it.
    if nw.dependencies.is_pandas_dataframe(X) and all(map(_is_plain, set(X.dtypes.tolist()))):
        X = X.to_numpy()
    if type(X) is np.ndarray and X.ndim == 2 and X.shape[1] and _is_plain(X.dtype):
        return check_values(X, name, allow_nan, given)
    refuse_masked(X, name)
    refuse_list_of_domains(X, name)
    if nw.dependencies.is_polars_dataframe(X):
        # NumPy has no whole numbers of 128 bits.
        X = X.cast({key: float for key, dtype in X.schema.items() if str(dtype).endswith("Int128")})
    if nw.dependencies.is_pandas_dataframe(X) and not X.columns.is_unique:
        # pandas allows repeated column names, which narwhals, and so scikit-learn, does not.
        X = X.set_axis(range(X.shape[1]), axis=1)
    if not (sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")):
        _refuse_dates(X, name)
    options = {"accept_sparse": "csr", "ensure_all_finite": False, "ensure_min_samples": 0}
    X = check_array(X, input_name=name, **options)
    if X.dtype.kind not in "biuf":
        X = check_array(X, input_name=name, dtype=np.float64, **options)
    return check_values(X, name, allow_nan and not sparse.issparse(X), given)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def refuse_masked(values: Any, name: str) -> None:
    parts = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part) for part in parts):
        raise ValueError(f"{name} has masked (missing) values. Fill or drop them first.")


def is_list_of_matrices(X: Input) -> bool:
    if not (isinstance(X, list | tuple) and X):
        return False
    first = X[0]
    is_nested = isinstance(first, list) and bool(first) and isinstance(first[0], list)
    return is_nested or len(getattr(first, "shape", ())) == 2


def refuse_list_of_domains(X: Input, name: str) -> None:
    if is_list_of_matrices(X):
        raise ValueError(
            f"{name} is a list of {len(X)} matrices. For several domains, stack all rows in one "
            "X, and say with sample_domain which domain each row is from."
        )


def check_values(
    X: Matrix, name: str, allow_nan: bool = False, given: Input = None, origins: Array | None = None
) -> Matrix:
    """Refuse what cannot be computed with. Give a sparse matrix in canonical form.

    A message names the column of ``given``, the table that X was read from. ``origins`` has the
    place there of each of X's columns, if they differ.
    """
    values = X
    if sparse.issparse(X):
        X = _canonical(X.tocsr())
        values = X.data
    if values.size == 0 or values.dtype.kind != "f":
        return X
    largest = float(np.maximum(values.max(), -values.min()))
    if allow_nan and np.isnan(largest):
        largest = float(np.fmax.reduce(np.abs(values), axis=None, initial=0))
    if largest <= MAX_MAGNITUDE:
        return X

    where = ""
    if given is not None:
        is_bad = np.isnan(values) if np.isnan(largest) else np.abs(values) == largest
        place = X.indices[is_bad.argmax()] if sparse.issparse(X) else is_bad.any(axis=0).argmax()
        place = int(place if origins is None else origins[place])
        names = column_labels(given)
        where = f" in the column {place if names is None else names[place]!r}"
    if not np.isfinite(largest):
        raise ValueError(f"{name} contains {'NaN' if np.isnan(largest) else 'infinity'}{where}.")
    raise ValueError(
        f"{name} has a value of size {largest:.1e}{where}, and the limit is {MAX_MAGNITUDE:.0e}. "
        "Scale the features first."
    )


def _canonical(X: Matrix) -> Matrix:
    # A new view, because SciPy trusts a cached flag, and sorts in place.
    X = type(X)((X.data, X.indices, X.indptr), X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def refuse_empty(X: Input, name: str) -> None:
    if X is None or count_rows(X) == 0:
        raise ValueError(f"{name} is empty: it has 0 samples, and at least one is required.")


def zero_columns(X: Matrix, is_zeroed: Array | None) -> Matrix:
    if is_zeroed is None or not is_zeroed.any():
        return X
    return X.multiply(~is_zeroed).tocsr() if sparse.issparse(X) else np.where(is_zeroed, 0, X)


def column_moments(X: Matrix) -> tuple[Array, Array]:
    """Return the means and the variances, which are zero for constant columns."""
    if not sparse.issparse(X):
        mean, variances = _raw_moments(X)
        # Only columns that lie far from zero need a copy, shifted so that they keep their digits.
        if len(found := np.flatnonzero(variances < _OWN_SHARE * mean**2)):
            far = found if 2 * len(found) < len(mean) else slice(None)
            offsets, variances[far] = _raw_moments(X[:, far] - X[0, far])
            mean[far] = X[0, far] + offsets
        # What is constant but for rounding counts as constant.
        return mean, np.where(variances > (2 * np.finfo(float).eps * mean) ** 2, variances, 0)
    mean, square = (np.asarray(each.mean(axis=0)).ravel() for each in (X, X.power(2)))
    variances = square - mean**2
    return mean, np.where(variances > 1e-13 * square, variances, 0)


def _raw_moments(X: Array) -> tuple[Array, Array]:
    mean = np.einsum("ij->j", X) / len(X)
    return mean, np.einsum("ij,ij->j", X, X) / len(X) - mean**2


def random_directions(variances: Array, count: int) -> Array:
    """Return fixed directions, which a constant column, such as a blanked ID, does not change."""
    directions = np.zeros((len(variances), count))
    varies = variances > 0
    directions[varies] = np.random.RandomState(0).randn(int(np.count_nonzero(varies)), count)
    return directions


def squared_distances(X: Array, centre: Array) -> Array:
    """Return each dense row's squared distance from one point, with no copy of the rows."""
    return cdist(centre[None], X, "sqeuclidean")[0]


def check_container(X: Input, name: str) -> Any:
    """Check rows of any kind, such as texts, that are bound for the user's own steps."""
    # scikit-learn's own steps would read through a mask.
    refuse_masked(X, name)
    refuse_shuffled(X, name)
    refuse_empty(X, name)
    return X


def refuse_tiny_values(X: Matrix) -> None:
    # The first row nearly always settles it.
    if abs(X[:1]).max() >= 1 / MAX_MAGNITUDE:
        return
    largest = max(X.max(), -X.min())
    if 0 < largest < 1 / MAX_MAGNITUDE:
        raise ValueError(
            f"The largest value in X is of size {largest:.1e}, and the limit is "
            f"{1 / MAX_MAGNITUDE:.0e}. Scale the features first."
        )
