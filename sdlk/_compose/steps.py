"""What each kind of step can be given, and the domains as they pass from step to step."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .._data.arguments import NoTarget, OfferedLabels, SitedRows, read_domains
from .._data.containers import count_rows, join_rows, take_rows
from .._data.label_checks import refuse_implausible
from .._data.labels import (
    BY_VALUE,
    as_label_array,
    expected_target_type,
    find_labelled,
    join_labels,
    take_labels,
)
from .._data.matrices import (
    check_container,
    is_list_of_matrices,
    refuse_list_of_domains,
    refuse_masked,
)
from .._data.sites import KeepsSites
from .._stored import Stored
from .._subspace.base import AdaptationTransformer
from .._typing import Array, Input
from .._utils.plain_pipeline import is_passthrough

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


def apply(step: Any, method: str, X: Input, sites: Any, *arguments: Any, **params: Any) -> Any:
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


@dataclass(frozen=True)
class FitInputs:
    """The source, and the target while a later step needs it."""

    X: Input
    y: Input
    X_target: Input
    y_target: Array | None
    source_sites: Array | None
    target_sites: Array | None
    expects_target: bool

    def arguments_for(self, step: Any) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        if self.X_target is None:
            is_told = (
                not self.expects_target
                and isinstance(step, Stored | Pipeline)
                and takes_target(step)
            )
            return {"X_target": NoTarget()} if is_told else {}
        if takes_target(step):
            arguments["X_target"] = self.X_target
        if self.y_target is not None and takes_target_labels(step):
            is_ours = isinstance(step, AdaptationTransformer)
            y_target = OfferedLabels(self.y_target) if is_ours else self.y_target
            arguments |= {"X_target": self.X_target, "y_target": y_target}
        if takes_source_sites(step) and takes_target(step):
            arguments["sample_domain"] = self.source_sites
            if self.target_sites is not None and keeps_sites(step):
                arguments["X_target"] = SitedRows(self.X_target, self.target_sites)
        return arguments

    def with_labelled_target(
        self, last: Any, params: dict[str, Any]
    ) -> tuple["FitInputs", dict[str, Any]]:
        """Add the labelled target rows to the source, for a model that knows of no domains."""
        if self.y_target is None or takes_target_labels(last) or not hasattr(last, "predict"):
            return self, params
        # A precomputed kernel has columns for the source's rows alone.
        if isinstance(last, BaseEstimator) and get_tags(last).input_tags.pairwise:
            return self, params
        rows = find_labelled(self.y_target)
        X = join_rows([self.X, take_rows(self.X_target, rows)])
        y = join_labels(take_labels(self.y), self.y_target[rows])
        if isinstance(last, BaseEstimator) and (is_classifier(last) or is_regressor(last)):
            known, given = np.split(y, [-len(rows)])
            refuse_implausible(known, given, len(self.y_target), is_classifier(last))
        if (weights := params.get("fit", {}).get("sample_weight")) is not None:
            weights = np.r_[weights, np.full(len(rows), np.mean(weights))]
            params = {"fit": params["fit"] | {"sample_weight": weights}}
        return replace(self, X=X, y=y), params


def read_fit_inputs(
    X: Input,
    y: Input,
    X_target: Input,
    sample_domain: Input,
    y_target: Input,
    params: dict[str, Any],
    *,
    by_site: bool,
) -> tuple[FitInputs, dict[str, Any]]:
    """Separate the domains, and cut the other arguments down to the source's rows."""
    _refuse_lists_of_domains(X, y, X_target)
    domains = read_domains(
        X,
        y,
        X_target,
        sample_domain,
        y_target,
        read=check_container,
        takes_source_sites=by_site,
        warns_of_no_target=False,
    )
    y = domains.given_y
    if getattr(getattr(y, "dtype", None), "kind", "") == "T":
        y = as_label_array(y)
    y_target = domains.given_y_target
    if y_target is not None and not len(find_labelled(y_target, partly=True)):
        y_target = None
    rest = y_target, domains.source_sites, domains.target_sites, domains.expects_target

    source = domains.source.index
    target = domains.target.index
    if source is None or target is None:
        refuse_masked(y, "y")
        return FitInputs(X, y, domains.target.matrix if target is None else None, *rest), params
    n_rows = count_rows(X)
    params = {
        # A validation set has rows of its own, however many.
        key: take_rows(value, source) if _has_rows(value, n_rows) and key[-4:] != "_val" else value
        for key, value in params.items()
    }
    y = None if y is None else take_labels(y, source)
    return FitInputs(take_rows(X, source), y, take_rows(X, target), *rest), params


def _refuse_lists_of_domains(X: Input, y: Input, X_target: Input) -> None:
    # A first step may take one matrix a sample, but then the other arguments agree with that.
    if len(getattr(X, "shape", ())) == 2:
        refuse_list_of_domains(X_target, "X_target")
    if is_list_of_matrices(X) and (
        len(getattr(X_target, "shape", ())) == 2
        or (y is not None and (len(y) != len(X) or np.shape(next(iter(y))) == np.shape(X[0])[:1]))
    ):
        refuse_list_of_domains(X, "X")


def _has_rows(value: Any, n_rows: int) -> bool:
    is_array = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
    return is_array and count_rows(value) == n_rows
