"""Open what format 1 stored. Its pickles name classes by the modules that they then lived in."""

import inspect
from functools import cache
from typing import Any

import numpy as np

from .._typing import Array
from .record import Record

_TAGS = {
    "LinearKernel": "linear kernel",
    "RBFKernel": "RBF kernel",
    "FunctionKernel": "function kernel",
    **{name: name for name in ("Projection", "Expansion", "Features", "LearnedKernel")},
}
# Arguments that format 1 lacks, with the values that keep its behaviour.
_ADDED_ARGUMENTS: dict[str, Any] = {
    "target_type": "auto",
    "class_shares": "same",
    "keep_source": True,
    "n_workers": 0,
    "backbone_learning_rate": "auto",
}


@cache
def find_record(name: str) -> type:
    """Return what pickle builds in place of the class of this name."""
    if name not in _TAGS:
        raise AttributeError(name)
    return type(name, (Record,), {"tag": _TAGS[name]})


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Return the state that format 2 would have had."""
    # A user's subclass may hide its parent's arguments.
    ours = [each for each in cls.__mro__ if each.__module__.startswith("sdlk.")]
    known = inspect.signature(ours[0]).parameters
    state = {name: value for name, value in _ADDED_ARGUMENTS.items() if name in known} | state
    if (old := state.get("_kernel")) is not None:
        features = old.features
        state["_kernel"] = Record(
            "quadratic kernel",
            base=old.base,
            anchors=Record(
                "kernel rows", kernel=features.expansion.kernel, X=state.pop("anchors_")
            ),
            factor=features.weights,
            eta=old.eta,
        )
    if (old := state.get("_projection")) is not None:
        expansion = _expansion(old.expansion, state)
        state["_projection"] = Record("feature map", expansion=expansion, offset=old.offset)
    if (old := state.get("_source")) is not None:
        places = state["_kernel"].anchors.X.shape[0] + np.arange(old.shape[0])
        state["_source"] = Record("shared copy", others=old, places=places)
    return state


def _expansion(old: Record, state: dict[str, Any]) -> Record:
    if old.kernel.tag != "LearnedKernel":
        return _fixed_expansion(old.kernel, old.rows, old.weights)
    # The kernel is an estimator of its own, and has been converted already.
    features = old.kernel.features
    anchors = state["kernel_"]._anchors
    expansion = Record("row expansion", rows=anchors, weights=features.weights)
    return Record(
        "quadratic expansion",
        fixed=_fixed_expansion(old.kernel.base, old.rows, old.weights),
        learned=Record("feature map", expansion=expansion, offset=features.mean @ features.weights),
    )


def _fixed_expansion(kernel: Record, prepared: tuple[Any, ...], weights: Array) -> Record:
    if kernel.tag == "linear kernel" and not kernel.is_sparse:
        return Record("linear expansion", kernel=kernel, directions=weights)
    rows = prepared[0]
    # Format 1 kept an RBF kernel's rows centred and scaled.
    if kernel.tag == "RBF kernel":
        rows = rows / np.sqrt(2 * kernel.gamma)
        rows = rows if kernel.centre is None else rows + kernel.centre
    return Record(
        "row expansion", rows=Record("kernel rows", kernel=kernel, X=rows), weights=weights
    )
