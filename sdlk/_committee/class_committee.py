"""The committee that predicts classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from .._ops import Average, Ensemble, LabelSpreading, Reweight, Steps, StoredRows
from .._shift.drift import certainty_of_collapse
from .._shift.shares import match_shares
from .._typing import Array
from . import members
from .assumptions import Assumption, assuming
from .baseline.model import Baseline
from .features import drift, principal_features
from .label_shift import only_shares_moved
from .rigid_drift import rigid_drift
from .shift_test import shift_beyond_shares, shift_confidence
from .stacking import held_out_likelihoods, stack
from .statistics import Statistics, class_statistics
from .task import Task
from .voting import Member, Poll, Vote, is_allowed, take_poll
from .weights import Constants, discount, do_more, load_constants, plausibility, share_of_vote

# The probability that is spread evenly over the classes, so that none is ever ruled out.
_SMOOTHING = 1e-3
# A member of less weight gets none, and is never asked.
_MIN_WEIGHT = 1e-3
_BY_BAYES = assuming(drift=False, other_shares=True)
_MAPPED_BY_BAYES = assuming(drift=True, other_shares=True)


@dataclass(frozen=True)
class ClassCommittee:
    """The class probabilities of one target's rows."""

    members: dict[str, Steps]
    pooling: Average
    # The sample's target rows, where no kernel member places them.
    principal: Array | None = None

    @classmethod
    def of(cls, baseline: Baseline, shares: Array | None = None) -> "ClassCommittee":
        """Give a committee of the baseline alone, for the source's class shares or for these."""
        source = np.maximum(baseline.training.shares, 1e-12)
        last = None if shares is None else Reweight(shares / source)
        return cls({"unadapted": baseline.steps}, Average(np.ones(1), last=last))

    @cached_property
    def model(self) -> Ensemble:
        """The members that have a weight."""
        votes = self.pooling.weights > 0
        pooling = replace(self.pooling, weights=self.pooling.weights[votes])
        return Ensemble(tuple(compress(self.members.values(), votes)), pooling)

    @property
    def embedding(self) -> tuple[StoredRows, ...]:
        """The sample's target rows, as each of the kernels places them."""
        if self.principal is not None:
            return (StoredRows(self.principal),)
        steps = [step for steps in self.members.values() for step in steps]
        return tuple(step.target for step in steps if isinstance(step, LabelSpreading))


@dataclass(frozen=True)
class ClassEvidence:
    """All that the weights depend on, beside the constants."""

    members: tuple[Member, ...]
    # From 0 to 1: how sure it is that there is a shift.
    shift: float
    statistics: Statistics
    plausibility: Array
    # A row for each member, and a column for each labelled target row.
    likelihoods: Array
    n_classes: int
    # From 0 to 1: how well other class shares explain the shift.
    only_shares: float
    # How well a drift in offsets and gains does, with other shares or not.
    rigid: float

    @property
    def beyond_shares(self) -> float:
        """How sure it is that the shift is more than a change of the class shares."""
        return self.shift * float(self.plausibility[do_more(self.members)].max(initial=0))

    @property
    def settled(self) -> Array:
        """The part of the vote that is not open, as one account leaves no shift unexplained."""
        parts = {_BY_BAYES: self.only_shares, _MAPPED_BY_BAYES: self.rigid}
        settled = np.array([parts.get(each.assumes, 0.0) for each in self.members])
        # Labels may yet show that equal rows have other classes in the target.
        return settled / 2 if self.likelihoods.size else settled

    def weigh(self, constants: Constants) -> Average:
        if len(self.members) == 1:
            return Average(np.ones(1))
        weights = discount(
            constants.weigh(self.members, self.statistics, self.plausibility), self.shift
        )
        temperature = constants.temperature(self.members, weights, self.statistics) ** self.shift
        left = 1 - self.settled.sum()
        weights, temperature = self.settled + left * weights, temperature**left
        if self.likelihoods.size:
            weights = stack(weights, self.likelihoods, self.n_classes)
        weights = np.where(weights < _MIN_WEIGHT, 0, weights)
        return Average(weights / weights.sum(), temperature=temperature, smoothing=_SMOOTHING)


