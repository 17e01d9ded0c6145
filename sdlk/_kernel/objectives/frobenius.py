"""The MMD plus the squared norm of P, which is least at P = 0."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from .protocol import Derivatives, ObjectiveData


@dataclass(frozen=True)
class FrobeniusObjective:
    """eta v'Pv + mu tr(PP)."""

    mean_difference: Array
    mu: float
    eta: float

    def cost(self, factor: Array) -> float:
        mmd = np.sum((self.mean_difference @ factor) ** 2)
        return float(self.eta * mmd + self.mu * np.sum((factor.T @ factor) ** 2))

    def derivatives(self, factor: Array) -> Derivatives:
        difference, inner = self.mean_difference @ factor, factor.T @ factor
        gradient = self.eta * np.outer(difference, difference) + 2 * self.mu * inner @ inner
        return gradient, lambda direction: 2 * self.mu * inner @ direction @ inner


def build(data: ObjectiveData, mu: float, eta: float) -> FrobeniusObjective:
    return FrobeniusObjective(data.mean_difference, mu, eta)
