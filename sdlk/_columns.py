"""The columns that an estimator was fitted on, and the check of later rows against them."""

from typing import Any

import numpy as np

from ._warn import warn


def remember_columns(estimator: Any, columns: list[Any] | None, width: int) -> None:
    """Set scikit-learn's ``n_features_in_`` and ``feature_names_in_``."""
    estimator._columns, estimator.n_features_in_ = columns, width
    vars(estimator).pop("feature_names_in_", None)
    if _are_names(columns):
        estimator.feature_names_in_ = np.array(columns, dtype=object)


def check_columns(estimator: Any, columns: list[Any] | None, width: int, name: str) -> None:
    owner, had_names = type(estimator).__name__, hasattr(estimator, "feature_names_in_")
    if had_names and not _are_names(columns):
        warn(f"{name} does not have valid feature names, but {owner} was fitted with feature names")
    elif _are_names(columns) and not had_names:
        warn(f"{name} has feature names, but {owner} was fitted without feature names")
    if width != estimator.n_features_in_:
        raise ValueError(
            f"{name} has {width} features, but {owner} is expecting {estimator.n_features_in_} "
            "features as input."
        )


def _are_names(columns: list[Any] | None) -> bool:
    return columns is not None and all(isinstance(column, str) for column in columns)
