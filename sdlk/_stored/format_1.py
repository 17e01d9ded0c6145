"""Open what format 1 stored. Its pickles name classes by the modules that they then lived in."""

import inspect
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .._data.copies import SharedCopy
from .._kernel.fixed import LinearExpansion, LinearKernel, RBFKernel
from .._kernel.protocol import Expansion, FeatureMap, Kernel, KernelRows, RowExpansion
from .._kernel.quadratic import QuadraticExpansion, QuadraticKernel, anchored_features
from .._typing import Array
from .tags import DATA, HOMES, find_class


class _Record(SimpleNamespace):
    """The fields of a class that is gone, until `upgrade` builds today's from them."""


# The modules that are gone. Their classes are found by name.
MOVED = [f"sdlk.{name}" for name in ("_gptkl", "_sdlk", "_subspace", "_kernels")]
MOVED += ["sdlk._pipeline", "sdlk._selection"]
MOVED += [f"sdlk._subspace.{name}" for name in ("estimators", "projection")]
MOVED += [f"sdlk._kernels.{name}" for name in ("pdqk", "fixed", "base", "basis", "learned")]
_RECORDS = ("Projection", "Expansion", "Features", "LearnedKernel")
# Arguments that format 1 lacks, with the values that keep its behaviour.
ADDED_ARGUMENTS: dict[str, Any] = {
    "target_type": "auto",
    "class_shares": "same",
    "keep_source": True,
    "n_workers": 0,
    "backbone_learning_rate": "auto",
}


def answer_to_old_paths() -> None:
    for path in MOVED:
        sys.modules[path] = module = ModuleType(path)
        vars(module)["__getattr__"] = _find_moved


def _find_moved(name: str) -> Any:
    if name in _RECORDS:
        return _Record
    tags = {tag: tag for tag in HOMES} | {path.split(".")[-1]: tag for tag, path in DATA.items()}
    if name not in tags:
        raise AttributeError(name)
    return find_class(tags[name])


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Give the state that today's class would have had."""
    # A user's subclass may hide its parent's arguments.
    ours = [each for each in cls.__mro__ if each.__module__.startswith("sdlk.")]
    known = inspect.signature(ours[0]).parameters
    state = {name: value for name, value in ADDED_ARGUMENTS.items() if name in known} | state
    if (old := state.get("_kernel")) is not None:
        features = old.features
        anchors = KernelRows(features.expansion.kernel, state.pop("anchors_"))
        state["_kernel"] = QuadraticKernel(
            old.base, old.base_scale, anchors, features.mean, features.weights, old.eta
        )
    if (old := state.get("_source")) is not None:
        state["_source"] = SharedCopy(old, len(state["_kernel"].anchors) + np.arange(old.shape[0]))
    if (old := state.get("_projection")) is not None:
        state["_projection"] = FeatureMap(_expansion(old.expansion, state), old.offset)
    return state


def _expansion(old: Any, state: dict[str, Any]) -> Expansion:
    if isinstance(old.kernel, Kernel):
        return _fixed_expansion(old.kernel, old.rows, old.weights)
    features, anchors = old.kernel.features, state["kernel_"]._kernel.anchors
    learned = anchored_features(anchors, features.mean, features.weights)
    return QuadraticExpansion(_fixed_expansion(old.kernel.base, old.rows, old.weights), learned)


def _fixed_expansion(kernel: Kernel, prepared: tuple[Any, ...], weights: Array) -> Expansion:
    if isinstance(kernel, LinearKernel) and not kernel.is_sparse:
        return LinearExpansion(kernel, weights)
    rows = prepared[0]
    # Format 1 kept an RBF kernel's rows centred and scaled.
    if isinstance(kernel, RBFKernel):
        rows = rows / np.sqrt(2 * kernel.gamma)
        rows = rows if kernel.centre is None else rows + kernel.centre
    return RowExpansion(KernelRows(kernel, rows), weights)
