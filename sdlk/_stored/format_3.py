"""Open what format 3 stored. Its predictors held a list for each thing that a target has."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._committee.class_committee import ClassCommittee, ClassPooling
from .._committee.regression_committee import NumberCommittee, NumberPooling, with_least_weight
from .._predictors.base import NO_TARGET, FittedTarget
from .._predictors.reports.assessment import Assessment
from .._predictors.reports.truths import Miscalibration

# The miscalibration that its estimates allowed for, at a spread of 1.
_CASES = np.array([[1.0, 0.4, 0.9, 0.6], [0.0, 0.2, 0.45, 0.3], [-0.3, 0.2, 0.45, 0.3]])
_NO_SOURCE = {"adapt": "needs a new fit: an older sdlk made this model, and kept no source in it."}
# Stands for an assessment that was never made.
_NO_ASSESSMENT = Assessment(Miscalibration(np.empty((0, 4))), np.empty(0), None, np.arange(0))


def upgrade_fields(tag: str, values: dict[str, Any]) -> dict[str, Any]:
    if tag == "assessment":
        prior = Miscalibration(values.pop("spread") * _CASES)
        # The committee has the novel rows, and `upgrade` brings them here.
        return values | {"miscalibration": prior, "novel": np.arange(0)}
    if tag == "scaling" and values.pop("unit_rows") and not values.get("softness"):
        # So little softness leaves rows at unit length.
        return values | {"softness": 1e-300}
    return values


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Give the state that format 4 would have had."""
    names = {base.__name__ for base in cls.__mro__}
    if state.get("target_type") == "by-value":
        state = state | {"target_type": "auto"}
    if "GPTKL" in names:
        return {"precision": "float32"} | state
    if "ShiftReport" in names:
        state = {"verdict": (), "shift_kind": None} | state
    if "Report" in names:
        state = {"target_shares_interval": np.full((len(state["classes"]), 2), np.nan)} | state
    state.pop("_watch", None)
    if "DomainScaler" in names and "sites_" in state:
        return state | {"_origins": {}}
    if "_models" not in state:
        return state
    convert = class_committee if "SDLKClassifier" in names else number_committee
    models, reports, seen = (state.pop(name) for name in ("_models", "_reports", "_seen"))
    committees, targets = [convert(model) for model in models], []
    assessments = state.pop("_assessments", None)
    for place, report in enumerate(reports):
        assessment = None
        if "SDLKClassifier" in names:
            assessment = assessments[place] if assessments else _NO_ASSESSMENT
            if (novel := models[place].novel) is not None:
                assessment = replace(assessment, novel=novel)
        rows, labelled = seen[place]
        targets.append(FittedTarget(committees[place], report, rows, labelled, assessment))
    source = state["_source_model"]
    return state | {
        "_gap_shares": None,
        "_targets": targets or [FittedTarget(committee) for committee in committees],
        "_source_model": convert(source) if isinstance(source, SimpleNamespace) else source,
        "_refusals": ({} if targets else NO_TARGET) | _NO_SOURCE | state.get("_refusals", {}),
    }


def class_committee(old: SimpleNamespace) -> ClassCommittee:
    pooling = ClassPooling(old.weights, old.temperature, old.last)
    return ClassCommittee(old.members, pooling, old.principal)


def number_committee(old: SimpleNamespace) -> NumberCommittee:
    scale = old.y_mean, old.y_scale
    pooling = NumberPooling(
        old.weights,
        old.correction,
        *scale,
        old.offsets,
        old.temperature,
        with_least_weight(old.weights),
    )
    return NumberCommittee(old.members, pooling, old.on_target)
