"""Fit the baseline, and its folds: the user's estimator, or a smooth model mixed with trees."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..._data.gaps import column_medians
from ..._data.limits import SAMPLE_ROWS
from ..._data.rows import spread_rows
from ..._data.tables import as_table
from ..._kernel.features import base_components, choose_base_rank
from ..._kernel.fixed import fit_kernel
from ..._kernel.settings import KernelSettings
from ..._ops import Average, Ensemble, Gaussian, Impute, Reweight, Scale, Steps, run_steps
from ..._shift.linear import fit_logistic
from ..._shift.shares import match_priors
from ..._typing import Array
from ..columns import even_out_columns
from ..gp_regression import fit_kernel_regression
from .neighbours import fit_neighbours
from .training import TrainingSet
from .trees import ROWS_A_LEAF, fit_trees, suits_trees
from .users_model import fit_users_model

# Fits some rows. The flag says that they are a fold, whose model may be rougher.
Learner = Callable[[TrainingSet, bool], Steps]

# How far the trees' weight is pulled from the source's best toward one half. What wins on the
# source is only a hint of what wins on the target.
_PULL_FOR_CLASSES, _PULL_FOR_NUMBERS = 0.5, 0.2
_SCORED_ROWS = 20_000
# For the Gaussian process. The trees beside it learn the detail that more anchors would.
_MOST_ANCHORS = 600
# A class of fewer rows is rare to the logistic regression.
_ENOUGH_ROWS = 20
# It learns no more from a class past the larger of these: rows, and rows for each column.
_AMPLE_ROWS, _AMPLE_ROWS_A_COLUMN = 20_000, 1000


@dataclass(frozen=True)
class Fold:
    """A model of one half of the source, and its predictions for rows of the other."""

    model: Ensemble
    rows: Array
    predictions: Array
    # The number of that other half.
    half: int

    def of_rows(self, rows: Array) -> Self:
        """Give the fold for a training set that keeps only these rows."""
        _, held, places = np.intersect1d(self.rows, rows, return_indices=True)
        return replace(self, rows=places, predictions=self.predictions[held])


@dataclass(frozen=True)
class Baseline:
    training: TrainingSet
    learners: tuple[Learner, ...]
    model: Ensemble
    # Empty for a source that is too small to halve.
    folds: tuple[Fold, ...]
    # The half that each training row is in.
    halves: Array
    is_users: bool
    # Where this one is restricted to some classes, the baseline of all.
    unrestricted: "Baseline | None" = None

    @cached_property
    def steps(self) -> Steps:
        """The model for source rows, which may have gaps."""
        return Impute(column_medians(self.training.rows.unfilled)), self.model

    def relearn(self, training: TrainingSet) -> Self:
        return self.learn(training, self.learners, self.is_users)

    @classmethod
    def learn(cls, training: TrainingSet, learners: tuple[Learner, ...], is_users: bool) -> Self:
        parts = tuple(learn(training, False) for learn in learners)
        halves = training.halves()
        weights, folds = _fit_folds(training, halves, learners, is_users)
        return cls(
            training, learners, _mix(parts, weights, training), tuple(folds), halves, is_users
        )

    def restricted(self, classes: Array | None) -> Self:
        """Give the baseline for a target that holds only the marked classes. Nothing is fitted."""
        if classes is None:
            return self
        rows, only = np.flatnonzero(classes[self.training.labels.values]), Reweight(1.0 * classes)

        def restrict(model: Ensemble) -> Ensemble:
            return replace(model, pool=replace(model.pool, last=only))

        folds = tuple(
            replace(fold, model=restrict(fold.model), predictions=only(fold.predictions))
            for fold in (each.of_rows(rows) for each in self.folds)
            if len(fold.rows)
        )
        return replace(
            self,
            training=self.training[rows],
            model=restrict(self.model),
            folds=folds,
            halves=self.halves[rows],
            unrestricted=self,
        )

    def refit(self, training: TrainingSet, is_fold: bool = False) -> Ensemble:
        """Fit on other rows, and keep the weights of the parts."""
        parts = tuple(learn(training, is_fold) for learn in self.learners)
        return _mix(parts, self.model.pool.weights, training)

    def held_out(self) -> tuple[TrainingSet, Array] | None:
        """Give source rows, and what a model that never saw them predicts."""
        if not self.folds:
            return None
        rows = np.concatenate([fold.rows for fold in self.folds])
        return self.training[rows], np.vstack([fold.predictions for fold in self.folds])

    @cached_property
    def calibration(self) -> Reweight:
        """Takes out a skew in the user's probabilities, such as ``class_weight`` gives them."""
        if not self.is_users or (found := self.held_out()) is None:
            return Reweight(np.ones(self.training.labels.n_classes))
        rows, predictions = found
        shares = np.maximum(rows.shares, 1e-12)
        odds = match_priors(predictions, shares, rows.weights / rows.weights.mean())
        return Reweight(np.where(rows.shares > 0, odds, odds[rows.shares > 0].mean()))

    def held_out_at(self, positions: Array) -> tuple[Array, Array]:
        """Say which of these source rows a fold left out, and give its answers for them."""
        _, places, rows = np.intersect1d(positions, self.training.positions, return_indices=True)
        halves = self.halves[rows]
        found, answers = [np.arange(0)], [np.empty((0, self.training.labels.n_classes))]
        for fold in self.folds:
            # As in `_fit_folds`, the user's model may refuse a category that its half lacked.
            with suppress(ValueError):
                if (is_held := halves == fold.half).any():
                    answers.append(fold.model(self.training.rows[rows[is_held]]))
                    found.append(places[is_held])
        return np.concatenate(found), np.vstack(answers)


