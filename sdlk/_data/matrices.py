"""Check the matrices that users pass, without copying them."""

import sys
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils import check_array

from .._typing import Array, Matrix
from .categories import with_shared_categories
from .limits import MAX_MAGNITUDE

# Of the squared mean: a smaller variance loses over two digits to a plain sum of squares.
_OWN_SHARE = 1e-2


def is_pandas(X: Any) -> bool:
    return nw.dependencies.is_pandas_like_dataframe(X) or nw.dependencies.is_pandas_like_series(X)


def is_dask_table(X: Any) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(X, module.DataFrame | module.Series)


def count_rows(X: Any) -> int:
    if hasattr(X, "shape"):
        return int(in_memory(X.shape[0]))
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def read_matrix(X: Any, name: str, *, gaps: bool = False) -> Matrix:
    """Return X as a finite two-dimensional array, CSR matrix or Dask array.

    ``gaps`` allows NaN in a dense array that is in memory.
    """
    if is_dask_table(X):
        from .partitions import Partitions

        parts = Partitions.of(X, name)
        refuse_empty(parts, name)
        dtype = np.float32 if (X.dtypes == np.float32).all() else np.float64
        X = parts.to_array(
            lambda part: _read_in_memory(part, name).astype(dtype), parts.width, dtype
        )
    if is_dask(X):
        check_dask_shape(X, name)
        dtype = X.dtype if X.dtype.kind in "biuf" else np.float64
        X = X.rechunk({1: -1}).map_blocks(_read_in_memory, name, meta=np.empty((0, 0), dtype))
    else:
        X = _read_in_memory(X, name, gaps)
    refuse_empty(X, name)
    return X


def check_dask_shape(X: Any, name: str) -> None:
    if is_dask_table(X) and X.ndim != 2:
        raise ValueError(f"{name} is a Dask series. Pass a frame, as its to_frame() gives.")
    if is_dask(X) and (X.ndim != 2 or np.isnan(X.shape).any()):
        raise ValueError(
            f"{name} must be a 2-D Dask array of known shape, got {X.shape}. "
            "Its compute_chunk_sizes() finds unknown sizes."
        )


def _refuse_dates(X: Any, name: str) -> None:
    if (frame := nw.from_native(X, pass_through=True, eager_only=True)) is not X:
        dates = [column for column, dtype in frame.schema.items() if dtype.is_temporal()]
        found = f"dates or times in the columns {dates[:10]}" if dates else ""
    else:
        found = "dates or times" if isinstance(X, np.ndarray) and X.dtype.kind in "Mm" else ""
    if found:
        raise ValueError(f"{name} has {found}. Drop them, or turn them into numbers, such as days.")


def _read_in_memory(X: Any, name: str, gaps: bool = False) -> Matrix:
    refuse_masked(X, name)
    refuse_list_of_domains(X, name)
    if nw.dependencies.is_pandas_dataframe(X) and not X.columns.is_unique:
        # pandas allows repeated column names, which narwhals, and so scikit-learn, does not.
        X = X.set_axis(range(X.shape[1]), axis=1)
    if not (sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")):
        _refuse_dates(X, name)
    options = {"accept_sparse": "csr", "ensure_all_finite": False, "ensure_min_samples": 0}
    X = check_array(X, input_name=name, **options)
    if X.dtype.kind not in "biuf":
        X = check_array(X, input_name=name, dtype=np.float64, **options)
    return check_values(X, name, gaps and not sparse.issparse(X))


def refuse_masked(values: Any, name: str) -> None:
    parts = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part) for part in parts):
        raise ValueError(f"{name} has masked (missing) values. Fill or drop them first.")


def is_list_of_matrices(X: Any) -> bool:
    if not (isinstance(X, list | tuple) and X):
        return False
    first = X[0]
    is_nested = isinstance(first, list) and bool(first) and isinstance(first[0], list)
    return is_nested or len(getattr(first, "shape", ())) == 2


def refuse_list_of_domains(X: Any, name: str) -> None:
    if is_list_of_matrices(X):
        raise ValueError(
            f"{name} is a list of {len(X)} matrices. For several domains, stack all rows in one "
            "X, and say with sample_domain which domain each row is from."
        )


def in_memory(values: Any) -> Any:
    """Compute a Dask array or series, which keeps its mask."""
    return values.compute() if hasattr(values, "__dask_graph__") else values


