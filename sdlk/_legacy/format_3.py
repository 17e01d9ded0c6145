"""Open what format 3 stored. Its predictors held a list for each thing that a target has."""

from typing import Any

import numpy as np

from .record import Record

# The miscalibration that its estimates allowed for, at a spread of 1.
_CASES = np.array([[1.0, 0.4, 0.9, 0.6], [0.0, 0.2, 0.45, 0.3], [-0.3, 0.2, 0.45, 0.3]])
_NO_SOURCE = {"adapt": "needs a new fit: an older sdlk made this model, and kept no source in it."}
_NO_TARGET = dict.fromkeys(
    ("report", "suggest_labels", "estimate_scores", "novelty"),
    "needs a target, and this model's fit was given none.",
)


def upgrade_fields(tag: str, values: dict[str, Any]) -> dict[str, Any]:
    if tag == "assessment":
        prior = Record("miscalibration", cases=values.pop("spread") * _CASES)
        # The ensemble has the novel rows, and `upgrade` brings them here.
        return values | {"miscalibration": prior, "novel": np.arange(0)}
    if tag == "scaling" and values.pop("unit_rows") and not values.get("softness"):
        # So little softness leaves rows at unit length.
        return values | {"softness": 1e-300}
    return values


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Return the state that format 4 would have had."""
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
    committees = [convert(model) for model in models]
    targets = []
    assessments = state.pop("_assessments", None)
    for place, report in enumerate(reports):
        assessment = assessments[place] if assessments else None
        if assessment is not None and (novel := models[place].novel) is not None:
            assessment = assessment.but(novel=novel)
        rows, labelled = seen[place]
        targets.append(_target(committees[place], report, rows, labelled, assessment))
    no_rows = np.arange(0)
    source = state["_source_model"]
    return state | {
        "_gap_shares": None,
        "_targets": targets or [_target(each, None, no_rows, no_rows, None) for each in committees],
        "_source_model": source if source.tag == "source as target" else convert(source),
        "_refusals": ({} if targets else _NO_TARGET) | _NO_SOURCE | state.get("_refusals", {}),
    }


def _target(committee: Record, report: Any, rows: Any, labelled: Any, assessment: Any) -> Record:
    fields = {"report": report, "rows": rows, "labelled": labelled, "assessment": assessment}
    return Record("fitted target", committee=committee, origin=None, **fields)


def class_committee(old: Record) -> Record:
    return Record(
        "committee for classes", members=old.members, pooling=old, principal=old.principal
    )


def number_committee(old: Record) -> Record:
    doubts = np.maximum(old.weights, 0.05)
    return Record(
        "committee for numbers",
        members=old.members,
        pooling=old.but(doubts=doubts / doubts.sum()),
        on_target=old.on_target,
        relearned=None,
    )
