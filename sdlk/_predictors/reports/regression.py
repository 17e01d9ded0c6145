"""Tell a user who has no target labels what a regressor's fit did."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._committee.assumptions import Assumption
from ..._committee.features import gap_in_deviations
from ..._committee.inputs import Site, name_columns
from ..._committee.members.baseline import BaselineMember
from ..._committee.regression_committee import NumberFit, find_readings
from ..._committee.voting import CannotServe
from ..._committee.weights import load_constants, share_of_vote
from ..._typing import Array
from .shift import Section, ShiftReport, as_text, describe_shift
from .verdicts import judge_numbers


@dataclass(frozen=True, repr=False, eq=False)
class RegressionReport(ShiftReport):
    """What adaptation did for one target. Print it, or let a notebook show it.

    Attributes
    ----------
    verdict, shift_kind, site, n_source, n_target, distance, columns, shifts, spreads, notes
        As in :class:`Report`.
    gap : float
        The Mahalanobis distance between the domains' means, in the source's deviations.
    outputs : tuple
        The outputs' names or numbers. Each array of means has an entry for each.
    source_mean, source_error : ndarray
        The source's mean of y, and the baseline's out-of-fold RMSE there.
    mean_kept, mean_removed : ndarray
        The target's mean prediction if y has moved, so that the offset between the domains is
        kept, and if the instrument has, so that it is removed.
    mean : ndarray
        The target's mean prediction, as the model gives it.
    removed_weight : float
        The share of the vote that went to members which remove the offset.
    n_labelled : int
        The target rows that ``y_target`` labelled.
    needs_decision : bool
        Whether the two means differ by over half of ``source_error`` and by more than chance, and
        neither ``remove_offset`` nor a label has settled which is right. ``fit`` then warns.
    members, weights : tuple and ndarray
        Each member's name, and its share of the vote.
    """

    gap: float
    outputs: tuple[Any, ...]
    source_mean: Array
    source_error: Array
    mean_kept: Array
    mean_removed: Array
    mean: Array
    removed_weight: float
    n_labelled: int
    needs_decision: bool

    def _sections(self) -> list[Section]:
        rows = zip(self.source_mean, self.mean_kept, self.mean_removed, self.mean, strict=True)
        means = [
            (as_text(name), *(f"{value:.5g}" for value in row))
            for name, row in zip(self.outputs, rows, strict=True)
        ]
        members = zip(self.members, self.weights, strict=True)
        return [
            *super()._sections(),
            (
                f"Offset: the domains' means are {self.gap:.1f} of the source's deviations apart. "
                f"{self.removed_weight:.0%} of the vote takes that for drift, and removes it. The "
                "source's mean, and the target's mean prediction:",
                [("output", "source", "offset kept", "offset removed", "given"), *means],
            ),
            *([(self._dilemma(), [])] if self.needs_decision else []),
            ("Members:", [("member", "weight"), *((name, f"{w:.0%}") for name, w in members)]),
        ]

    def _most_doubtful_output(self) -> int:
        errors = np.where(self.source_error > 0, self.source_error, np.inf)
        return int(np.argmax(np.abs(self.mean_kept - self.mean_removed) / errors))

    def _dilemma(self) -> str:
        worst = self._most_doubtful_output()
        name = "y" if len(self.outputs) == 1 else as_text(self.outputs[worst])
        where = "the target" if self.site is None else f"the target {self.site!r}"
        return (
            f"You must decide on the offset: in {where}, {name} has a mean of "
            f"{self.mean_kept[worst]:.4g} if it has really moved, and of "
            f"{self.mean_removed[worst]:.4g} if the instrument has. Set "
            "remove_offset to False or True, or give y_target for a few rows from suggest_labels."
        )


def write_report(site: Site, fit: NumberFit, outputs: list[Any] | None) -> RegressionReport:
    task, committee, errors = site.task, fit.committee, site.task.baseline_errors
    readings = _readings(site, fit)
    kept, removed = errors.y_mean + errors.y_scale * readings
    voters, error = fit.evidence.members, errors.y_scale * np.sqrt(errors.variances)
    given = committee.pooling([fit.poll.votes[member].on_target for member in voters])
    report = RegressionReport(
        **describe_shift(site, fit),
        gap=task.unlabelled.cached(gap_in_deviations),
        outputs=tuple(outputs or range(len(kept))),
        source_mean=errors.y_mean,
        source_error=error,
        mean_kept=kept,
        mean_removed=removed,
        mean=np.average(given[:, : len(kept)], 0, task.sample.target_weights),
        removed_weight=share_of_vote(voters, committee.pooling.weights, Assumption.DRIFT),
        n_labelled=len(task.sample.labelled),
        needs_decision=fit.evidence.needs_decision(readings),
    )
    return replace(report, verdict=judge_numbers(report, dead=name_columns(site, task.dead)))


def _readings(site: Site, fit: NumberFit) -> Array:
    """Give the standardised mean prediction with the offset kept, and with it removed."""
    votes = dict(fit.poll.votes)
    for removes in (False, True):
        if all((Assumption.DRIFT in member.assumes) != removes for member in votes):
            with suppress(CannotServe):
                if vote := BaselineMember(mapped=removes).fit(site.task):
                    votes[BaselineMember(mapped=removes)] = vote
    means = np.average([vote.on_target[0] for vote in votes.values()], 1, fit.evidence.row_weights)
    return find_readings(list(votes), means, fit.evidence.statistics, load_constants("numbers"))
