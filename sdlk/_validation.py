"""Check the matrices and domain markers that users pass, without copying them."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from ._limits import MAX_MAGNITUDE
from ._rows import is_dask
from ._typing import Array, Matrix
from ._warn import is_called_from, warn


def count_rows(X: Any) -> int:
    return int(in_memory(X.shape[0])) if hasattr(X, "shape") else len(X)


def read_matrix(X: Any, name: str) -> Matrix:
    """Return X as a finite two-dimensional array, CSR matrix or Dask array."""
    if hasattr(X, "to_dask_array"):
        X = X.to_dask_array(lengths=True)
    if is_dask(X):
        if X.ndim != 2 or np.isnan(X.shape).any():
            raise ValueError(
                f"{name} must be a 2-D Dask array of known shape, got {X.shape}. "
                "Its compute_chunk_sizes() finds unknown sizes."
            )
        dtype = X.dtype if X.dtype.kind in "biuf" else np.float64
        X = X.rechunk({1: -1}).map_blocks(_read_in_memory, name, meta=np.empty((0, 0), dtype))
    else:
        X = _read_in_memory(X, name)
    if X.shape[0] == 0:
        raise ValueError(f"{name} is empty: it has 0 samples, and at least one is required.")
    return X


def _read_in_memory(X: Any, name: str) -> Matrix:
    refuse_masked(X, name)
    refuse_list_of_domains(X, name)
    options = {"accept_sparse": "csr", "ensure_all_finite": False, "ensure_min_samples": 0}
    X = check_array(X, input_name=name, **options)
    if X.dtype.kind not in "biuf":
        X = check_array(X, input_name=name, dtype=np.float64, **options)
    return check_values(X, name)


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


def check_values(X: Matrix, name: str) -> Matrix:
    """Refuse what cannot be computed with. Give a sparse matrix in canonical form."""
    values = X
    if sparse.issparse(X):
        X = _canonical(X.tocsr())
        values = X.data
    if values.size == 0 or values.dtype.kind != "f":
        return X
    largest = float(np.maximum(values.max(), -values.min()))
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


def column_labels(X: Any) -> list[Any] | None:
    # A pyarrow Table's columns are its data.
    labels = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if labels is None else list(labels)


def align_columns(X: Any, columns: list[Any] | None, name: str) -> Any:
    """Put a data frame's columns in the source's order."""
    found = column_labels(X)
    if columns is None or found is None or found == columns:
        return X
    expected, present = set(columns), set(found)
    if expected != present:
        missing = [column for column in columns if column not in present]
        unseen = [column for column in found if column not in expected]
        raise ValueError(
            f"The columns of {name} differ from the source's. "
            f"Missing: {missing[:10]}. Not in the source: {unseen[:10]}."
        )
    # scikit-learn reads other labels by position, so later steps would disagree with us.
    named = all(isinstance(column, str) for column in columns)
    if not (named and len(columns) == len(found) == len(expected)):
        raise ValueError(
            f"The columns of {name} are in another order than the source's, and their labels "
            "are not unique strings. Give both the same order."
        )
    return X.select(columns) if hasattr(type(X), "select") else X[columns]


def check_width(X: Any, width: int, name: str) -> None:
    if X.shape[1] != width:
        hint = f" It looks transposed: pass {name}.T." if X.shape[0] == width else ""
        raise ValueError(f"{name} has {X.shape[1]} features, but the source has {width}.{hint}")


def check_label_count(X: Any, y: Any) -> None:
    """Refuse labels that are not one a row, which often means a transposed X."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    if shape[:1] != (count_rows(X),):
        hint = ""
        if shape == (1, count_rows(X)):
            hint = " y looks transposed: pass y.ravel()."
        elif shape and shape[:1] == getattr(X, "shape", ())[1:]:
            hint = " X looks transposed: pass X.T, with one sample a row."
        raise ValueError(f"y has shape {shape}, but X has {count_rows(X)} rows.{hint}")


def split_rows(sample_domain: Any, n_rows: int, X_target: Any) -> tuple[Array, Array]:
    """Give the positions of the source rows and of the target rows."""
    if X_target is not None:
        raise ValueError("Pass either X_target or sample_domain, not both.")
    convention = "Mark source rows with integers >= 0, and target rows with integers < 0."
    sample_domain = in_memory(sample_domain)
    refuse_masked(sample_domain, "sample_domain")
    marks = np.asarray(sample_domain)
    if marks.dtype == object or marks.shape == (n_rows, 1):
        marks = np.array(marks.ravel().tolist())
    if marks.shape != (n_rows,):
        raise ValueError(f"sample_domain has shape {marks.shape}, but X has {n_rows} rows.")
    if marks.dtype.kind not in "iuf":
        kind = {"b": "booleans", "U": "strings"}.get(marks.dtype.kind, f"{marks.dtype} values")
        raise ValueError(f"sample_domain holds {kind}. {convention}")
    if not (np.isfinite(marks).all() and np.all(marks == np.round(marks))):
        raise ValueError(f"sample_domain holds NaN, infinity or fractions. {convention}")
    source, target = np.flatnonzero(marks >= 0), np.flatnonzero(marks < 0)
    if not (len(source) and len(target)):
        empty = "target" if len(source) else "source"
        raise ValueError(
            f"sample_domain marks no {empty} row, so that domain is empty. {convention}"
        )
    return source, target


def warn_no_target() -> None:
    warn(
        "fit got neither X_target nor sample_domain, so there is nothing to adapt to. "
        "It goes on with the source alone.",
    )


def warn_if_sliced(n_source: int, n_target: int) -> None:
    """Warn where cross-validation has cut the target into folds along with the source."""
    # The arguments cannot tell this from two domains of one size; only the caller can.
    if n_source == n_target and is_cross_validating():
        warn(
            "X_target is as long as X in this fit. If it is also as long as the whole source, "
            "scikit-learn's cross-validation has sliced it into folds, and each fit sees only a "
            "part of the target. To avoid that, leave one row out: X_target[:-1].",
        )


def is_cross_validating() -> bool:
    return is_called_from("sklearn.model_selection")
