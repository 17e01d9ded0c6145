"""The stable name of each class that pickles hold. To move a class, change its entry here."""

from importlib import import_module

from .._kernels.fixed import FunctionKernel, LinearExpansion, LinearKernel, RBFKernel
from .._kernels.protocol import FeatureMap, KernelRows, RowExpansion
from .._kernels.quadratic import QuadraticExpansion, QuadraticKernel

# Plain data, which is stored as a tag and its fields.
DATA = {
    "linear kernel": LinearKernel,
    "RBF kernel": RBFKernel,
    "function kernel": FunctionKernel,
    "quadratic kernel": QuadraticKernel,
    "kernel rows": KernelRows,
    "row expansion": RowExpansion,
    "linear expansion": LinearExpansion,
    "quadratic expansion": QuadraticExpansion,
    "feature map": FeatureMap,
}
# Subclasses of `Stored`, tagged by their names. Their modules are imported only when needed.
HOMES = {
    **dict.fromkeys(["TCA", "SSTCA", "IGLDA", "SDLKTCA", "SDLKSSTCA", "SDLKIGLDA"], "sdlk"),
    **dict.fromkeys(["PDQKKernel", "GPTKL"], "sdlk"),
    "AdaptationPipeline": "sdlk._pipeline",
    "ReverseValidation": "sdlk._selection",
    "Network": "sdlk.deep._networks",
    "Standardise": "sdlk.deep._networks",
}


def find_class(tag: str) -> type:
    return DATA[tag] if tag in DATA else getattr(import_module(HOMES[tag]), tag)
