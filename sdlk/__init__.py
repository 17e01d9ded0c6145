"""Unsupervised domain adaptation with learned kernels."""

from ._kernels.pdqk import PDQKKernel
from ._sdlk import SDLKIGLDA, SDLKSSTCA, SDLKTCA
from ._subspace.estimators import IGLDA, SSTCA, TCA

__version__ = "0.1.0"
