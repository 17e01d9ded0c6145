"""Tell the source's rows from the target's, so that each gets the treatment that fits it.

A ridge regression tells them apart, on standardised columns and on Rahimi and Recht's random
Fourier features, which keep no training row as landmarks would. Its held-out scores calibrate it.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse, stats

from .._data.limits import SAMPLE_ROWS
from .._data.rows import Rows, spread_rows, stack
from .._data.sample import Sample
from .._data.tables import as_table
from .._shift.linear import LeaveOneOutRidge
from .._shift.moments import Moments
from .._typing import Array, Matrix

# Of each domain.
_MAX_ROWS, _FEWEST_ROWS = 1000, 5
# More columns than this are added up into so many, with random signs.
_MAX_COLUMNS, _WAVES = 256, 100
# The log likelihood ratios between which a row goes from the source's treatment to the target's.
# Half way is at prior odds of four to one for the target.
_SOURCE_TO_TARGET = -2.4, -0.4
# Target labels can show that equal rows have another y there, so a row then needs this much more
# evidence for the source.
_WITH_LABELS = 4.0
# Scores this near are one row's, whatever the rounding in earlier steps.
_SAME = 1e-6
# In a mixed target, each part has at least this share of the rows, and the new part's scores lie
# this many deviations from the source's.
_LEAST_PART, _APART = 0.05, 5


@dataclass(frozen=True)
class RandomFeatures:
    folding: Matrix
    mean: Array
    frequencies: Array

    @classmethod
    def of(cls, X: Matrix) -> Self:
        moments, rng = Moments.of(Rows(X)), np.random.RandomState(0)
        columns = np.flatnonzero(variances := moments.variances)
        factors = rng.choice([-1, 1], len(columns)) / np.sqrt(variances[columns] * len(columns))
        shape = X.shape[1], min(len(columns), _MAX_COLUMNS)
        places = columns, np.arange(len(columns)) % _MAX_COLUMNS
        folding = sparse.csr_matrix((factors, places), shape)
        return cls(folding, moments.mean, rng.standard_normal((shape[1], _WAVES // 2)))

    def __call__(self, X: Matrix) -> Array:
        if sparse.issparse(X):
            folded = (X @ self.folding).toarray() - self.mean @ self.folding
        else:
            # A gap speaks for neither domain.
            folded = np.nan_to_num(X - self.mean, copy=False) @ self.folding
        phases = folded @ self.frequencies
        return np.hstack([folded, np.c_[np.cos(phases), np.sin(phases)] * (2 / _WAVES) ** 0.5])


@dataclass(frozen=True)
class Origin:
    """Gives each row the weight, from 0 to 1, of the target's treatment."""

    features: RandomFeatures
    # Of the log likelihood ratio, the target's over the source's.
    slopes: Array
    intercept: float
    # The sorted log ratios of rows that look like the source's, and were given as the target's.
    known: Array
    # Whether the target holds rows like the source's beside others, as from two instruments.
    is_mixed: bool

    @classmethod
    def of(cls, source: Rows, target: Rows, *, has_labels: bool = False) -> Self | None:
        """Give None where the rows are too few, or cannot be told apart at all."""
        if min(len(source), len(target)) < _FEWEST_ROWS:
            return None
        parts = [rows.spread(_MAX_ROWS) for rows in (source, target)]
        features = RandomFeatures.of(X := stack(parts))
        ridge = LeaveOneOutRidge.of(features(X))
        is_target = np.arange(X.shape[0]) >= parts[0].shape[0]
        is_new = _find_new_part(ridge, is_target)
        labels = is_target if is_new is None else is_new
        slopes, intercept, scores = ridge.fit(labels)
        ours, theirs = scores[~labels], scores[labels]
        if (gap := theirs.mean() - ours.mean()) <= 0:
            return None
        # The log ratio of two normal densities of one variance.
        gain = gap / max((ours.var() + theirs.var()) / 2, 1e-4 * gap**2)
        intercept -= (ours.mean() + theirs.mean()) / 2
        found = cls(features, gain * slopes, gain * intercept, np.empty(0), is_new is not None)
        if found.is_mixed:
            return found
        if has_labels:
            found = replace(found, intercept=found.intercept + _WITH_LABELS)
        seen = target.select(spread_rows(np.arange(len(target)), SAMPLE_ROWS))
        logs = seen.map(found._log_ratios, 1, found.width)[:, 0]
        return replace(found, known=np.sort(logs[logs < _SOURCE_TO_TARGET[1]]))

    @property
    def width(self) -> int:
        return len(self.slopes)

    def __call__(self, X: Any) -> Array:
        logs = self._log_ratios(as_table(X).numbers)[:, 0]
        below, above = (np.searchsorted(self.known, logs + step) for step in (-_SAME, _SAME))
        return np.where(above > below, 1.0, np.interp(logs, _SOURCE_TO_TARGET, (0, 1)))

    def new_rows(self, target: Rows) -> Array:
        """Give the positions of the rows that get the target's treatment more than the source's."""
        return np.flatnonzero(target.map(lambda X: self(X)[:, None], 1, self.width) > 0.5)

    def _log_ratios(self, X: Matrix) -> Array:
        return (self.features(X) @ self.slopes + self.intercept)[:, None]


