"""A Gaussian process on a PDQK whose M maximises the marginal likelihood, less the domains' gap."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ..._blocks.rows import column_means
from ..._blocks.sample import Sample
from ..._learning.features import Reduction
from ..._learning.kernel import reduce_sample, warn_unless_converged
from ..._learning.objectives.gp import LikelihoodObjective, MatchedLikelihood
from ..._learning.rounds import Progress
from ..._learning.settings import KernelSettings
from ..._shift.scaling import Scaling, scale_each_domain
from ..._typing import Array
from ..process import Posterior, fit_process
from ..protocol import Assumption, LinearMap, Steps, Vote
from ..task import Task

_BASE_RANK = 512
# The learned term's variance against the base kernel's.
_WEIGHTS = (0.0, 0.003, 0.03, 0.3, 3.0)
# An offset of about a third of the spread along it halves that direction.
_DISTRUST = 10


class GaussianProcess:
    name = "Gaussian process"
    assumes = frozenset([Assumption.KERNEL])

    def fit(self, task: Task) -> Vote:
        return task.shared(fit_gaussian_process)[0]


def fit_gaussian_process(task: Task) -> tuple[Vote, float]:
    """Give the vote, and the weight that was chosen for the learned term."""
    sample, settings, n_source = task.sample, task.settings, task.sample.n_source
    targets, scalings = task.labels.as_columns(), [task.columns]
    if remove_offset := task.has_drift and sample.n_target > 1:
        sample, centring = scale_each_domain(sample, gains=False)
        scalings.append(centring)
    reduction = reduce_sample(sample, settings, _BASE_RANK)
    base, reduced = reduction.base_features, reduction.reduced
    shrinking, difference = np.eye(base.shape[1]), np.zeros(reduced.shape[1])
    if remove_offset:
        shrinking = _distrust_offset(task.sample, centring, reduction)
        difference = sample.mean_difference() @ reduced

    def mix(weight: float, factor: Array) -> Array:
        mixing = linalg.block_diag(shrinking, np.sqrt(weight) * factor)
        return mixing if weight else mixing[:, : base.shape[1]]

    features, progress = np.hstack([base, reduced]), Progress(np.eye(reduced.shape[1]))
    trials = {
        weight: fit_process(features[:n_source] @ mix(weight, progress.factor), targets)
        for weight in _WEIGHTS
    }
    weight = max(trials, key=lambda each: round(trials[each].evidence, 6))
    if weight and settings.mu and reduced.shape[1]:
        parts = base[:n_source] @ shrinking, np.sqrt(weight) * reduced[:n_source]
        progress = _learn_factor(
            *parts, np.sqrt(weight) * difference, targets, trials[weight], settings
        )
    mixing = mix(weight, progress.factor)
    posterior = fit_process(features[:n_source] @ mixing, targets)
    # M has fitted some of the noise, which new rows will have all the same.
    posterior = replace(posterior, noise=np.maximum(posterior.noise, trials[weight].noise))
    steps: Steps = *scalings, reduction.space, LinearMap(mixing), posterior
    return Vote(steps, posterior(features[n_source:] @ mixing), progress.n_iter), weight


def _distrust_offset(given: Sample, centring: Scaling, reduction: Reduction) -> Array:
    """Shrink the base features along the offset, by as much as it exceeds their own spread there.

    What drifted between the domains varies within them too, and is no safe ground to predict on.
    """
    assert reduction.base_map is not None
    means = [column_means(rows) for rows in (given.X[: given.n_source], given.X[given.n_source :])]
    offset = np.subtract(*reduction.base_map(centring(np.array(means))))
    identity, length = np.eye(len(offset)), np.linalg.norm(offset)
    if length == 0:
        return identity
    axis = offset / length
    spread = np.var(reduction.base_features[: given.n_source] @ axis)
    kept = spread / (spread + _DISTRUST * length**2)
    return identity - (1 - kept) * np.outer(axis, axis)


def _learn_factor(
    base: Array,
    reduced: Array,
    difference: Array,
    targets: Array,
    first: Posterior,
    settings: KernelSettings,
) -> Progress:
    from ..._learning.solver import minimise

    # In units of each output's signal, all share one noise.
    targets = targets / np.sqrt(first.noise / first.ratios)
    noise = float(np.exp(np.log(first.ratios).mean()))
    base, reduced = (part - part.mean(axis=0) for part in (base, reduced))
    likelihood = LikelihoodObjective.from_rows(
        reduced, base, targets, noise, targets.shape[1] / settings.mu
    )
    # The gap counts as one more observation of zero, with the noise of a mean.
    objective = MatchedLikelihood(likelihood, difference * np.sqrt(targets.size / noise))
    factor, n_iter, costs, converged = minimise(
        objective, np.eye(reduced.shape[1]), settings.tol, settings.max_iter
    )
    progress = Progress(factor, n_iter, tuple(costs), converged)
    warn_unless_converged(progress, settings)
    return progress
