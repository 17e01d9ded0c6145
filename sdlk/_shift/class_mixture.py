"""The classes as Gaussians of one covariance, and the offset that lays them over a target."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special, stats

from .._data.labels import indicator
from .._data.neighbours import nearest_by_distance
from .._typing import Array

_EM_STEPS = 15
# Of the mean variance within classes.
_RIDGE = 0.05
_NEIGHBOURS = 15


@dataclass(frozen=True)
class ClassMixture:
    """``axes`` whiten the rows within classes, which then have a total variance of ``spread``."""

    axes: Array
    means: Array
    shares: Array
    spread: float

    @classmethod
    def of(cls, source: Array, codes: Array, n_classes: int) -> Self:
        counts = np.bincount(codes, minlength=n_classes)
        means = indicator(codes, n_classes).T @ source / np.maximum(counts, 1)[:, None]
        within = source - means[codes]
        variances, axes = np.linalg.eigh(within.T @ within / len(source))
        axes = axes / np.sqrt(np.maximum(variances, 0) + _RIDGE * variances.mean() + 1e-12)
        spread = np.sum((within @ axes) ** 2) / len(source) + 1e-12
        return cls(axes, means @ axes, counts / len(codes), float(spread))

    def fit(self, target: Array, guess: Array) -> tuple[Array, float]:
        """Fit an offset, one gain and the shares by EM. Give the probabilities and their fit."""
        target = (target - target.mean(axis=0)) @ self.axes
        total = np.sum(target**2) / len(target) + 1e-12
        for _ in range(_EM_STEPS):
            shares = guess.mean(axis=0) * (self.shares > 0) + 1e-12
            centres = self.means - shares @ self.means
            products = target @ centres.T
            # The gain that makes the rows likeliest is the root of a quadratic.
            overlap = np.sum(guess * products) / len(target)
            gain = (overlap + np.sqrt(overlap**2 + 4 * self.spread * total)) / (2 * total)
            logs = np.log(shares) + gain * products - np.sum(centres**2, axis=1) / 2
            guess = special.softmax(logs, axis=1)
        likelihood = special.logsumexp(logs, axis=1).mean() - gain**2 * total / 2
        return guess, float(likelihood + self.spread * np.log(gain))

    def clustering(self, probabilities: Array) -> float:
        """Give the log likelihood that a row gains by the classes, over one Gaussian for all.

        It is near 0 for classes that overlap, and for ones that only cut a cloud into parts.
        """
        shares = probabilities.mean(axis=0)
        centres = np.sqrt(shares)[:, None] * (self.means - shares @ self.means)
        volume = np.linalg.slogdet(np.eye(centres.shape[1]) + centres.T @ centres)[1] / 2
        return float(volume - stats.entropy(shares) + stats.entropy(probabilities, axis=1).mean())


def certainty_of_match(source: Array, codes: Array, target: Array, guesses: Array) -> float:
    """Say, from 0 to 1, whether the domains' rows mingle within each class as by chance."""
    # By chance, the shortfall is within about one over the root of the rows.
    shortfall, count = mingling_shortfall(source, codes, target, guesses)
    return float(np.interp(shortfall * np.sqrt(count), (1, 1.5), (1, 0)))


def mingling_shortfall(
    source: Array, codes: Array, target: Array, guesses: Array
) -> tuple[float, int]:
    """Give 0 for rows that mingle as by chance, and 1 for ones apart. Give their count too."""
    found, chance, count = 0.0, 0.0, 0
    for code in np.unique(guesses):
        X = np.vstack([source[codes == code], target[guesses == code]])
        is_target = np.arange(len(X)) >= np.sum(codes == code)
        if is_target.all():
            return 1.0, len(source) + len(target)
        neighbours = nearest_by_distance(X, np.arange(len(X)), min(_NEIGHBOURS, len(X) // 4 + 1))
        found += np.sum(np.mean(is_target[neighbours] != is_target[:, None], axis=1))
        chance += 2 * is_target.sum() * (~is_target).sum() / (len(X) - 1)
        count += len(X)
    return 1 - found / chance, count
