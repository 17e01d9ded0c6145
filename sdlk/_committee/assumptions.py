"""What a member can take to be true. The weights and the user's arguments refer to these."""

from enum import StrEnum
from itertools import compress
from typing import Any


class Assumption(StrEnum):
    # The columns' offsets, and perhaps their gains, differ between the domains.
    DRIFT = "drift"
    # The classes' shares differ.
    OTHER_SHARES = "other shares"
    # A kernel that is fitted to both domains predicts better than the baseline.
    KERNEL = "kernel"


def assuming(
    *, drift: bool, other_shares: bool = False, kernel: bool = False
) -> frozenset[Assumption]:
    return frozenset(compress(Assumption, (drift, other_shares, kernel)))


def state_assumptions(drift: bool | None, class_shares: Any = "auto") -> dict[Assumption, bool]:
    """Give the assumptions that the user's arguments declare true or false."""
    other_shares = None if class_shares == "auto" else class_shares != "same"
    stated = {Assumption.DRIFT: drift, Assumption.OTHER_SHARES: other_shares}
    return {assumption: holds for assumption, holds in stated.items() if holds is not None}
