"""The baseline: what the user would have without adapting, and its models of each half."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._data.cells import column_medians
from .._data.labels import Labels, count_priors
from .._data.rows import spread_rows
from .._data.sample import Sample
from .._ops import Average, Ensemble, Gaussian, Impute, Reweight, Scale, Steps, run_steps
from .._shift.priors import match_priors
from .._typing import Array
from .learners import Learner, class_shortfalls
from .trees import ROWS_A_LEAF

# How far the trees' weight is pulled from the source's best toward one half. What wins on the
# source is only a hint of what wins on the target.
_PULL_FOR_CLASSES = 0.5
_PULL_FOR_NUMBERS = 0.2
# Held-out rows that each fold predicts.
_SCORED_ROWS = 10_000


@dataclass(frozen=True)
class Fold:
    """A model of one half of the source, and its predictions for rows of the other."""

    model: Ensemble
    rows: Array
    predictions: Array
    # The number of that other half.
    half: int

    def of_rows(self, rows: Array) -> Self:
        """Return the fold for a training set that keeps only these rows."""
        _, held, places = np.intersect1d(self.rows, rows, return_indices=True)
        return replace(self, rows=places, predictions=self.predictions[held])


@dataclass(frozen=True)
class OutputScale:
    """A regression's outputs: their means and deviations, and the baseline's errors.

    Each array has the shape (n_outputs,). The ``variances`` are of standardised outputs.
    """

    y_mean: Array
    y_scale: Array
    variances: Array

    def standardise(self, y: Array) -> Array:
        return (y - self.y_mean) / self.y_scale

    @cached_property
    def steps(self) -> Steps:
        """Take the baseline's predictions to standardised means and variances."""
        return Scale(1 / self.y_scale, self.y_mean), Gaussian.around_inputs(self.variances)


@dataclass(frozen=True)
class Baseline:
    """A model of the source alone, with the rows and the learners that can fit it again."""

    training: Sample
    learners: tuple[Learner, ...]
    model: Ensemble
    # Empty for a source that is too small to halve.
    folds: tuple[Fold, ...]
    # The half that each training row is in.
    halves: Array
    is_users: bool
    # Where this one is restricted to some classes, the baseline of all.
    unrestricted: "Baseline | None" = None

    @classmethod
    def fit(cls, training: Sample, learners: tuple[Learner, ...], is_users: bool) -> Self:
        """Fit each learner on all rows and on each half. The held-out rows weigh the learners."""
        parts = tuple(learn(training, False) for learn in learners)
        halves = _split_in_halves(training)
        weights, folds = _fit_folds(training, halves, learners, is_users)
        return cls(training, learners, _mix(parts, weights, training), folds, halves, is_users)

    def refit(self, training: Sample, is_fold: bool = False) -> Ensemble:
        """Return the model of other rows, with the same weights for its parts."""
        parts = tuple(learn(training, is_fold) for learn in self.learners)
        return _mix(parts, self.model.pool.weights, training)

    def restricted(self, classes: Array | None) -> Self:
        """Return the baseline for a target that holds only these classes. Nothing is fitted."""
        if classes is None:
            return self
        rows = np.flatnonzero(classes[self.training.y.values])
        only = Reweight(1.0 * classes)

        def restrict(model: Ensemble) -> Ensemble:
            return replace(model, pool=replace(model.pool, last=only))

        folds = tuple(
            replace(fold, model=restrict(fold.model), predictions=only(fold.predictions))
            for fold in (each.of_rows(rows) for each in self.folds)
            if len(fold.rows)
        )
        return replace(
            self,
            training=self.training.source_rows(rows),
            model=restrict(self.model),
            folds=folds,
            halves=self.halves[rows],
            unrestricted=self,
        )

    @property
    def priors(self) -> Array:
        return self.training.source_priors

    @cached_property
    def steps(self) -> Steps:
        """The model for source rows, which may have missing values."""
        return Impute(column_medians(self.training.table.unfilled)), self.model

    @cached_property
    def held_out(self) -> tuple[Labels, Array, Array] | None:
        """Some source rows' labels and weights, and what a model that never saw them predicts."""
        if not self.folds:
            return None
        rows = np.concatenate([fold.rows for fold in self.folds])
        predictions = np.vstack([fold.predictions for fold in self.folds])
        return self.training.y[rows], self.training.weights[rows], predictions

    def held_out_at(self, positions: Array) -> tuple[Array, Array]:
        """Return which of these source rows a fold left out, and its probabilities for them."""
        _, places, rows = np.intersect1d(positions, self.training.positions, return_indices=True)
        found = [np.arange(0)]
        predictions = [np.empty((0, self.training.y.n_classes))]
        for fold in self.folds:
            is_held = self.halves[rows] == fold.half
            # As in `_fit_folds`, the user's model may refuse a category that its half lacked.
            with suppress(ValueError):
                if is_held.any():
                    predictions.append(fold.model(self.training.table[rows[is_held]]))
                    found.append(places[is_held])
        return np.concatenate(found), np.vstack(predictions)

    @cached_property
    def calibration(self) -> Reweight:
        """Takes out a skew in the user's probabilities, such as ``class_weight`` gives them."""
        n_classes = self.training.y.n_classes
        if not self.is_users or self.held_out is None:
            return Reweight(np.ones(n_classes))
        labels, weights, predictions = self.held_out
        priors = count_priors(labels.values, n_classes, weights)
        odds = match_priors(predictions, np.maximum(priors, 1e-12), weights / weights.mean())
        return Reweight(np.where(priors > 0, odds, odds[priors > 0].mean()))

    @cached_property
    def outputs(self) -> OutputScale:
        """The scale of a regression's outputs, with the held-out errors."""
        y = self.training.y.values
        varies = np.ptp(y, axis=0) > 0
        scale = np.where(varies, y.std(axis=0), 1)
        variances = varies.astype(float)
        if self.held_out is not None:
            labels, weights, predictions = self.held_out
            variances = np.average(((predictions - labels.values) / scale) ** 2, 0, weights)
        return OutputScale(y.mean(axis=0), scale, variances)


