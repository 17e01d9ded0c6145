"""The operators that a fitted model is made of. They are the stored format.

Each is a frozen dataclass of arrays, numbers and strings, and holds every constant that its
predictions depend on. No training code is imported here, so that code is free to change. A pickle
names an operator by its class's name, so a change to a name, a field or a formula needs a new
format.
"""

from .._utils.warn import warn
from .base import Operator, Steps
from .columns import Affine, Blank, Clip, Impute, Scale
from .correction import ClassOffsets, CorrectBatch, LinearOffsets, NewStates
from .encode import Categories, Dates, Encode, Numbers, Spelling
from .ensemble import Average, Ensemble, Reweight, run_steps
from .forest import Forest, export_boosters
from .gate import DomainClassifier, RandomFeatures
from .gaussian import Blend, Correction, Gaussian, GaussianMixture
from .kernel import Kernel, KernelExpansion, KernelFunction
from .models import LabelSpreading, NeighbourVote, SoftmaxLinear, UsersEstimator
from .novelty import ClassView, Novelty
from .records import FittedTarget, KeptSource, Miscalibration
from .rows import StoredRows, share_rows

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
    "LinearOffsets",
    "Miscalibration",
    "NeighbourVote",
    "NewStates",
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
