"""Open what format 2 stored. Its predictors held their members by position."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from .._committee.class_committee import ClassCommittee
from .._committee.regression_committee import NumberCommittee
from .._committee.steps import LinearMap, Steps

# The arguments that estimators have gained, and which None leaves as they were.
_NEW_ARGUMENTS = {
    "estimator": ("SDLKClassifier", "SDLKRegressor"),
    "teacher": ("PDQKKernel", "SDLKTCA", "SDLKSSTCA", "SDLKIGLDA"),
}


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Give the state that today's class would have had."""
    names = {base.__name__ for base in cls.__mro__}
    state = {name: None for name, owners in _NEW_ARGUMENTS.items() if names & set(owners)} | state
    if "_models" not in state:
        return state
    sites, old_models = state["target_sites_"], state["_models"]
    reports, seen = state.get("_reports", {}), state.get("_seen", {})
    if "_reports" in state:
        models: list[Any] = [_class_committee(old_models[s], reports.get(s)) for s in sites]
    else:
        models = [_number_committee(old_models[site]) for site in sites]
    lists = {"_models": models, "_reports": list(reports.values()), "_seen": list(seen.values())}
    return state | lists


def _class_committee(old: SimpleNamespace, report: Any) -> ClassCommittee:
    members: list[Steps] = [(old.columns, model) for model in old.linear]
    for view in old.views:
        scalings = [old.columns] if view.scaling is None else [old.columns, view.scaling]
        members += [(*scalings, view.space, member) for member in view.members]
    # Only a fit with no target has no report.
    names = ("unadapted", "kernel ridge") if report is None else report.members
    return ClassCommittee(dict(zip(names, members, strict=True)), old.weights, 1 / old.power)


def _number_committee(old: SimpleNamespace) -> NumberCommittee:
    members = {"Gaussian process": (*old.scalings, old.space, LinearMap(old.mixing), old.posterior)}
    return NumberCommittee(members, np.ones(1), old.correction, old.y_mean, old.y_scale)
