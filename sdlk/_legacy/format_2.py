"""Open what format 2 stored. Its predictors held their members by position, and did less."""

from typing import Any

import numpy as np

from .format_3 import class_committee, number_committee
from .record import Record

# By owner, the arguments and the attributes that are new since, and which None leaves as they were.
_NEW = {
    "estimator": ("SDLKClassifier", "SDLKRegressor"),
    "teacher": ("PDQKKernel", "SDLKTCA", "SDLKSSTCA", "SDLKIGLDA"),
    "_outputs": ("SDLKRegressor",),
}
_NEEDS_A_NEW_FIT = "needs a new fit: this model's was made by sdlk 0.2."


def upgrade_fields(tag: str, values: dict[str, Any]) -> dict[str, Any]:
    return {"intercept": 0.0} | values if tag == "posterior" else values


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Return the state that format 3 would have had."""
    names = {base.__name__ for base in cls.__mro__}
    if "Report" in names:
        return {"notes": (), "accuracy_interval": None, "novel_share": np.nan} | state
    state = {name: None for name, owners in _NEW.items() if names & set(owners)} | state
    if "_models" not in state:
        return state
    sites = state["target_sites_"]
    old_models = state["_models"]
    reports = state.get("_reports", {})
    seen = state.get("_seen", {})
    lacking = ["estimate_scores", "novelty"]
    if "_reports" in state:
        models = [_class_committee(old_models[site], reports.get(site)) for site in sites]
        source = Record("source as target", committee=class_committee(models[0]))
    else:
        models = [_number_committee(old_models[site]) for site in sites]
        source = Record("source as target", committee=number_committee(models[0]))
        lacking += ["report", "suggest_labels"]
    return state | {
        "_models": models,
        "_reports": list(reports.values()),
        "_seen": list(seen.values()),
        "_encoding": Record("unencoded rows"),
        "_source_model": source,
        "_takes_table": False,
        "_refusals": dict.fromkeys(lacking, _NEEDS_A_NEW_FIT),
    }


def _class_committee(old: Record, report: Any) -> Record:
    members: list[tuple[Record, ...]] = [(old.columns, model) for model in old.linear]
    for view in old.views:
        scalings = [old.columns] if view.scaling is None else [old.columns, view.scaling]
        members += [(*scalings, view.space, member) for member in view.members]
    # Only a fit with no target has no report.
    names = ("unadapted", "kernel ridge") if report is None else report.members
    return Record(
        "class committee",
        members=dict(zip(names, members, strict=True)),
        weights=old.weights,
        temperature=1 / old.power,
        last=None,
        principal=None,
        novel=None,
    )


def _number_committee(old: Record) -> Record:
    steps = *old.scalings, old.space, Record("linear map", matrix=old.mixing), old.posterior
    return Record(
        "number committee",
        members={"Gaussian process": steps},
        weights=np.ones(1),
        correction=old.correction,
        y_mean=old.y_mean,
        y_scale=old.y_scale,
        offsets=0.0,
        temperature=1.0,
        on_target=None,
    )
