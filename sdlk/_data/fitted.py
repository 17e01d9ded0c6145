"""What all estimators do with their fitted state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import joblib
import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._typing import Array, Input, Matrix
from .._utils.limits import PREDICTED_ROWS
from .._utils.warn import warn
from .arguments import OfferedLabels
from .columns import align_columns, check_columns, column_labels, remember_columns
from .domains import Domains
from .labels import as_label_array, is_missing
from .matrices import read_matrix, zero_columns
from .rows import Rows
from .tables import as_table

_FITTED = "_n_features_out", "_predict_target"

_CHECKED_ROWS = 100


def forget_fit(model: Any) -> None:
    """Drop the last fit, so that one which fails, or finds less, leaves nothing stale."""
    for name in [name for name in vars(model) if name.endswith("_") or name in _FITTED]:
        delattr(model, name)


def remember_input(model: Any, domains: Domains) -> None:
    """Keep what later calls are checked against."""
    remember_columns(model, domains.columns, domains.X.shape[1])
    model._domain_sizes = len(domains.source), len(domains.target)


def read_rows(model: Any, X: Input, name: str = "X", *, allow_nan: bool = False) -> Matrix:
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


def warn_of_unread_labels(model: Any, y_target: Input) -> None:
    if y_target is None or isinstance(y_target, OfferedLabels):
        return
    if not is_missing(as_label_array(y_target)).all():
        warn(
            f"This {type(model).__name__} does not read y_target: only a kernel that is learned "
            "from classes does. SDLKClassifier and SDLKRegressor make full use of it."
        )


class TargetPredictionsMixin:
    """Gives a model ``label_distributions_`` and ``transduction_``."""

    classes_: Array
    _predict_target: Callable[[], Array] | None = None

    @cached_property
    def label_distributions_(self) -> Array:
        """The target rows' class scores."""
        if self._predict_target is None:
            raise AttributeError(
                f"This {type(self).__name__} has no predictions for a target. Past "
                f"{PREDICTED_ROWS:,} rows they are computed when first read, and a copy made "
                "before that has none."
            )
        return self._predict_target()

    @cached_property
    def transduction_(self) -> Array:
        """Each target row's likeliest class."""
        scores = self.label_distributions_
        return self.classes_[scores.argmax(axis=1)]

    def _keep_target_predictions(self, predict: Callable[[], Array], target: Rows) -> None:
        if len(target) > PREDICTED_ROWS:
            self._predict_target = partial(_unless_changed, predict, target, _digest(target))
        else:
            self.label_distributions_ = predict()
            self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]

    def __getstate__(self) -> dict[str, Any]:
        # The function refers to the whole target.
        state: Any = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_predict_target"}


def _digest(target: Rows) -> str:
    return joblib.hash(as_table(target.take(np.arange(_CHECKED_ROWS))).numbers)


def _unless_changed(predict: Callable[[], Array], target: Rows, digest: str) -> Array:
    if _digest(target) != digest:
        raise ValueError("The target's rows have changed since the fit. Predict on them instead.")
    return predict()
