"""Unsupervised domain adaptation with learned kernels."""

from . import datasets, metrics, plot
from ._estimators.gptkl import GPTKL
from ._estimators.kernel import PDQKKernel
from ._estimators.learned import SDLKIGLDA, SDLKSSTCA, SDLKTCA
from ._estimators.plain import IGLDA, SSTCA, TCA
from ._pipeline import make_adaptation_pipeline
from ._selection import make_reverse_validation_scorer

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