def _split_in_halves(training: Sample) -> Array:
    """Return each row's half, 0 or 1. Each has half of each class, or of each range of y."""
    _, first, groups = np.unique(training.groups, return_index=True, return_inverse=True)
    y = training.y.values.reshape(len(training), -1)[first, 0]
    order = np.lexsort((np.random.RandomState(0).permutation(len(first)), y))
    return (np.argsort(order) % 2)[groups]


def _mix(parts: tuple[Steps, ...], weights: Array, training: Sample) -> Ensemble:
    if len(parts) == 1 or not training.y.n_classes:
        return Ensemble(parts, Average(weights))
    # Trees cannot learn a class that does not fill a leaf, or weighs less than one mean row.
    priors = training.source_priors
    is_light = (priors > 0) & (priors * len(training) < 1 - 1e-9)
    is_rare = (class_shortfalls(training, ROWS_A_LEAF) > 1) | is_light
    return Ensemble(parts, Average(weights, is_rare if is_rare.any() else None))


def _fit_folds(
    training: Sample, halves: Array, learners: tuple[Learner, ...], is_users: bool
) -> tuple[Array, tuple[Fold, ...]]:
    """Return the learners' weights, which their held-out predictions decide, and the folds."""
    labels = training.y
    found = []
    for half in (0, 1):
        kept = np.flatnonzero(halves != half)
        rows = np.flatnonzero(halves == half)
        if labels.n_classes:
            # A class of one row is in only one half, where nothing can be said of it.
            rows = rows[np.isin(labels.values[rows], labels.values[kept])]
        if len(kept) < 2 or not len(rows):
            continue
        rows = spread_rows(rows, _SCORED_ROWS)
        try:
            of_half = training.source_rows(kept)
            parts = tuple(learn(of_half, True) for learn in learners)
            by_part = np.array(run_steps(parts, training.table[rows]))
        except Exception:
            if not is_users:
                raise
            # The user's model has fitted all rows, but may need them all: for its neighbours, for
            # its listed folds, or for one of each category.
            continue
        found.append((parts, rows, by_part, half))

    weights = np.full(len(learners), 1 / len(learners))
    if found and len(learners) > 1:
        _, held_out, predictions, _ = zip(*found, strict=True)
        weights = _weigh_parts(training, np.concatenate(held_out), np.concatenate(predictions, 1))
    folds = tuple(
        Fold(Ensemble(parts, Average(weights)), rows, np.tensordot(weights, by_part, 1), half)
        for parts, rows, by_part, half in found
    )
    return weights, folds


def _weigh_parts(training: Sample, rows: Array, predictions: Array) -> Array:
    """Mix the smooth model and the trees by their held-out log loss, or squared error."""
    smooth, trees = predictions
    labels = training.y[rows]
    candidates = np.linspace(0, 1, 21)
    if labels.n_classes:
        smooth, trees = (each[np.arange(len(rows)), labels.values] for each in (smooth, trees))
        losses = [-np.log(smooth + weight * (trees - smooth) + 1e-4) for weight in candidates]
    else:
        scale = np.where(np.ptp(labels.values, axis=0) > 0, labels.values.std(axis=0), np.inf)
        errors = [(smooth + w * (trees - smooth) - labels.values) / scale for w in candidates]
        losses = [np.sum(each**2, axis=1) for each in errors]
    best = candidates[np.argmin(np.average(losses, 1, training.weights[rows]).round(9))]
    weight = best + (_PULL_FOR_CLASSES if labels.n_classes else _PULL_FOR_NUMBERS) * (0.5 - best)
    return np.array([1 - weight, weight])
