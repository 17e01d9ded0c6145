"""Open what format 2 stored. Its predictors held their members by position."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from .._committee.classes import ClassCommittee
from .._committee.numbers import NumberCommittee
from .._committee.protocol import LinearMap, Steps

# The tags of classes that are gone. Their fields wait in a namespace until `upgrade` reads them.
RETIRED_TAGS = ("view", "committee", "regression")


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """Give the state that today's class would have had."""
    if "_models" not in state:
        return state
    models: dict[Any, Any]
    if "_reports" in state:
        reports = state["_reports"]
        models = {
            site: _class_committee(old, reports.get(site)) for site, old in state["_models"].items()
        }
    else:
        models = {site: _number_committee(old) for site, old in state["_models"].items()}
    return state | {"_models": models}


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
