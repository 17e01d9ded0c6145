"""The parts of the baseline: a smooth model and trees, a quick pair, or the user's estimator."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._data.neighbours import TIE_SLOPE, count_neighbours
from .._data.rows import spread_positions, stack
from .._data.sample import Sample
from .._data.tables import as_table
from .._kernel.features import choose_base_rank, principal_components
from .._kernel.settings import KernelSettings
from .._ops import NeighbourVote, Reweight, Scale, Steps, StoredRows, run_steps
from .._shift.linear import fit_logistic
from .._shift.priors import match_priors
from .._typing import Array
from .._utils.limits import SAMPLE_ROWS
from .gaussian_process import fit_kernel_regression, process_features
from .scaling import even_out_columns
from .settings import EnsembleSettings
from .trees import fit_trees, suits_trees
from .users_model import fit_users_model

# Fits a sample that has no target. The flag says that it is a fold, whose model may be rougher.
Learner = Callable[[Sample, bool], Steps]

# For the Gaussian process. The trees beside it learn the detail that more anchors would.
_MOST_ANCHORS = 600
# A class of fewer rows is rare to the logistic regression.
_ENOUGH_ROWS = 20
# It learns no more from a class past the larger of these: rows, and rows for each column.
_AMPLE_ROWS = 20_000
_AMPLE_ROWS_A_COLUMN = 1000
_NEIGHBOURS = 10


def choose_learners(training: Sample, settings: EnsembleSettings) -> tuple[Learner, ...]:
    """Return the baseline's one or two parts. Of two, the first is the smooth one."""
    if settings.estimator is not None:
        return (partial(fit_users_model, settings.estimator),)
    subset = _spread_subset(training, SAMPLE_ROWS)
    scaling = even_out_columns(subset)[0]
    if settings.is_quick:
        rank = choose_base_rank(training.y.n_classes)
        steps = scaling, principal_components(scaling(subset.X), rank, settings.kernel.base_rows)[0]
        return partial(_fit_after, steps, _fit_linear), partial(_fit_after, steps, _fit_neighbours)
    smooth: Learner = partial(_fit_gaussian_process, settings.kernel, scaling)
    if training.y.n_classes:
        smooth = partial(_fit_after, (scaling,), _fit_linear)
    return (smooth, fit_trees) if suits_trees(training) else (smooth,)


def class_shortfalls(training: Sample, enough: int) -> Array:
    """Return the factor by which each class falls short of so many rows, or of a mean class."""
    counts = np.bincount(training.y.values, minlength=training.y.n_classes)
    goal = min(enough, counts[counts > 0].mean())
    return np.maximum(goal / np.where(counts > 0, counts, goal), 1)


def thin_large_classes(training: Sample, most: int) -> Sample:
    """Keep at most so many rows of a class, drawn by weight. They carry all of its weight."""
    codes = training.y.values
    large = np.flatnonzero(np.bincount(codes) > most)
    if not len(large):
        return training
    weights = training.weights.copy()
    for code in large:
        totals = np.cumsum(weights[codes == code])
        step = totals[-1] / most
        weights[codes == code] = step * np.diff(np.round(totals / step), prepend=0)
    return replace(training, weights=weights).source_rows(np.flatnonzero(weights))


def _fit_after(steps: Steps, learn: Learner, training: Sample, is_fold: bool) -> Steps:
    """Put fixed steps ahead of a learner."""
    [rows] = run_steps([steps], training.table)
    return *steps, *learn(training.with_table(as_table(rows)), is_fold)


def _fit_linear(training: Sample, is_fold: bool) -> Steps:
    mean_weight = training.weights.mean()
    most = max(_AMPLE_ROWS, _AMPLE_ROWS_A_COLUMN * training.X.shape[1])
    training = thin_large_classes(training, most)
    codes = training.y.values
    weights = training.weights / mean_weight
    # The penalty would flatten a rare class's slopes, so its rows count more, but not its prior.
    boosts = class_shortfalls(training, _ENOUGH_ROWS)
    model = fit_logistic(training.X, codes, training.y.n_classes, weights * boosts[codes])
    if boosts.max() == 1:
        return (model,)
    return model, Reweight(match_priors(model(training.X), training.source_priors, weights))


def _fit_neighbours(training: Sample, is_fold: bool) -> Steps:
    n_classes = training.y.n_classes
    count = max(count_neighbours(_NEIGHBOURS, len(training), n_classes), 1)
    rows = StoredRows(training.X)
    return (NeighbourVote(rows, training.y.values, training.weights, n_classes, count, TIE_SLOPE),)


def _fit_gaussian_process(
    settings: KernelSettings, scaling: Scale, training: Sample, is_fold: bool
) -> Steps:
    divisor = 2 if is_fold else 1
    subset = _spread_subset(training, SAMPLE_ROWS // divisor)
    n_anchors = _MOST_ANCHORS // divisor
    if settings.n_anchors and not isinstance(settings.n_anchors, str):
        n_anchors = min(settings.n_anchors, n_anchors)
    scaled = replace(subset, X=scaling(subset.X))
    settings = replace(settings, n_anchors=n_anchors)
    fit = fit_kernel_regression(
        scaled, process_features(scaled, settings), subset.y.values, settings
    )
    features, gaussian = fit.steps(subset, ((scaling,), ()))
    return scaling, features.times(gaussian.means).less(-gaussian.intercept)


def _spread_subset(training: Sample, max_rows: int) -> Sample:
    """Take evenly spaced rows, as float64 and with a mean weight of 1."""
    subset = replace(training, given=None, missing=None, source_sites=None)
    subset = subset.source_rows(spread_positions(len(training), max_rows))
    return replace(subset, X=stack([subset.X]), weights=subset.weights / subset.weights.mean())
