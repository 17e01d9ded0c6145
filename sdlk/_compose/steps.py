"""What each kind of step can be given."""

import inspect
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._data.labels import BY_VALUE, expected_target_type
from .._data.plain_pipeline import is_passthrough
from .._data.sites import KeepsSites
from .._transformers.base import AdaptationTransformer

# skada's wrappers that need no domain marks.
_SKADA_PLAIN = ("Shared", "SelectSource")


def ends_in_transformer(pipeline: Pipeline) -> bool:
    last = pipeline.steps[-1][1]
    return is_passthrough(last) or hasattr(last, "transform") or hasattr(last, "fit_transform")


def find_target_type(pipeline: Pipeline) -> str:
    last = pipeline.steps[-1][1]
    if isinstance(last, BaseEstimator) and (is_regressor(last) or is_classifier(last)):
        return "continuous" if is_regressor(last) else BY_VALUE
    return expected_target_type()


def takes_target(step: Any) -> bool:
    return _any_step(step, lambda each: has_fit_parameter(each, "X_target"))


def takes_target_labels(step: Any) -> bool:
    return isinstance(step, Pipeline) or has_fit_parameter(step, "y_target")


def keeps_sites(step: Any) -> bool:
    return _any_step(step, lambda each: isinstance(each, KeepsSites) or is_frozen_with_sites(each))


def takes_source_sites(step: Any) -> bool:
    """A projection pools its targets, but its teacher aligns the source's sites."""
    return keeps_sites(step) or _any_step(
        step, lambda each: isinstance(each, AdaptationTransformer)
    )


def is_frozen_with_sites(step: Any) -> bool:
    return isinstance(step, FrozenEstimator) and keeps_sites(step.estimator)


def apply(step: Any, method: str, X: Any, sites: Any, *arguments: Any, **params: Any) -> Any:
    """Call a fitted step's method, and tell it the rows' sites if it asks for them."""
    if is_passthrough(step):
        return X
    if isinstance(step, FrozenEstimator):
        return apply(step.estimator, method, X, sites, *arguments, **params)
    if sites is not None and isinstance(step, Pipeline):
        for _, inner in step.steps[:-1]:
            X = apply(inner, "transform", X, sites)
        return apply(step.steps[-1][1], method, X, sites, *arguments, **params)
    function = getattr(step, method)
    if sites is not None and "sample_domain" in inspect.signature(function).parameters:
        params["sample_domain"] = sites
    return function(X, *arguments, **params)


def refuse_unreachable_adapters(step: Any) -> None:
    """Refuse an adapting estimator that would be fitted without the target."""
    if isinstance(step, FrozenEstimator):
        return
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            refuse_unreachable_adapters(inner)
        return
    parts = step.get_params().values() if hasattr(step, "get_params") else ()
    for each in (step, *parts):
        kind = type(each)
        if kind.__module__.startswith("skada") and kind.__name__ not in _SKADA_PLAIN:
            raise ValueError(
                f"skada's {kind.__name__} needs the rows of all domains, which an adaptation "
                "pipeline keeps apart. Use skada's make_da_pipeline, which takes sdlk's steps too; "
                "in place of PerDomain(StandardScaler()), use DomainScaler()."
            )
    for inner in () if takes_target(step) else parts:
        # SVC(kernel=fitted) only calls its kernel.
        if isinstance(inner, BaseEstimator) and not callable(inner) and takes_target(inner):
            raise ValueError(
                f"{type(step).__name__} cannot hand the target to the {type(inner).__name__} "
                "inside it. Make that a step of the pipeline itself."
            )


def _any_step(step: Any, test: Callable[[Any], bool]) -> bool:
    if isinstance(step, Pipeline):
        return any(_any_step(inner, test) for _, inner in step.steps)
    return not is_passthrough(step) and test(step)
