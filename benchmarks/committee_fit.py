"""Fit the committee's constants to its members' scores. This reads target labels."""

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from scipy.optimize import minimize

from sdlk._learning import weights as rule

ROWS = 300
# How sharply a row counts as right or wrong, and the pull of the constants toward a plain mean.
SOFTNESS, PULL = 0.04, 0.002
# A loss to logistic regression of more than this counts three times.
TOLERATED = 0.02


@dataclass(frozen=True)
class Ballot:
    """The members' scores of one task's target, and the truth."""

    protocol: str
    set: str
    votes: np.ndarray
    truth: np.ndarray
    signs: rule.Signs
    logistic: float

    def probabilities(self, constants: tuple[np.ndarray, ...]) -> np.ndarray:
        biases, slopes, sharpness = constants
        shares = _softmax(biases + (slopes * self.signs.for_weights()) @ rule.APPLIES)
        power = np.exp(sharpness @ self.signs.for_sharpness())
        return rule.calibrate(np.tensordot(shares, self.votes, 1), power)


def fit_constants(ballots: list[Ballot], counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give the biases, slopes and sharpness. ``counts`` is each ballot's weight."""
    counts, n_members = counts / counts.sum(), len(rule.MEMBERS)
    rivals = np.array([_truth_and_rivals(ballot) for ballot in ballots])
    signs = np.array([ballot.signs.for_weights() for ballot in ballots])
    centre, spread = signs.mean(axis=0), signs.std(axis=0) + 0.01
    allowed = 1 + TOLERATED - np.array([ballot.logistic for ballot in ballots]) / 100

    def error(values: np.ndarray) -> float:
        logits = (
            values[:n_members] + (values[n_members:] * (signs - centre) / spread) @ rule.APPLIES
        )
        mean = anp.einsum("tm,tmrc->trc", _softmax(logits), rivals)
        margins = mean[..., 0] - anp.maximum(mean[..., 1], mean[..., 2])
        errors = anp.mean(1 / (1 + anp.exp(margins / SOFTNESS)), axis=1)
        return counts @ (errors + 2 * anp.maximum(errors - allowed, 0)) + PULL * values @ values

    start = np.zeros(n_members + signs.shape[1])
    values = minimize(value_and_grad(error), start, jac=True, options={"maxiter": 30}).x
    slopes = values[n_members:] / spread
    biases = values[:n_members] - (slopes * centre) @ rule.APPLIES
    plain = np.zeros_like(rule.SHARPNESS)
    logs = [
        np.log(ballot.probabilities((biases, slopes, plain))[_rows(ballot)]) for ballot in ballots
    ]

    def miscalibration(sharpness: np.ndarray) -> float:
        total = 0.0
        for ballot, scores, count in zip(ballots, logs, counts, strict=True):
            found = _softmax(np.exp(sharpness @ ballot.signs.for_sharpness()) * scores)
            truth = ballot.truth[_rows(ballot)]
            gap = found.max(axis=1).mean() - np.mean(found.argmax(axis=1) == truth)
            total += count * (np.hypot(gap, 0.02) - np.log(found[np.arange(ROWS), truth]).mean())
        return total

    return biases, slopes, minimize(miscalibration, plain, options={"maxiter": 8}).x


def _rows(ballot: Ballot) -> np.ndarray:
    return np.arange(ROWS) * len(ballot.truth) // ROWS


def _truth_and_rivals(ballot: Ballot) -> np.ndarray:
    """Give each member's score of each row's class, and of the two likeliest others."""
    votes, truth = ballot.votes[:, _rows(ballot)], ballot.truth[_rows(ballot)]
    mean = votes.mean(axis=0)
    mean[np.arange(ROWS), truth] = -1
    others = np.argsort(-mean, axis=1)[:, [0, min(1, mean.shape[1] - 2)]]
    return np.take_along_axis(votes, np.c_[truth, others][None], axis=2)


def _softmax(logits: np.ndarray) -> np.ndarray:
    values = anp.exp(logits - anp.max(logits, axis=-1, keepdims=True))
    return values / anp.sum(values, axis=-1, keepdims=True)
