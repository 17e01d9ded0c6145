"""What can be seen of a task without the target's labels. The weights depend on these."""

import numpy as np
from scipy import stats

from .._typing import Array
from .features import drifting_columns, gap_in_deviations, log_distance
from .shift_test import fold_predictions
from .task import Task

# By name.
Statistics = dict[str, float]


def class_statistics(task: Task, unadapted: Array) -> Statistics:
    """``unadapted`` are the first member's probabilities for the target."""
    answers = stats.entropy(np.bincount(unadapted.argmax(axis=1)))
    pairs = task.cached(fold_predictions)
    falls = [source.max(axis=1).mean() - target.max(axis=1).mean() for source, target in pairs]
    n_used = np.count_nonzero(~task.encoding.ignored)
    return {
        "classes": np.log(task.labels.n_classes),
        "measured share": task.cached(drifting_columns).sum() / max(n_used, 1),
        # The entropy of the answers, over that of the source's labels.
        "variety": answers / (stats.entropy(task.sample.source_shares) or 1),
        "fall in confidence": float(np.mean(falls or 0)),
        "distance": np.clip(task.cached(log_distance), -1, 4),
    }


def number_statistics(task: Task) -> Statistics:
    return {
        "gap": np.log(max(task.cached(gap_in_deviations), 1)),
        "distance": np.clip(task.cached(log_distance), -1, 4),
    }
