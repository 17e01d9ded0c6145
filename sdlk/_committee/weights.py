"""How much each member counts, as a function of the shift's statistics and of what it assumes.

No label-free test tells which assumption holds, so the statistics only tilt the vote. The
constants are in constants.json, which benchmarks/fields.py fits and writes.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from .._shift.distance import collapse_evidence
from .._typing import Array
from .assumptions import Assumption
from .protocol import Member

CONSTANTS_FILE = Path(__file__).with_name("constants.json")
# A statistic counts for at most this many of its standard deviations over the benchmark's tasks.
_MAX_SCORE = 2.5
# The usual column's gap that no change in y explains, in the source's deviations: from the first
# to the second, drift becomes certain. The benchmark has too few such tasks to fit a slope to.
_DOUBTFUL_TO_CERTAIN = 1.0, 2.0
# No change in y moves the target's mean this many of the source's Mahalanobis deviations.
_CERTAIN_GAP = 20

# By name: one value for the task, or one for each member.
Statistics = Mapping[str, Any]


@dataclass(frozen=True)
class Constants:
    """A member's log weight is the sum of each standardised statistic times its traits' slopes.

    The statistic "bias" is always 1. A member that the constants do not know by name is weighed
    by its assumptions alone.
    """

    # By statistic: its mean and its standard deviation.
    scales: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # By statistic, and then by trait.
    slopes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # By statistic, of which "kernel weight" is the kernel members' share of the vote.
    log_temperature: Mapping[str, float] = field(default_factory=dict)

    def standardise(self, statistics: Statistics) -> dict[str, Any]:
        scores = {
            name: np.clip((statistics[name] - mean) / deviation, -_MAX_SCORE, _MAX_SCORE)
            for name, (mean, deviation) in self.scales.items()
        }
        return {"bias": 1.0, **scores}

    def weigh(self, members: Sequence[Member], statistics: Statistics) -> Array:
        scores, logs = self.standardise(statistics), log_plausibility(members, statistics)
        for name, slopes in self.slopes.items():
            sums = [sum(slopes.get(trait, 0.0) for trait in traits(member)) for member in members]
            logs += scores[name] * np.array(sums)
        return special.softmax(logs)

    def temperature(
        self, members: Sequence[Member], weights: Array, statistics: Statistics
    ) -> float:
        scores = self.standardise(statistics)
        scores["kernel weight"] = share_of_vote(members, weights, Assumption.KERNEL)
        return float(
            np.exp(sum(slope * scores[name] for name, slope in self.log_temperature.items()))
        )


def certainty_of_drift(statistics: Statistics) -> float:
    """Say, from 0 to 1, how sure the size of the gap alone makes it that the columns drifted."""
    is_huge = statistics.get("gap", 0) >= np.log(_CERTAIN_GAP)
    return float(is_huge or np.interp(statistics["median gap"], _DOUBTFUL_TO_CERTAIN, (0, 1)))


def log_plausibility(members: Sequence[Member], statistics: Statistics) -> Array:
    """Discount the members that the data contradict, whatever the fitted slopes say."""
    drift = certainty_of_drift(statistics)
    spread, variety = np.exp(statistics.get("spread", 0)), statistics.get("variety", 1)
    collapse = collapse_evidence(statistics["distance"], spread, variety)
    # Where class shares explain the shift, Bayes' rule on the baseline is all that it takes. The
    # other members would split a target of few classes among them all.
    need = max(statistics.get("beyond shares", 1) * (1 - collapse), drift)
    drifts = np.array([Assumption.DRIFT in member.assumes for member in members])
    goes_further = [bool(member.assumes - {Assumption.OTHER_SHARES}) for member in members]
    return np.log(np.where(drifts, 1, 1 - drift) * np.where(goes_further, need, 1) + 1e-12)


def traits(member: Member) -> list[str]:
    """Give the keys of the slopes that apply to a member."""
    return ["all", member.name, *sorted(member.assumes), *["adapts"] * bool(member.assumes)]


def share_of_vote(members: Iterable[Member], weights: Array, assumption: Assumption) -> float:
    return float(weights @ [assumption in member.assumes for member in members])


def discount(weights: Array, evidence: Array | float) -> Array:
    """Hand the first member the share of the vote that the evidence of a shift has not earned."""
    return evidence * weights + (1 - evidence) * (np.arange(weights.shape[-1]) == 0)


@cache
def load_constants(kind: str) -> Constants:
    """Give the constants for "classes" or for "numbers"."""
    return Constants(**json.loads(CONSTANTS_FILE.read_text(encoding="utf-8"))[kind])
