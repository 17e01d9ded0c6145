"""The MMD, each class's MMD, and the spread within classes."""

from .protocol import ObjectiveData
from .scatter import ScatterObjective, class_scatter, plain_scatter


def build(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    return plain_scatter(class_scatter(data)[0], mu)
