"""Gaussian-process regression on a PDQK, whose M can maximise the marginal likelihood."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from .._data.sample import Sample
from .._kernel.features import KernelFeatures
from .._kernel.learning import compute_features
from .._kernel.objectives import LikelihoodObjective, MatchedLikelihood
from .._kernel.settings import KernelSettings
from .._kernel.solve import Solution, by_trust_regions, warn_unless_converged
from .._ops import Gaussian, KernelExpansion, Steps
from .._typing import Array

_BASE_RANK = 512
# The learned term's variances against the base kernel's, of which the likelihood picks one.
_ETAS = (0.0, 0.003, 0.03, 0.3, 3.0)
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
        """Return the steps from rows that have these features to their means and variances."""
        gaussian = Gaussian(self.means, self.variances, self.intercept, self.noise)
        return features.less(self.centre).times(self.rotation), gaussian


def fit_process(features: Array, targets: Array, weights: Array | None = None) -> Posterior:
    """Give each output its own signal and noise. A row's noise variance is over its weight."""
    roots = np.ones((len(features), 1)) if weights is None else np.sqrt(weights)[:, None]
    centre = np.average(features, 0, weights)
    intercept = np.average(targets, 0, weights)
    features = roots * (features - centre)
    targets = roots * (targets - intercept)
    n_rows = max(len(features) - 1, 1)
    values, rotation = np.linalg.eigh(features.T @ features)
    values = np.maximum(values, 0)
    moments = rotation.T @ (features.T @ targets)
    sums = values + _NOISE_RATIOS[:, None]
    totals = np.sum(targets**2, axis=0)
    # The floor is what rounding leaves of a perfect fit.
    residuals = np.maximum(totals - (1 / sums) @ moments**2, 1e-12 * totals + 1e-300)
    complexity = np.log(sums / _NOISE_RATIOS[:, None]).sum(axis=1, keepdims=True)
    # With the signal's variance at its best, for each ratio and output.
    evidence = -(n_rows * np.log(residuals / n_rows) + complexity) / 2
    best = evidence.argmax(axis=0)
    outputs = np.arange(targets.shape[1])
    noise = residuals[best, outputs] / n_rows
    sums = sums[best].T
    total = float(evidence[best, outputs].sum())
    return Posterior(
        centre, rotation, moments / sums, noise / sums, noise, _NOISE_RATIOS[best], total, intercept
    )


def unexplained_share(features: Array, targets: Array) -> float:
    """Return the noise that would explain standardised targets as well as these features do."""
    return float(np.exp(-2 * fit_process(features, targets).evidence / targets.size))


@dataclass(frozen=True)
class KernelRegression:
    """The ``posterior`` is on the kernel's features times ``mixing``."""

    features: KernelFeatures
    mixing: Array
    posterior: Posterior
    eta: float
    n_iter: int

    def steps(
        self, given: Sample, scalings: tuple[Steps, Steps]
    ) -> tuple[KernelExpansion, Gaussian]:
        """``scalings`` made the rows that it was fitted on from each domain of ``given``."""
        space = self.features.space_on_given_rows(given, scalings)
        return self.posterior.steps(space.times(self.mixing))


def process_features(sample: Sample, settings: KernelSettings) -> KernelFeatures:
    return compute_features(sample, settings, base_rank=_BASE_RANK)


def fit_kernel_regression(
    sample: Sample,
    reduction: KernelFeatures,
    targets: Array,
    settings: KernelSettings,
    shrink: Array | None = None,
) -> KernelRegression:
    """Fit the source's targets on its `process_features`. The base features pass ``shrink``."""
    n_source = sample.n_source
    base = reduction.base_features[:n_source]
    reduced = reduction.reduced[:n_source]
    shrinking = np.eye(base.shape[1]) if shrink is None else shrink
    features = np.hstack([base, reduced])
    weights = sample.source_weights

    def mix(eta: float, factor: Array) -> Array:
        mixing = linalg.block_diag(shrinking, np.sqrt(eta) * factor)
        return mixing if eta else mixing[:, : base.shape[1]]

    solution = Solution(np.eye(reduced.shape[1]))
    trials = {
        eta: fit_process(features @ mix(eta, solution.factor), targets, weights) for eta in _ETAS
    }
    eta = max(trials, key=lambda each: round(trials[each].evidence - trials[0].evidence, 6))
    posterior = trials[eta]
    if eta and settings.mu and reduced.shape[1]:
        difference = np.sqrt(eta) * sample.mean_difference() @ reduction.reduced
        parts = base @ shrinking, np.sqrt(eta) * reduced, targets
        roots = np.sqrt(weights)[:, None]
        base, reduced, centred = (roots * (part - np.average(part, 0, weights)) for part in parts)
        solution = _learn_factor(base, reduced, centred, difference, posterior, settings)
        learned = fit_process(features @ mix(eta, solution.factor), targets, weights)
        # M has fitted some of the noise, which new rows will have all the same.
        posterior = replace(learned, noise=np.maximum(learned.noise, posterior.noise))
    return KernelRegression(reduction, mix(eta, solution.factor), posterior, eta, solution.n_iter)


def _learn_factor(
    base: Array,
    reduced: Array,
    targets: Array,
    difference: Array,
    first: Posterior,
    settings: KernelSettings,
) -> Solution:
    # In units of each output's signal, all share one noise.
    targets = targets / np.sqrt(first.noise / first.ratios)
    noise = float(np.exp(np.log(first.ratios).mean()))
    likelihood = LikelihoodObjective.from_rows(
        reduced, base, targets, noise, targets.shape[1] / settings.mu
    )
    # The domains' difference of means counts as one more observation of zero, with the noise of a
    # mean.
    objective = MatchedLikelihood(likelihood, difference * np.sqrt(targets.size / noise))
    solution = by_trust_regions(objective, settings, Solution(np.eye(reduced.shape[1])))
    warn_unless_converged(solution, settings)
    return solution
