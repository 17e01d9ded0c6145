"""The members. Each kind has a file of its own.

Of those that the user's arguments allow, the first answers alone where there is no sign of a shift.
"""

from ..protocol import Member
from .gaussian_process import GaussianProcess
from .kernel import LearnedKernel
from .own import Own

FOR_CLASSES: list[Member] = [
    Own(mapped=False),
    Own(mapped=False, other_shares=True),
    Own(mapped=True),
    Own(mapped=True, other_shares=True),
    LearnedKernel(scaled=False, other_shares=False),
    LearnedKernel(scaled=False, other_shares=True, objective="graph"),
    LearnedKernel(scaled=True, other_shares=False),
    LearnedKernel(scaled=True, other_shares=True, objective="graph"),
]
FOR_NUMBERS: list[Member] = [
    Own(mapped=False),
    Own(mapped=True),
    GaussianProcess(removes_offset=False),
    GaussianProcess(removes_offset=True),
]
