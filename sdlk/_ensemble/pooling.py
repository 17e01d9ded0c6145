"""The two pooling functions: of class probabilities, and of Gaussians.

Each takes a record of evidence and the constants, and returns an operator. The records hold no
model, so that a benchmark can keep them and try other constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._ops import Average, GaussianMixture
from .._ops.gaussian import mix
from .._typing import Array
from .baseline import OutputScale
from .settings import Assumption, Assumptions
from .shift import Statistics
from .target_labels import fit_correction, stack_members
from .weights import Constants, discount, find_traits, prior_odds, weight_of

# The probability that is spread evenly over the classes, so that none is ever ruled out.
_SMOOTHING = 1e-3
# A member of less weight gets none, and is never asked.
_MIN_WEIGHT = 1e-3
# A kernel of less weight would change few predictions, and is not worth its time.
_MIN_KERNEL_WEIGHT = 0.1

# Each member's least weight in the doubt of the offset. An unlikely assumption may be the true one.
_MIN_DOUBT = 0.05
# Row by row, the members' mean squared disagreement counts this many times, whatever their weights.
_DISAGREEMENT = 2
# Keeping and removing the offset need a decision if they differ by this share of the error.
_MATTERS = 0.5
# In y's deviations: how far its mean may have moved behind a drift, at least.
_HIDDEN_CHANGE = 0.5


@dataclass(frozen=True)
class ClassEvidence:
    """All that a classifier's weights depend on, beside the constants."""

    assumptions: tuple[Assumptions, ...]
    # From 0 to 1: how sure it is that there is a shift.
    shift: float
    statistics: Statistics
    # Of shape (n_members, n_labelled): the held-out probability of each target label.
    likelihoods: Array | None = None

    def weigh(self, constants: Constants) -> Array:
        """Return the weights by the statistics alone. Kernels of little weight get none."""
        odds = prior_odds(len(self.assumptions), self.shift)
        weights = constants.weigh(self.assumptions, self.statistics, odds)
        if self.likelihoods is not None:
            # The labels may yet give weight to any member.
            return weights
        is_minor = find_traits(self.assumptions)[Assumption.KERNEL] & (weights < _MIN_KERNEL_WEIGHT)
        return np.where(is_minor, 0, weights) / weights[~is_minor].sum()

    def pool(self, constants: Constants) -> Average:
        if len(self.assumptions) == 1:
            return Average(np.ones(1))
        weights = self.weigh(constants)
        temperature = constants.temperature(self.assumptions, weights, self.statistics)
        if self.likelihoods is not None:
            weights = stack_members(weights, self.likelihoods)
        weights = np.where(weights < _MIN_WEIGHT, 0, weights)
        weights /= weights.sum()
        return Average(weights, temperature=temperature**self.shift, smoothing=_SMOOTHING)


@dataclass(frozen=True)
class NumberEvidence:
    """All that a regressor's weights and intervals depend on, beside the constants."""

    assumptions: tuple[Assumptions, ...]
    shift: float
    statistics: Statistics
    # Each member's odds before the statistics.
    plausibility: Array
    # Each member's standardised means and variances, of shape (n_target, n_outputs).
    predictions: Sequence[tuple[Array, Array]]
    row_weights: Array
    # The target rows that have labels, and those labels, standardised. NaN is no assay.
    labelled: Array
    y_true: Array
    outputs: OutputScale
    # The variance of the difference between two samples' means, in units of a row's.
    chance: float
    # Marks the outputs for which no argument and no label has said if the offset is a drift.
    is_open: Array

    def needs_decision(self, means: Array) -> bool:
        """``means`` are the target's, with the offset kept and with it removed."""
        errors = np.sqrt(self.outputs.variances)
        # Below the model's error, a difference must be more than chance, and above it need not be.
        least = np.clip(3 * np.sqrt(self.chance), _MATTERS * errors, errors)
        return bool(np.any(self.is_open & (np.ptp(means, axis=0) > least)))

    def pool(self, constants: Constants) -> GaussianMixture:
        weights = constants.weigh(self.assumptions, self.statistics, self.plausibility)
        weights = discount(weights, self.shift)
        temperature = constants.temperature(self.assumptions, weights, self.statistics)
        temperature **= self.shift
        overall = np.average([means for means, _ in self.predictions], 1, self.row_weights)
        offsets = overall - weights @ overall

        # Removing the offset also removes the part of it that is chance.
        removed = weight_of(Assumption.DRIFT, self.assumptions, weights)
        doubted = np.maximum(weights, _MIN_DOUBT)
        offset_variance = doubted @ offsets**2 / doubted.sum() + removed * self.chance
        offset_variance *= temperature**2
        if self.is_open.any():
            both = means_both_ways(self.assumptions, overall, self.statistics, constants)
            if self.needs_decision(both):
                # Whatever the weights, the interval covers a change in y and instrument drift.
                furthest = np.max((both - weights @ overall) ** 2, axis=0)
                offset_variance = np.maximum(offset_variance, self.is_open * furthest)
            offset_variance += self.is_open * removed * self._hidden_variance(weights)

        doubts = self.shift * _DISAGREEMENT / len(weights)
        means, variances = mix(self.predictions, weights, offsets[:, None], doubts)
        correction = fit_correction(
            means[self.labelled], variances[self.labelled], self.y_true, offset_variance
        )
        scale = self.outputs.y_mean, self.outputs.y_scale
        return GaussianMixture(weights, correction, *scale, offsets[:, None], temperature, doubts)

    def _hidden_variance(self, weights: Array) -> Array:
        """How far y's mean may have moved as well, unseen behind a drift.

        A target that spans only a part of y's range may lie anywhere in it, so what its predictions
        lack of the source's variance is added.
        """
        means = np.tensordot(weights, [means for means, _ in self.predictions], 1)
        lacking = np.maximum(1 - self.outputs.variances - means.var(axis=0), 0)
        return _HIDDEN_CHANGE**2 + lacking


def means_both_ways(
    assumptions: Sequence[Assumptions], means: Array, statistics: Statistics, constants: Constants
) -> Array:
    """Return the mean of the members that keep the offset, and that of those which remove it.

    ``means`` has the shape (n_members, n_outputs), and the result (2, n_outputs).
    """
    removes = find_traits(assumptions)[Assumption.DRIFT]
    sides = [side if side.any() else ~side for side in (~removes, removes)]
    return np.array([constants.weigh(assumptions, statistics, s + 1e-300) @ means for s in sides])
