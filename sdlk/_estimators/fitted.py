"""What all estimators do with their fitted state."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._input.columns import align_columns, check_columns, column_labels
from .._input.matrices import read_matrix
from .._typing import Matrix


def forget_fit(model: Any) -> None:
    """Drop the last fit, so that one which fails, or finds less, leaves nothing stale."""
    for name in [name for name in vars(model) if name.endswith("_") or name == "_n_features_out"]:
        delattr(model, name)


def read_rows(model: Any, X: Any, name: str = "X") -> Matrix:
    """Validate rows for a fitted model, with their columns in the order that it was fitted on."""
    check_is_fitted(model)
    X = align_columns(X, model._columns, name)
    matrix = read_matrix(X, name)
    check_columns(model, column_labels(X), matrix.shape[1], name)
    return matrix