@dataclass(frozen=True)
class ClassFit:
    committee: ClassCommittee
    poll: Poll
    evidence: ClassEvidence
    # For the sample's target rows.
    probabilities: Array

    @property
    def odds(self) -> Array:
        """The factors by which Bayes' rule has moved the baseline's part of the vote."""
        logs = np.zeros(self.evidence.n_classes)
        for (member, vote), weight in zip(
            self.poll.votes.items(), self.committee.pooling.weights, strict=True
        ):
            if (
                Assumption.OTHER_SHARES in member.assumes
                and Assumption.KERNEL not in member.assumes
            ):
                factors = [step.odds for step in vote.steps if isinstance(step, Reweight)]
                logs += weight * np.log(np.prod(factors, axis=0) + 1e-12)
        return np.exp(logs)

    @property
    def scaled_weight(self) -> float:
        """The share of the vote that went to members which undo a drift."""
        return share_of_vote(self.poll.votes, self.committee.pooling.weights, Assumption.DRIFT)


def fit_class_committee(task: Task, n_jobs: int | None) -> ClassFit:
    """Test for a shift, fit the members, and weigh them."""
    shift = shift_confidence(task.unlabelled)
    allowed = [member for member in members.FOR_CLASSES if is_allowed(member, task)]
    poll = take_poll(allowed, task, n_jobs, first_only=not shift)
    votes = {member: _bind_to_shares(vote, task) for member, vote in poll.votes.items()}

    on_target = [vote.on_target for vote in votes.values()]
    evidence = _gather_evidence(task, tuple(votes), shift, on_target[0], n_jobs)
    pooling = evidence.weigh(load_constants("classes"))
    if task.given_shares is not None and pooling.temperature is not None:
        odds = match_shares(pooling(on_target), task.given_shares, task.sample.target_weights)
        pooling = replace(pooling, last=Reweight(odds))

    steps, principal = (
        {member.name: task.from_given_rows(vote.steps) for member, vote in votes.items()},
        None,
    )
    if not any(isinstance(step, LabelSpreading) for each in steps.values() for step in each):
        features = task.unlabelled.cached(principal_features)[task.sample.n_source :]
        principal = features - features.mean(axis=0)
    committee = ClassCommittee(steps, pooling, principal)
    return ClassFit(committee, Poll(votes, poll.skipped), evidence, pooling(on_target))


def _gather_evidence(
    task: Task, voters: tuple[Member, ...], shift: float, unadapted: Array, n_jobs: int | None
) -> ClassEvidence:
    statistics, prior, likelihoods = {}, np.ones(len(voters)), np.empty((len(voters), 0))
    blind = task.unlabelled
    if len(voters) > 1:
        statistics = class_statistics(blind, task.baseline.calibration(unadapted))
        collapse = certainty_of_collapse(statistics["distance"], statistics["variety"])
        beyond_shares = blind.cached(shift_beyond_shares) * (1 - collapse)
        prior = plausibility(voters, blind.cached(drift), beyond_shares)
        if len(task.sample.labelled):
            likelihoods = held_out_likelihoods(voters, task, n_jobs)
    only_shares = (
        blind.cached(only_shares_moved) if shift else float(task.baseline.training.shares.all())
    )
    n_classes, rigid = task.labels.n_classes, blind.cached(rigid_drift).certainty if shift else 0.0
    return ClassEvidence(
        voters, shift, statistics, prior, likelihoods, n_classes, only_shares, rigid
    )


def _bind_to_shares(vote: Vote, task: Task) -> Vote:
    """Make a member's mean probabilities the shares that the user gave, if any."""
    if (shares := task.given_shares) is None:
        return vote
    last = Reweight(match_shares(vote.on_target, shares, task.sample.target_weights))
    return replace(vote, steps=(*vote.steps, last), on_target=last(vote.on_target))
