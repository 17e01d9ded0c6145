"""What all estimators do with their fitted state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._typing import Array, Matrix
from .arguments import OfferedLabels
from .columns import align_columns, check_columns, column_labels, remember_columns
from .domains import Domains
from .labels import as_label_array, is_missing
from .matrices import read_matrix, zero_columns
from .warn import warn

_FITTED = "_n_features_out", "_predict_target"


def forget_fit(model: Any) -> None:
    """Drop the last fit, so that one which fails, or finds less, leaves nothing stale."""
    for name in [name for name in vars(model) if name.endswith("_") or name in _FITTED]:
        delattr(model, name)


def remember_input(model: Any, domains: Domains) -> None:
    """Keep what later calls are checked against."""
    remember_columns(model, domains.columns, domains.X.shape[1])
    model._domain_sizes = len(domains.source), len(domains.target)


def read_rows(model: Any, X: Any, name: str = "X", *, allow_nan: bool = False) -> Matrix:
    """Validate rows for a fitted model, with their columns in the order that it was fitted on."""
    check_is_fitted(model)
    X = align_columns(X, model._columns, name)
    matrix = read_matrix(X, name, allow_nan=allow_nan)
    check_columns(model, column_labels(X), matrix.shape[1], name)
    return zero_columns(matrix, getattr(model, "_identifiers", None))


@dataclass(frozen=True)
class _ZeroedView:
    matrix: Array
    is_zeroed: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    @property
    def dtype(self) -> Any:
        return self.matrix.dtype

    def __getitem__(self, rows: Array | slice) -> Array:
        return zero_columns(self.matrix[rows], self.is_zeroed)


def zero_lazily(X: Matrix, is_zeroed: Array) -> Matrix:
    """Zero the columns of only those rows that are read, so that a large X is never copied."""
    return _ZeroedView(X, is_zeroed) if isinstance(X, np.ndarray) else zero_columns(X, is_zeroed)


def warn_of_unread_labels(model: Any, y_target: Any) -> None:
    if y_target is None or isinstance(y_target, OfferedLabels):
        return
    if not is_missing(as_label_array(y_target)).all():
        warn(
            f"This {type(model).__name__} does not read y_target: only a kernel that is learned "
            "from classes does. SDLKClassifier and SDLKRegressor make full use of it."
        )
