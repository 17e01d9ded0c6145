"""Operators of a regression. Each member gives the means and variances of standardised outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from .._typing import Array
from .base import Operator, Steps, rewrite
from .ensemble import Ensemble, weighted_sum
from .kernel import KernelExpansion

T = TypeVar("T")
MeansAndVariances = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Gaussian(Operator):
    """A linear model whose weights are independent Gaussians, of shape (features, outputs)."""

    means: Array
    variances: Array
    intercept: Array
    noise: Array

    @classmethod
    def around_inputs(cls, noise: Array) -> Self:
        """Return the model whose means are its inputs."""
        identity = np.eye(len(noise))
        return cls(identity, 0 * identity, np.zeros(len(noise)), noise)

    def __call__(self, features: Array) -> MeansAndVariances:
        return features @ self.means + self.intercept, features**2 @ self.variances + self.noise


@dataclass(frozen=True, eq=False)
class Correction(Operator):
    """A Gaussian over each output's offset and gain in the target, and its further noise."""

    # Of shapes (outputs, 2), (outputs, 2, 2) and (outputs,).
    means: Array
    covariances: Array
    misfit: Array

    def __call__(self, predicted: Array) -> MeansAndVariances:
        """Return the corrected predictions, and the variance that the correction adds."""
        (offset, gain) = self.means.T
        spread = self.covariances.T
        slopes = spread[0, 1] + spread[1, 0] + spread[1, 1] * predicted
        return offset + (1 + gain) * predicted, spread[0, 0] + slopes * predicted + self.misfit


@dataclass(frozen=True, eq=False)
class GaussianMixture(Operator):
    """Pools the members into columns of the outputs' means, and then of their deviations."""

    weights: Array
    correction: Correction
    y_mean: Array
    y_scale: Array
    # How far each member's mean over the target is from the ensemble's. The correction's variance
    # holds this part of their disagreement, so that a few labels can settle it.
    offsets: Array | float = 0.0
    # The factor by which a shift widens the intervals.
    temperature: float = 1.0
    # How much each member's disagreement counts in the variance.
    doubts: Array | float = 0.0

    def __call__(self, members: Sequence[MeansAndVariances]) -> Array:
        means, variances = mix(members, self.weights, self.offsets, self.doubts)
        means, added = self.correction(means)
        deviations = np.sqrt(self.temperature**2 * variances + added)
        return np.concatenate([self.y_mean + self.y_scale * means, self.y_scale * deviations], 1)


def mix(
    members: Sequence[MeansAndVariances],
    weights: Array,
    offsets: Array | float,
    doubts: Array | float,
) -> MeansAndVariances:
    """Return the mean and the variance of a mixture, which holds the members' disagreement too."""
    means, variances = map(np.array, zip(*members, strict=True))
    mean = weighted_sum(weights, means)
    disagreement = weighted_sum(doubts * np.ones(len(means)), (means - offsets - mean) ** 2)
    return mean, weighted_sum(weights, variances) + disagreement


@dataclass(frozen=True, eq=False)
class Blend(Operator):
    """Pools a `GaussianMixture`'s columns with a model's means, which have these weights."""

    weights: Array
    deviations: Array

    def __call__(self, members: Sequence[Array]) -> Array:
        (means, deviations) = np.hsplit(members[0], 2)
        w = self.weights
        moves = members[1] - means
        variances = (1 - w) * deviations**2 + w * self.deviations**2 + w * (1 - w) * moves**2
        return np.hstack([means + w * moves, np.sqrt(variances)])


def for_means_alone(model: T) -> T:
    """Return a quicker model with the same means. Its deviations are not to be used.

    A Gaussian process needs hundreds of features for a variance, and one for a mean.
    """

    def shorten(steps: Steps) -> Steps:
        match steps:
            case [*first, KernelExpansion() as features, Gaussian() as last]:
                means = features.times(last.means).less(-last.intercept)
                return *first, means, Gaussian.around_inputs(last.noise)
        return steps

    def change(part: Any) -> Operator:
        if isinstance(part, Ensemble) and isinstance(part.pool, GaussianMixture):
            return replace(part, members=tuple(map(shorten, part.members)))
        return part

    return rewrite(model, change)
