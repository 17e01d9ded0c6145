"""The baseline as a member: as it is, for other class shares, or on mapped target rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._data.matrices import column_moments
from ..._data.tables import Table
from ..._ops import Ensemble, Reweight, Steps, run_steps
from ..._shift.moments import site_moments
from ..._shift.scaling import MAX_DENSE_COLUMNS
from ..._shift.shares import shares_by_em
from ..._shift.source_sites import align_source_sites
from ..._typing import Array
from ..assumptions import Assumption, assuming
from ..baseline.training import TrainingSet
from ..features import drifting_columns
from ..label_shift import only_shares_moved, shares_under_label_shift
from ..rigid_drift import rigid_drift
from ..steps import affine_in_both_units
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

    def fit(self, task: Task) -> Vote | None:
        # Both at once serve only under a rigid drift, or where the user's arguments ask for both.
        is_spare = self.mapped and self.other_shares and len(task.user_assumptions) < 2
        if is_spare and not task.unlabelled.cached(rigid_drift).certainty:
            return None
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
            goal = shares_by_em(
                task.baseline.calibration(found), source, task.sample.target_weights
            )
            if exact := task.unlabelled.cached(only_shares_moved):
                goal += exact * (task.unlabelled.cached(shares_under_label_shift)[0] - goal)
        reweigh = Reweight(goal / source)
        return Vote((*steps, reweigh), reweigh(found))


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
        training = baseline.training.with_rows(rows, labels, weight)
        # Rows are often labelled a few to a class, so they are no evidence of the shares.
        odds = task.known_shares / np.maximum(training.shares, 1e-12)
        steps = baseline.refit(training, task.is_fold), Reweight(odds)
    steps = *task.blanking, *steps
    return steps, run_steps([steps], task.target)[0]


def _on_mapped_rows(task: Task) -> tuple[Steps, Array]:
    """Move the target's columns to the source's means, and for classes to its deviations too."""
    sample, X = task.given_sample, task.given_sample.X
    if sparse.issparse(X) and (task.baseline.is_users or X.shape[1] > MAX_DENSE_COLUMNS):
        raise CannotServe("it would make the sparse rows dense")
    source, target = site_moments(sample.unfilled)
    gains, offsets = target.map_to(source, gains=bool(task.labels.n_classes))
    if (rigid := task.cached(rigid_drift)).certainty:
        drifts = task.cached(drifting_columns)
        gains[drifts] += rigid.certainty * (rigid.gains - gains[drifts])
        offsets[drifts] += rigid.certainty * (rigid.offsets - offsets[drifts])
    # A column that is constant in the target tells nothing of its drift.
    varies = column_moments(sample.target)[1] > 0 if sample.n_target > 1 else True
    columns = np.flatnonzero(task.cached(drifting_columns) & varies)
    remap = affine_in_both_units(task.encoding, columns, gains[columns], offsets[columns])
    steps: Steps = remap, *task.blanking, _on_aligned_sites(task, columns)
    try:
        return steps, run_steps([steps], task.target)[0]
    except (ValueError, TypeError) as error:
        raise CannotServe(f"the estimator refused the mapped rows ({error})") from error


def _on_aligned_sites(task: Task, columns: Array) -> Ensemble:
    """Give the baseline, fitted anew if the source has sites whose columns may have drifted."""
    sample, baseline = task.given_sample, task.baseline
    if (
        baseline.is_users
        or sparse.issparse(sample.X)
        or len(set(sample.source_sites.tolist())) == 1
    ):
        return baseline.model
    aligned = align_source_sites(sample, gains=bool(task.labels.n_classes)).X
    X = sample.source.copy()
    X[:, columns] = aligned[: len(X), columns]
    gaps = None if sample.gaps is None else sample.gaps[: len(X)]
    rows = run_steps([task.blanking], Table(X, X, gaps))[0]
    weights, positions = sample.weights[: len(X)], sample.positions[: len(X)]
    return baseline.refit(TrainingSet(rows, task.labels, weights, sample.groups, positions))
