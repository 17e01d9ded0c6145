"""Match columns between the domains, and between a fit and later calls."""

from typing import Any

import narwhals as nw
import numpy as np

from .._typing import Input, Names
from .._utils.warn import warn
from .containers import is_anndata, is_dask_table, is_pandas


def remember_columns(estimator: Any, columns: Names | None, width: int) -> None:
    """Set scikit-learn's ``n_features_in_`` and ``feature_names_in_``."""
    estimator._columns = columns
    estimator.n_features_in_ = width
    vars(estimator).pop("feature_names_in_", None)
    if _are_names(columns):
        estimator.feature_names_in_ = np.array(columns, dtype=object)


def check_columns(estimator: Any, columns: Names | None, width: int, name: str) -> None:
    owner = type(estimator).__name__
    had_names = hasattr(estimator, "feature_names_in_")
    if had_names and not _are_names(columns):
        warn(f"{name} does not have valid feature names, but {owner} was fitted with feature names")
    elif _are_names(columns) and not had_names:
        warn(f"{name} has feature names, but {owner} was fitted without feature names")
    if width != estimator.n_features_in_:
        raise ValueError(
            f"{name} has {width} features, but {owner} is expecting {estimator.n_features_in_} "
            "features as input."
        )


def _are_names(columns: Names | None) -> bool:
    return columns is not None and all(isinstance(column, str) for column in columns)


def column_labels(X: Input) -> list[Any] | None:
    if nw.dependencies.is_polars_lazyframe(X):
        raise ValueError("A polars LazyFrame has no rows yet. Pass what its collect() gives.")
    if is_anndata(X):
        return X.var_names.tolist()
    # A pyarrow Table's columns are its data.
    labels = X.column_names if nw.dependencies.is_pyarrow_table(X) else getattr(X, "columns", None)
    return None if labels is None else list(labels.tolist() if is_pandas(X) else labels)


def align_columns(X: Input, columns: Names | None, name: str) -> Any:
    """Put a data frame's columns in the source's order."""
    found = column_labels(X)
    if columns is None or found is None or found == columns:
        return X
    expected = set(columns)
    present = set(found)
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
    if is_anndata(X):
        return X[:, columns]
    return X[columns] if is_dask_table(X) else nw.from_native(X).select(columns).to_native()


def check_width(X: Input, width: int, name: str) -> None:
    if X.shape[1] != width:
        hint = f" It looks transposed: pass {name}.T." if X.shape[0] == width else ""
        raise ValueError(f"{name} has {X.shape[1]} features, but the source has {width}.{hint}")
