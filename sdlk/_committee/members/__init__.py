"""The members. Each kind has a file of its own.

Of those that the user's arguments allow, the first answers alone where there is no sign of a shift.
"""

from ..assumptions import Assumption
from ..task import Task
from ..voting import Member
from .baseline import BaselineMember
from .gaussian_process import GaussianProcess
from .kernel import LearnedKernel

FOR_CLASSES: list[Member] = [
    BaselineMember(mapped=False),
    BaselineMember(mapped=False, other_shares=True),
    BaselineMember(mapped=True),
    BaselineMember(mapped=True, other_shares=True),
    LearnedKernel(scaled=False, other_shares=False),
    LearnedKernel(scaled=False, other_shares=True),
    LearnedKernel(scaled=True, other_shares=False),
    LearnedKernel(scaled=True, other_shares=True),
]
FOR_NUMBERS: list[Member] = [
    BaselineMember(mapped=False),
    BaselineMember(mapped=True),
    GaussianProcess(removes_offset=False),
    GaussianProcess(removes_offset=True),
]


def is_spare(member: Member, task: Task) -> bool:
    """Tell whether a member for classes adds nothing, unless the user's arguments ask for it."""
    assumes, stated = member.assumes, task.user_assumptions
    if Assumption.KERNEL not in assumes:
        # The mapped baseline for other shares serves only where both are stated.
        return len(assumes) == 2 and len(stated) < 2
    if Assumption.OTHER_SHARES in stated:
        return False
    # One kernel serves on the rows as given, and one on scaled rows. The latter is for the same
    # shares once the user has named the classes: with few, estimated shares can swap them.
    takes_same_shares = Assumption.DRIFT in assumes and task.baseline.unrestricted is not None
    return takes_same_shares == (Assumption.OTHER_SHARES in assumes)
