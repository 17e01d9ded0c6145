"""The two stages of learning a PDQK. Both are pure functions, so that they can be cached."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._domains import Sample
from .._typing import Array, Matrix
from . import criteria
from .base import Kernel
from .basis import (
    Features,
    principal_features,
    principal_scores,
    singular_features,
    unit_variance_scale,
)
from .fixed import KernelSpec, fit_kernel, spread_rows
from .objectives import AutogradObjective, FrobeniusObjective, Objective, ScatterObjective
from .pseudo_labels import count_components, embed, most_confident, score_classes

_BASE_ROWS = 1000
_BASE_RANK = 64
_BETA_SHARPNESS = 2.5
# Fixed, so that the pseudo-labels, and so P, do not depend on eta.
_ROUNDS_ETA = 2.0
_NEW_SCORES = 0.4


@dataclass(frozen=True)
class Reduction:
    """The fitted fixed parts of the kernel, and the sample's features under each."""

    base: Kernel
    base_scale: float
    features: Features
    reduced: Array
    base_features: Array


@dataclass(frozen=True)
class Plan:
    """The arguments that P depends on."""

    objective: str | Callable[..., Any]
    mu: float
    eta: float | None
    n_rounds: int
    solver: str
    tol: float
    max_iter: int


@dataclass
class Progress:
    """A factor L of P = LL', and the account of the solves that led to it."""

    factor: Array
    n_iter: int = 0
    costs: list[float] = field(default_factory=list)
    converged: bool = True

    def solve(self, objective: Objective, plan: Plan) -> None:
        if plan.solver == "closed-form" and isinstance(objective, ScatterObjective):
            self.factor = objective.minimum()
            self.n_iter += 1
            self.costs.append(objective.cost(self.factor))
            return
        from .solver import minimise

        solution = minimise(objective, self.factor, plan.tol, plan.max_iter)
        self.factor = solution.factor
        self.n_iter += solution.n_iter
        self.costs += solution.costs
        self.converged &= solution.converged


def reduce_rows(
    X: Matrix,
    anchors: Matrix,
    base_kernel: tuple[KernelSpec, Mapping[str, Any] | None],
    beta_kernel: tuple[KernelSpec, Mapping[str, Any] | None],
    rank: int | None,
    rescale: bool,
    n_classes: int,
) -> Reduction:
    """Do the work that ``mu`` and ``eta`` leave unchanged. ``n_classes`` is 0 if none are used."""
    base = fit_kernel("base_kernel", *base_kernel, X, centre_linear=rescale)
    beta = fit_kernel("beta_kernel", *beta_kernel, X, symmetric=rescale, sharpness=_BETA_SHARPNESS)
    if rescale:
        features, reduced = principal_features(beta, anchors, X, rank)
        # A term with no variance is rounding noise about a constant.
        variance = base.total_variance(X)
        base_scale = 1 / variance if variance else 0.0
    else:
        features, reduced = singular_features(beta, anchors, X, rank)
        base_scale = 1.0
    base_features = np.empty((X.shape[0], 0))
    if n_classes:
        rows, base_rank = spread_rows(X, _BASE_ROWS), max(_BASE_RANK, 2 * n_classes)
        base_features = principal_scores(base, rows, X, base_rank)
    return Reduction(base, base_scale, features, reduced, base_features)


def learn_matrix(
    reduced: Array, base_features: Array, sample: Sample, plan: Plan, verbose: int
) -> Progress:
    """Minimise the plan's objective, starting from P = I."""
    progress = Progress(np.eye(reduced.shape[1]))
    if reduced.shape[1] == 0 or (plan.objective == "gp" and plan.mu == 0):
        return progress
    _refuse_large_features(reduced, plan)
    objectives: Iterable[Objective]
    if isinstance(plan.objective, str) and plan.objective in criteria.SUPERVISED:
        n_rounds = plan.n_rounds if len(sample) > sample.n_source else 0
        rounds = _evidence_by_round(reduced, base_features, sample, progress, n_rounds)
        objectives = (criteria.SUPERVISED[plan.objective](evidence, plan.mu) for evidence in rounds)
    else:
        n_rounds, objectives = 0, [_objective_without_classes(reduced, sample, plan)]
    if verbose:
        objectives = tqdm(objectives, "Learning the kernel", n_rounds + 1, unit="solve")
    for objective in objectives:
        progress.solve(objective, plan)
    return progress


def _refuse_large_features(reduced: Array, plan: Plan) -> None:
    """Refuse raw features beside which the prior would be lost in rounding."""
    size = np.linalg.norm(reduced) / np.sqrt(len(reduced))
    has_prior = not (callable(plan.objective) or plan.objective == "frobenius")
    if size > (np.sqrt(1e13 / max(plan.mu, 100 * len(reduced))) if has_prior else 1e50):
        raise ValueError(
            f"With rescale=False, beta_kernel's values (of length {size:.1e} a row) are too large "
            "for this objective and mu. Scale the features first, or set rescale=True."
        )


def _objective_without_classes(reduced: Array, sample: Sample, plan: Plan) -> Objective:
    if callable(function := plan.objective):
        source, target = reduced[: sample.n_source], reduced[sample.n_source :]
        y = None if sample.labels is None else sample.labels.decode()
        return AutogradObjective(lambda P: function(P, source, target, y))
    mean_difference = sample.mean_difference @ reduced
    if plan.eta is not None:
        return FrobeniusObjective(mean_difference, plan.mu, plan.eta)
    return criteria.marginal(mean_difference, plan.mu)


def _evidence_by_round(
    reduced: Array, base_features: Array, sample: Sample, progress: Progress, n_rounds: int
) -> Iterator[criteria.Evidence]:
    """Give the source's labels, and then more of the target's as the latest solve guesses them."""
    assert sample.labels is not None
    n_source, codes = sample.n_source, sample.labels.values
    n_classes, rows = int(codes.max()) + 1, np.arange(n_source)
    difference = sample.mean_difference @ reduced
    source = criteria.Evidence(reduced, base_features, difference, n_source, rows, codes, n_classes)
    yield source
    scores = np.zeros((len(sample) - n_source, n_classes))
    for index in range(1, n_rounds + 1):
        learned = reduced @ progress.factor
        learned -= learned.mean(axis=0)
        learned *= np.sqrt(_ROUNDS_ETA) * unit_variance_scale(learned)
        features = np.hstack([base_features, learned])
        embedding = embed(features, sample.mean_difference, count_components(n_classes))
        # Earlier rounds keep a say, so that one round's mistake does not confirm itself.
        weight = 1 if index == 1 else _NEW_SCORES
        scores += weight * (score_classes(embedding, codes, n_classes) - scores)
        kept, guesses = most_confident(scores, index / n_rounds)
        yield replace(source, rows=np.r_[rows, n_source + kept], codes=np.r_[codes, guesses])
