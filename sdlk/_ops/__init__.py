"""The operators that a fitted model is made of. They are the stored format.

Each is a frozen dataclass of arrays, numbers and strings, and holds every constant that its answers
depend on. No training code is imported here, so that code is free to change. A pickle names an
operator by its class's name, so a change to a name, a field or a formula needs a new format.
"""

from .._data.warn import warn
from .base import Operator, Steps
from .boosting import export_boosters
from .columns import Affine, Blank, Clip, Impute, Scale
from .correction import ClassOffsets, CorrectBatch
from .encode import Categories, Dates, Encode, Numbers
from .ensemble import Average, Ensemble, Reweight, run_steps
from .estimator import UsersEstimator
from .forest import Forest
from .gate import DomainClassifier, RandomFeatures
from .gaussian import Blend, Correction, Gaussian, GaussianMixture
from .kernel import Kernel, KernelExpansion, KernelFunction
from .linear import SoftmaxLinear
from .neighbours import LabelSpreading, NeighbourVote
from .novelty import ClassView, Novelty
from .records import FittedTarget, KeptSource, Miscalibration
from .rows import StoredRows, share_rows
from .text import Spelling

__all__ = [
    "Affine",
    "Average",
    "Blank",
    "Blend",
    "Categories",
    "ClassOffsets",
    "ClassView",
    "Clip",
    "CorrectBatch",
    "Correction",
    "Dates",
    "DomainClassifier",
    "Encode",
    "Ensemble",
    "FittedTarget",
    "Forest",
    "Gaussian",
    "GaussianMixture",
    "Impute",
    "KeptSource",
    "Kernel",
    "KernelExpansion",
    "KernelFunction",
    "LabelSpreading",
    "Miscalibration",
    "NeighbourVote",
    "Novelty",
    "Numbers",
    "Operator",
    "RandomFeatures",
    "Reweight",
    "Scale",
    "SoftmaxLinear",
    "Spelling",
    "Steps",
    "StoredRows",
    "UsersEstimator",
    "export_boosters",
    "run_steps",
    "share_rows",
    "warn",
]
