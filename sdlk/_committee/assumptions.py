"""What a member can take to be true. The weights and the user's arguments refer to these."""

from enum import StrEnum
from itertools import compress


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
