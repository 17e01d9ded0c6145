"""Unsupervised domain adaptation with learned kernels."""

from . import datasets, metrics, plot
from ._gptkl import GPTKL
from ._kernels.pdqk import PDQKKernel
from ._pipeline import make_adaptation_pipeline
from ._sdlk import SDLKIGLDA, SDLKSSTCA, SDLKTCA
from ._selection import make_reverse_validation_scorer
from ._subspace.estimators import IGLDA, SSTCA, TCA

__version__ = "0.1.0"

__all__ = [
    "GPTKL",
    "IGLDA",
    "SDLKIGLDA",
    "SDLKSSTCA",
    "SDLKTCA",
    "SSTCA",
    "TCA",
    "PDQKKernel",
    "datasets",
    "make_adaptation_pipeline",
    "make_reverse_validation_scorer",
    "metrics",
    "plot",
]
