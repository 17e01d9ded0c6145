"""Measure how a target differs from its source. This runs once, before any member is fitted.

Nothing here reads a target label.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse, stats

from .._data.matrices import column_moments
from .._data.rows import Rows, as_float, spread_rows
from .._kernel.features import KernelFeatures, choose_base_rank, principal_components
from .._kernel.learning import compute_features
from .._ops import Affine, Steps, run_steps
from .._shift.distance import log_chamfer_distance, log_distance_ratio, mahalanobis_distance
from .._shift.drift import certainty_of_drift
from .._shift.moments import count_distinct_values, site_moments
from .._shift.priors import adjusted_count, priors_by_em
from .._shift.scaling import MAX_DENSE_COLUMNS, align_source_sites, scale_each_domain
from .._shift.two_sample import FoldPredictions, TwoSampleTest
from .._typing import Array
from .baseline import Baseline
from .target_columns import affine_in_both_units
from .task import Predictions, Task

# By name. The members' weights are a function of these.
Statistics = dict[str, float]

# Source rows a class. With the first, some mix of the classes explains any shift, and the
# baseline's probabilities are too flat for EM. From the second on, the priors are trusted.
_FEW_TO_ENOUGH = (2, 10)
# EM's estimate is held within this many standard errors of the adjusted count.
_NEAR_COUNT = 0.5
# A larger p-value is no better a fit.
_GOOD_FIT = 0.2
# Chance gives a drift map a gain of about this size.
_FAINT_GAIN = 0.1
# Rows of each domain, and columns, that distances are measured on.
_COMPARED = 1000


@dataclass(frozen=True)
class KernelView:
    """The sample under a kernel, on the rows as given or on each domain scaled by itself."""

    features: KernelFeatures
    # Take further prepared target rows to the kernel.
    steps: Steps
    # Took each domain of the unscaled sample there. None for features that a pupil has lent.
    scalings: tuple[Steps, Steps] | None

    @classmethod
    def of(cls, task: Task, *, scales_domains: bool) -> Self:
        sample = task.sample
        for_source: Steps = (task.scaling,)
        for_target: Steps = (task.scaling,)
        if scales_domains:
            sample, ours, theirs = scale_each_domain(sample, task.encoding.measured, gains=True)
            for_source += (ours,)
            for_target += (theirs,)
        base_rank = choose_base_rank(task.n_classes)
        features = compute_features(sample, task.settings.kernel, base_rank=base_rank)
        return cls(features, (task.clip, *for_target), (for_source, for_target))


@dataclass(frozen=True)
class ClassPriors:
    """The target's class priors, estimated as if nothing else had changed."""

    # Both of shape (n_classes,).
    estimate: Array
    errors: Array
    # From 0 to 1: whether the source has the rows to estimate and test them.
    trust: float
    # Of the target against the source with these priors. It is 1 where there is no shift.
    p_value: float


@dataclass(frozen=True)
class Shift:
    """All that the two domains show of their difference."""

    test: TwoSampleTest
    # From 0 to 1: how sure it is that there is any shift.
    confidence: float
    # The sample's leading principal components, of unit total variance.
    components: Array
    # Log of how much further from the source a target row is than a source row, squared.
    log_distance: float
    # Marks the columns that may be mapped on to the source.
    drifting: Array
    # The baseline on the target as it is, and on the mapped target, or why that cannot be had.
    unadapted: Predictions
    mapped: Predictions | str
    statistics: Statistics

    # For classes.
    view: KernelView | None = None
    priors: ClassPriors | None = None
    # For numbers: the Mahalanobis distance between the means, and how sure that makes a drift.
    mean_distance: float = 0.0
    drift_certainty: float = 0.0


def measure_shift(task: Task, features: KernelFeatures | None = None) -> Shift:
    """Test for a shift, and describe it. ``features`` are the unscaled sample's, if at hand."""
    task = task.with_labels(np.arange(0))
    sample = task.sample
    view = None
    if task.n_classes:
        if features is not None and np.all(task.scaling.factors == 1):
            view = KernelView(features, (), None)
        else:
            view = KernelView.of(task, scales_domains=False)
        components = view.features.base_features
        nonlinear = view.features.reduced
    else:
        components = principal_components(sample.X)[1]
        # Absolute values show a change of spread, as the kernel's features do for classes.
        nonlinear = np.abs(components)

    folds = _predict_by_folds(task)
    test = TwoSampleTest.of(sample, components, nonlinear, folds)
    shift = Shift(
        test=test,
        confidence=test.confidence(),
        components=components,
        log_distance=log_distance_ratio(components, sample.groups),
        drifting=_find_drifting_columns(task),
        unadapted=task.unadapted,
        mapped="there is no sign of a drift",
        statistics={},
        view=view,
    )
    if task.n_classes:
        return _describe_for_classes(task, shift, folds)
    return _describe_for_numbers(task, shift)


