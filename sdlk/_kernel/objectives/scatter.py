"""The cost that the objectives with a closed form share."""

from dataclasses import dataclass

import numpy as np

from ..._data.algebra import inverse_root
from ..._typing import Array
from .protocol import ClassMoments, Derivatives, ObjectiveData, log_det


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
        return float(np.vdot(factor, self.penalty @ factor) - log_det(factor) - reward)

    def derivatives(self, factor: Array) -> Derivatives:
        basis = np.linalg.qr(factor.T @ self.contrasts)[0]
        gradient = factor.T @ self.penalty @ factor - np.eye(len(factor))
        gradient -= self.separation * basis @ basis.T

        def hessian(direction: Array) -> Array:
            return direction + self.separation * basis @ (basis.T @ direction @ basis) @ basis.T

        return gradient, hessian

    def minimum(self) -> Array:
        """Give a factor of inv(A), stretched by 1 + separation along the contrasts."""
        factor = inverse_root(self.penalty).T
        basis = np.linalg.qr(factor.T @ self.contrasts)[0]
        return factor + (np.sqrt(1 + self.separation) - 1) * (factor @ basis) @ basis.T


def marginal(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    """The MMD, with P held near the identity."""
    return _plain(np.outer(data.mean_difference, data.mean_difference), mu)


def conditional(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    """The MMD, each class's MMD, and the spread within classes."""
    return _plain(class_scatter(data)[0], mu)


def _plain(scatter: Array, mu: float) -> ScatterObjective:
    return ScatterObjective(np.eye(len(scatter)) + mu * scatter, np.empty((len(scatter), 0)), 0.0)


def class_scatter(data: ObjectiveData) -> tuple[Array, Array]:
    """Give S = vv' + (1/C) sum of v_c v_c' + S_w, and the class means over both domains."""
    rows, codes = data.rows[data.n_source :], data.codes[data.n_source :]
    source = data.source_classes
    assert source is not None
    target = ClassMoments.of(data.reduced[rows], codes, data.n_classes)
    counts = source.counts + target.counts
    present, pairs = counts[:, 0] > 0, source.counts * target.counts / np.maximum(counts, 1)
    differences = source.means - target.means
    # A class's spread over both domains is that within each, and that of the gap between them.
    difference_weights = (pairs > 0) / data.n_classes + pairs / counts.sum()
    scatter = (source.squares + target.squares) / counts.sum() + differences.T @ (
        difference_weights * differences
    )
    scatter += np.outer(data.mean_difference, data.mean_difference)
    sums = source.counts * source.means + target.counts * target.means
    return scatter, sums[present] / counts[present]
