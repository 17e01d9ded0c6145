"""Carry a new target through a fitted pipeline's steps, and adapt those that can be."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from .._data.arguments import align_target_labels
from .._data.columns import column_labels
from .._typing import Input
from .pooled import Pooled
from .steps import apply, takes_target

Steps = list[tuple[str, Any]]


def adapt_steps(steps: Steps, X_target: Input, params: dict[str, Any]) -> Steps:
    """Return new steps. ``params`` are for the last one's ``adapt``."""
    if params.get("y_target") is not None:
        params = params | {"y_target": _in_order_of(params["y_target"], X_target)}
    adapted = []
    for name, step in steps[:-1]:
        adapted.append((name, _adapt_transformer(name, step, X_target)))
        X_target = _transform(adapted[-1][1], X_target)
    name, last = steps[-1]
    return [*adapted, (name, last.adapt(X_target, **params))]


def _adapt_transformer(name: str, step: Any, X_target: Input) -> Any:
    if isinstance(step, Pooled) or not takes_target(step):
        # A pipeline fits its steps in place, so two must not share one.
        return deepcopy(step)
    if not hasattr(step, "adapt"):
        raise ValueError(
            f"The step {name!r} was fitted for the old target, and has no adapt. Fit the pipeline "
            "again, with the new target."
        )
    return step.adapt(X_target)


def _transform(step: Any, X_target: Input) -> Input:
    if isinstance(X_target, Mapping):
        return {site: apply(step, "transform", rows, site) for site, rows in X_target.items()}
    return apply(step, "transform", X_target, None)


def _in_order_of(y_target: Input, X_target: Input) -> Input:
    """Match labels to a frame's index, which the steps may drop."""
    if isinstance(y_target, Mapping) and isinstance(X_target, Mapping):
        return {site: _in_order_of(y, X_target.get(site)) for site, y in y_target.items()}
    return align_target_labels(y_target, X_target, column_labels(y_target))
