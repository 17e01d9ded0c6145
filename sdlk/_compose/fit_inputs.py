"""The domains, as they pass from step to step."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._data.arguments import NoTarget, OfferedLabels, SitedRows, read_domains
from .._data.containers import count_rows, join_rows, take_rows
from .._data.labels import as_label_array, find_labelled, join_labels, take_labels
from .._data.matrices import (
    check_container,
    is_list_of_matrices,
    refuse_list_of_domains,
    refuse_masked,
)
from .._data.plausibility import refuse_implausible
from .._stored import Stored
from .._transformers.base import AdaptationTransformer
from .._typing import Array
from .steps import keeps_sites, takes_source_sites, takes_target, takes_target_labels


@dataclass(frozen=True)
class FitInputs:
    """The source, and the target while a later step needs it."""

    X: Any
    y: Any
    X_target: Any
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
    X: Any,
    y: Any,
    X_target: Any,
    sample_domain: Any,
    y_target: Any,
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
    if y_target is not None and not len(find_labelled(y_target)):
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


def _refuse_lists_of_domains(X: Any, y: Any, X_target: Any) -> None:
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
