"""Learn P: one solve on the source's labels, and then rounds that add guesses at the target's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._blocks.sample import Sample
from .._typing import Array
from .objectives import find_recipe
from .objectives.protocol import Evidence
from .objectives.scatter import ScatterObjective
from .pseudo_labels import Guesser, Labeller, most_confident


@dataclass(frozen=True)
class Plan:
    """The arguments that P depends on. ``eta`` is 0 where it does not."""

    objective: str | Callable[..., Any]
    mu: float
    eta: float
    n_rounds: int
    solver: str
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Progress:
    """A factor L of P = LL', and the account of the solves that led to it."""

    factor: Array
    n_iter: int = 0
    costs: tuple[float, ...] = ()
    converged: bool = True


def learn_matrix(
    reduced: Array, base_features: Array, sample: Sample, plan: Plan, verbose: int
) -> tuple[Progress, Labeller | None]:
    """Minimise the objective from P = I. Give the last guesses too, if it uses classes."""
    recipe, n_source = find_recipe(plan.objective), sample.n_source
    _refuse_large_features(reduced, plan.mu, recipe.has_prior)
    codes, n_classes = np.arange(0), 0
    if recipe.needs_classes and sample.labels is not None:
        codes, n_classes = sample.labels.values, sample.labels.n_classes
    rows, difference = np.arange(len(codes)), sample.mean_difference @ reduced
    source = Evidence(
        reduced, base_features, difference, n_source, rows, codes, n_classes, sample.labels
    )
    n_rounds = plan.n_rounds if n_classes and len(sample) > n_source else 0
    progress, guide, evidence = Progress(np.eye(reduced.shape[1])), None, source
    guesser = Guesser.of(source) if n_classes and len(sample) > n_source else None
    for index in tqdm(range(n_rounds + 1), "Learning the kernel", disable=not verbose):
        if guide is not None:
            kept, guesses = most_confident(guide.scores, index / n_rounds)
            evidence = replace(
                source, rows=np.r_[rows, n_source + kept], codes=np.r_[codes, guesses]
            )
        progress = _solve(progress, evidence, plan, index == n_rounds)
        if guesser is not None:
            guide = guesser(progress.factor, sample.mean_difference, guide)
    return progress, guide


def _solve(progress: Progress, evidence: Evidence, plan: Plan, is_last: bool) -> Progress:
    if len(progress.factor) == 0:
        return progress
    objective = find_recipe(plan.objective).build(evidence, plan.mu, plan.eta)
    if objective is None:
        return progress
    # The earlier solves only guide the guesses, and start the last one near its answer.
    if not is_last and isinstance(objective, ScatterObjective):
        return replace(progress, factor=objective.minimum())
    if plan.solver == "closed-form" and isinstance(objective, ScatterObjective):
        factor = objective.minimum()
        n_iter, costs, converged = 1, [objective.cost(factor)], True
    else:
        from .solver import minimise

        factor, n_iter, costs, converged = minimise(
            objective, progress.factor, plan.tol, plan.max_iter
        )
    return Progress(
        factor,
        progress.n_iter + n_iter,
        (*progress.costs, *costs),
        progress.converged and converged,
    )


def _refuse_large_features(reduced: Array, mu: float, has_prior: bool) -> None:
    """Refuse raw features beside which the prior would be lost in rounding."""
    size = np.linalg.norm(reduced) / np.sqrt(len(reduced))
    if size > (np.sqrt(1e13 / max(mu, 100 * len(reduced))) if has_prior else 1e50):
        raise ValueError(
            f"With rescale=False, beta_kernel's values (of length {size:.1e} a row) are too large "
            "for this objective and mu. Scale the features first, or set rescale=True."
        )
