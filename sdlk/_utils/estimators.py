"""Fit a user's estimator with weights, however it is composed."""

import inspect
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.feature_selection import RFECV, SelectorMixin
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .._typing import Array, Input


def each_part(estimator: Any) -> list[Any]:
    """Return the estimator, and all that are nested in it."""
    values = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    return [estimator, *(v for v in values if hasattr(v, "fit") and not isinstance(v, type))]


def takes_weights(estimator: Any) -> bool:
    if has_fit_parameter(estimator, "sample_weight"):
        return True
    if inner := [part for part in each_part(estimator)[1:] if hasattr(part, "predict")]:
        return all(map(takes_weights, inner))
    parameters = inspect.signature(estimator.fit).parameters.values()
    return any(each.kind is each.VAR_KEYWORD for each in parameters)


def weighs_all_that_reads_y(estimator: Any) -> bool:
    """Tell whether a row may stand once for each of several classes, with weights."""
    return takes_weights(estimator) and not any(
        hasattr(part, "cv") or (_transforms_by_y(part) and not _weight_arguments(part))
        for part in each_part(estimator)
    )


def reads_y(step: Any) -> bool:
    # The selectors' tags say that y is optional, but most of them read it.
    is_unknown = isinstance(step, SelectorMixin) or not isinstance(step, BaseEstimator)
    return is_unknown or get_tags(step).target_tags.required


def fit_clone(estimator: Any, X: Input, y: Input, weights: Array | None) -> Any:
    """Pass the weights in the way that the estimator takes them."""
    estimator = clone(estimator)
    if weights is None:
        estimator.fit(X, y)
        return estimator
    names = _weight_arguments(estimator)
    # Routing changes how every part is fitted, so it serves only where no argument does.
    with config_context(enable_metadata_routing=not names):
        for part in () if names else each_part(estimator):
            _request_weights(part)
        estimator.fit(X, y, **dict.fromkeys(names or ["sample_weight"], weights))
    return estimator


def _weight_arguments(estimator: Any) -> list[str]:
    """Return the arguments of ``fit`` that take the weights to the last step, and to any before."""
    if isinstance(estimator, Pipeline):
        steps = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
        if not _weight_arguments(steps[-1][1]):
            return []
        return [f"{name}__{each}" for name, step in steps for each in _weight_arguments(step)]
    if has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    return _weight_arguments(estimator.estimator) if _is_search(estimator) else []


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def _transforms_by_y(part: Any) -> bool:
    return not hasattr(part, "predict") and not isinstance(part, Pipeline) and reads_y(part)


def _request_weights(part: Any) -> None:
    for name in ("set_fit_request", "set_score_request"):
        if (
            hasattr(part, name)
            and "sample_weight" in inspect.signature(getattr(part, name)).parameters
        ):
            getattr(part, name)(sample_weight=True)
    scoring: Any = getattr(part, "scoring", None)
    if scoring is None and isinstance(part, RFECV):
        scoring = "accuracy" if is_classifier(part) else "r2"
    if isinstance(scoring, str) and (hasattr(part, "refit") or isinstance(part, RFECV)):
        part.set_params(scoring=get_scorer(scoring).set_score_request(sample_weight=True))
    elif hasattr(scoring, "set_score_request"):
        scoring.set_score_request(sample_weight=True)
