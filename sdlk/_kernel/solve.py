"""The paper's step 2: minimise one objective over the SPD manifold."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._typing import Array
from .._utils.warn import warn
from .objectives import Objective, ObjectiveData, ScatterObjective, find_objective
from .settings import KernelSettings


@dataclass(frozen=True)
class Solution:
    """A factor L of P = LL', and the account of the solves that led to it."""

    factor: Array
    n_iter: int = 0
    costs: tuple[float, ...] = ()
    converged: bool = True


def solve(
    data: ObjectiveData, settings: KernelSettings, start: Solution, *, is_final: bool = True
) -> Solution:
    """Minimise the objective over the SPD matrices P = LL', from ``start``'s factor L.

    This is the learning in Lu, Ma and Lin's Algorithm 1: Riemannian trust regions on the data's
    cost, where M = B P B' for the anchors' reduction B. A solve that is not the final one of
    `self_train` takes the closed form, if the objective has one.
    """
    if len(start.factor) == 0:
        return start
    objective = find_objective(settings.objective).build(data, settings.mu, settings.eta)
    if objective is None:
        return start
    if isinstance(objective, ScatterObjective):
        if not is_final:
            return replace(start, factor=objective.minimum())
        if settings.solver == "closed-form":
            return Solution(factor := objective.minimum(), 1, (objective.cost(factor),))
    return by_trust_regions(objective, settings, start)


def by_trust_regions(objective: Objective, settings: KernelSettings, start: Solution) -> Solution:
    # Pymanopt is slow to import, and many fits never need it.
    from .trust_regions import minimise

    factor, n_iter, costs, converged = minimise(
        objective, start.factor, settings.tol, settings.max_iter
    )
    return Solution(
        factor, start.n_iter + n_iter, (*start.costs, *costs), start.converged and converged
    )


def warn_unless_converged(solution: Solution, settings: KernelSettings) -> None:
    if not solution.converged:
        warn(
            f"The trust-region solver did not reach tol={settings.tol} in max_iter="
            f"{settings.max_iter} steps. Raise one of them.",
            ConvergenceWarning,
        )


def refuse_large_features(reduced: Array, settings: KernelSettings) -> None:
    """Refuse raw features beside which the prior would be lost in rounding."""
    mu = settings.mu
    has_prior = find_objective(settings.objective).has_prior
    size = np.linalg.norm(reduced) / np.sqrt(len(reduced))
    if size > (np.sqrt(1e13 / max(mu, 100 * len(reduced))) if has_prior else 1e50):
        raise ValueError(
            f"With rescale=False, beta_kernel's values (of length {size:.1e} a row) are too large "
            "for this objective and mu. Scale the features first, or set rescale=True."
        )
