"""The table of objectives. Each has a file of its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from . import conditional, custom, discriminant, frobenius, gp, graph, marginal
from .protocol import Recipe

OBJECTIVES = {
    "marginal": Recipe(marginal.build, has_closed_form=True),
    "frobenius": Recipe(frobenius.build, has_prior=False, uses_eta=True),
    "conditional": Recipe(conditional.build, needs_classes=True, has_closed_form=True),
    "discriminant": Recipe(discriminant.build, needs_classes=True, has_closed_form=True),
    "graph": Recipe(graph.build, needs_classes=True, has_closed_form=True, clusters_target=True),
    "gp": Recipe(gp.build, needs_classes=True),
}


def find_recipe(objective: str | Callable[..., Any]) -> Recipe:
    if callable(objective):
        return Recipe(partial(custom.build, objective), has_prior=False)
    return OBJECTIVES[objective]


def needs_classes(objective: Any) -> bool:
    return (
        isinstance(objective, str)
        and objective in OBJECTIVES
        and OBJECTIVES[objective].needs_classes
    )
