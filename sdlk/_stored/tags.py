"""The stable name of each class that pickles hold. To move a class, change its entry here."""

from importlib import import_module

from .._blocks.copies import SharedCopy
from .._committee.classes import ClassCommittee
from .._committee.correction import Correction
from .._committee.numbers import NumberCommittee
from .._committee.process import Posterior
from .._committee.protocol import LinearMap
from .._kernels.fixed import FunctionKernel, LinearExpansion, LinearKernel, RBFKernel
from .._kernels.protocol import FeatureMap, KernelRows, RowExpansion
from .._kernels.quadratic import QuadraticExpansion, QuadraticKernel
from .._learning.features import FeatureSpace
from .._learning.pseudo_labels import Labeller
from .._shift.linear import SoftmaxModel
from .._shift.scaling import Scaling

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
    "feature space": FeatureSpace,
    "labeller": Labeller,
    "softmax model": SoftmaxModel,
    "shared copy": SharedCopy,
    "scaling": Scaling,
    "linear map": LinearMap,
    "class committee": ClassCommittee,
    "posterior": Posterior,
    "correction": Correction,
    "number committee": NumberCommittee,
}
# Subclasses of `Stored`, tagged by their names. Their modules are imported only when needed.
HOMES = {
    **dict.fromkeys(["TCA", "SSTCA", "IGLDA", "SDLKTCA", "SDLKSSTCA", "SDLKIGLDA"], "sdlk"),
    **dict.fromkeys(["PDQKKernel", "GPTKL", "SDLKClassifier", "DomainScaler", "Pooled"], "sdlk"),
    "SDLKRegressor": "sdlk",
    "AdaptationPipeline": "sdlk._pipeline",
    "ReverseValidation": "sdlk._selection",
    "Report": "sdlk._estimators.report",
    "Reports": "sdlk._estimators.report",
    "Network": "sdlk.deep._networks",
    "Standardise": "sdlk.deep._networks",
}


def find_class(tag: str) -> type:
    return DATA[tag] if tag in DATA else getattr(import_module(HOMES[tag]), tag)