def _describe_for_classes(task: Task, shift: Shift, folds: FoldPredictions | None) -> Shift:
    estimate, errors = _estimate_priors(task, folds)
    rows_a_class = task.sample.n_source / np.count_nonzero(task.sample.source_priors)
    trust = float(np.interp(rows_a_class, _FEW_TO_ENOUGH, (0, 1)))
    p_value = shift.test.p_value(estimate) if shift.confidence else 1.0
    shift = replace(shift, priors=ClassPriors(estimate, errors, trust, p_value))
    if not (shift.confidence or task.settings.has_drift):
        return shift

    drift_map = _fit_drift_map(task, shift.drifting)
    aligned = _align_sites(task, drift_map)
    if task.settings.has_drift is not False:
        shift = replace(shift, mapped=_predict_mapped(task, drift_map, aligned))
    gain, left = _judge_drift_map(task, shift, drift_map, aligned)
    undone = max(gain, 0) / (max(gain, 0) + left + _FAINT_GAIN)
    # What describes the source is of all its classes, whichever the target holds.
    baseline = task.baseline.unrestricted or task.baseline
    # Rényi's entropy of order 1/2: the log of the number of classes, in which a rare one counts
    # only in part. A plain count would let one mistyped label change all the weights.
    log_classes = 2 * np.log(np.sqrt(baseline.priors).sum())
    statistics = {
        "gain from map": gain,
        # Near 1 only if the map has undone nearly all of a clear shift in most columns.
        "undone by map": _breadth_of_drift(task, drift_map) * undone**3,
        "label shift": trust * np.sqrt(min(p_value, _GOOD_FIT)),
        "skill": _skill(baseline),
        # The entropy of the source's classes, over the most that they could have.
        "balance": stats.entropy(baseline.priors) / max(log_classes, 1e-12),
        "classes": log_classes,
        "fall in confidence": 0.0 if folds is None else folds.fall_in_confidence,
        "distance": np.clip(shift.log_distance, -1, 4),
    }
    return replace(shift, statistics=statistics)


def _describe_for_numbers(task: Task, shift: Shift) -> Shift:
    sample = task.sample
    variances = column_moments(sample.source)[1] * shift.drifting
    columns = np.argsort(-variances, kind="stable")[: min(np.count_nonzero(variances), _COMPARED)]
    distance = 0.0
    if len(columns):
        X = as_float(sample.X[:, columns], keep_sparse=False)
        distance = mahalanobis_distance(X[: sample.n_source], X[sample.n_source :])
    drift_map = _fit_drift_map(task, shift.drifting)
    statistics = {
        "mean distance": np.log(max(distance, 1)),
        "distance": np.clip(shift.log_distance, -1, 4),
    }
    return replace(
        shift,
        mapped=_predict_mapped(task, drift_map, _align_sites(task, drift_map)),
        statistics=statistics,
        mean_distance=distance,
        drift_certainty=certainty_of_drift(sample, task.encoding.measured, distance),
    )


def _predict_by_folds(task: Task) -> FoldPredictions | None:
    """Deal the target's rows out to the baseline's folds, which have not seen their source rows."""
    n_folds = len(task.baseline.folds)
    folds = task.baseline.folds[: task.sample.n_target]
    if not folds:
        return None
    dealt = [np.arange(place, task.sample.n_target, n_folds) for place in range(len(folds))]
    held = np.concatenate([fold.rows for fold in folds])
    return FoldPredictions(
        source=[fold.predictions for fold in folds],
        target=[
            run_steps([(*task.blanking, fold.model)], task.target[rows])[0]
            for fold, rows in zip(folds, dealt, strict=True)
        ],
        y=task.baseline.training.y.values[held],
        source_weights=task.baseline.training.weights[held],
        target_weights=task.sample.target_weights[np.concatenate(dealt)],
    )


def _estimate_priors(task: Task, folds: FoldPredictions | None) -> tuple[Array, Array]:
    """Return the target's class priors under label shift, and their standard errors.

    EM is the more precise where the baseline is calibrated. The adjusted count needs no
    calibration, so EM's estimate is held near it.
    """
    calibrate = task.baseline.calibration
    source = np.maximum(task.baseline.priors, 1e-12)
    probabilities = calibrate(task.unadapted.values) + 1e-12
    priors = priors_by_em(probabilities, source, task.sample.target_weights, is_exact=True)
    if folds is None:
        return priors, np.sqrt(priors * np.maximum(1 - priors, 0))
    counted, errors = adjusted_count(
        calibrate(np.vstack(folds.source)),
        folds.y,
        calibrate(np.vstack(folds.target)),
        source,
        priors,
        np.r_[folds.source_weights, folds.target_weights],
    )
    priors = np.clip(priors, counted - _NEAR_COUNT * errors, counted + _NEAR_COUNT * errors) + 1e-6
    return priors / priors.sum(), np.hypot(errors, priors - counted)


