"""Open the GPTKL checkpoints of formats 1 to 3."""

from typing import Any

_LACKING_IN_FORMAT_1 = {"backbone_learning_rate": "auto", "y_target": "None"}
_DEFAULT_STEPS_TO_FORMAT_3 = {"pretrain_steps": 500.0, "max_steps": 2500.0}


def upgrade_checkpoint(state: dict[str, Any], ours: dict[str, str]) -> dict[str, Any]:
    """Return today's state. ``ours`` describes the run that would go on from it."""
    identity = dict(state["identity"])
    if state["format"] == 1:
        identity = _LACKING_IN_FORMAT_1 | identity
        # It recorded only the first part of what describes a module or a function.
        for name in ("backbone", "augment"):
            if ours[name].startswith(f"{identity[name]} "):
                identity[name] = ours[name]
    steps = {name: float(identity[name]) for name in _DEFAULT_STEPS_TO_FORMAT_3}
    for name, default in _DEFAULT_STEPS_TO_FORMAT_3.items():
        if ours[name] == "auto" and steps[name] == default:
            identity[name] = "auto"
    return state | {"identity": identity, "steps": tuple(map(int, steps.values()))}
