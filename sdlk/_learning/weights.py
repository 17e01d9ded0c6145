"""How much each member of the committee counts, and how sure their mean may be.

No label-free test tells which assumption holds, so these signs only tilt the vote. The constants
are fitted by benchmarks/committee.py, which also scores each data set with that set left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._blocks.neighbours import nearest
from .._blocks.rows import spread_rows
from .._input.labels import Labels, indicator
from .._kernels.fixed import for_distances
from .._typing import Array

MEMBERS = (
    "unadapted",
    "linear, other shares",
    "as given, same shares",
    "as given, other shares",
    "scaled, same shares",
    "scaled, other shares",
)
# A member's log weight is its bias, plus each sign times its slope if the sign applies to it.
BIASES = np.array([-0.2, 0.8, -0.3, -0.2, -0.7, -0.2])
SLOPES = np.array([0.24, -0.48, 0.69, -2.5, 10.5, 1.7, 2.1])
APPLIES = np.array(
    [
        [0, 0, 0, 0, 1, 1],  # A far target wants scaling.
        [0, 1, 0, 0, 0, 0],  # There a linear model cannot estimate the shares.
        [0, 0, 1, 0, 1, 0],  # The shares of many classes are hard to estimate.
        [0, 0, 1, 0, 1, 0],  # The shares seem to have moved.
        [0, 0, 1, 0, 0, 0],  # A kernel beats a linear model on the source.
        [1, 0, 0, 0, 0, 0],  # A few target rows tell little.
        [0, 0, 0, 0, 1, 1],  # The guesses collapsed on a far target that is as wide as the source.
    ]
)
# The mean is raised to exp(these times 1, the novelty, and the log of the number of classes).
SHARPNESS = np.array([0.31, -0.22, 0.04])
_FEW_ROWS = 20
_CROWD, _CROWD_SLOPE = 100, 1.5
_NEAR, _MAX_NOVELTY = 1.5, 2.5
_NARROW, _WIDE = 0.4, 0.9
_MANY_CLASSES = 10
_KERNEL_GAINS = 0.08, 0.23
_QUERIES = 700
_DOUBT = 1e-3


@dataclass(frozen=True)
class Signs:
    """What can be seen of a task without the target's labels."""

    novelty: float
    n_classes: int
    moved_share: float
    kernel_gain: float
    n_target: int
    spread: float

    def for_weights(self) -> Array:
        novelty, classes = self.for_sharpness()[1:]
        far = np.interp(novelty, (_NEAR, _MAX_NOVELTY), (0, 1))
        gain = (1 - far) * (np.clip(self.kernel_gain, *_KERNEL_GAINS) - _KERNEL_GAINS[0])
        few = (1 - far) / (1 + (self.n_target / _FEW_ROWS) ** 2)
        collapse = self.moved_share * blame_drift(self.novelty, self.spread)
        return np.array([novelty, novelty, classes, self.moved_share, gain, few, collapse])

    def for_sharpness(self) -> Array:
        classes = np.log(min(self.n_classes, _MANY_CLASSES))
        return np.array([1, np.clip(self.novelty, 0, _MAX_NOVELTY), classes])


def blame_drift(novelty: float, spread: float) -> float:
    """Say, from 0 to 1, how surely a far target that is as wide as the source has just drifted."""
    far = np.interp(novelty, (_NEAR, _MAX_NOVELTY), (0, 1))
    return float(far * np.interp(spread, (_NARROW, _WIDE), (0, 1)))


def weigh_members(signs: Signs, present: Sequence[str]) -> Array:
    logits = BIASES + (SLOPES * signs.for_weights()) @ APPLIES
    # Past the kernels' rank in classes, a linear model does better. No fitted task has so many.
    logits[0] += _CROWD_SLOPE * np.log(max(signs.n_classes / _CROWD, 1))
    return special.softmax(logits[[MEMBERS.index(name) for name in present]])


def choose_power(signs: Signs) -> float:
    return float(np.exp(SHARPNESS @ signs.for_sharpness()))


def calibrate(scores: Array, power: float) -> Array:
    return special.softmax(power * np.log(scores + _DOUBT / scores.shape[1]), axis=1)


def measure_novelty(features: Array, n_source: int) -> float:
    """Give the log of how much farther target rows are from the source than its own, squared."""
    if n_source < 2 or not features.any():
        return 0.0
    rows = for_distances(features)
    source = rows[:n_source]

    def typical(positions: Array, rank: int) -> float:
        queries = rows[spread_rows(positions, _QUERIES)]
        closeness = nearest(lambda b: queries[b].products(source), (len(queries), n_source), rank)[
            1
        ]
        # The features have unit total variance, beside which this floor makes duplicates equal.
        return float(np.median(np.log(1e-6 - closeness[:, -1])))

    # A source row's nearest is itself.
    return typical(np.arange(n_source, len(features)), 1) - typical(np.arange(n_source), 2)


def measure_spread(features: Array, labels: Labels) -> float:
    """Give the target's variance over the source's, along the directions that separate classes.

    No offset changes it, and it is small where the target has few of the classes.
    """
    source, target = np.split(features, [len(labels.values)])
    sums = indicator(labels.values, labels.n_classes).T @ (source - source.mean(axis=0))
    variances = [(rows @ sums.T).var(axis=0).sum() for rows in (source, target)]
    return float(variances[1] / variances[0]) if variances[0] > 0 else 1.0
