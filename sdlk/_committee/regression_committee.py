"""The committee that predicts numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.plausibility import other_scale
from .._data.warn import warn
from .._ops import Ensemble, GaussianMixture, Steps, StoredRows
from .._ops.gaussian import mix
from .._typing import Array
from . import members
from .assumptions import Assumption
from .baseline.model import Baseline, WithErrors
from .correction import fit_correction
from .features import drift
from .relearning import Relearned, relearn_with_labels
from .shift_test import shift_confidence
from .statistics import Statistics, number_statistics
from .task import Task
from .voting import Member, Poll, is_allowed, take_poll
from .weights import Constants, discount, load_constants, plausibility, share_of_vote

# Each member's least weight in the doubt of the offset. An unlikely assumption may be the true one.
_MIN_WEIGHT = 0.05
# Row by row, the members' mean squared disagreement counts this many times, whatever their weights.
_DISAGREEMENT = 2
# The two readings differ enough to need a decision from this share of the baseline's error on.
_MATTERS = 0.5
# In y's deviations: how far its mean may have moved as well, unseen behind a drift.
_HIDDEN_CHANGE = 0.5

Votes = Sequence[tuple[Array, Array]]


@dataclass(frozen=True)
class NumberCommittee:
    """The predictions for one target's rows."""

    members: dict[str, Steps]
    pooling: GaussianMixture
    # The members' mean predictions for the sample's target rows.
    on_target: Array | None = None
    relearned: Relearned | None = None

    @classmethod
    def of(cls, baseline: Baseline) -> "NumberCommittee":
        """Give a committee of the baseline alone."""
        errors = WithErrors.of(baseline)
        nothing = np.empty((0, len(errors.y_mean)))
        correction = fit_correction(nothing, nothing, nothing, 0.0)
        pooling = GaussianMixture(np.ones(1), correction, errors.y_mean, errors.y_scale)
        return cls({"unadapted": (*baseline.steps, *errors.steps)}, pooling)

    @property
    def embedding(self) -> tuple[StoredRows, ...]:
        return () if self.on_target is None else (StoredRows(self.on_target),)

    @cached_property
    def model(self) -> Ensemble:
        model = Ensemble(tuple(self.members.values()), self.pooling)
        return model if self.relearned is None else self.relearned.blended_with(model)


def with_least_weight(weights: Array) -> Array:
    weights = np.maximum(weights, _MIN_WEIGHT)
    return weights / weights.sum()


def find_readings(
    voters: Sequence[Member], means: Array, statistics: Statistics, constants: Constants
) -> Array:
    """Give the mean of the members that keep the offset, and that of those which remove it."""
    removes = np.array([Assumption.DRIFT in member.assumes for member in voters])
    sides = [side if side.any() else ~side for side in (~removes, removes)]
    return np.array([constants.weigh(voters, statistics, side + 1e-300) @ means for side in sides])


@dataclass(frozen=True)
class NumberEvidence:
    """All that the weights depend on, beside the constants."""

    members: tuple[Member, ...]
    # From 0 to 1: how sure it is that there is a shift.
    shift: float
    statistics: Statistics
    plausibility: Array
    # The members' votes on the sample's target rows, of which ``labelled`` have this truth.
    votes: Votes
    row_weights: Array
    labelled: Array
    truth: Array
    errors: WithErrors
    # The variance of the difference between two samples' means, in units of a row's.
    chance: float
    # Whether neither the user's arguments nor a label have said if the offset is a drift.
    is_open: bool

    def needs_decision(self, readings: Array) -> bool:
        """``readings`` are the target's mean with the offset kept, and with it removed."""
        least = np.maximum(_MATTERS * np.sqrt(self.errors.variances), 3 * np.sqrt(self.chance))
        return self.is_open and bool(np.any(np.ptp(readings, axis=0) > least))

    def weigh(self, constants: Constants) -> GaussianMixture:
        weights = discount(
            constants.weigh(self.members, self.statistics, self.plausibility), self.shift
        )
        temperature = constants.temperature(self.members, weights, self.statistics) ** self.shift
        overall = np.average([means for means, _ in self.votes], 1, self.row_weights, keepdims=True)
        offsets = overall - np.tensordot(weights, overall, 1)
        # Removing the offset also removes the part of it that is chance.
        removed = share_of_vote(self.members, weights, Assumption.DRIFT)
        offset_variance = temperature**2 * (
            with_least_weight(weights) @ offsets[:, 0] ** 2 + removed * self.chance
        )
        if self.is_open:
            offset_variance += removed * _HIDDEN_CHANGE**2
            readings = find_readings(self.members, overall[:, 0], self.statistics, constants)
            if self.needs_decision(readings):
                # However the vote went, the interval spans both.
                gaps = readings - weights @ overall[:, 0]
                offset_variance = np.maximum(offset_variance, np.max(gaps**2, axis=0))
        doubts = self.shift * _DISAGREEMENT / len(weights)
        means, variances = mix(self.votes, weights, offsets, doubts)
        known = means[self.labelled], variances[self.labelled], self.truth
        correction = fit_correction(*known, offset_variance)
        scale = self.errors.y_mean, self.errors.y_scale
        return GaussianMixture(weights, correction, *scale, offsets, temperature, doubts)


@dataclass(frozen=True)
class NumberFit:
    """``poll`` has the members that the user's arguments rule out too, for the report."""

    committee: NumberCommittee
    poll: Poll
    evidence: NumberEvidence


def fit_number_committee(task: Task) -> NumberFit:
    sample = task.sample
    assert sample.target_labels is not None
    shift = shift_confidence(task.unlabelled)
    allowed = [member for member in members.FOR_NUMBERS if is_allowed(member, task)]
    poll = take_poll(members.FOR_NUMBERS if shift else allowed, task, first_only=not shift)
    votes = {member: vote for member, vote in poll.votes.items() if member in allowed}
    evidence = NumberEvidence(
        tuple(votes),
        shift,
        number_statistics(task.unlabelled),
        plausibility(list(votes), task.unlabelled.cached(drift)),
        [vote.on_target for vote in votes.values()],
        sample.target_weights,
        sample.labelled,
        task.standardise(sample.target_labels.values),
        task.baseline_errors,
        1 / sample.n_source + 1 / sample.n_target,
        bool(shift) and not (task.user_assumptions or len(sample.labelled)),
    )
    steps = {member.name: task.from_given_rows(vote.steps) for member, vote in votes.items()}
    pooling = evidence.weigh(load_constants("numbers"))
    means, variances = mix(evidence.votes, pooling.weights, pooling.offsets, pooling.doubts)
    _check_gain(means[sample.labelled], variances[sample.labelled], evidence.truth)
    relearned = relearn_with_labels(task, pooling.correction(means)[0][sample.labelled])
    return NumberFit(NumberCommittee(steps, pooling, means, relearned), poll, evidence)


def _check_gain(means: Array, variances: Array, truth: Array) -> None:
    """Refuse or warn of labels that follow precise predictions with a very different slope."""
    if len(truth) < 4:
        return
    for mean, variance, y in zip(means.T, variances.T, truth.T, strict=True):
        is_precise = mean.var() > variance.mean() and y.std() > 0
        gain = y.std() / mean.std() if is_precise and np.corrcoef(mean, y)[0, 1] > 0.9 else 1
        message = other_scale(f"it changes {gain:.2g} times as fast as the source predicts")
        if not 0.1 < gain < 10:
            raise ValueError(message)
        if not 0.4 < gain < 2.5:
            warn(message)
            return
