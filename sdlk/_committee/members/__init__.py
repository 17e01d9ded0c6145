"""The members. Each kind has a file of its own, and the first of each list does not adapt."""

from ..protocol import Member
from .gaussian_process import GaussianProcess
from .kernel import LearnedKernel
from .kernel_ridge import KernelRidge
from .logistic import Logistic

FOR_CLASSES: list[Member] = [
    Logistic(other_shares=False),
    Logistic(other_shares=True),
    LearnedKernel(scaled=False, other_shares=False),
    LearnedKernel(scaled=False, other_shares=True),
    LearnedKernel(scaled=True, other_shares=False),
    LearnedKernel(scaled=True, other_shares=True),
    KernelRidge(),
]
FOR_NUMBERS: list[Member] = [GaussianProcess()]
