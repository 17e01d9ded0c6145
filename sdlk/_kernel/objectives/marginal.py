"""The MMD, with P held near the identity."""

import numpy as np

from .protocol import ObjectiveData
from .scatter import ScatterObjective, plain_scatter


def build(evidence: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    return plain_scatter(np.outer(evidence.mean_difference, evidence.mean_difference), mu)
