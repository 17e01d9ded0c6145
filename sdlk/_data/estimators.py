"""Fit a user's estimator with weights, however it is composed."""

import inspect
from typing import Any

from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.utils.validation import has_fit_parameter

from .._typing import Array


def each_part(estimator: Any) -> list[Any]:
    """Give the estimator, and all that are nested in it."""
    values = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    return [estimator, *(v for v in values if hasattr(v, "fit") and not isinstance(v, type))]


def takes_weights(estimator: Any) -> bool:
    if has_fit_parameter(estimator, "sample_weight"):
        return True
    if inner := [part for part in each_part(estimator)[1:] if hasattr(part, "predict")]:
        return all(map(takes_weights, inner))
    parameters = inspect.signature(estimator.fit).parameters.values()
    return any(each.kind is each.VAR_KEYWORD for each in parameters)


def fit_clone(estimator: Any, X: Any, y: Any, weights: Array | None) -> Any:
    """Weights reach each nested part that takes them, and a search's scorer."""
    estimator = clone(estimator)
    if weights is None:
        estimator.fit(X, y)
        return estimator
    is_routed = not has_fit_parameter(estimator, "sample_weight")
    with config_context(enable_metadata_routing=is_routed):
        for part in each_part(estimator) if is_routed else ():
            _request_weights(part)
        estimator.fit(X, y, sample_weight=weights)
    return estimator


def _request_weights(part: Any) -> None:
    for name in ("set_fit_request", "set_score_request"):
        if (
            hasattr(part, name)
            and "sample_weight" in inspect.signature(getattr(part, name)).parameters
        ):
            getattr(part, name)(sample_weight=True)
    scoring: Any = getattr(part, "scoring", None)
    if isinstance(scoring, str) and hasattr(part, "refit"):
        part.set_params(scoring=get_scorer(scoring).set_score_request(sample_weight=True))
    elif hasattr(scoring, "set_score_request"):
        scoring.set_score_request(sample_weight=True)
