"""The committee that predicts classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernel.pseudo_labels import PseudoLabels, unit_rows
from .._shift.shares import match_shares
from .._typing import Array
from . import members
from .assumptions import Assumption
from .baseline.model import Baseline
from .calibration import apply_temperature
from .features import principal_features
from .protocol import Member, Vote
from .shift_test import shift_confidence
from .stacking import held_out_likelihoods, stack
from .statistics import class_statistics
from .steps import Reweigh, Steps, count_width, run_steps
from .suggestions import add_novel_rows, suggest_rows
from .task import Task
from .voting import Poll, is_allowed, take_poll
from .weights import Constants, Statistics, discount, load_constants, share_of_vote


@dataclass(frozen=True)
class ClassCommittee:
    """The class probabilities of one target's rows."""

    members: dict[str, Steps]
    weights: Array
    # None leaves the members' mean as it is.
    temperature: float | None = None
    # Keeps the shares that the user gave, which a temperature would move.
    last: Reweigh | None = None
    # The sample's target rows, where no kernel member places them.
    principal: Array | None = None
    # Those of them that may be of a class which the source lacks.
    novel: Array | None = None

    @classmethod
    def of(cls, baseline: Baseline, shares: Array | None = None) -> "ClassCommittee":
        """Give a committee of the baseline alone, for the source's class shares or for these."""
        last = (
            None
            if shares is None
            else Reweigh(shares / np.maximum(baseline.training.shares, 1e-12))
        )
        return cls({"unadapted": (baseline.model,)}, np.ones(1), last=last)

    @property
    def width(self) -> int:
        return count_width(self.members.values())

    def __call__(self, X: Any) -> Array:
        return self.combine(run_steps(self.members.values(), X))

    def combine(self, votes: Sequence[Array]) -> Array:
        found = np.tensordot(self.weights, votes, 1)
        found = found if self.temperature is None else apply_temperature(found, self.temperature)
        return found if self.last is None else self.last(found)

    def suggest(self, labelled: Array, count: int) -> Array:
        """Choose among the sample's target rows, as all the kernels together place them."""
        steps = [step for steps in self.members.values() for step in steps]
        targets = [step.target for step in steps if isinstance(step, PseudoLabels)]
        rows = unit_rows(np.hstack(targets) if self.principal is None else self.principal)
        picks = suggest_rows(rows, labelled, count)
        if self.novel is None or not len(self.novel):
            return picks
        return add_novel_rows(picks, rows, self.novel, labelled)


@dataclass(frozen=True)
class ClassEvidence:
    """All that the weights depend on, beside the constants."""

    members: tuple[Member, ...]
    # From 0 to 1: how sure it is that there is a shift.
    shift: float
    statistics: Statistics
    # A row for each member, and a column for each labelled target row.
    likelihoods: Array
    n_classes: int

    def committee(self, constants: Constants) -> ClassCommittee:
        """Give a committee that can combine the votes, though it holds no members yet."""
        if len(self.members) == 1:
            return ClassCommittee({}, np.ones(1))
        weights = discount(constants.weigh(self.members, self.statistics), self.shift)
        temperature = constants.temperature(self.members, weights, self.statistics) ** self.shift
        if self.likelihoods.size:
            weights = stack(weights, self.likelihoods, self.n_classes)
        return ClassCommittee({}, weights, temperature)


@dataclass(frozen=True)
class ClassFit:
    committee: ClassCommittee
    poll: Poll
    evidence: ClassEvidence

    @property
    def probabilities(self) -> Array:
        """The committee's own, for the sample's target rows."""
        return self.committee.combine([vote.on_target for vote in self.poll.votes.values()])

    @property
    def scaled_weight(self) -> float:
        """The share of the vote that went to members which undo a drift."""
        return share_of_vote(self.poll.votes, self.committee.weights, Assumption.DRIFT)


def fit_class_committee(task: Task, n_jobs: int | None) -> ClassFit:
    shift = shift_confidence(task.unlabelled)
    allowed = [member for member in members.FOR_CLASSES if is_allowed(member, task)]
    poll = take_poll(allowed, task, n_jobs, first_only=not shift)
    poll = replace(poll, votes={m: _bind_to_shares(vote, task) for m, vote in poll.votes.items()})
    voters, statistics, likelihoods = tuple(poll.votes), {}, np.empty((len(poll.votes), 0))
    if len(voters) > 1:
        statistics = class_statistics(task.unlabelled, poll.votes)
        if len(task.sample.labelled):
            likelihoods = held_out_likelihoods(voters, task, n_jobs)
    evidence = ClassEvidence(voters, shift, statistics, likelihoods, task.labels.n_classes)
    steps = {member.name: vote.steps for member, vote in poll.votes.items()}
    committee = replace(evidence.committee(load_constants("classes")), members=steps)
    if not any(isinstance(step, PseudoLabels) for each in steps.values() for step in each):
        features = task.unlabelled.cached(principal_features)[task.sample.n_source :]
        committee = replace(committee, principal=features - features.mean(axis=0))
    fit = ClassFit(committee, poll, evidence)
    if (shares := task.given_shares) is None or committee.temperature is None:
        return fit
    last = Reweigh(match_shares(fit.probabilities, shares, task.sample.target_weights))
    return replace(fit, committee=replace(committee, last=last))


def _bind_to_shares(vote: Vote, task: Task) -> Vote:
    """Make a member's mean probabilities the shares that the user gave, if any."""
    if (shares := task.given_shares) is None:
        return vote
    last = Reweigh(match_shares(vote.on_target, shares, task.sample.target_weights))
    return replace(vote, steps=(*vote.steps, last), on_target=last(vote.on_target))
