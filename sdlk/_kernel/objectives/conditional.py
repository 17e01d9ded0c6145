"""The MMD, each class's MMD, and the spread within classes."""

from .protocol import ObjectiveData
from .scatter import ScatterObjective, class_scatter, plain_scatter


def build(evidence: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    return plain_scatter(class_scatter(evidence)[0], mu)
