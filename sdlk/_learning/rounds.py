"""Learn P: one solve on the source's labels, and then rounds that add guesses at the target's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._blocks.sample import Sample
from .._typing import Array
from .features import unit_variance_scale
from .objectives import find_recipe
from .objectives.protocol import Evidence
from .objectives.scatter import ScatterObjective
from .pseudo_labels import (
    Labeller,
    find_axes,
    most_confident,
    score_classes,
    unit_rows,
)

# Fixed, so that the pseudo-labels, and so P, do not depend on eta.
_ROUNDS_ETA = 2.0
_NEW_SCORES = 0.4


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
    guide = None
    with tqdm(desc="Learning the kernel", total=n_rounds + 1, disable=not verbose) as bar:
        progress = _solve(Progress(np.eye(reduced.shape[1])), source, plan)
        bar.update()
        for index in range(1, n_rounds + 1):
            guide = _guess(source, progress.factor, sample.mean_difference, guide)
            kept, guesses = most_confident(guide.scores, index / n_rounds)
            guessed = replace(
                source, rows=np.r_[rows, n_source + kept], codes=np.r_[codes, guesses]
            )
            progress = _solve(progress, guessed, plan)
            bar.update()
    if guide is None and n_classes and len(sample) > n_source:
        guide = _guess(source, progress.factor, sample.mean_difference, None)
    return progress, guide


def _solve(progress: Progress, evidence: Evidence, plan: Plan) -> Progress:
    if len(progress.factor) == 0:
        return progress
    objective = find_recipe(plan.objective).build(evidence, plan.mu, plan.eta)
    if objective is None:
        return progress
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


def _guess(
    source: Evidence, factor: Array, mean_difference: Array, last: Labeller | None
) -> Labeller:
    learned = source.reduced @ factor
    mean = learned.mean(axis=0)
    scale = np.sqrt(_ROUNDS_ETA) * unit_variance_scale(learned - mean)
    features = np.hstack([source.base, scale * (learned - mean)])
    axes = find_axes(features, mean_difference, source.n_classes)
    domains = np.split(unit_rows(features @ axes), [source.n_source])
    scores = score_classes(domains[0], source.codes, domains[1], source.n_classes)
    if last is not None:
        # Earlier rounds keep a say, so that one round's mistake does not confirm itself.
        scores = last.scores + _NEW_SCORES * (scores - last.scores)
    fixed, mixing = np.split(axes, [source.base.shape[1]])
    axes, offset = np.vstack([fixed, scale * factor @ mixing]), scale * mean @ mixing
    return Labeller(axes, offset, domains[0], source.codes, domains[1], scores)


def _refuse_large_features(reduced: Array, mu: float, has_prior: bool) -> None:
    """Refuse raw features beside which the prior would be lost in rounding."""
    size = np.linalg.norm(reduced) / np.sqrt(len(reduced))
    if size > (np.sqrt(1e13 / max(mu, 100 * len(reduced))) if has_prior else 1e50):
        raise ValueError(
            f"With rescale=False, beta_kernel's values (of length {size:.1e} a row) are too large "
            "for this objective and mu. Scale the features first, or set rescale=True."
        )
