"""The table of objectives."""

from collections.abc import Callable
from functools import partial
from typing import Any

from . import custom, discriminant, frobenius, gp, graph, scatter
from .protocol import Recipe

OBJECTIVES = {
    "marginal": Recipe(scatter.marginal, has_closed_form=True),
    "frobenius": Recipe(frobenius.build, has_prior=False, uses_eta=True),
    "conditional": Recipe(scatter.conditional, needs_classes=True, has_closed_form=True),
    "discriminant": Recipe(discriminant.build, needs_classes=True, has_closed_form=True),
    "graph": Recipe(
        graph.build,
        needs_classes=True,
        has_closed_form=True,
        clusters_target=True,
        n_neighbours=graph.NEIGHBOURS,
    ),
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
