"""Unsupervised domain adaptation with learned kernels."""

from . import datasets, metrics, plot
from ._compose.cross_validation import cross_validate_domains
from ._compose.distillation import distil
from ._compose.pipeline import AdaptationPipeline, make_adaptation_pipeline
from ._compose.pooled import Pooled
from ._compose.scorers import make_agreement_scorer, make_reverse_validation_scorer
from ._correction.corrector import BatchCorrector
from ._correction.scaler import DomainScaler
from ._diagnostics.classification import Report
from ._diagnostics.regression import RegressionReport
from ._predictors.classifier import SDLKClassifier
from ._predictors.regressor import SDLKRegressor
from ._subspace.estimators import IGLDA, SDLKIGLDA, SDLKSSTCA, SDLKTCA, SSTCA, TCA
from ._subspace.pdqk import PDQKKernel
from ._utils.warn import AdaptationWarning
from .deep._embedder import Embedder
from .deep._estimator import GPTKL

__version__ = "0.5.0"

__all__ = [
    "GPTKL",
    "IGLDA",
    "SDLKIGLDA",
    "SDLKSSTCA",
    "SDLKTCA",
    "SSTCA",
    "TCA",
    "AdaptationPipeline",
    "AdaptationWarning",
    "BatchCorrector",
    "DomainScaler",
    "Embedder",
    "PDQKKernel",
    "Pooled",
    "RegressionReport",
    "Report",
    "SDLKClassifier",
    "SDLKRegressor",
    "cross_validate_domains",
    "datasets",
    "distil",
    "make_adaptation_pipeline",
    "make_agreement_scorer",
    "make_reverse_validation_scorer",
    "metrics",
    "plot",
]
