"""The stable name of each class that pickles hold. To move a class, change its entry here."""

from importlib import import_module

from .._assessment.novelty import Novelty
from .._assessment.target import Assessment
from .._blocks.copies import SharedCopy
from .._committee.classes import ClassCommittee
from .._committee.correction import Correction
from .._committee.numbers import NumberCommittee
from .._committee.process import Means, Posterior
from .._committee.residuals import WithErrors
from .._committee.steps import LinearMap, Mixture, Remap, Reweigh
from .._committee.trees import Trees
from .._committee.users_model import UsersModel
from .._input.tables import Encoding
from .._kernels.fixed import FunctionKernel, LinearExpansion, LinearKernel, RBFKernel
from .._kernels.protocol import FeatureMap, KernelRows, RowExpansion
from .._kernels.quadratic import QuadraticExpansion, QuadraticKernel
from .._learning.features import FeatureSpace
from .._learning.pseudo_labels import Labeller
from .._shift.linear import SoftmaxModel
from .._shift.scaling import Scaling
from .._shift.source_watch import SourceWatch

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
    "means": Means,
    "with errors": WithErrors,
    "mixture": Mixture,
    "remap": Remap,
    "reweigh": Reweigh,
    "trees": Trees,
    "user's model": UsersModel,
    "encoding": Encoding,
    "source watch": SourceWatch,
    "assessment": Assessment,
    "novelty": Novelty,
}
# Subclasses of `Stored`, tagged by their names. Their modules are imported only when needed.
HOMES = {
    **dict.fromkeys(["TCA", "SSTCA", "IGLDA", "SDLKTCA", "SDLKSSTCA", "SDLKIGLDA"], "sdlk"),
    **dict.fromkeys(["PDQKKernel", "GPTKL", "SDLKClassifier", "DomainScaler", "Pooled"], "sdlk"),
    "SDLKRegressor": "sdlk",
    "AdaptationPipeline": "sdlk._pipeline",
    "ReverseValidation": "sdlk._selection",
    "Report": "sdlk._estimators.class_report",
    "RegressionReport": "sdlk._estimators.number_report",
    "Reports": "sdlk._estimators.report",
    "Network": "sdlk.deep._networks",
    "Standardise": "sdlk.deep._networks",
}


def find_class(tag: str) -> type:
    return DATA[tag] if tag in DATA else getattr(import_module(HOMES[tag]), tag)
