"""Correct a regression for the target's own offset and gain, from a few of its labels."""

from itertools import product

import numpy as np
from scipy import special

from .._ops import Correction
from .._typing import Array

# The priors that are weighed, all in units of y's variance: the variances of the target's own
# offset and of its gain, and how likely the pair is. The last ones allow for other units.
_PRIORS = [(0, 0, 0.4), (0.03, 0.01, 0.3), (0.3, 0.1, 0.2), (3, 1, 0.1)]
_PRIORS += [(offset, gain, 1e-3) for offset in (1e2, 1e4, 1e8, 1e16) for gain in (0, 1)]
# Variances of further noise on the target's rows.
_MISFITS = 0.0, 0.1, 0.3, 1.0


def fit_correction(
    predicted: Array, variances: Array, truth: Array, offset_variance: Array | float
) -> Correction:
    """Average Bayesian regressions of the labelled rows' errors on 1 and the prediction."""
    n_outputs = truth.shape[1]
    means, covariances = np.zeros((n_outputs, 2)), np.zeros((n_outputs, 2, 2))
    misfits = np.zeros(n_outputs)
    covariances[:, 0, 0] = offset_variance
    for output in range(n_outputs if len(truth) else 0):
        terms = np.c_[np.ones(len(truth)), predicted[:, output]]
        errors, trials = truth[:, output] - predicted[:, output], []
        for (offset, gain, chance), misfit in product(_PRIORS, _MISFITS):
            prior, noise = (
                np.array([covariances[output, 0, 0] + offset, gain]) + 1e-12,
                variances[:, output] + misfit + 1e-12,
            )
            covariance = np.linalg.inv(np.diag(1 / prior) + terms.T @ (terms / noise[:, None]))
            mean = covariance @ terms.T @ (errors / noise)
            cost = errors @ ((errors - terms @ mean) / noise) + np.log(noise).sum()
            cost += np.log(prior).sum() - np.linalg.slogdet(covariance)[1]
            trials.append((np.log(chance) - cost / 2, mean, covariance, misfit))
        evidence, *moments = zip(*trials, strict=True)
        mean, within, misfits[output] = (
            np.tensordot(special.softmax(evidence), each, 1) for each in moments
        )
        differences = np.array(moments[0]) - mean
        means[output], covariances[output] = (
            mean,
            within + differences.T * special.softmax(evidence) @ differences,
        )
    return Correction(means, covariances, misfits)
