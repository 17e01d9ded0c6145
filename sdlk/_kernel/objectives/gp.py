"""The marginal likelihood of a Gaussian process."""

from dataclasses import dataclass

import numpy as np

from ..._data.labels import indicator
from ..._typing import Array
from .protocol import Derivatives, ObjectiveData, log_det, symmetrise

_NOISE = 1.0
_PRIOR = 3e3


@dataclass(frozen=True)
class LikelihoodObjective:
    """(c/2) log det C + tr(Y' inv(C) Y) / 2 + weight D(P), with C = C0 + qPq'.

    By the Woodbury identity it needs only ``gram`` = q' inv(C0) q and ``moments`` =
    q' inv(C0) Y, so that its cost does not depend on the number of rows. The terms in C0
    alone are constant, and left out.
    """

    gram: Array
    moments: Array
    weight: float

    @classmethod
    def from_rows(
        cls, reduced: Array, base: Array, targets: Array, noise: float, weight: float
    ) -> "LikelihoodObjective":
        """Take C0 = base base' + noise I."""
        inner = base.T @ base + noise * np.eye(base.shape[1])
        solved = (reduced - base @ np.linalg.solve(inner, base.T @ reduced)) / noise
        return cls(reduced.T @ solved, solved.T @ targets, weight)

    def cost(self, factor: Array) -> float:
        capacitance, moments = self._woodbury(factor)
        complexity = moments.shape[1] * np.linalg.slogdet(capacitance)[1]
        fit = np.vdot(moments, np.linalg.solve(capacitance, moments))
        prior = np.vdot(factor, factor) - log_det(factor)
        return float((complexity - fit) / 2 + self.weight * prior)

    def derivatives(self, factor: Array) -> Derivatives:
        capacitance, moments = self._woodbury(factor)
        identity, half_classes = np.eye(len(factor)), moments.shape[1] / 2
        posterior = np.linalg.inv(capacitance)
        explained, means = identity - posterior, posterior @ moments
        gradient = half_classes * explained - means @ means.T / 2
        gradient += self.weight * (factor.T @ factor - identity)
        right = means @ means.T - half_classes * explained

        def hessian(direction: Array) -> Array:
            return symmetrise(explained @ direction @ right) + self.weight * direction

        return gradient, hessian

    def _woodbury(self, factor: Array) -> tuple[Array, Array]:
        return np.eye(len(factor)) + factor.T @ self.gram @ factor, factor.T @ self.moments


@dataclass(frozen=True)
class MatchedLikelihood:
    """A likelihood plus (v'Pv) / 2, which keeps the domains' means together."""

    likelihood: LikelihoodObjective
    mean_difference: Array

    def cost(self, factor: Array) -> float:
        return (
            self.likelihood.cost(factor) + float(np.sum((self.mean_difference @ factor) ** 2)) / 2
        )

    def derivatives(self, factor: Array) -> Derivatives:
        gradient, hessian = self.likelihood.derivatives(factor)
        difference = self.mean_difference @ factor
        return gradient + np.outer(difference, difference) / 2, hessian


def build(data: ObjectiveData, mu: float, eta: float) -> LikelihoodObjective | None:
    if mu == 0:
        return None
    targets = indicator(data.codes, data.n_classes).toarray()
    targets -= targets.mean(axis=0)
    reduced, base = data.reduced[data.rows], data.base[data.rows]
    return LikelihoodObjective.from_rows(reduced, base, targets, _NOISE, _PRIOR / mu)