def check_values(X: Matrix, name: str, gaps: bool = False) -> Matrix:
    """Refuse what cannot be computed with. Give a sparse matrix in canonical form."""
    values = X
    if sparse.issparse(X):
        X = _canonical(X.tocsr())
        values = X.data
    if values.size == 0 or values.dtype.kind != "f":
        return X
    largest = float(np.maximum(values.max(), -values.min()))
    if gaps and np.isnan(largest):
        largest = float(np.fmax.reduce(np.abs(values), axis=None, initial=0))
    if not np.isfinite(largest):
        raise ValueError(f"{name} contains {'NaN' if np.isnan(largest) else 'infinity'}.")
    if largest > MAX_MAGNITUDE:
        raise ValueError(
            f"{name} has a value of size {largest:.1e}, and the limit is {MAX_MAGNITUDE:.0e}. "
            "Scale the features first."
        )
    return X


def _canonical(X: Matrix) -> Matrix:
    # A new view, because SciPy trusts a cached flag, and sorts in place.
    X = type(X)((X.data, X.indices, X.indptr), X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def is_dask(X: Any) -> bool:
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, module.Array)


def is_lazy(X: Any) -> bool:
    return is_dask(X) or is_dask_table(X)


def refuse_empty(X: Any, name: str) -> None:
    if X is None or count_rows(X) == 0:
        raise ValueError(f"{name} is empty: it has 0 samples, and at least one is required.")


def take_rows(X: Any, rows: Array) -> Any:
    """Take rows of any container, and keep its kind."""
    if is_dask_table(X):
        # A Dask frame has no positions, so each partition is told which of its rows are wanted.
        ends = np.cumsum([0, *X.map_partitions(len).compute()])
        return X.map_partitions(
            _take_from_partition,
            np.asarray(rows),
            ends,
            meta=X.dtypes.to_dict() if X.ndim == 2 else (X.name, X.dtype),
        )
    if is_pandas(X):
        return X.iloc[rows]
    if nw.dependencies.is_pyarrow_table(X):
        # Arrow cannot take rows of a string view, which polars makes.
        arrow = sys.modules["pyarrow"]
        fields = [
            f.with_type(arrow.string()) if str(f.type) == "string_view" else f for f in X.schema
        ]
        return X.cast(arrow.schema(fields, X.schema.metadata)).take(rows)
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if (data := sys.modules.get("torch.utils.data")) and isinstance(X, data.Dataset):
        return data.Subset(X, rows.tolist())
    return (X.tocsr() if sparse.issparse(X) else X)[np.asarray(rows)]


def _take_from_partition(part: Any, rows: Array, ends: Array, partition_info: Any = None) -> Any:
    start, stop = ends[partition_info["number"] :][:2]
    return part.iloc[rows[(start <= rows) & (rows < stop)] - start]


def join_rows(parts: Sequence[Any]) -> Any:
    """Stack containers of rows, and keep their kind."""
    first = parts[0]
    if any(map(is_dask_table, parts)):
        return sys.modules["dask.dataframe"].concat(list(parts))
    parts = with_shared_categories(parts)
    if all(map(is_pandas, parts)):
        return nw.get_native_namespace(first).concat(parts, ignore_index=True)
    if all(map(nw.dependencies.is_pyarrow_table, parts)):
        return sys.modules["pyarrow"].concat_tables(parts, promote_options="permissive")
    if all(map(nw.dependencies.is_polars_dataframe, parts)):
        return sys.modules["polars"].concat(parts, how="vertical_relaxed")
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")
    if isinstance(first, list | tuple):
        return [row for part in parts for row in part]
    if (data := sys.modules.get("torch.utils.data")) and isinstance(first, data.Dataset):
        return data.ConcatDataset(parts)
    return np.concatenate(parts)


def column_moments(X: Matrix) -> tuple[Array, Array]:
    """Give the means and the variances, which are zero for constant columns."""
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


def squared_distances(X: Array, centre: Array) -> Array:
    """Give each dense row's squared distance from one point, with no copy of the rows."""
    return cdist(centre[None], X, "sqeuclidean")[0]


def check_container(X: Any, name: str) -> Any:
    """Check rows of any kind, such as texts, that are bound for the user's own steps."""
    # scikit-learn's own steps would read through a mask.
    refuse_masked(X, name)
    refuse_empty(X, name)
    return X