def _skill(baseline: Baseline) -> float:
    """Return the share of the majority class's errors that the baseline avoids on held-out rows."""
    if baseline.held_out is None:
        return 0.0
    labels, weights, probabilities = baseline.held_out
    accuracy = np.average(probabilities.argmax(axis=1) == labels.values, 0, weights)
    majority = baseline.priors.max()
    return float(max(accuracy - majority, 0) / (1 - majority or 1))


def _find_drifting_columns(task: Task) -> Array:
    """Mark the measurements. If the user says that there is drift, any number counts as one."""
    if not task.settings.has_drift:
        return task.columns.drifting
    return task.encoding.measured & (count_distinct_values(Rows(task.unscaled.source)) > 1)


def _fit_drift_map(task: Task, drifting: Array) -> Affine | None:
    """Move the target's measurements to the source's means, and for classes its deviations too.

    Return None for sparse rows that are too wide to be made dense.
    """
    sample = task.unscaled
    if sparse.issparse(sample.X) and sample.X.shape[1] > MAX_DENSE_COLUMNS:
        return None
    source, target = site_moments(sample.unfilled)
    gains, offsets = target.map_to(source, gains=bool(task.n_classes))
    # A column that is constant in the target tells nothing of its drift.
    varies = column_moments(sample.target)[1] > 0 if sample.n_target > 1 else True
    columns = np.flatnonzero(drifting & varies)
    return affine_in_both_units(task.encoding, columns, gains[columns], offsets[columns])


def _align_sites(task: Task, drift_map: Affine | None) -> Array | None:
    """Return the source's rows without the drift between its sites, or None if it has one site."""
    sample = task.unscaled
    if drift_map is None or sparse.issparse(sample.X) or not sample.has_source_sites:
        return None
    aligned = align_source_sites(sample, gains=bool(task.n_classes)).source
    X = sample.source.copy()
    X[:, drift_map.columns] = aligned[:, drift_map.columns]
    return X


def _predict_mapped(
    task: Task, drift_map: Affine | None, aligned: Array | None
) -> Predictions | str:
    """Run the baseline on the mapped target. Ours is first fitted to any ``aligned`` source."""
    baseline = task.baseline
    if drift_map is None or (baseline.is_users and sparse.issparse(task.sample.X)):
        return "it would make the sparse rows dense"
    model = baseline.model
    if aligned is not None and not baseline.is_users:
        training = replace(task.unscaled.source_rows(np.arange(len(aligned))), X=aligned)
        model = baseline.refit(training.with_table(run_steps([task.blanking], training.table)[0]))
    steps: Steps = drift_map, *task.blanking, model
    try:
        return Predictions(steps, run_steps([steps], task.target)[0])
    except (ValueError, TypeError) as error:
        return f"the estimator refused the mapped rows ({error})"


def _judge_drift_map(
    task: Task, shift: Shift, drift_map: Affine | None, aligned: Array | None
) -> tuple[float, float]:
    """Return the map's gain, and the distance that it leaves, both as log factors.

    The gain is how much nearer it brings the domains' rows to each other. That is positive under a
    drift. Under label shift the map moves each class off its own rows, so it is negative. What is
    left is measured against the distance between two halves of the source.
    """
    if drift_map is None or not len(drift_map.columns):
        return 0.0, 0.0
    assert shift.view is not None
    source = spread_rows(shift.components[: task.sample.n_source], _COMPARED)
    target = spread_rows(shift.components[task.sample.n_source :], _COMPARED)
    before = log_chamfer_distance(source, target)

    to_components = task.scaling, shift.view.features.space.base
    given = spread_rows(task.unscaled.target, len(target))
    [mapped] = run_steps([(drift_map, *to_components)], given)
    if aligned is not None:
        [source] = run_steps([to_components], spread_rows(aligned, len(source)))
    gain = before - log_chamfer_distance(source, mapped)
    if len(source) < 2:
        return gain, 0.0
    half = source[::2]
    left = log_chamfer_distance(half, mapped[::2]) - log_chamfer_distance(half, source[1::2])
    return gain, max(left, 0.0)


def _breadth_of_drift(task: Task, drift_map: Affine | None) -> float:
    """Return, from 0 to 1, whether most columns' means have moved, or only a few.

    An instrument moves most of them. Another population differs in a few, and must not be mapped.
    """
    if drift_map is None:
        return 0.0
    source_means, variances = column_moments(task.unscaled.source)
    target_means = column_moments(task.unscaled.target)[0]
    columns = drift_map.columns[variances[drift_map.columns] > 0]
    moves = np.abs(target_means - source_means)[columns] / np.sqrt(variances[columns])
    if not moves.any():
        return 0.0
    # For offsets that are drawn from one normal distribution, this ratio is two thirds.
    return float(min(2 * np.median(moves) / np.sqrt(np.mean(moves**2)), 1))
