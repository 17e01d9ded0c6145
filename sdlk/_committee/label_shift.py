"""A target that differs from the source in its class shares alone, where Bayes' rule is exact."""

import numpy as np

from .._ops import run_steps
from .._shift.adjusted_count import adjusted_count
from .._shift.shares import shares_by_em
from .._typing import Array
from .features import drift
from .shift_test import fold_predictions, shift_beyond_shares
from .task import Task


def only_shares_moved(task: Task) -> float:
    """Say, from 0 to 1, how well other class shares explain all that differs."""
    if not task.baseline.training.shares.all():
        return 0.0
    return 1 - max(task.cached(shift_beyond_shares), task.cached(drift))


def shares_under_label_shift(task: Task) -> tuple[Array, Array]:
    """Give the target's shares and their standard errors, if nothing else has moved.

    EM is the more precise where the baseline is calibrated. The adjusted count needs no
    calibration, so EM's estimate is held within half a standard error of it.
    """
    baseline, weights = task.baseline, task.sample.target_weights
    source = np.maximum(baseline.training.shares, 1e-12)
    answers = baseline.calibration(run_steps([(*task.blanking, baseline.model)], task.target)[0])
    shares = shares_by_em(answers + 1e-12, source, weights, is_exact=True)
    if not (pairs := task.cached(fold_predictions)):
        return shares, np.sqrt(shares * (1 - shares))
    held_out = baseline.training[np.concatenate([f.rows for f in baseline.folds[: len(pairs)]])]
    ours, theirs = (baseline.calibration(np.vstack(part)) for part in zip(*pairs, strict=True))
    parts = [weights[index :: len(baseline.folds)] for index in range(len(pairs))]
    weights = np.concatenate([held_out.weights, *parts])
    counted, errors = adjusted_count(ours, held_out.labels.values, theirs, source, shares, weights)
    shares = np.clip(shares, counted - errors / 2, counted + errors / 2) + 1e-6
    return shares / shares.sum(), np.hypot(errors, shares - counted)
