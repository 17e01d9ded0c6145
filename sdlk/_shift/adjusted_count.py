"""Estimate class shares from how a model answers on each class, however it is calibrated.

This is Bella et al.'s probabilistic adjusted count (ICDM 2010): if only the shares have moved, the
target's mean answer is a mix of the classes' mean answers.
"""

import numpy as np

from .._data.labels import indicator
from .._typing import Array

# The prior's covariance is a Dirichlet's about the source's shares, with the weight of one row.
_PRIOR = 0.5


def adjusted_count(
    held_out: Array, codes: Array, on_target: Array, source: Array, estimate: Array, weights: Array
) -> tuple[Array, Array]:
    """Give the shares of these very target rows, and their standard errors.

    ``held_out`` are the model's probabilities for source rows of the classes ``codes``. ``weights``
    are those rows', and then the target's. ``estimate`` is a first estimate.
    """
    # Answers under about the right shares tell most of them.
    predictions = np.vstack([held_out, on_target]) + 1e-12
    predictions *= estimate / source + 0.02
    ours, theirs = np.split(predictions / predictions.sum(axis=1, keepdims=True), [len(codes)])
    weights, target_weights = np.split(weights, [len(codes)])
    within = weights / np.bincount(codes, weights)[codes]
    means = indicator(codes, len(source)).T @ (within[:, None] * ours)
    counts = np.bincount(codes, minlength=len(source))
    # A class with no held-out row is taken to be answered rightly.
    means += np.diag(counts == 0)
    target_weights = target_weights / target_weights.sum()
    # Each class's scatter counts in its own mean, and again in the target's.
    row_weights, chance, scatter = (
        estimate[codes] * within,
        np.sum(target_weights**2),
        ours - means[codes],
    )
    noise = scatter.T * (row_weights * (row_weights + chance)) @ scatter
    # A model that made no error on these rows may still make one in as many.
    noise += np.diag(chance**2 + (estimate / np.maximum(counts, 1)) ** 2) / 2
    prior = _PRIOR * (np.diag(source) - np.outer(source, source))
    gain = np.linalg.solve(means.T @ prior @ means + noise, means.T @ prior).T
    priors = np.maximum(source + gain @ (target_weights @ theirs - source @ means), 0)
    return priors / priors.sum(), np.sqrt(np.maximum(np.diag(prior - gain @ means.T @ prior), 0))