@dataclass(frozen=True)
class ByOrigin:
    """Mixes the source's model and a target's, row by row."""

    origin: Origin
    source: Any
    target: Any

    @property
    def width(self) -> int:
        return max(self.origin.width, self.source.width, self.target.width)

    def __call__(self, X: Any) -> Array:
        if not (weights := self.origin(X)).any():
            return self.source(X)
        answers = self.target(X)
        if len(rows := np.flatnonzero(weights < 1)):
            source = self.source(X[rows])
            answers[rows] = source + weights[rows, None] * (answers[rows] - source)
        return answers


def by_origin(origin: Origin | None, source: Any, target: Any, *, is_marked: bool) -> Any:
    """Give the model for rows that are marked as a target's, or for unmarked ones."""
    if origin is None or (is_marked and not origin.is_mixed):
        return target
    return ByOrigin(origin, source, target)


def without_old_rows(sample: Sample) -> tuple[Sample, Origin | None, float]:
    """Take a mixed target's rows out that are like the source's. Give their share of it too."""
    origin = Origin.of(*sample.unfilled, has_labels=len(sample.labelled) > 0)
    if origin is None or not origin.is_mixed:
        return sample, origin, 0.0
    new = origin.new_rows(sample.unfilled[1])
    share = 1 - sample.target_weights[new].sum() / sample.n_target
    return sample.select(np.r_[: sample.n_source, sample.n_source + new]), origin, share


def _find_new_part(ridge: LeaveOneOutRidge, is_target: Array) -> Array | None:
    """Mark the target's rows that lie clear of the source, if the others are just like it."""
    is_new, fewest = is_target, max(_FEWEST_ROWS, _LEAST_PART * is_target.sum())
    for _ in range(4):
        scores = ridge.fit(is_new)[2]
        is_new = is_target & (scores > _split_in_two(scores[is_target]))
        if min(is_new.sum(), (is_target & ~is_new).sum()) < fewest:
            return None
    ours, theirs = scores[~is_target], scores[is_new]
    # A class that is rare in the source, and common in the target, has source rows on its side.
    is_clear = theirs.mean() - ours.mean() > _APART * np.sqrt((ours.var() + theirs.var()) / 2)
    if not is_clear or np.mean(ours > (ours.mean() + theirs.mean()) / 2) > 0.002:
        return None
    is_old = is_target[~is_new]
    scores = LeaveOneOutRidge.of(ridge.rotated[~is_new]).fit(is_old)[2]
    test = stats.mannwhitneyu(scores[is_old], scores[~is_old], alternative="greater")
    return None if test.pvalue < 1e-3 else is_new


def _split_in_two(values: Array) -> float:
    """Give Otsu's threshold, which leaves the least variance on its two sides."""
    values, counts = np.sort(values), np.arange(1, len(values))
    sums = np.cumsum(values - values.mean())[:-1]
    return values[np.argmax(sums**2 / (counts * counts[::-1]))]
