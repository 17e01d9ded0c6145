"""Test whether the target differs from the source by more than chance.

Each test takes both domains' rows, and a ``contrast``: weights that give the source's mean less
the target's. Its p-value is under the hypothesis that the rows were dealt out at random.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from .._data.matrices import column_moments
from .._data.rows import spread_rows
from .._data.sample import Sample
from .._typing import Array, Matrix
from .linear import LeaveOneOutRidge

# A shift is ruled out above the first p-value, and certain below the second. p is the smallest of
# three tests', so with no shift about one task in fifteen falls below 0.03.
_NONE_TO_FULL = (0.03, 0.001)
# Held-out scores are not independent, so the test on them counts only where it is this much surer.
_HELD_OUT_MARGIN = 30
_RIDGE_ROWS = 1000


@dataclass(frozen=True)
class FoldPredictions:
    """By fold of the baseline, its predictions for held-out source rows and for some target rows.

    The other fields run through the folds' rows in turn.
    """

    source: list[Array]
    target: list[Array]
    y: Array
    source_weights: Array
    target_weights: Array

    @property
    def fall_in_confidence(self) -> float:
        """How much lower the likeliest class's mean probability is in the target."""
        pairs = zip(self.source, self.target, strict=True)
        return float(np.mean([a.max(axis=1).mean() - b.max(axis=1).mean() for a, b in pairs]))


@dataclass(frozen=True)
class TwoSampleTest:
    """Compares the domains' features, a domain classifier's scores and the baseline's outputs."""

    sample: Sample
    # Each of the sample's rows' linear and nonlinear features, centred, and their covariance.
    features: Array
    covariance: Array
    # Some of its rows, and a ridge regression's held-out score that each is the target's.
    scored: Sample
    scores: Array
    folds: FoldPredictions | None

    @classmethod
    def of(
        cls, sample: Sample, components: Array, nonlinear: Array, folds: FoldPredictions | None
    ) -> Self:
        parts = np.split(np.arange(len(sample)), [sample.n_source])
        rows = np.concatenate([spread_rows(part, _RIDGE_ROWS) for part in parts])
        scores = LeaveOneOutRidge.of(components[rows]).fit(rows >= sample.n_source)[2]
        features = np.hstack([components, nonlinear])
        features -= features.mean(axis=0)
        covariance = features.T @ features / len(features)
        return cls(sample, features, covariance, sample.select(rows), scores, folds)

    def confidence(self, priors: Array | None = None, *, by_predictions: bool = True) -> float:
        """Return, from 0 to 1, how sure it is that the domains differ."""
        return confidence_of(self.p_value(priors, by_predictions=by_predictions))

    def p_value(self, priors: Array | None = None, *, by_predictions: bool = True) -> float:
        """Return the smallest p-value. With ``priors``, the source is first reweighted to those."""
        odds = None if priors is None else priors / np.maximum(self.sample.source_priors, 1e-12)
        contrast = self.sample.mean_difference(odds)
        return min(
            self._mmd_p_value(contrast),
            column_means_p_value(self.sample.X, contrast),
            self._classifier_p_value(odds),
            self._predictions_p_value(odds) if by_predictions else 1.0,
        )

    def _mmd_p_value(self, contrast: Array) -> float:
        """Test the squared MMD, by Satterthwaite's chi-squared approximation."""
        covariance = self.covariance * (contrast @ contrast)
        mean = np.trace(covariance)
        if mean <= 0:
            return 1.0
        scale = np.vdot(covariance, covariance) / mean
        return float(special.chdtrc(mean / scale, np.sum((contrast @ self.features) ** 2) / scale))

    def _classifier_p_value(self, odds: Array | None) -> float:
        """See a shift in a direction where the rows hardly vary, which no column's mean shows."""
        contrast = self.scored.mean_difference(odds)
        # Where there is nothing to learn, held-out scores point the wrong way.
        if contrast @ self.scores >= 0:
            return 1.0
        return _HELD_OUT_MARGIN * column_means_p_value(self.scores[:, None], contrast)

    def _predictions_p_value(self, odds: Array | None) -> float:
        folds = self.folds
        if folds is None:
            return 1.0
        weights = folds.source_weights
        if odds is not None:
            weights = weights * (odds[folds.y] + 1e-12)
        # Confidence falls where rows have moved in a way that no mean shows.
        source = [np.c_[each, each.max(axis=1)] for each in folds.source]
        target = [np.c_[each, each.max(axis=1)] for each in folds.target]
        centres = [each.mean(axis=0) for each in source]
        rows = [each - centre for each, centre in zip(source + target, 2 * centres, strict=True)]
        contrast = np.r_[
            weights / weights.sum(), -folds.target_weights / folds.target_weights.sum()
        ]
        return column_means_p_value(np.vstack(rows), contrast)


def confidence_of(p_value: float) -> float:
    return float(np.interp(-np.log(p_value + 1e-300), -np.log(_NONE_TO_FULL), (0, 1)))


def column_means_p_value(X: Matrix, contrast: Array) -> float:
    """Test each column's mean, with Bonferroni's correction."""
    variances = column_moments(X)[1]
    if not (varies := variances > 0).any():
        return 1.0
    z = np.abs(contrast @ X)[varies] / np.sqrt(variances[varies] * (contrast @ contrast))
    return float(min(2 * len(z) * special.ndtr(-z.max()), 1))
