"""What a few target labels teach: the members' weights, and a regression's offset and gain."""

from itertools import product

import numpy as np
from scipy import special

from .._data.label_checks import other_scale
from .._ops import Blend, Correction, Ensemble, Steps
from .._typing import Array
from .._utils.warn import warn
from .task import Task

# The priors that are weighed, all in units of y's variance: the variances of the target's own
# offset and of its gain, and how likely the pair is. The last ones allow for other units.
_PRIORS = [(0, 0, 0.4), (0.03, 0.01, 0.3), (0.3, 0.1, 0.2), (3, 1, 0.1)]
_PRIORS += [(offset, gain, 1e-3) for offset in (1e2, 1e4, 1e8, 1e16) for gain in (0, 1)]
# Variances of further noise on the target's rows.
_MISFITS = 0.0, 0.1, 0.3, 1.0
# The weights that the statistics give count as this many labelled rows.
_PRIOR_ROWS = 3.0
_EM_STEPS = 50
# A regression's baseline is fitted again from so many labels on, and tested in as many folds.
_REFIT_FOLDS = 5
# The refitted baseline's log odds against the corrected ensemble, before any label.
_REFIT_ODDS = -1.0
_MIN_REFIT_WEIGHT = 0.05


def stack_members(prior: Array, likelihoods: Array) -> Array:
    """Return the mixture that best explains the labels, by EM under a Dirichlet ``prior``."""
    weights = prior
    for _ in range(_EM_STEPS):
        counts = weights * (likelihoods @ (1 / (weights @ likelihoods))) + _PRIOR_ROWS * prior
        weights = counts / counts.sum()
    return weights


def fit_correction(
    predicted: Array, variances: Array, y_true: Array, offset_variance: Array | float
) -> Correction:
    """Average Bayesian regressions of the labelled rows' errors on 1 and the prediction."""
    n_outputs = y_true.shape[1]
    means = np.zeros((n_outputs, 2))
    covariances = np.zeros((n_outputs, 2, 2))
    misfits = np.zeros(n_outputs)
    covariances[:, 0, 0] = offset_variance
    for output in np.flatnonzero(~np.isnan(y_true).all(axis=0)):
        rows = np.flatnonzero(~np.isnan(y_true[:, output]))
        terms = np.c_[np.ones(len(rows)), predicted[rows, output]]
        errors = y_true[rows, output] - predicted[rows, output]
        trials = []
        for (offset, gain, chance), misfit in product(_PRIORS, _MISFITS):
            prior = np.array([covariances[output, 0, 0] + offset, gain]) + 1e-12
            noise = variances[rows, output] + misfit + 1e-12
            covariance = np.linalg.inv(np.diag(1 / prior) + terms.T @ (terms / noise[:, None]))
            mean = covariance @ terms.T @ (errors / noise)
            cost = errors @ ((errors - terms @ mean) / noise) + np.log(noise).sum()
            cost += np.log(prior).sum() - np.linalg.slogdet(covariance)[1]
            trials.append((np.log(chance) - cost / 2, mean, covariance, misfit))
        evidence, *moments = zip(*trials, strict=True)
        mean, within, misfits[output] = (
            np.tensordot(special.softmax(evidence), each, 1) for each in moments
        )
        differences = np.array(moments[0]) - mean
        means[output] = mean
        covariances[output] = within + differences.T * special.softmax(evidence) @ differences
    return Correction(means, covariances, misfits)


def blend_with_refit(model: Ensemble, task: Task, corrected: Array) -> Ensemble:
    """Blend in the baseline that has learned the labelled rows, as far as it predicts them better.

    That mends what an offset and a gain cannot. ``corrected`` are the model's standardised means
    for those rows.
    """
    # The baseline learns all outputs at once.
    complete = np.flatnonzero(~np.isnan(task.sample.y_target.values).any(axis=1))
    labels = task.sample.y_target[complete]
    count = len(labels.values)
    if count < _REFIT_FOLDS:
        return model
    baseline = task.baseline
    rows = task.labelled_rows[complete]
    y_true = baseline.outputs.standardise(labels.values)
    folds = np.argsort(np.argsort(y_true[:, 0])) % _REFIT_FOLDS
    held_out = np.empty_like(y_true)
    for fold in range(_REFIT_FOLDS):
        kept = np.flatnonzero(folds != fold)
        held = np.flatnonzero(folds == fold)
        training = baseline.training.with_added_rows(rows[kept], labels[kept], 1.0)
        held_out[held] = baseline.refit(training, is_fold=True)(rows[held])

    errors = np.mean((baseline.outputs.standardise(held_out) - y_true) ** 2, axis=0) + 1e-12
    # The correction has fitted two numbers to these rows, which Akaike's factor allows for.
    others = np.mean((corrected[complete] - y_true) ** 2, axis=0) * (count + 2) / (count - 2)
    weights = special.expit(_REFIT_ODDS + count / 2 * np.log((others + 1e-12) / errors))
    if weights.max() < _MIN_REFIT_WEIGHT:
        return model
    refitted = baseline.refit(baseline.training.with_added_rows(rows, labels, 1.0))
    deviations = baseline.outputs.y_scale * np.sqrt(np.maximum(errors, baseline.outputs.variances))
    steps: Steps = *task.first_steps, *task.blanking, refitted
    return Ensemble(((model,), steps), Blend(weights, deviations))


def check_label_gain(means: Array, variances: Array, y_true: Array) -> None:
    """Refuse or warn of labels that follow precise predictions with a very different slope."""
    for output in np.flatnonzero(np.sum(~np.isnan(y_true), axis=0) >= 4):
        rows = ~np.isnan(y_true[:, output])
        mean, variance, y = (each[rows, output] for each in (means, variances, y_true))
        is_precise = mean.var() > variance.mean() and y.std() > 0
        gain = y.std() / mean.std() if is_precise and np.corrcoef(mean, y)[0, 1] > 0.9 else 1
        message = other_scale(f"it changes {gain:.2g} times as fast as the source predicts")
        if not 0.1 < gain < 10:
            raise ValueError(message)
        if not 0.4 < gain < 2.5:
            warn(message)
            return
