"""The baseline as a member: as it is, for other class shares, or on mapped target rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._data.tables import Table
from ..._ops import Ensemble, Reweight, Steps, run_steps
from ..._shift.shares import priors_by_em
from ..._typing import Array
from ..assumptions import Assumption, assuming
from ..baseline.training import TrainingSet
from ..drift_map import aligned_source, drift_map
from ..label_shift import shares_under_label_shift, trust_in_priors
from ..task import Task
from ..voting import CannotServe, Vote

# A labelled target row counts as this many source rows in the default baseline.
_LABELLED_WEIGHT = 5.0


@dataclass(frozen=True)
class BaselineMember:
    mapped: bool
    other_shares: bool = False

    @property
    def name(self) -> str:
        if self.mapped:
            return "baseline, target mapped" + (", other shares" if self.other_shares else "")
        return "baseline, other shares" if self.other_shares else "unadapted"

    @property
    def assumes(self) -> frozenset[Assumption]:
        return assuming(drift=self.mapped, other_shares=self.other_shares)

    def fit(self, task: Task) -> Vote:
        steps, found = (
            task.unlabelled.cached(_on_mapped_rows) if self.mapped else task.cached(_as_given)
        )
        if not task.labels.n_classes:
            last = task.baseline_errors.steps
            return Vote((*steps, *last), run_steps([last], found)[0])
        if not self.other_shares:
            return Vote(steps, found)
        source, goal = np.maximum(task.known_shares, 1e-12), task.given_shares
        if goal is None:
            goal = self._estimate_shares(task, found, source)
        reweigh = Reweight(goal / source)
        return Vote((*steps, reweigh), reweigh(found))

    def _estimate_shares(self, task: Task, probabilities: Array, source: Array) -> Array:
        if self.mapped or task.has_new_class:
            calibrated = task.baseline.calibration(probabilities)
            return priors_by_em(calibrated, source, task.sample.target_weights)
        shares = task.unlabelled.cached(shares_under_label_shift)[0] * (task.known_shares > 0)
        return source + trust_in_priors(task) * (shares - source)


def _as_given(task: Task) -> tuple[Steps, Array]:
    baseline, sample = task.baseline, task.sample
    steps: Steps = (baseline.model,)
    if len(sample.labelled) and task.labels.n_classes:
        assert sample.target_labels is not None
        rows = run_steps([task.blanking], task.target[sample.labelled])[0]
        labels, weight = sample.target_labels, _LABELLED_WEIGHT
        if baseline.is_users:
            # Early stopping and inner folds need a few rows of a class that is new.
            is_new = baseline.training.shares[labels.values] == 0
            copies = np.repeat(np.arange(len(is_new)), np.where(is_new, int(weight), 1))
            rows, labels, weight = rows[copies], labels[copies], 1.0
        # The user's model may need all of its classes, whichever the target holds.
        baseline = baseline.unrestricted or baseline
        training = baseline.training.with_rows(rows, labels, weight)
        # Rows are often labelled a few to a class, so they are no evidence of the shares.
        odds = task.known_shares / np.maximum(training.shares, 1e-12)
        steps = baseline.refit(training, task.is_fold), Reweight(odds)
    steps = *task.blanking, *steps
    return steps, run_steps([steps], task.target)[0]


def _on_mapped_rows(task: Task) -> tuple[Steps, Array]:
    remap = task.cached(drift_map)
    if remap is None or (task.baseline.is_users and sparse.issparse(task.sample.X)):
        raise CannotServe("it would make the sparse rows dense")
    steps: Steps = remap, *task.blanking, _on_aligned_sites(task)
    try:
        return steps, run_steps([steps], task.target)[0]
    except (ValueError, TypeError) as error:
        raise CannotServe(f"the estimator refused the mapped rows ({error})") from error


def _on_aligned_sites(task: Task) -> Ensemble:
    """Give the baseline, fitted anew if the source has sites whose columns may have drifted."""
    sample, baseline = task.given_sample, task.baseline
    if baseline.is_users or (X := task.cached(aligned_source)) is None:
        return baseline.model
    missing = None if sample.missing is None else sample.missing[: len(X)]
    rows = run_steps([task.blanking], Table(X, X, missing))[0]
    weights, positions = sample.weights[: len(X)], sample.positions[: len(X)]
    return baseline.refit(TrainingSet(rows, task.labels, weights, sample.groups, positions))
