"""The members. Each kind has a file of its own.

Of those that the user's arguments allow, the first answers alone where there is no sign of a shift.
"""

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
