"""Fit the committee's constants to its members' scores. This reads target labels."""

from dataclasses import dataclass, replace

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from scipy.optimize import minimize

from sdlk._committee.calibration import apply_temperature
from sdlk._committee.members import FOR_CLASSES
from sdlk._committee.weights import Constants, load_constants, traits

MEMBERS = FOR_CLASSES[:-1]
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
    statistics: dict[str, float]
    logistic: float

    def probabilities(self, constants: Constants) -> np.ndarray:
        mean = np.tensordot(constants.weigh(MEMBERS, self.statistics), self.votes, 1)
        return apply_temperature(mean, constants.temperature(self.statistics))


def fit_constants(ballots: list[Ballot], counts: np.ndarray) -> Constants:
    """Refit the constants that ship. ``counts`` is each ballot's weight."""
    shipped = load_constants("classes")
    keys = [(name, trait) for name, slopes in shipped.slopes.items() for trait in slopes]
    applies = np.array([[trait in traits(member) for member in MEMBERS] for _, trait in keys])
    counts, n_members = counts / counts.sum(), len(MEMBERS)
    rivals = np.array([_truth_and_rivals(ballot) for ballot in ballots])
    signs = np.array([[ballot.statistics[name] for name, _ in keys] for ballot in ballots])
    centre, spread = signs.mean(axis=0), signs.std(axis=0) + 0.01
    allowed = 1 + TOLERATED - np.array([ballot.logistic for ballot in ballots]) / 100

    def error(values: np.ndarray) -> float:
        logits = values[:n_members] + (values[n_members:] * (signs - centre) / spread) @ applies
        mean = anp.einsum("tm,tmrc->trc", _softmax(logits), rivals)
        margins = mean[..., 0] - anp.maximum(mean[..., 1], mean[..., 2])
        errors = anp.mean(1 / (1 + anp.exp(margins / SOFTNESS)), axis=1)
        return counts @ (errors + 2 * anp.maximum(errors - allowed, 0)) + PULL * values @ values

    start = np.zeros(n_members + signs.shape[1])
    values = minimize(value_and_grad(error), start, jac=True, options={"maxiter": 30}).x
    slopes = values[n_members:] / spread
    biases = values[:n_members] - (slopes * centre) @ applies
    by_name: dict[str, dict[str, float]] = {name: {} for name in shipped.slopes}
    for (name, trait), slope in zip(keys, slopes, strict=True):
        by_name[name][trait] = slope
    plain = Constants({m.name: bias for m, bias in zip(MEMBERS, biases, strict=True)}, by_name)
    logs = [np.log(ballot.probabilities(plain)[_rows(ballot)]) for ballot in ballots]

    def tempered(values: np.ndarray) -> Constants:
        return replace(
            plain, log_temperature=dict(zip(shipped.log_temperature, values, strict=True))
        )

    def miscalibration(sharpness: np.ndarray) -> float:
        total = 0.0
        for ballot, scores, count in zip(ballots, logs, counts, strict=True):
            found = _softmax(scores / tempered(sharpness).temperature(ballot.statistics))
            truth = ballot.truth[_rows(ballot)]
            gap = found.max(axis=1).mean() - np.mean(found.argmax(axis=1) == truth)
            total += count * (np.hypot(gap, 0.02) - np.log(found[np.arange(ROWS), truth]).mean())
        return total

    return tempered(minimize(miscalibration, np.zeros(3), options={"maxiter": 8}).x)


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
