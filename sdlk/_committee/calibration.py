"""Turn a weighted mean of class scores into probabilities."""

import numpy as np
from scipy import special

from .._typing import Array

# The probability that is spread evenly over the classes, so that none is ever ruled out.
_SMOOTHING = 1e-3


def apply_temperature(probabilities: Array, temperature: float) -> Array:
    """Flatten the probabilities, or sharpen them under a temperature below 1."""
    smoothed = probabilities + _SMOOTHING / probabilities.shape[1]
    return special.softmax(np.log(smoothed) / temperature, axis=1)
