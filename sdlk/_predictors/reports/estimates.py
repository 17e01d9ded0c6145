"""Estimate a classifier's scores on rows of which few or none have labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data.rows import spread_rows
from ..._typing import Array
from .scorers import make_score
from .truths import draw_errors, draw_truths

# The spread of the prior on the probabilities' errors, with no shift and with a certain one.
# benchmarks/studies.py chooses them.
SPREADS = 0.4, 1.0
_DRAWS = 400
# Unlabelled rows past this many probabilities are stood for by a sample.
_MAX_NUMBERS, _FEWEST_ROWS = 40_000, 1000

Estimate = tuple[float, float, float]


@dataclass(frozen=True)
class Answers:
    """One site's probabilities. ``codes`` are its rows' true classes, or -1 where unknown."""

    probabilities: Array
    codes: Array
    spread: float


def spread_for(shift: float) -> float:
    return float(np.interp(shift, (0, 1), SPREADS))


def estimate_scores(
    sites: Sequence[Answers], classes: Array, scorers: Mapping[str, Any], level: float
) -> dict[str, Estimate]:
    """Give each score's median over the possible truths, and its central interval."""
    rng, size = np.random.default_rng(0), max(_MAX_NUMBERS // len(classes), _FEWEST_ROWS)
    share = size / max(sum(np.sum(site.codes < 0) for site in sites), size)
    probabilities, weights, given, guessed = [], [], [], []
    for site in sites:
        known, others = np.flatnonzero(site.codes >= 0), np.flatnonzero(site.codes < 0)
        # In the order of their confidence, the sample is stratified, and the user's order is lost.
        others = others[np.argsort(site.probabilities[others].max(axis=1).round(9), kind="stable")]
        rows = spread_rows(others, int(np.ceil(share * len(others))))
        errors = draw_errors(site.probabilities[known], site.codes[known], site.spread, _DRAWS, rng)
        probabilities.append(site.probabilities[np.r_[known, rows]])
        weights += [np.ones(len(known)), np.full(len(rows), len(others) / max(len(rows), 1))]
        given.append(site.codes[known])
        guessed.append(draw_truths(site.probabilities[rows], errors, rng))
    arguments = np.vstack(probabilities), np.concatenate(weights), classes
    scores = [make_score(scorer, *arguments) for scorer in scorers.values()]
    values = []
    for guesses in zip(*guessed, strict=True):
        truth = np.concatenate([part for pair in zip(given, guesses, strict=True) for part in pair])
        values.append([score(truth) for score in scores])
    return {
        name: _summarise(each, level)
        for name, each in zip(scorers, np.array(values).T, strict=True)
    }


def _summarise(values: Array, level: float) -> Estimate:
    if np.isnan(values).all():
        return np.nan, np.nan, np.nan
    low, middle, high = np.nanquantile(values, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
    return middle, low, high
