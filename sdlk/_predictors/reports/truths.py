"""Draw labels that a target's rows may well have, given the model's probabilities.

The true probabilities are taken to be softmax((1 + t) log p + a [answer] + b). t is the error of
the temperature, a that of the trust in the answer, and b each class's bias. Their prior is a
mixture of Gaussians. Labelled rows update each Gaussian, by Laplace's approximation.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from ..._typing import Array

# The prior's deviations of t, a and b, at a spread of 1.
_DEVIATIONS = 0.2, 0.45, 0.3
# Equally likely cases, as a mean of t and a multiple of the spread: a model that is better than it
# thinks, one that is about as good, and one that is worse. They were chosen on the field sets.
_CASES = (1.0, 2.0), (0.0, 1.0), (-0.3, 1.0)
# Over all classes: a model that is surer than this is no more often right.
_FLOOR = 1e-3


@dataclass(frozen=True)
class _Gaussian:
    mean: Array
    # The lower Cholesky factor of the precision.
    root: Array
    log_evidence: float


def draw_errors(
    probabilities: Array, codes: Array, spread: float, count: int, rng: np.random.Generator
) -> Array:
    """Draw rows (t, a, b...), given some rows' probabilities and their true classes."""
    deviations = spread * np.repeat(_DEVIATIONS, [1, 1, probabilities.shape[1]])
    terms = _terms(probabilities)
    is_t = np.arange(len(deviations)) == 0
    parts = [_update(terms, codes, spread * t * is_t, scale * deviations) for t, scale in _CASES]
    ends = count * np.cumsum(special.softmax([part.log_evidence for part in parts]))
    noises = np.split(rng.standard_normal((count, len(deviations))), ends[:-1].round().astype(int))
    return np.vstack(
        [
            part.mean + linalg.solve(part.root.T, noise.T).T
            for part, noise in zip(parts, noises, strict=True)
            if len(noise)
        ]
    )


def draw_truths(probabilities: Array, errors: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Give a class for each row, under each row of ``errors`` in turn."""
    logs, answers = (np.ascontiguousarray(each.T, np.float32) for each in _terms(probabilities))
    for t, a, *biases in errors.astype(np.float32):
        logits = (1 + t) * logs + a * answers + np.array(biases)[:, None]
        ends = np.cumsum(np.exp(logits - logits.max(axis=0)), axis=0)
        yield np.sum(ends[:-1] < ends[-1] * rng.random(len(probabilities), np.float32), axis=0)


def _terms(probabilities: Array) -> Array:
    """Give what t and a multiply."""
    is_answer = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
    return np.array([np.log(probabilities + _FLOOR / probabilities.shape[1]), is_answer])


def _update(terms: Array, codes: Array, means: Array, deviations: Array) -> _Gaussian:
    truth = np.arange(terms.shape[2]) == codes[:, None]

    def log_probabilities(errors: Array) -> Array:
        return special.log_softmax(terms[0] + np.tensordot(errors[:2], terms, 1) + errors[2:], 1)

    def cost(scores: Array) -> tuple[float, Array]:
        logs = log_probabilities(means + deviations * scores)
        gaps = np.exp(logs) - truth
        gradient = np.r_[np.tensordot(terms, gaps, 2), gaps.sum(axis=0)]
        return scores @ scores / 2 - logs[truth].sum(), scores + deviations * gradient

    if not len(codes):
        return _Gaussian(means, np.diag(1 / deviations), 0.0)
    found = optimize.minimize(cost, 0 * deviations, jac=True, method="L-BFGS-B")
    mode = means + deviations * found.x
    fitted = np.exp(log_probabilities(mode))
    centred = terms - np.sum(fitted * terms, axis=2, keepdims=True)
    mixed = np.sum(fitted * centred, axis=1)
    hessian = np.block(
        [
            [np.einsum("irc,jrc->ij", fitted * centred, centred), mixed],
            [mixed.T, np.diag(fitted.sum(axis=0)) - fitted.T @ fitted],
        ]
    )
    root = np.linalg.cholesky(hessian + np.diag(deviations**-2))
    return _Gaussian(mode, root, -found.fun - np.log(deviations * np.diag(root)).sum())
