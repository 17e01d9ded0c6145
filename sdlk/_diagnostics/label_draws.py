"""Estimate scores without labels, by drawing labels that the target's rows may well have.

The true probabilities are taken to be softmax((1 + t) log p + a [predicted] + b). t is the error of
the temperature, a that of the trust in the prediction, and b each class's bias. Held-out source
rows measure them, and a shift adds a mixture of Gaussians. Labelled target rows update each
Gaussian, by Laplace's approximation.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg, optimize, special

from .._data.rows import spread_rows
from .._ops import Miscalibration
from .._typing import Array
from .scorers import Score, make_score

_DRAWS = 400
# Unlabelled rows past this many probabilities are stood for by a sample.
_MAX_NUMBERS = 40_000
_FEWEST_ROWS = 1000
# The draws are fewer past this many rows in all of them, or this many probabilities.
_MAX_DRAWN = 4_000_000
_MAX_DRAWN_NUMBERS = 40_000_000
_FEWEST_DRAWS = 60

Estimate = tuple[float, float, float]

# What a certain shift does to the calibrated logits, in three equally likely cases: the model is
# much better than it thinks, a little, or worse. Each has t's mean, and the deviations of t, a and
# b. They were chosen on the field sets.
_CASES = np.array([[1.3, 0.15, 0.6, 1.2], [0.3, 0.5, 0.6, 1.2], [-0.1, 0.15, 0.3, 1.2]])
# Under a shift, no such errors describe a model exactly, and its ranking least of all. This much
# doubt of the logits' size is left after a few labels, and fades as they become many.
_MISFIT = 0.21
_MANY_LABELS = 100
# Over all classes: a model that is surer than this is no more often right.
_FLOOR = 1e-3
# Of an even share.
_RULED_OUT = 0.1
# In log likelihood over that of the class priors alone, summed over the held-out rows.
_LITTLE_SKILL = 20


@dataclass(frozen=True)
class SitePredictions:
    """One site's probabilities. ``codes`` are its rows' true classes, or -1 where unknown."""

    probabilities: Array
    codes: Array
    miscalibration: Miscalibration


@dataclass(frozen=True)
class LabelDraws:
    """Some of the sites' rows, how many each stands for, and possible classes for them all."""

    rows: Array
    probabilities: Array
    weights: Array
    draws: Iterator[Array]

    @classmethod
    def of(cls, sites: Sequence[SitePredictions], *, every_row: bool = False) -> Self:
        rng = np.random.default_rng(0)
        n_unknown = sum(np.sum(site.codes < 0) for site in sites)
        n_classes = sites[0].probabilities.shape[1]
        size = n_unknown if every_row else max(_MAX_NUMBERS // n_classes, _FEWEST_ROWS)
        size = max(min(size, n_unknown), 1)
        most = _MAX_DRAWN if every_row else _MAX_DRAWN_NUMBERS / n_classes
        count = int(np.clip(most / size, _FEWEST_DRAWS, _DRAWS))
        share = size / max(n_unknown, size)
        start = 0
        chosen = []
        weights = []
        given = []
        drawn = []
        for site in sites:
            known = np.flatnonzero(site.codes >= 0)
            others = np.flatnonzero(site.codes < 0)
            # In the order of their confidence, the sample is stratified, and the user's is lost.
            confidence = site.probabilities[others].max(axis=1).round(9)
            rows = others[np.argsort(confidence, kind="stable")]
            rows = spread_rows(rows, int(np.ceil(share * len(rows))))
            prior = site.miscalibration
            errors = draw_errors(prior, site.probabilities[known], site.codes[known], count, rng)
            chosen += [start + known, start + rows]
            weights += [np.ones(len(known)), np.full(len(rows), len(others) / max(len(rows), 1))]
            given.append(site.codes[known])
            drawn.append(
                draw_labels(
                    find_terms(prior, site.probabilities[rows]), errors, prior.blunders, rng
                )
            )
            start += len(site.codes)
        draws = (
            np.concatenate([part for pair in zip(given, each, strict=True) for part in pair])
            for each in zip(*drawn, strict=True)
        )
        rows = np.concatenate(chosen)
        probabilities = np.vstack([site.probabilities for site in sites])[rows]
        return cls(rows, probabilities, np.concatenate(weights), draws)

    def in_order(self, positions: Array) -> Self:
        """Number the sites' rows by these positions, and sort them."""
        order = np.argsort(rows := positions[self.rows])
        draws = (y_true[order] for y_true in self.draws)
        return type(self)(rows[order], self.probabilities[order], self.weights[order], draws)

    def quick_score(self, name: str, classes: Array) -> Score:
        return make_score(name, self.probabilities, self.weights, classes)

    def estimate(self, scores: Mapping[Any, Score], level: float) -> dict[Any, Estimate]:
        """Return each score's median over the draws, which it uses up, and its central interval."""
        values = np.array([[score(y_true) for score in scores.values()] for y_true in self.draws])
        return {name: _summarise(each, level) for name, each in zip(scores, values.T, strict=True)}


def _summarise(values: Array, level: float) -> Estimate:
    if np.isnan(values).all():
        return np.nan, np.nan, np.nan
    low, middle, high = np.nanquantile(values, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
    return middle, low, high


@dataclass(frozen=True)
class _Gaussian:
    mean: Array
    # The lower Cholesky factor of the precision.
    root: Array
    log_evidence: float


def fit_miscalibration(
    held_out: Array, codes: Array, weight: float, odds: Array, spread: float
) -> Miscalibration:
    """``weight`` is the total weight of the model whose predictions these are."""
    size = 2 + held_out.shape[1]
    terms = _terms(held_out, _FLOOR)
    found = _update(terms, codes, np.zeros(size), np.eye(size))
    mean = weight * found.mean + np.r_[0, 0, np.log(odds)]
    # Each half of the source tests a model of the other. Where the models have learned little
    # but noise, the two tests are much the same one.
    calibrated = np.exp(_log_probabilities(terms, found.mean))
    logs = np.log(calibrated[np.arange(len(codes)), codes])
    skill = max(np.sum(logs - np.log(np.bincount(codes)[codes] / max(len(codes), 1))), 0)
    overlap = 1 + _LITTLE_SKILL / (_LITTLE_SKILL + skill)
    covariance = overlap * weight**2 * linalg.cho_solve((found.root, True), np.eye(size))
    is_ruled_out = calibrated < _RULED_OUT / (size - 2)
    surprises = is_ruled_out[np.arange(len(codes)), codes].sum() - calibrated[is_ruled_out].sum()
    blunders = (max(surprises, 0) + 1) / (len(codes) + 2)
    return Miscalibration(
        spread * _CASES,
        _FLOOR,
        spread * _MISFIT,
        _MANY_LABELS,
        mean,
        covariance,
        odds,
        float(blunders),
    )


def find_terms(prior: Miscalibration, probabilities: Array) -> Array:
    """Return what t and a multiply."""
    before = probabilities / prior.odds
    return _terms(before / before.sum(axis=1, keepdims=True), prior.floor)


def calibrate(prior: Miscalibration, probabilities: Array) -> Array:
    """Undo the errors that the source shows."""
    errors = prior.mean + np.zeros(2 + probabilities.shape[1])
    return np.exp(_log_probabilities(find_terms(prior, probabilities), errors))


def draw_errors(
    prior: Miscalibration, probabilities: Array, codes: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draw rows (t, a, b...), given some rows' probabilities and their true classes."""
    terms = find_terms(prior, probabilities)
    is_t = np.eye(1, 2 + probabilities.shape[1])[0]
    parts = []
    for t, *deviations in prior.cases:
        # A shift's t scales the calibrated logits as a whole.
        slopes = is_t + prior.mean
        added = np.repeat([0, *deviations[1:]], [1, 1, len(is_t) - 2])
        covariance = (1 + t) ** 2 * prior.covariance + np.diag(added**2 + 1e-12)
        covariance += deviations[0] ** 2 * np.outer(slopes, slopes)
        parts.append(_update(terms, codes, (1 + t) * slopes - is_t, covariance))
    ends = count * np.cumsum(special.softmax([part.log_evidence for part in parts]))
    noises = np.split(rng.standard_normal((count, len(is_t))), ends[:-1].round().astype(int))
    errors = np.vstack(
        [
            part.mean + linalg.solve(part.root.T, noise.T).T
            for part, noise in zip(parts, noises, strict=True)
            if len(noise)
        ]
    )
    deviation = prior.misfit / np.sqrt(1 + len(codes) / prior.many_labels)
    factors = np.exp(deviation * np.random.default_rng(2).standard_normal((count, 1)))
    return errors + (factors - 1) * (errors + is_t)


def draw_labels(
    terms: Array, errors: Array, blunders: float, rng: np.random.Generator
) -> Iterator[Array]:
    """Return a class for each row, under each row of ``errors`` in turn."""
    logs, is_predicted = (np.ascontiguousarray(each.T, np.float32) for each in terms)
    # Their share is known only roughly, and may well be none.
    shares = blunders * np.random.default_rng(1).gamma(0.5, 2, len(errors))
    for share, (t, a, *biases) in zip(shares.tolist(), errors.astype(np.float32), strict=True):
        logits = (1 + t) * logs + a * is_predicted + np.array(biases)[:, None]
        odds = np.exp(logits - logits.max(axis=0))
        ends = np.cumsum(odds + share * odds.mean(axis=0), axis=0)
        yield np.sum(ends[:-1] < ends[-1] * rng.random(terms.shape[1], np.float32), axis=0)


def _terms(probabilities: Array, floor: float) -> Array:
    is_predicted = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
    return np.array([np.log(probabilities + floor / probabilities.shape[1]), is_predicted])


def _log_probabilities(terms: Array, errors: Array) -> Array:
    return special.log_softmax(terms[0] + np.tensordot(errors[:2], terms, 1) + errors[2:], 1)


def _update(terms: Array, codes: Array, means: Array, covariance: Array) -> _Gaussian:
    y_true = np.arange(terms.shape[2]) == codes[:, None]
    factor = np.linalg.cholesky(covariance)
    precision = linalg.cho_solve((factor, True), np.eye(len(means)))

    def cost(scores: Array) -> tuple[float, Array]:
        logs = _log_probabilities(terms, means + factor @ scores)
        residuals = np.exp(logs) - y_true
        gradient = np.r_[np.tensordot(terms, residuals, 2), residuals.sum(axis=0)]
        return scores @ scores / 2 - logs[y_true].sum(), scores + gradient @ factor

    if not len(codes):
        return _Gaussian(means, np.linalg.cholesky(precision), 0.0)
    found = optimize.minimize(cost, 0 * means, jac=True, method="L-BFGS-B")
    mode = means + factor @ found.x
    fitted = np.exp(_log_probabilities(terms, mode))
    centred = terms - np.sum(fitted * terms, axis=2, keepdims=True)
    mixed = np.sum(fitted * centred, axis=1)
    hessian = np.block(
        [
            [np.einsum("irc,jrc->ij", fitted * centred, centred), mixed],
            [mixed.T, np.diag(fitted.sum(axis=0)) - fitted.T @ fitted],
        ]
    )
    root = np.linalg.cholesky(hessian + precision)
    return _Gaussian(mode, root, -found.fun - np.log(np.diag(factor) * np.diag(root)).sum())
