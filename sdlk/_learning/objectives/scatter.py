"""The cost that the objectives with a closed form share."""

from dataclasses import dataclass

import numpy as np

from ..._blocks.algebra import inverse_root
from ..._input.labels import indicator
from ..._typing import Array
from .protocol import Derivatives, Evidence, log_det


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


def plain_scatter(scatter: Array, mu: float) -> ScatterObjective:
    return ScatterObjective(np.eye(len(scatter)) + mu * scatter, np.empty((len(scatter), 0)), 0.0)


def class_scatter(evidence: Evidence) -> tuple[Array, Array]:
    """Give S = vv' + (1/C) sum of v_c v_c' + S_w, and the class means over both domains."""
    values, codes, n_source = evidence.reduced[evidence.rows], evidence.codes, evidence.n_source
    source_sums, source_counts = _class_sums(values[:n_source], codes[:n_source], evidence)
    target_sums, target_counts = _class_sums(values[n_source:], codes[n_source:], evidence)
    shared = (source_counts * target_counts)[:, 0] > 0
    gaps = source_sums[shared] / source_counts[shared] - target_sums[shared] / target_counts[shared]
    counts = source_counts + target_counts
    means = (source_sums + target_sums) / np.maximum(counts, 1)
    values -= means[codes]
    scatter = np.outer(evidence.mean_difference, evidence.mean_difference)
    scatter += gaps.T @ gaps / evidence.n_classes + values.T @ values / len(values)
    return scatter, means[counts[:, 0] > 0]


def _class_sums(values: Array, codes: Array, evidence: Evidence) -> tuple[Array, Array]:
    counts = np.bincount(codes, minlength=evidence.n_classes)
    return indicator(codes, evidence.n_classes).T @ values, counts[:, None]
