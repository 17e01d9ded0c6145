"""What can be seen of a task without the target's labels. The weights depend on these."""

import numpy as np
from scipy import stats

from .baseline.model import Baseline
from .drift_map import breadth_of_drift, evidence_of_drift
from .features import gap_in_deviations, log_distance
from .label_shift import label_shift_p_value, trust_in_priors
from .shift_test import fold_predictions
from .task import Task

# By name.
Statistics = dict[str, float]

# A larger p-value is no better a fit.
_GOOD_FIT = 0.2
# Chance gives a gain of about this size.
_FAINT_GAIN = 0.1


def class_statistics(task: Task) -> Statistics:
    # What describes the source is of all its classes, whichever the target holds.
    baseline = task.baseline.unrestricted or task.baseline
    shares, (gain, left) = baseline.training.shares, evidence_of_drift(task)
    log_classes = np.log(np.count_nonzero(shares))
    fit_of_priors = np.sqrt(min(task.cached(label_shift_p_value), _GOOD_FIT))
    undone = max(gain, 0) / (max(gain, 0) + left + _FAINT_GAIN)
    pairs = task.cached(fold_predictions)
    falls = [source.max(axis=1).mean() - target.max(axis=1).mean() for source, target in pairs]
    return {
        "gain from map": gain,
        # Near 1 only if the map has undone nearly all of a clear shift in most columns.
        "undone by map": breadth_of_drift(task) * undone**3,
        "label shift": trust_in_priors(task) * fit_of_priors,
        "skill": _skill(baseline),
        # The entropy of the source's classes, over the most that they could have.
        "balance": stats.entropy(shares) / (log_classes or 1),
        "classes": log_classes,
        "fall in confidence": float(np.mean(falls or 0)),
        "distance": np.clip(task.cached(log_distance), -1, 4),
    }


def number_statistics(task: Task) -> Statistics:
    return {
        "gap": np.log(max(task.cached(gap_in_deviations), 1)),
        "distance": np.clip(task.cached(log_distance), -1, 4),
    }


def _skill(baseline: Baseline) -> float:
    """Give the share of the majority class's errors that the baseline avoids on held-out rows."""
    if (found := baseline.held_out()) is None:
        return 0.0
    rows, probabilities = found
    accuracy = np.average(probabilities.argmax(axis=1) == rows.labels.values, 0, rows.weights)
    majority = baseline.training.shares.max()
    return float(max(accuracy - majority, 0) / (1 - majority or 1))
