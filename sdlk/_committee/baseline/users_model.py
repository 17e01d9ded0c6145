"""The user's own estimator, in place of the default baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..._data.tables import Table
from ..._typing import Array
from ..steps import Steps
from .training import TrainingSet


@dataclass(frozen=True)
class UsersModel:
    """A fitted estimator, which gets the rows as the user gave them."""

    estimator: Any
    classes: Array | None
    takes_table = True

    def __call__(self, rows: Table) -> Array:
        if self.classes is None:
            return np.asarray(self.estimator.predict(rows.given), float).reshape(rows.shape[0], -1)
        probabilities = np.zeros((rows.shape[0], len(self.classes)))
        places = np.searchsorted(self.classes, self.estimator.classes_)
        probabilities[:, places] = self.estimator.predict_proba(rows.given)
        return probabilities


def check_estimator(estimator: Any, method: str, name: str = "estimator") -> None:
    if isinstance(estimator, type):
        raise ValueError(f"{name} must be an instance: write {estimator.__name__}().")
    for needed in ("fit", method):
        if not hasattr(estimator, needed):
            raise ValueError(f"{name}={estimator!r} has no {needed}, which is needed here.")


def fit_users_model(estimator: Any, training: TrainingSet, is_fold: bool) -> Steps:
    weights = {}
    if np.any(training.weights != 1):
        if (name := weight_argument(estimator)) is None:
            raise ValueError(f"sample_weight was given, but estimator={estimator!r} takes none.")
        weights[name] = training.weights
    fitted = clone(estimator)
    fitted.fit(training.rows.given, training.labels.decode(), **weights)
    return (UsersModel(fitted, training.labels.classes),)


def weight_argument(estimator: Any) -> str | None:
    """Give the name under which an estimator's fit takes sample weights, if it does."""
    if not isinstance(estimator, Pipeline):
        # A search hands its other arguments to the estimator inside it.
        inner = getattr(estimator, "estimator", None) if hasattr(estimator, "scoring") else None
        if inner is not None and not has_fit_parameter(estimator, "sample_weight"):
            return weight_argument(inner)
        return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
    step, last = estimator.steps[-1]
    name = weight_argument(last)
    return name if name is None or get_config()["enable_metadata_routing"] else f"{step}__{name}"
