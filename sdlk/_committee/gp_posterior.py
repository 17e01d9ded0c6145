"""Gaussian-process regression on explicit features, with the marginal likelihood's noise."""

from dataclasses import dataclass

import numpy as np

from .._ops import Gaussian, KernelExpansion
from .._typing import Array

# The noise's variance over the signal's.
_NOISE_RATIOS = np.logspace(-10, 4, 57)


@dataclass(frozen=True)
class Posterior:
    """For each output, a Gaussian over the weights of the rotated features, and the noise."""

    centre: Array
    rotation: Array
    means: Array
    variances: Array
    noise: Array
    ratios: Array
    evidence: float
    intercept: Array

    def steps(self, features: KernelExpansion) -> tuple[KernelExpansion, Gaussian]:
        """Give the steps from rows that have these features to their means and variances."""
        gaussian = Gaussian(self.means, self.variances, self.intercept, self.noise)
        return features.less(self.centre).times(self.rotation), gaussian


def fit_process(features: Array, targets: Array, weights: Array | None = None) -> Posterior:
    """Give each output its own signal and noise. A row's noise variance is over its weight."""
    roots = np.ones((len(features), 1)) if weights is None else np.sqrt(weights)[:, None]
    centre, intercept = np.average(features, 0, weights), np.average(targets, 0, weights)
    features, targets = roots * (features - centre), roots * (targets - intercept)
    n_rows = max(len(features) - 1, 1)
    values, rotation = np.linalg.eigh(features.T @ features)
    values, moments = np.maximum(values, 0), rotation.T @ (features.T @ targets)
    sums = values + _NOISE_RATIOS[:, None]
    totals = np.sum(targets**2, axis=0)
    # The floor is what rounding leaves of a perfect fit.
    residuals = np.maximum(totals - (1 / sums) @ moments**2, 1e-12 * totals + 1e-300)
    complexity = np.log(sums / _NOISE_RATIOS[:, None]).sum(axis=1, keepdims=True)
    # With the signal's variance at its best, for each ratio and output.
    evidence = -(n_rows * np.log(residuals / n_rows) + complexity) / 2
    best, outputs = evidence.argmax(axis=0), np.arange(targets.shape[1])
    noise, sums = residuals[best, outputs] / n_rows, sums[best].T
    total = float(evidence[best, outputs].sum())
    return Posterior(
        centre, rotation, moments / sums, noise / sums, noise, _NOISE_RATIOS[best], total, intercept
    )


def unexplained_share(features: Array, targets: Array) -> float:
    """Give the noise that would explain standardised targets as well as these features do."""
    return float(np.exp(-2 * fit_process(features, targets).evidence / targets.size))
