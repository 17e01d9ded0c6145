"""A multinomial logistic regression."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array, Matrix
from .base import Operator


@dataclass(frozen=True, eq=False)
class SoftmaxLinear(Operator):
    """softmax(x @ weights + intercepts). A class that was never seen has an intercept of -inf."""

    weights: Array
    intercepts: Array

    def __call__(self, X: Matrix) -> Array:
        return softmax(X @ self.weights + self.intercepts)


def softmax(scores: Array) -> Array:
    """Normalise each row. SciPy's function checks its input for longer than one row takes."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
