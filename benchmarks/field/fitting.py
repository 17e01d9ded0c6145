"""Fit the committee's constants to the ballots.

The weights minimise each task's error, plus a multiple of what it loses against the baseline.
Fitted for the mean error alone, they gain more on these sets and lose heavily on some others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import optimize, special, stats

from sdlk._committee.assumptions import Assumption
from sdlk._committee.weights import TRAITS, Constants, discount, find_traits, share_of_vote

from .ballots import Ballot
from .protocol import Case
from .scores import LOWEST_PROBABILITY

# Sets that share rows or a maker are left out together.
FAMILIES = {"wine_quality": "wine", "blood": "cells", "Office-31": "SURF"}
CONDITION_WEIGHTS = {"found": 1, "mild": 1, "thinned": 0.3} | dict.fromkeys(
    ["unshifted", "shares", "lower"], 0.5
)
_LOG_TEMPERATURES = np.linspace(-1.2, 1.2, 7)
_SCORED_ROWS = 200
_LEVEL = 0.9


@dataclass(frozen=True)
class Model:
    """The pairs of a statistic and a trait that get a slope, and the temperature's statistics."""

    slopes: Sequence[tuple[str, str]]
    temperature: Sequence[str]
    regret: float
    ridge: float


_STATISTICS = "bias", "classes", "measured share", "variety", "fall in confidence"
MODELS = {
    "classes": Model(
        list(product(_STATISTICS, TRAITS)),
        ["bias", "kernel weight", "distance"],
        regret=15,
        ridge=1e-3,
    ),
    "numbers": Model(
        [(name, trait) for name in ("bias", "gap") for trait in ("drift", "kernel")],
        ["bias", "distance"],
        regret=1,
        ridge=3e-4,
    ),
}