def choose_learners(
    training: TrainingSet, estimator: Any, settings: KernelSettings
) -> tuple[Learner, ...]:
    if estimator is not None:
        return (partial(fit_users_model, estimator),)
    columns = even_out_columns(training.as_sample(SAMPLE_ROWS))[0]
    smooth: Learner = partial(_fit_process, settings, columns)
    if training.labels.n_classes:
        smooth = partial(_after, (columns,), _fit_linear)
    return smooth, *([fit_trees] if suits_trees(training) else [])


def quick_learners(training: TrainingSet) -> tuple[Learner, ...]:
    """A logistic regression and nearest neighbours, on the leading components."""
    sample = training.as_sample(SAMPLE_ROWS)
    columns = even_out_columns(sample)[0]
    X = columns(sample.X)
    linear = fit_kernel("", "linear", None, X, centre_linear=True)
    steps = columns, base_components(linear, X, choose_base_rank(training.labels.n_classes))[0]
    return tuple(partial(_after, steps, each) for each in (_fit_linear, fit_neighbours))


def _after(steps: Steps, learn: Learner, training: TrainingSet, is_fold: bool) -> Steps:
    rows = as_table(run_steps([steps], training.rows)[0])
    return *steps, *learn(replace(training, rows=rows), is_fold)


def _fit_linear(training: TrainingSet, is_fold: bool) -> Steps:
    usual = training.weights.mean()
    training = training.thinned(max(_AMPLE_ROWS, _AMPLE_ROWS_A_COLUMN * training.rows.shape[1]))
    X, labels, weights = training.rows.numbers, training.labels, training.weights / usual
    # The penalty would flatten a rare class's slopes, so its rows count more, but not its share.
    boosts = _find_shortfalls(training, _ENOUGH_ROWS)
    model = fit_logistic(X, labels.values, labels.n_classes, weights * boosts[labels.values])
    if boosts.max() == 1:
        return (model,)
    return model, Reweight(match_priors(model(X), training.shares, weights))


def _find_shortfalls(training: TrainingSet, enough: int) -> Array:
    """Say by what factor each class falls short of so many rows, or of an average class."""
    counts = np.bincount(training.labels.values, minlength=training.labels.n_classes)
    goal = min(enough, counts[counts > 0].mean())
    return np.maximum(goal / np.where(counts > 0, counts, goal), 1)


