"""The costs that P minimises on the SPD manifold.

Each works from a factor L of the point P = LL'. A direction U at P is written L xi L', in
which coordinates the manifold's metric is the plain Frobenius product. `derivatives` gives
the Euclidean gradient and Hessian of X -> cost(L X L') at X = I.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._typing import Array

Derivatives = tuple[Array, Callable[[Array], Array]]


class Objective(Protocol):
    def cost(self, factor: Array) -> float: ...

    def derivatives(self, factor: Array) -> Derivatives: ...


@dataclass(frozen=True)
class ScatterObjective:
    """tr(PA) - log det P - separation * log det(E'PE), where A = I + mu S.

    E is an orthonormal basis of the differences between class means, and may be empty.
    """

    penalty: Array
    contrasts: Array
    separation: float

    def cost(self, factor: Array) -> float:
        spread = factor.T @ self.contrasts
        reward = self.separation * np.linalg.slogdet(spread.T @ spread)[1]
        return float(np.vdot(factor, self.penalty @ factor) - _log_det(factor) - reward)

    def derivatives(self, factor: Array) -> Derivatives:
        basis = np.linalg.qr(factor.T @ self.contrasts)[0]
        gradient = factor.T @ self.penalty @ factor - np.eye(len(factor))
        gradient -= self.separation * basis @ basis.T

        def hessian(direction: Array) -> Array:
            return direction + self.separation * basis @ (basis.T @ direction @ basis) @ basis.T

        return gradient, hessian

    def minimum(self) -> Array:
        """Give a factor of inv(A), stretched by 1 + separation along the contrasts."""
        values, vectors = np.linalg.eigh(self.penalty)
        factor = vectors / np.sqrt(np.maximum(values, 1))
        basis = np.linalg.qr(factor.T @ self.contrasts)[0]
        return factor + (np.sqrt(1 + self.separation) - 1) * (factor @ basis) @ basis.T


@dataclass(frozen=True)
class FrobeniusObjective:
    """eta v'Pv + mu tr(PP)."""

    mean_difference: Array
    mu: float
    eta: float

    def cost(self, factor: Array) -> float:
        mmd = np.sum((self.mean_difference @ factor) ** 2)
        return float(self.eta * mmd + self.mu * np.sum((factor.T @ factor) ** 2))

    def derivatives(self, factor: Array) -> Derivatives:
        difference, inner = self.mean_difference @ factor, factor.T @ factor
        gradient = self.eta * np.outer(difference, difference) + 2 * self.mu * inner @ inner
        return gradient, lambda direction: 2 * self.mu * inner @ direction @ inner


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
        prior = np.vdot(factor, factor) - _log_det(factor)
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
class AutogradObjective:
    """Any function of P that is written in ``autograd.numpy``."""

    function: Callable[[Array], float]

    def cost(self, factor: Array) -> float:
        value = self.function(factor @ factor.T)
        if np.ndim(value) != 0:
            raise ValueError(f"objective must return one number, got shape {np.shape(value)}.")
        return float(value)

    def derivatives(self, factor: Array) -> Derivatives:
        from autograd import make_hvp

        product, gradient = make_hvp(self.function)(factor @ factor.T)

        def pull_back(matrix: Array) -> Array:
            return symmetrise(factor.T @ matrix @ factor)

        return pull_back(gradient), lambda xi: pull_back(product(factor @ xi @ factor.T))


def symmetrise(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def _log_det(factor: Array) -> float:
    return float(2 * np.linalg.slogdet(factor)[1])
