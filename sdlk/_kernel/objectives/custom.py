"""The user's own objective."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._typing import Array
from .protocol import Derivatives, Objective, ObjectiveData, symmetrise


@dataclass(frozen=True)
class AutogradObjective:
    """Any function of P that is written in ``autograd.numpy``."""

    function: Callable[[Array], float]

    def cost(self, factor: Array) -> float:
        value = self.function(factor @ factor.T)
        if np.ndim(value) != 0:
            raise ValueError(f"objective must return one number, got shape {np.shape(value)}.")
        return float(value)

    def derivatives(self, factor: Array) -> Derivatives:
        from autograd import make_hvp

        product, gradient = make_hvp(self.function)(factor @ factor.T)

        def pull_back(matrix: Array) -> Array:
            return symmetrise(factor.T @ matrix @ factor)

        return pull_back(gradient), lambda xi: pull_back(product(factor @ xi @ factor.T))


def build(function: Callable[..., Any], data: ObjectiveData, mu: float, eta: float) -> Objective:
    source, target = data.reduced[: data.n_source], data.reduced[data.n_source :]
    y = None if data.labels is None else data.labels.decode()
    return AutogradObjective(lambda P: function(P, source, target, y))