def _mix(parts: tuple[Steps, ...], weights: Array, training: TrainingSet) -> Ensemble:
    if len(parts) == 1 or not training.labels.n_classes:
        return Ensemble(parts, Average(weights))
    # Trees cannot learn a class that does not fill a leaf, or weighs less than one mean row.
    is_light = (training.shares > 0) & (training.shares * len(training) < 1 - 1e-9)
    rare = (_find_shortfalls(training, ROWS_A_LEAF) > 1) | is_light
    return Ensemble(parts, Average(weights, rare if rare.any() else None))


def _fit_process(
    settings: KernelSettings, columns: Scale, training: TrainingSet, is_fold: bool
) -> Steps:
    given = training.as_sample(SAMPLE_ROWS // (1 + is_fold))
    most = _MOST_ANCHORS // (1 + is_fold)
    asked = most if isinstance(settings.n_anchors, str) else settings.n_anchors or most
    settings = replace(settings, n_anchors=min(asked, most))
    sample, targets = replace(given, X=columns(given.X)), training.labels.values[given.positions]
    fit = fit_kernel_regression(sample, targets, settings)
    features, gaussian = fit.steps(given, ((columns,), ()))
    return columns, features.times(gaussian.means).less(-gaussian.intercept)


def _fit_folds(
    training: TrainingSet, halves: Array, learners: tuple[Learner, ...], is_users: bool
) -> tuple[Array, list[Fold]]:
    """Give the weights of the learners too, which their held-out predictions decide."""
    labels, found = training.labels, []
    for half in (0, 1):
        kept, rows = np.flatnonzero(halves != half), np.flatnonzero(halves == half)
        if labels.n_classes:
            # A class of one row is in only one half, where nothing can be said of it.
            rows = rows[np.isin(labels.values[rows], labels.values[kept])]
        if len(kept) < 2 or not len(rows):
            continue
        rows = spread_rows(rows, _SCORED_ROWS // 2)
        try:
            parts = tuple(learn(training[kept], True) for learn in learners)
            by_part = np.array(run_steps(parts, training.rows[rows]))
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
        weights = _weigh_trees(training, np.concatenate(held_out), np.concatenate(predictions, 1))
    return weights, [
        Fold(Ensemble(parts, Average(weights)), rows, np.tensordot(weights, by_part, 1), half)
        for parts, rows, by_part, half in found
    ]


def _weigh_trees(training: TrainingSet, rows: Array, predictions: Array) -> Array:
    """Mix the smooth model and the trees by their out-of-fold log loss, or squared error."""
    smooth, trees = predictions
    labels, shares = training.labels[rows], np.linspace(0, 1, 21)
    if labels.n_classes:
        smooth, trees = (each[np.arange(len(rows)), labels.values] for each in (smooth, trees))
        losses = [-np.log(smooth + share * (trees - smooth) + 1e-4) for share in shares]
    else:
        scale = np.where(np.ptp(labels.values, axis=0) > 0, labels.values.std(axis=0), np.inf)
        errors = [(smooth + share * (trees - smooth) - labels.values) / scale for share in shares]
        losses = [np.sum(each**2, axis=1) for each in errors]
    best = shares[np.argmin(np.average(losses, 1, training.weights[rows]).round(9))]
    share = best + (_PULL_FOR_CLASSES if labels.n_classes else _PULL_FOR_NUMBERS) * (0.5 - best)
    return np.array([1 - share, share])


@dataclass(frozen=True)
class WithErrors:
    """Standardise predicted outputs, and add their variances."""

    y_mean: Array
    y_scale: Array
    variances: Array

    @classmethod
    def of(cls, baseline: Baseline) -> Self:
        y = baseline.training.labels.values
        varies = np.ptp(y, axis=0) > 0
        scale, variances = np.where(varies, y.std(axis=0), 1), varies.astype(float)
        if (held_out := baseline.held_out()) is not None:
            rows, predictions = held_out
            variances = np.average(
                ((predictions - rows.labels.values) / scale) ** 2, 0, rows.weights
            )
        return cls(y.mean(axis=0), scale, variances)

    @cached_property
    def steps(self) -> Steps:
        return Scale(1 / self.y_scale, self.y_mean), Gaussian.around_inputs(self.variances)
