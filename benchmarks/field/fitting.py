"""Fit the ensemble's constants to the recordings.

The weights minimise each task's error, plus a multiple of what it loses against the baseline.
Fitted for the mean error alone, they gain more on these sets and lose heavily on some others.
The error is the RMSE for numbers, and for classes a smoothed error rate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import optimize, special, stats

from sdlk._ensemble.settings import Assumption
from sdlk._ensemble.weights import TRAITS, Constants, discount, find_traits, prior_odds, weight_of

from .protocol import Case
from .recordings import Recording
from .scores import LOWEST_PROBABILITY

# Sets that share rows or a maker are left out together.
FAMILIES = {"wine_quality": "wine", "blood": "cells", "Office-31": "SURF"}
CONDITION_WEIGHTS = {
    "classes": {"found": 1, "shares": 1, "thinned": 0.5, "unshifted": 0.3, "mild": 0.3}
    | {"selected": 0.3, "drifted": 0.4, "scarce": 0.4, "partial": 0.4, "single": 0.2},
    "regression": {"found": 1, "mild": 1, "unshifted": 0.5, "lower": 0.5},
}
# A row counts as half right where its class ties with another, and as 73% right at this lead.
_MARGIN = 0.05
_LOG_TEMPERATURES = np.linspace(-1.2, 1.2, 7)
_SCORED_ROWS = 200
_LEVEL = 0.9

# From the members' weights in each task, to the tasks' errors and their gradients.
Errors = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Model:
    """The pairs of a statistic and a trait that get a slope, and the temperature's statistics."""

    slopes: Sequence[tuple[str, str]]
    temperature: Sequence[str]
    regret: float
    ridge: float
    # A loss against the baseline counts from about ``slack`` on, with this width of the bend.
    slack: float
    bend: float


_FOR_A_TEACHER = Model(
    [*product(("bias", "label shift", "skill", "balance"), TRAITS), ("gain from map", "drift")],
    ["bias", "kernel weight", "distance"],
    # Its own baseline is not the model that the user would fall back on.
    regret=2,
    ridge=5e-4,
    slack=0.005,
    bend=0.003,
)
_FURTHER_SLOPES = (
    ("undone by map", "mapped baseline"),
    ("fall in confidence", "kernel"),
    ("classes", "kernel"),
)
MODELS = {
    "classes": replace(_FOR_A_TEACHER, slopes=[*_FOR_A_TEACHER.slopes, *_FURTHER_SLOPES], regret=8),
    "teacher": _FOR_A_TEACHER,
    "numbers": Model(
        [(name, trait) for name in ("bias", "mean distance") for trait in ("drift", "kernel")],
        ["bias", "distance"],
        regret=1,
        ridge=3e-4,
        slack=0,
        bend=1e-3,
    ),
}


