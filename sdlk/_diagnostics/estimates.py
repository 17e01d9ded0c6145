"""Estimate a classifier's scores on rows of which few or none have labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.rows import spread_rows
from .._ops import Miscalibration
from .._typing import Array
from .scorers import Score, make_score
from .truths import draw_errors, draw_labels, find_terms

_DRAWS = 400
# Unlabelled rows past this many probabilities are stood for by a sample.
_MAX_NUMBERS, _FEWEST_ROWS = 40_000, 1000
# The draws are fewer past this many rows in all of them, or this many probabilities.
_MAX_DRAWN, _MAX_DRAWN_NUMBERS, _FEWEST_DRAWS = 4_000_000, 40_000_000, 60

Estimate = tuple[float, float, float]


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
        rng, n_unknown = np.random.default_rng(0), sum(np.sum(site.codes < 0) for site in sites)
        n_classes = sites[0].probabilities.shape[1]
        size = n_unknown if every_row else max(_MAX_NUMBERS // n_classes, _FEWEST_ROWS)
        size = max(min(size, n_unknown), 1)
        most = _MAX_DRAWN if every_row else _MAX_DRAWN_NUMBERS / n_classes
        count = int(np.clip(most / size, _FEWEST_DRAWS, _DRAWS))
        share, start = size / max(n_unknown, size), 0
        chosen, weights, given, guessed = [], [], [], []
        for site in sites:
            known, others = np.flatnonzero(site.codes >= 0), np.flatnonzero(site.codes < 0)
            # In the order of their confidence, the sample is stratified, and the user's is lost.
            confidence = site.probabilities[others].max(axis=1).round(9)
            rows = others[np.argsort(confidence, kind="stable")]
            rows, prior = spread_rows(rows, int(np.ceil(share * len(rows)))), site.miscalibration
            errors = draw_errors(prior, site.probabilities[known], site.codes[known], count, rng)
            chosen += [start + known, start + rows]
            weights += [np.ones(len(known)), np.full(len(rows), len(others) / max(len(rows), 1))]
            given.append(site.codes[known])
            guessed.append(
                draw_labels(
                    find_terms(prior, site.probabilities[rows]), errors, prior.blunders, rng
                )
            )
            start += len(site.codes)
        draws = (
            np.concatenate([part for pair in zip(given, each, strict=True) for part in pair])
            for each in zip(*guessed, strict=True)
        )
        rows = np.concatenate(chosen)
        probabilities = np.vstack([site.probabilities for site in sites])[rows]
        return cls(rows, probabilities, np.concatenate(weights), draws)

    def in_order(self, positions: Array) -> Self:
        """Number the sites' rows by these positions, and sort them."""
        order = np.argsort(rows := positions[self.rows])
        draws = (truth[order] for truth in self.draws)
        return type(self)(rows[order], self.probabilities[order], self.weights[order], draws)

    def quick_score(self, name: str, classes: Array) -> Score:
        return make_score(name, self.probabilities, self.weights, classes)

    def estimate(self, scores: Mapping[Any, Score], level: float) -> dict[Any, Estimate]:
        """Give each score's median over the draws, which it uses up, and its central interval."""
        values = np.array([[score(truth) for score in scores.values()] for truth in self.draws])
        return {name: _summarise(each, level) for name, each in zip(scores, values.T, strict=True)}


def _summarise(values: Array, level: float) -> Estimate:
    if np.isnan(values).all():
        return np.nan, np.nan, np.nan
    low, middle, high = np.nanquantile(values, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
    return middle, low, high
