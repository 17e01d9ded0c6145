"""The committee that predicts numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array
from . import members
from .correction import Correction, fit_correction
from .protocol import Steps, run_steps
from .task import Task
from .voting import collect_votes, count_width
from .weights import load_constants


@dataclass(frozen=True)
class NumberCommittee:
    """The predictions for one target's rows: the outputs' means, and then their deviations."""

    members: dict[str, Steps]
    weights: Array
    correction: Correction
    y_mean: Array
    y_scale: Array

    @property
    def width(self) -> int:
        return count_width(self.members.values())

    def __call__(self, X: Any) -> Array:
        means, variances = mix(run_steps(self.members.values(), X), self.weights)
        means, added = self.correction(means)
        return np.hstack(
            [self.y_mean + self.y_scale * means, self.y_scale * np.sqrt(variances + added)]
        )


def mix(votes: Sequence[tuple[Array, Array]], weights: Array) -> tuple[Array, Array]:
    """Give the mean and the variance of a mixture, which holds the members' disagreement too."""
    means, variances = map(np.array, zip(*votes, strict=True))
    mean = np.tensordot(weights, means, 1)
    return mean, np.tensordot(weights, variances + (means - mean) ** 2, 1)


def fit_number_committee(task: Task) -> tuple[NumberCommittee, int]:
    """Give the committee, and its members' trust-region steps."""
    sample, y = task.sample, task.labels.values
    assert sample.target_labels is not None
    y_mean, y_scale = y.mean(axis=0), np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)
    votes = collect_votes(members.FOR_NUMBERS, task)
    weights = load_constants("numbers").weigh(list(votes), {})
    means, variances = mix([vote.on_target for vote in votes.values()], weights)
    # Two samples' means differ by chance, and removing the offset removes that too.
    removes_offset = bool(task.has_drift) and sample.n_target > 1
    offset_variance = removes_offset * (1 / sample.n_source + 1 / max(sample.n_target, 1))
    truth, rows = (sample.target_labels.values - y_mean) / y_scale, sample.labelled
    correction = fit_correction(means[rows], variances[rows], truth, offset_variance)
    steps = {member.name: vote.steps for member, vote in votes.items()}
    committee = NumberCommittee(steps, weights, correction, y_mean, y_scale)
    return committee, sum(vote.n_iter for vote in votes.values())