@dataclass(frozen=True)
class Example:
    """A ballot with the truth that it is fitted to."""

    family: str
    weight: float
    ballot: Ballot
    # One-hot rows, or the standardised outputs.
    truth: np.ndarray

    @property
    def is_for_classes(self) -> bool:
        return isinstance(self.ballot.votes[0], np.ndarray)

    @cached_property
    def products(self) -> np.ndarray:
        """The members' errors' products G, so that w'Gw is the squared error under weights w."""
        votes = self.ballot.votes
        if self.is_for_classes:
            errors = np.array(votes) - self.truth
        else:
            errors = (np.array([means for means, _ in votes]) - self.truth) / self.truth.std()
        return np.einsum("irc,jrc->ij", errors, errors) / len(self.truth)

    def temperature_curve(self, constants: Constants) -> np.ndarray:
        """Give the log loss, or the intervals' cover, as a polynomial in the log temperature."""
        rows = slice(None, None, len(self.truth) // _SCORED_ROWS + 1)
        truth, evidence, losses = self.truth[rows], self.ballot.evidence, []
        pooling = evidence.weigh(constants)
        if self.is_for_classes:
            votes = np.array([vote[rows] for vote in self.ballot.votes])
        else:
            votes = [(means[rows], variances[rows]) for means, variances in self.ballot.votes]
        say = evidence.shift * (1 - evidence.settled.sum() if self.is_for_classes else 1)
        for log in _LOG_TEMPERATURES:
            found = replace(pooling, temperature=np.exp(say * log))(votes)
            if self.is_for_classes:
                losses.append(-np.log(np.sum(found * truth, axis=1) + LOWEST_PROBABILITY).mean())
                continue
            means, deviations = np.hsplit(found, 2)
            errors = np.abs((means - pooling.y_mean) / pooling.y_scale - truth)
            reach = stats.norm.ppf((1 + _LEVEL) / 2) * deviations / pooling.y_scale
            losses.append(np.mean(errors <= reach))
        return np.polynomial.polynomial.polyfit(_LOG_TEMPERATURES, losses, 3)


def family_of(name: str) -> str:
    return FAMILIES.get(name, name)


def make_examples(ballots: dict[Case, Ballot]) -> list[Example]:
    """Weigh the tasks so that each set counts alike. Only those with a vote to weigh are kept."""
    examples = []
    for case, ballot in ballots.items():
        if case.condition not in CONDITION_WEIGHTS or len(ballot.votes) == 1:
            continue
        if ballot.mixing is not None:
            # The members answer only for a part of such a target.
            continue
        task = case.load()
        count = sum((each.set, each.condition) == (case.set, case.condition) for each in ballots)
        if case.kind == "classes":
            truth = 1.0 * (task.y_target[:, None] == np.unique(task.y_source))
        else:
            errors = ballot.evidence.errors
            truth = (task.y_target[:, None] - errors.y_mean) / errors.y_scale
        weight = CONDITION_WEIGHTS[case.condition] / count
        examples.append(Example(family_of(case.set), weight, ballot, truth))
    return examples


def fit_constants(examples: Sequence[Example], model: Model) -> Constants:
    names = {name for name, _ in model.slopes} | set(model.temperature)
    scales = {}
    for name in sorted(names - {"bias", "kernel weight"}):
        values = np.array([each.ballot.evidence.statistics[name] for each in examples])
        scales[name] = [_rounded(values.mean()), _rounded(values.std()) or 1.0]
    constants = _fit_slopes(examples, model, Constants(scales))
    return _fit_temperature(examples, model, constants)


def _fit_slopes(examples: Sequence[Example], model: Model, constants: Constants) -> Constants:
    size = max(len(each.ballot.votes) for each in examples)
    design = np.zeros((len(examples), size, len(model.slopes)))
    products, logs = np.zeros((len(examples), size, size)), np.full((len(examples), size), -np.inf)
    settled = np.zeros((len(examples), size))
    for index, example in enumerate(examples):
        evidence, count = example.ballot.evidence, len(example.ballot.votes)
        scores, traits = constants.standardise(evidence.statistics), find_traits(evidence.members)
        design[index, :count] = np.column_stack([scores[s] * traits[t] for s, t in model.slopes])
        products[index, :count, :count] = example.products
        logs[index, :count] = np.log(evidence.plausibility)
        settled[index, :count] = evidence.settled if example.is_for_classes else 0
    shifts = np.array([[each.ballot.evidence.shift] for each in examples])
    left = 1 - settled.sum(axis=1, keepdims=True)
    counts = np.array([each.weight for each in examples])
    counts /= counts.sum()
    # The Brier score for classes, and its root for numbers.
    power = 1 if examples[0].is_for_classes else 0.5

    def cost(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        free = special.softmax(logs + design @ slopes, axis=1)
        weights = settled + left * discount(free, shifts)
        pulls = np.einsum("tij,tj->ti", products, weights)
        squares = np.sum(weights * pulls, axis=1)
        # A softplus, so that the cost is smooth where the committee ties with the baseline.
        excess = (squares**power - products[:, 0, 0] ** power) / 1e-3
        losses = squares**power + model.regret * 1e-3 * np.logaddexp(0, excess)
        rates = counts * (1 + model.regret * special.expit(excess)) * power * squares ** (power - 1)
        by_log = 2 * left * shifts * free * (pulls - np.sum(free * pulls, axis=1, keepdims=True))
        gradient = np.einsum("t,tm,tmk->k", rates, by_log, design)
        return counts @ losses + model.ridge * slopes @ slopes, gradient + 2 * model.ridge * slopes

    found = optimize.minimize(cost, np.zeros(len(model.slopes)), jac=True, method="L-BFGS-B").x
    slopes: dict[str, dict[str, float]] = {}
    for (name, trait), slope in zip(model.slopes, found, strict=True):
        slopes.setdefault(name, {})[trait] = round(float(slope), 3)
    return replace(constants, slopes=slopes)


def _fit_temperature(examples: Sequence[Example], model: Model, constants: Constants) -> Constants:
    curves = np.array([each.temperature_curve(constants) for each in examples]).T
    counts = np.array([each.weight for each in examples])
    design = []
    for evidence in (each.ballot.evidence for each in examples):
        scores = constants.standardise(evidence.statistics)
        weights = evidence.weigh(constants).weights
        scores["kernel weight"] = share_of_vote(evidence.members, weights, Assumption.KERNEL)
        design.append([scores[name] for name in model.temperature])

    def cost(slopes: np.ndarray) -> float:
        logs = np.clip(design @ slopes, *_LOG_TEMPERATURES[[0, -1]])
        losses = np.polynomial.polynomial.polyval(logs, curves, tensor=False)
        losses = losses if examples[0].is_for_classes else (losses - _LEVEL) ** 2
        return np.mean(counts * losses) + model.ridge * slopes @ slopes

    found = optimize.minimize(cost, np.zeros(len(model.temperature))).x.round(3).tolist()
    return replace(constants, log_temperature=dict(zip(model.temperature, found, strict=True)))


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
