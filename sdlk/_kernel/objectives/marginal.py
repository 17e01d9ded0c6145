"""The MMD, with P held near the identity."""

import numpy as np

from .protocol import ObjectiveData
from .scatter import ScatterObjective, plain_scatter


def build(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    return plain_scatter(np.outer(data.mean_difference, data.mean_difference), mu)