@dataclass(frozen=True)
class Example:
    """A recording with the truth that it is fitted to."""

    family: str
    weight: float
    recording: Recording
    # One-hot rows, or the standardised outputs.
    truth: np.ndarray
    # They add up to 1.
    row_weights: np.ndarray

    @property
    def is_for_classes(self) -> bool:
        return isinstance(self.recording.predictions[0], np.ndarray)

    @cached_property
    def products(self) -> np.ndarray:
        """The members' errors' products G, so that w'Gw is the squared error under weights w."""
        errors = np.array([means for means, _ in self.recording.predictions]) - self.truth
        return np.einsum("irc,jrc->ij", errors, errors) / (len(self.truth) * self.truth.var())

    @cached_property
    def leads(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the true class's lead over its two rivals, and the rows' weights.

        The leads have the shape (2, rows, members). The rows are drawn evenly from those that some
        members get right and others wrong.
        """
        predictions, codes = (
            np.stack(self.recording.predictions, axis=-1),
            self.truth.argmax(axis=1),
        )
        is_right = predictions.argmax(axis=1) == codes[:, None]
        weights = self.row_weights * (is_right.any(axis=1) & ~is_right.all(axis=1))
        steps = weights.sum() * (np.arange(_SCORED_ROWS) + 0.5) / _SCORED_ROWS
        rows = np.searchsorted(np.cumsum(weights), steps)
        strengths = np.where(
            self.truth[rows], -1, predictions[rows].sum(axis=2) + predictions[rows].max(axis=2)
        )
        rivals = np.argsort(-strengths, axis=1)[:, :2].T
        leads = predictions[rows, codes[rows]] - predictions[rows, rivals]
        # With two classes there is no second rival.
        leads[rivals == codes[rows]] = 1
        return leads, np.full(_SCORED_ROWS, weights.sum() / _SCORED_ROWS)

    def temperature_curve(self, constants: Constants) -> np.ndarray:
        """Give the log loss, or the intervals' cover, as a polynomial in the log temperature."""
        rows = slice(None, None, len(self.truth) // _SCORED_ROWS + 1)
        truth, evidence, losses = self.truth[rows], self.recording.evidence, []
        pooling = evidence.pool(constants)
        if self.is_for_classes:
            predictions = np.array([each[rows] for each in self.recording.predictions])
        else:
            predictions = [
                (means[rows], variances[rows]) for means, variances in self.recording.predictions
            ]
        for log in _LOG_TEMPERATURES:
            found = replace(pooling, temperature=np.exp(evidence.shift * log))(predictions)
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


def make_examples(recordings: dict[Case, Recording]) -> list[Example]:
    """Weigh the tasks so that each set counts alike. Those with one member are left out."""
    examples = []
    for case, recording in recordings.items():
        if case.condition not in CONDITION_WEIGHTS[case.kind] or len(recording.predictions) == 1:
            continue
        if recording.mixing is not None:
            # The members predict only for a part of such a target.
            continue
        task = case.load()
        count = sum((each.set, each.condition) == (case.set, case.condition) for each in recordings)
        row_weights = np.full(len(task.y_target), 1 / len(task.y_target))
        if case.kind == "classes":
            truth = 1.0 * (task.y_target[:, None] == np.unique(task.y_source))
            if case.condition == "thinned":
                # Accuracy alone would reward a model that always names the commonest class.
                balanced = 1 / (truth @ truth.sum(axis=0))
                row_weights = (row_weights + balanced / balanced.sum()) / 2
        else:
            errors = recording.evidence.outputs
            truth = (task.y_target[:, None] - errors.y_mean) / errors.y_scale
        weight = CONDITION_WEIGHTS[case.kind][case.condition] / count
        examples.append(Example(family_of(case.set), weight, recording, truth, row_weights))
    return examples


def fit_constants(examples: Sequence[Example], model: Model) -> Constants:
    names = {name for name, _ in model.slopes} | set(model.temperature)
    scales = {}
    for name in sorted(names - {"bias", "kernel weight"}):
        values = np.array([each.recording.evidence.statistics[name] for each in examples])
        scales[name] = [_rounded(values.mean()), _rounded(values.std()) or 1.0]
    constants = _fit_slopes(examples, model, Constants(scales))
    return _fit_temperature(examples, model, constants)


def _fit_slopes(examples: Sequence[Example], model: Model, constants: Constants) -> Constants:
    size = max(len(each.recording.predictions) for each in examples)
    design = np.zeros((len(examples), size, len(model.slopes)))
    logs, shifts = np.full((len(examples), size), -np.inf), np.ones((len(examples), 1))
    for index, example in enumerate(examples):
        evidence, count = example.recording.evidence, len(example.recording.predictions)
        scores, traits = (
            constants.standardise(evidence.statistics),
            find_traits(evidence.assumptions),
        )
        design[index, :count] = np.column_stack([scores[s] * traits[t] for s, t in model.slopes])
        if example.is_for_classes:
            logs[index, :count] = np.log(prior_odds(count, evidence.shift))
        else:
            logs[index, :count], shifts[index] = np.log(evidence.plausibility), evidence.shift
    counts = np.array([each.weight for each in examples])
    counts /= counts.sum()
    errors_under = (_error_rates if examples[0].is_for_classes else _root_errors)(examples, size)
    of_baseline = errors_under(np.tile(np.eye(size)[0], (len(examples), 1)))[0]

    def cost(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        free = special.softmax(logs + design @ slopes, axis=1)
        errors, by_weight = errors_under(discount(free, shifts))
        # A softplus, so that the cost is smooth where the ensemble ties with the baseline.
        excess = (errors - of_baseline - model.slack) / model.bend
        losses = errors + model.regret * model.bend * np.logaddexp(0, excess)
        rates = counts * (1 + model.regret * special.expit(excess))
        by_log = shifts * free * (by_weight - np.sum(free * by_weight, axis=1, keepdims=True))
        gradient = np.einsum("t,tm,tmk->k", rates, by_log, design)
        return counts @ losses + model.ridge * slopes @ slopes, gradient + 2 * model.ridge * slopes

    found = optimize.minimize(cost, np.zeros(len(model.slopes)), jac=True, method="L-BFGS-B").x
    slopes: dict[str, dict[str, float]] = {}
    for (name, trait), slope in zip(model.slopes, found, strict=True):
        slopes.setdefault(name, {})[trait] = round(float(slope), 3)
    return replace(constants, slopes=slopes)


def _error_rates(examples: Sequence[Example], size: int) -> Errors:
    leads = np.array([_padded(each.leads[0], size, axes=1) for each in examples]) / _MARGIN
    row_weights = np.array([each.leads[1] for each in examples])
    flat = leads.reshape(len(examples), -1, size)

    def errors_under(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(-flat @ weights[:, :, None]).reshape(leads.shape[:3])
        right = 1 / (1 + odds.sum(axis=1))
        by_lead = (odds * (row_weights * right**2)[:, None]).reshape(len(examples), 1, -1)
        return np.sum(row_weights * (1 - right), axis=1), -(by_lead @ flat)[:, 0]

    return errors_under


def _root_errors(examples: Sequence[Example], size: int) -> Errors:
    products = np.array([_padded(each.products, size, axes=2) for each in examples])

    def errors_under(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pulls = np.einsum("tij,tj->ti", products, weights)
        errors = np.sqrt(np.sum(weights * pulls, axis=1))
        return errors, pulls / errors[:, None]

    return errors_under


def _padded(array: np.ndarray, size: int, axes: int) -> np.ndarray:
    """Add zeros for absent members along the last ``axes``."""
    return np.pad(array, [(0, 0)] * (array.ndim - axes) + [(0, size - array.shape[-1])] * axes)


def _fit_temperature(examples: Sequence[Example], model: Model, constants: Constants) -> Constants:
    curves = np.array([each.temperature_curve(constants) for each in examples]).T
    counts = np.array([each.weight for each in examples])
    design = []
    for evidence in (each.recording.evidence for each in examples):
        scores = constants.standardise(evidence.statistics)
        weights = evidence.pool(constants).weights
        scores["kernel weight"] = weight_of(Assumption.KERNEL, evidence.assumptions, weights)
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
