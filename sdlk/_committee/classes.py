"""The committee that predicts classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._learning.pseudo_labels import Labeller, unit_rows
from .._typing import Array
from . import members
from .calibration import apply_temperature
from .protocol import Member, Steps, Vote, run_steps
from .statistics import class_statistics
from .task import Task
from .voting import collect_votes, count_width
from .weights import load_constants


@dataclass(frozen=True)
class ClassCommittee:
    """The class probabilities of one target's rows."""

    members: dict[str, Steps]
    weights: Array
    temperature: float

    @property
    def width(self) -> int:
        return count_width(self.members.values())

    def __call__(self, X: Any) -> Array:
        return self.combine(run_steps(self.members.values(), X))

    def combine(self, votes: Sequence[Array]) -> Array:
        return apply_temperature(np.tensordot(self.weights, votes, 1), self.temperature)

    def embedding(self) -> Array:
        """Give the sample's target rows at unit length, as all the kernels together place them."""
        lasts = [steps[-1] for steps in self.members.values()]
        return unit_rows(np.hstack([each.target for each in lasts if isinstance(each, Labeller)]))


@dataclass(frozen=True)
class CommitteeFit:
    """A committee, its members' votes, and the statistics that weighed them."""

    committee: ClassCommittee
    votes: dict[Member, Vote]
    statistics: dict[str, float]

    @property
    def probabilities(self) -> Array:
        """The committee's own, for the sample's target rows."""
        return self.committee.combine([vote.on_target for vote in self.votes.values()])


def fit_class_committee(task: Task, n_jobs: int | None) -> CommitteeFit:
    votes = collect_votes(members.FOR_CLASSES, task, n_jobs)
    steps = {member.name: vote.steps for member, vote in votes.items()}
    if task.sample.n_target == 0:
        return CommitteeFit(
            ClassCommittee(steps, np.full(len(steps), 1 / len(steps)), 1.0), votes, {}
        )
    statistics, constants = class_statistics(task, votes), load_constants("classes")
    weights, temperature = (
        constants.weigh(list(votes), statistics),
        constants.temperature(statistics),
    )
    return CommitteeFit(ClassCommittee(steps, weights, temperature), votes, statistics)
