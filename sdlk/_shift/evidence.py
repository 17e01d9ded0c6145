"""Two-sample tests of whether the target differs from the source at all.

Each takes both domains' rows, and ``contrast``: weights that give the source's mean less the
target's. Each gives a p-value under the hypothesis that the rows were dealt out at random.
"""

import numpy as np
from scipy import special

from .._data.matrices import column_moments
from .._typing import Array, Matrix


def largest_gap_p_value(X: Matrix, contrast: Array) -> float:
    """Test each column's mean, with Bonferroni's correction."""
    variances = column_moments(X)[1]
    if not (varies := variances > 0).any():
        return 1.0
    z = np.abs(contrast @ X)[varies] / np.sqrt(variances[varies] * (contrast @ contrast))
    return float(min(2 * len(z) * special.ndtr(-z.max()), 1))


def mean_gap_p_value(features: Array, contrast: Array) -> float:
    """Test the squared MMD, by Satterthwaite's chi-squared approximation to its distribution."""
    centred = features - features.mean(axis=0)
    covariance = centred.T @ centred * (contrast @ contrast) / len(centred)
    if (mean := np.trace(covariance)) <= 0:
        return 1.0
    scale = np.vdot(covariance, covariance) / mean
    return float(special.chdtrc(mean / scale, np.sum((contrast @ centred) ** 2) / scale))
