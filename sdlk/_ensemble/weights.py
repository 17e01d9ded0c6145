"""How much each member counts, as a function of the shift's statistics and of what it assumes.

No label-free test tells which assumption holds, so the statistics only tilt the weights. The
constants are in constants.json, which benchmarks/fields.py fits and writes.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from scipy import special

from .._typing import Array
from .settings import Assumption, Assumptions
from .shift import Statistics

CONSTANTS_FILE = Path(__file__).with_name("constants.json")
# A statistic counts for at most this many of its standard deviations over the benchmark's tasks.
_MAX_SCORE = 2.5
# A member that assumes anything "adapts".
TRAITS = "adapts", *(assumption.value for assumption in Assumption)


@dataclass(frozen=True)
class Constants:
    """A member's log weight is the sum of each standardised statistic times its traits' slopes.

    The statistic "bias" is always 1.
    """

    # By statistic: its mean and its standard deviation.
    scales: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # By statistic, and then by trait.
    slopes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # By statistic, of which "kernel weight" is the kernel members' total weight.
    log_temperature: Mapping[str, float] = field(default_factory=dict)

    def standardise(self, statistics: Statistics) -> Statistics:
        scores = {
            name: float(np.clip((statistics[name] - mean) / deviation, -_MAX_SCORE, _MAX_SCORE))
            for name, (mean, deviation) in self.scales.items()
        }
        return {"bias": 1.0, **scores}

    def weigh(self, members: Sequence[Assumptions], statistics: Statistics, prior: Array) -> Array:
        """``prior`` has each member's prior odds. An unknown statistic or trait is an error."""
        scores = self.standardise(statistics)
        traits = find_traits(members)
        logs = np.log(prior)
        for name, slopes in self.slopes.items():
            for trait, slope in slopes.items():
                logs += slope * scores[name] * traits[trait]
        return special.softmax(logs)

    def temperature(
        self, members: Sequence[Assumptions], weights: Array, statistics: Statistics
    ) -> float:
        scores = self.standardise(statistics)
        scores["kernel weight"] = weight_of(Assumption.KERNEL, members, weights)
        return float(
            np.exp(sum(slope * scores[name] for name, slope in self.log_temperature.items()))
        )


def plausibility(members: Sequence[Assumptions], drift: float) -> Array:
    """Under a certain drift, discount the members that assume none."""
    return np.where(find_traits(members)[Assumption.DRIFT], 1, 1 - drift) + 1e-12


def prior_odds(n_members: int, shift: float) -> Array:
    """Against the first member, the others have as much of their odds as a shift is sure."""
    return np.r_[1, np.full(n_members - 1, shift)]


def find_traits(members: Sequence[Assumptions]) -> dict[str, Array]:
    """Mark the members that have each trait."""
    held = [{*assumes, "adapts"} if assumes else set() for assumes in members]
    traits = {trait: np.array([trait in each for each in held]) for trait in TRAITS}
    return traits | {"mapped baseline": traits[Assumption.DRIFT] & ~traits[Assumption.KERNEL]}


def weight_of(assumption: Assumption, members: Sequence[Assumptions], weights: Array) -> float:
    """Return the total weight of the members that make this assumption."""
    return float(weights @ [assumption in assumes for assumes in members])


def discount(weights: Array, evidence: Array | float) -> Array:
    """Give the first member the weight that the ``evidence`` of a shift has not earned."""
    return evidence * weights + (1 - evidence) * (np.arange(weights.shape[-1]) == 0)


@cache
def load_constants(kind: str) -> Constants:
    """Return the constants for "classes", for the "teacher" of a projection, or for "numbers"."""
    return Constants(**json.loads(CONSTANTS_FILE.read_text(encoding="utf-8"))[kind])
