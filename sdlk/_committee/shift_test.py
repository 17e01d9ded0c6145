"""Test whether the target differs from the source. If it does not, the baseline answers."""

import numpy as np

from .._data.rows import spread_rows
from .._ops import Steps, run_steps
from .._shift.distance import column_means_p_value, mmd_p_value
from .._shift.linear import LeaveOneOutRidge
from .._typing import Array
from .features import kernel_features, principal_features
from .task import Task

# Adapted members get no weight above p = 0.03, and full weight below p = 0.001. p is the smallest
# of three tests', so with no shift about one task in fifteen falls below 0.03.
_NONE_TO_FULL = 0.03, 0.001
# Held-out scores are not independent, so the test on them counts only where it is this much surer.
_FAINT_GAP_MARGIN = 30
_RIDGE_ROWS = 1000


def shift_confidence(task: Task, shares: Array | None = None, *, by_answers: bool = True) -> float:
    """Say, from 0 to 1, how sure it is that the target differs from the source."""
    return confidence_of(shift_p_value(task, shares, by_answers=by_answers))


def confidence_of(p_value: float) -> float:
    return float(np.interp(-np.log(p_value + 1e-300), -np.log(_NONE_TO_FULL), (0, 1)))


def shift_p_value(task: Task, shares: Array | None = None, *, by_answers: bool = True) -> float:
    """Give the smallest p-value of the two-sample tests.

    With ``shares``, the source is first reweighted to these class shares. ``by_answers`` compares
    the baseline's held-out answers too.
    """
    odds = None if shares is None else shares / np.maximum(task.sample.source_shares, 1e-12)
    tests = _gap_p_value, _faint_gap_p_value, *([_predictions_p_value] if by_answers else [])
    return min(test(task, odds) for test in tests)


def _gap_p_value(task: Task, class_weights: Array | None) -> float:
    contrast = task.sample.mean_difference(class_weights)
    features = task.cached(principal_features)
    if task.labels.n_classes:
        features = np.hstack([features, task.cached(kernel_features, False)[0].reduced])
    else:
        # Absolute values show a change of spread, as the kernel's features do for classes.
        features = np.hstack([features, np.abs(features)])
    return min(mmd_p_value(features, contrast), column_means_p_value(task.sample.X, contrast))


def _faint_gap_p_value(task: Task, class_weights: Array | None) -> float:
    """See a gap in a direction where the rows hardly vary, which no column's own mean shows."""
    rows, scores = task.cached(_domain_scores)
    contrast = task.sample.select(rows).mean_difference(class_weights)
    # Where there is nothing to learn, held-out scores point the wrong way.
    if contrast @ scores >= 0:
        return 1.0
    return _FAINT_GAP_MARGIN * column_means_p_value(scores[:, None], contrast)


def _domain_scores(task: Task) -> tuple[Array, Array]:
    """Give some rows, and a ridge regression's held-out guess that each is the target's."""
    sample = task.sample
    parts = np.split(np.arange(len(sample)), [sample.n_source])
    rows = np.concatenate([spread_rows(part, _RIDGE_ROWS) for part in parts])
    ridge = LeaveOneOutRidge.of(task.cached(principal_features)[rows])
    return rows, ridge.fit(rows >= sample.n_source)[2]


def fold_predictions(task: Task) -> list[tuple[Array, Array]]:
    """Give each fold's predictions for its held-out source rows, and for some target rows."""
    folds, found = task.baseline.folds, []
    for index, fold in enumerate(folds):
        if len(rows := np.arange(index, task.sample.n_target, len(folds))):
            steps: Steps = *task.blanking, fold.model
            found.append((fold.predictions, run_steps([steps], task.target[rows])[0]))
    return found


def _predictions_p_value(task: Task, class_weights: Array | None) -> float:
    if not (pairs := task.cached(fold_predictions)):
        return 1.0
    folds = task.baseline.folds
    training, held = task.baseline.training, np.concatenate([f.rows for f in folds[: len(pairs)]])
    source = training.weights[held]
    if class_weights is not None:
        source = source * (class_weights[training.labels.values[held]] + 1e-12)
    target = np.concatenate(
        [task.sample.target_weights[i :: len(folds)] for i in range(len(pairs))]
    )
    # Confidence falls where rows have moved in a way that no mean shows.
    pairs = [(np.c_[a, a.max(axis=1)], np.c_[b, b.max(axis=1)]) for a, b in pairs]
    rows = [pair[side] - pair[0].mean(axis=0) for side in (0, 1) for pair in pairs]
    return column_means_p_value(
        np.vstack(rows), np.r_[source / source.sum(), -target / target.sum()]
    )
