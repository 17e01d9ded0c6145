"""Let a regression's target labels teach it as source rows would, where a correction cannot."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._ops import Blend, Ensemble, Steps, run_steps
from .._typing import Array
from .task import Task

_FEWEST_LABELS, _FOLDS = 5, 5
# The log odds of the relearned baseline against the corrected committee, before any label.
_PRIOR = -1.0
_MIN_WEIGHT = 0.05


@dataclass(frozen=True)
class Relearned:
    """The baseline with the labelled target rows among its own, and its share of each output."""

    steps: Steps
    weights: Array
    deviations: Array

    def blended_with(self, committee: Ensemble) -> Ensemble:
        return Ensemble(((committee,), self.steps), Blend(self.weights, self.deviations))


def relearn_with_labels(task: Task, corrected: Array) -> Relearned | None:
    """``corrected`` are the committee's standardised answers for the labelled rows."""
    labels, baseline = task.sample.target_labels, task.baseline
    assert labels is not None
    if (count := len(labels.values)) < _FEWEST_LABELS:
        return None
    rows, truth = run_steps([task.blanking], task.target[task.sample.labelled])[0], labels.values
    folds, held_out = np.argsort(np.argsort(truth[:, 0])) % _FOLDS, np.empty_like(truth)
    for fold in range(_FOLDS):
        kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        training = baseline.training.with_rows(rows[kept], labels[kept], 1.0)
        held_out[held] = baseline.refit(training, is_fold=True)(rows[held])
    errors = np.mean((task.standardise(held_out) - task.standardise(truth)) ** 2, axis=0) + 1e-12
    # The correction has fitted two numbers to these rows, which Akaike's factor allows for.
    others = np.mean((corrected - task.standardise(truth)) ** 2, axis=0) * (count + 2) / (count - 2)
    weights = special.expit(_PRIOR + count / 2 * np.log((others + 1e-12) / errors))
    if weights.max() < _MIN_WEIGHT:
        return None
    model = baseline.refit(baseline.training.with_rows(rows, labels, 1.0))
    deviations = task.baseline_errors.y_scale * np.sqrt(
        np.maximum(errors, task.baseline_errors.variances)
    )
    return Relearned(task.from_given_rows((*task.blanking, model)), weights, deviations)
