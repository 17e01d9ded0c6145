"""How much each member counts, as a function of the shift's statistics and of what it assumes.

No label-free test tells which assumption holds, so the statistics only tilt the vote. The
constants are in constants.json, which the benchmark fits and writes.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from scipy import special

from .._typing import Array
from .protocol import Member

CONSTANTS_FILE = Path(__file__).with_name("constants.json")


@dataclass(frozen=True)
class Constants:
    """A member's log weight is its bias, plus each statistic times the slopes of its traits."""

    biases: Mapping[str, float] = field(default_factory=dict)
    # By statistic, and then by trait.
    slopes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # The log of the temperature is the sum of these times their statistics, of which "bias" is 1.
    log_temperature: Mapping[str, float] = field(default_factory=dict)

    def weigh(self, members: Sequence[Member], statistics: Mapping[str, float]) -> Array:
        return special.softmax([self._log_weight(member, statistics) for member in members])

    def temperature(self, statistics: Mapping[str, float]) -> float:
        values = {"bias": 1.0, **statistics}
        return float(
            np.exp(sum(slope * values[name] for name, slope in self.log_temperature.items()))
        )

    def _log_weight(self, member: Member, statistics: Mapping[str, float]) -> float:
        # A member that the constants do not know yet has a bias of zero.
        return self.biases.get(member.name, 0.0) + sum(
            statistics[name] * slopes.get(trait, 0.0)
            for name, slopes in self.slopes.items()
            for trait in traits(member)
        )


def traits(member: Member) -> list[str]:
    """Give the keys of the slopes that apply to a member."""
    return [member.name, *sorted(member.assumes)]


@cache
def load_constants(kind: str) -> Constants:
    """Give the constants for "classes" or for "numbers"."""
    return Constants(**json.loads(CONSTANTS_FILE.read_text(encoding="utf-8"))[kind])
