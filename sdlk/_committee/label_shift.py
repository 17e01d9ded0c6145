"""A target that differs from the source in its class shares alone, where Bayes' rule is exact."""

import numpy as np

from .._ops import run_steps
from .._shift.adjusted_count import adjusted_count
from .._shift.shares import priors_by_em
from .._typing import Array
from .shift_test import confidence_of, fold_predictions, shift_p_value
from .task import Task

# Source rows a class. With so few, some mix of the classes explains any shift, and the baseline's
# probabilities are too flat for EM.
_FEW_TO_ENOUGH = 2, 10
# EM's estimate is held within this many standard errors of the adjusted count.
_NEAR_COUNT = 0.5


def trust_in_priors(task: Task) -> float:
    """Say, from 0 to 1, whether the source has the rows to estimate and test the class priors."""
    if task.has_new_class:
        return 0.0
    rows_a_class = task.sample.n_source / np.count_nonzero(task.sample.source_shares)
    return float(np.interp(rows_a_class, _FEW_TO_ENOUGH, (0, 1)))


def label_shift_p_value(task: Task) -> float:
    """Test the target against the source with the estimated priors."""
    return shift_p_value(task, task.cached(shares_under_label_shift)[0])


def only_shares_moved(task: Task) -> float:
    """Say, from 0 to 1, how well other class priors explain a shift that was found."""
    return trust_in_priors(task) * (1 - confidence_of(task.unlabelled.cached(label_shift_p_value)))


def shares_under_label_shift(task: Task) -> tuple[Array, Array]:
    """Give the target's shares and their standard errors, if nothing else has moved.

    EM is the more precise where the baseline is calibrated. The adjusted count needs no
    calibration, so EM's estimate is held near it.
    """
    baseline, weights = task.baseline, task.sample.target_weights
    source = np.maximum(baseline.training.shares, 1e-12)
    answers = baseline.calibration(run_steps([(*task.blanking, baseline.model)], task.target)[0])
    shares = priors_by_em(answers + 1e-12, source, weights, is_exact=True)
    if not (pairs := task.cached(fold_predictions)):
        return shares, np.sqrt(shares * (1 - shares))
    held_out = baseline.training[np.concatenate([f.rows for f in baseline.folds[: len(pairs)]])]
    ours, theirs = (baseline.calibration(np.vstack(part)) for part in zip(*pairs, strict=True))
    parts = [weights[index :: len(baseline.folds)] for index in range(len(pairs))]
    weights = np.concatenate([held_out.weights, *parts])
    counted, errors = adjusted_count(ours, held_out.labels.values, theirs, source, shares, weights)
    shares = np.clip(shares, counted - _NEAR_COUNT * errors, counted + _NEAR_COUNT * errors) + 1e-6
    return shares / shares.sum(), np.hypot(errors, shares - counted)
