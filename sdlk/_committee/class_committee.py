"""The committee that predicts classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from .._ops import Average, DomainClassifier, Ensemble, LabelSpreading, Reweight, Steps, StoredRows
from .._shift.shares import match_priors
from .._typing import Array
from . import members
from .assumptions import Assumption
from .baseline.model import Baseline
from .features import principal_features
from .label_shift import only_shares_moved, trust_in_priors
from .shift_test import shift_confidence
from .stacking import held_out_likelihoods, stack
from .statistics import Statistics, class_statistics
from .task import Task
from .voting import Member, Poll, Vote, is_allowed, take_poll
from .weights import Constants, find_traits, load_constants, prior_odds, share_of_vote

# The probability that is spread evenly over the classes, so that none is ever ruled out.
_SMOOTHING = 1e-3
# A member of less weight gets none, and is never asked.
_MIN_WEIGHT = 1e-3
# A kernel of less weight would change few answers, and is not worth its time. It is not fitted.
_MIN_KERNEL_WEIGHT = 0.1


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

    @classmethod
    def for_old_rows(cls, task: Task, origin: DomainClassifier | None) -> "ClassCommittee":
        """Give the baseline alone, without the columns and classes that the whole target lacks."""
        # The domain classifier reads every column but those.
        unused = np.union1d(task.dead, task.aside)
        if origin is None or not origin.is_mixed or np.isin(unused, origin.features.columns).all():
            return cls.of(task.source_baseline)
        fill, model = task.baseline.steps
        return cls({"unadapted": (fill, *task.blanking, model)}, Average(np.ones(1)))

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
    # A row for each member, and a column for each labelled target row.
    likelihoods: Array
    n_classes: int
    # From 0 to 1: how well other class shares explain the shift. It has no part in the weights.
    only_shares: float

    @property
    def beyond_shares(self) -> float:
        """How sure it is that the shift is more than a change of the class shares."""
        return self.shift * (1 - self.only_shares)

    def weigh(self, constants: Constants) -> Average:
        if len(self.members) == 1:
            return Average(np.ones(1))
        weights = constants.weigh(
            self.members, self.statistics, prior_odds(len(self.members), self.shift)
        )
        if not self.likelihoods.size:
            weights = _without_minor_kernels(self.members, weights)
        temperature = constants.temperature(self.members, weights, self.statistics) ** self.shift
        if self.likelihoods.size:
            weights = stack(weights, self.likelihoods)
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


def fit_class_committee(
    task: Task, n_jobs: int | None, kind: str = "classes", *, fits_all: bool = False
) -> ClassFit:
    """Test for a shift, fit the members, and weigh them by the constants of this ``kind``.

    ``fits_all`` fits the kernels of little weight too, so that other constants can weigh them.
    """
    shift, constants = shift_confidence(task.unlabelled), load_constants(kind)
    allowed = [each for each in members.FOR_CLASSES if is_allowed(each, task)]
    allowed = [each for each in allowed if not members.is_spare(each, task)]
    kernels = [each for each in allowed if shift and Assumption.KERNEL in each.assumes]
    poll = take_poll([each for each in allowed if each not in kernels], task, first_only=not shift)
    statistics = class_statistics(task.unlabelled) if shift else {}
    # Labels may yet give weight to any member.
    if kernels and not (fits_all or len(task.sample.labelled)):
        voters = [*poll.votes, *kernels]
        weights = constants.weigh(voters, statistics, prior_odds(len(voters), shift))
        kernels = list(
            compress(kernels, _without_minor_kernels(voters, weights)[len(poll.votes) :])
        )
    poll = poll.joined(take_poll(kernels, task, n_jobs))
    votes = {member: _bind_to_shares(vote, task) for member, vote in poll.votes.items()}

    on_target = [vote.on_target for vote in votes.values()]
    evidence = _gather_evidence(task, tuple(votes), shift, statistics, n_jobs)
    pooling = replace(evidence.weigh(constants), pools_logs=task.baseline.is_users)
    if task.given_shares is not None and pooling.temperature is not None:
        odds = match_priors(pooling(on_target), task.given_shares, task.sample.target_weights)
        pooling = replace(pooling, last=Reweight(odds))
    elif task.baseline.unrestricted is not None:
        pooling = replace(pooling, last=task.baseline.model.pool.last)

    steps, principal = (
        {member.name: task.from_given_rows(vote.steps) for member, vote in votes.items()},
        None,
    )
    if not any(isinstance(step, LabelSpreading) for each in steps.values() for step in each):
        features = task.unlabelled.cached(principal_features)[task.sample.n_source :]
        principal = features - features.mean(axis=0)
    committee = ClassCommittee(steps, pooling, principal)
    return ClassFit(committee, Poll(votes, poll.skipped), evidence, pooling(on_target))


def _without_minor_kernels(voters: Sequence[Member], weights: Array) -> Array:
    is_minor = find_traits(voters)[Assumption.KERNEL] & (weights < _MIN_KERNEL_WEIGHT)
    return np.where(is_minor, 0, weights) / weights[~is_minor].sum()


def _gather_evidence(
    task: Task, voters: tuple[Member, ...], shift: float, statistics: Statistics, n_jobs: int | None
) -> ClassEvidence:
    likelihoods = np.empty((len(voters), 0))
    if len(voters) > 1 and len(task.sample.labelled):
        likelihoods = held_out_likelihoods(voters, task, n_jobs)
    only_shares = only_shares_moved(task) if shift else trust_in_priors(task)
    return ClassEvidence(voters, shift, statistics, likelihoods, task.labels.n_classes, only_shares)


def _bind_to_shares(vote: Vote, task: Task) -> Vote:
    """Make a member's mean probabilities the shares that the user gave, if any."""
    if (shares := task.given_shares) is None:
        return vote
    last = Reweight(match_priors(vote.on_target, shares, task.sample.target_weights))
    return replace(vote, steps=(*vote.steps, last), on_target=last(vote.on_target))
