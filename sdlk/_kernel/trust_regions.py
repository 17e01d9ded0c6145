"""Minimise an objective with Pymanopt's trust regions. Imported only when a solve needs it."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
from .backends import import_pymanopt
from .objectives import Derivatives, Objective, symmetrise

import_pymanopt()
import pymanopt  # noqa: E402
from pymanopt.manifolds import SymmetricPositiveDefinite  # noqa: E402
from pymanopt.optimizers import TrustRegions  # noqa: E402

_MAX_INNER_STEPS = 100


class FactoredSPD(SymmetricPositiveDefinite):
    """The SPD manifold, with a point P = LL' kept as L and a direction L xi L' as xi.

    Metric and retraction are Pymanopt's own. In these coordinates neither needs a linear
    solve, and a step cannot lose definiteness to rounding.
    """

    def inner_product(
        self, point: Array, tangent_vector_a: Array, tangent_vector_b: Array
    ) -> float:
        return float(np.vdot(tangent_vector_a, tangent_vector_b))

    def retraction(self, point: Array, tangent_vector: Array) -> Array:
        step = np.eye(len(point)) + tangent_vector + tangent_vector @ tangent_vector / 2
        return point @ np.linalg.cholesky(step)


class Run(NamedTuple):
    factor: Array
    n_iter: int
    costs: list[float]
    converged: bool


class RiemannianModel:
    """An objective's cost, gradient and Hessian on the manifold, evaluated once a point."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.accepted_costs: list[float] = []
        self._last_cost = np.nan
        self._point: Array | None = None
        self._derivatives: Derivatives

    def cost(self, point: Array) -> float:
        self._last_cost = self.objective.cost(point)
        _check_finite(self._last_cost, "cost")
        return self._last_cost

    def gradient(self, point: Array) -> Array:
        if point is not self._point:
            self._point = point
            self._derivatives = self.objective.derivatives(point)
            _check_finite(self._derivatives[0], "gradient")
            # Pymanopt keeps no history, but asks for a gradient only at points it accepts.
            self.accepted_costs.append(self._last_cost)
        return self._derivatives[0]

    def hessian(self, point: Array, direction: Array) -> Array:
        connection = direction @ self.gradient(point)
        return symmetrise(self._derivatives[1](direction) + connection)


def minimise(objective: Objective, start: Array, tol: float, max_iter: int) -> Run:
    """Run from the factor ``start`` until the Riemannian gradient's norm is below ``tol``."""
    model = RiemannianModel(objective)
    model.cost(start)
    # Pymanopt always takes a step, and divides by zero at a stationary point.
    if np.linalg.norm(model.gradient(start)) < tol:
        return Run(start, 0, model.accepted_costs, True)

    manifold = FactoredSPD(len(start))
    wrap = pymanopt.function.numpy(manifold)
    problem = pymanopt.Problem(
        manifold,
        wrap(lambda point: model.cost(point)),
        riemannian_gradient=wrap(lambda point: model.gradient(point)),
        riemannian_hessian=wrap(lambda point, direction: model.hessian(point, direction)),
    )
    optimiser = TrustRegions(
        max_iterations=max_iter, min_gradient_norm=tol, max_time=np.inf, verbosity=0
    )
    result = optimiser.run(problem, initial_point=start, mininner=0, maxinner=_MAX_INNER_STEPS)
    converged = bool(result.gradient_norm < tol)
    return Run(result.point, result.iterations, model.accepted_costs, converged)


def _check_finite(value: float | Array, what: str) -> None:
    if not np.isfinite(value).all():
        raise ValueError(f"The objective's {what} is not finite (NaN or infinity).")
