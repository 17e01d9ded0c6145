"""Tell a user who has no target labels what a regressor's fit did."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.domains import Domains
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.members import BaselineMember, CannotServe
from .._ensemble.pooling import means_both_ways
from .._ensemble.settings import Assumption
from .._ensemble.task import name_columns
from .._typing import Array, Names
from .report import Section, ShiftReport, as_text, describe_shift
from .verdicts import judge_numbers


@dataclass(frozen=True, repr=False, eq=False)
class RegressionReport(ShiftReport):
    """What adaptation did for one target. Print it, or let a notebook show it.

    Attributes
    ----------
    verdict, shift_kind, site, n_source, n_target, distance, columns, shifts, spreads, notes
        As in :class:`Report`.
    all_columns, effect_sizes, p_values, impacts, impact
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
        The total weight of members which remove the offset.
    n_labelled : int
        The target rows that ``y_target`` labelled.
    needs_decision : bool
        Whether the two means differ by over ``source_error``, or by half of it and more than
        chance, and neither ``remove_offset`` nor a label has settled which is right. ``fit`` then
        warns.
    members, weights : tuple and ndarray
        Each member's name, and its weight.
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
                f"{self.removed_weight:.0%} of the weight takes that for drift, and removes it. "
                "The source's mean, and the target's mean prediction:",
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


def write_regression_report(
    domains: Domains, ensemble: AdaptiveEnsemble, outputs: Names | None
) -> RegressionReport:
    task = ensemble.task_
    scale = task.baseline.outputs
    training = task.baseline.training
    both_ways = _means_both_ways(ensemble)
    kept, removed = scale.y_mean + scale.y_scale * both_ways
    pooled = ensemble.pooling_([member.predictions_ for member in ensemble.members_])
    report = RegressionReport(
        **describe_shift(domains, ensemble),
        gap=ensemble.shift_.mean_distance,
        outputs=tuple(outputs or range(len(kept))),
        source_mean=np.average(training.y.values, 0, training.weights),
        source_error=scale.y_scale * np.sqrt(scale.variances),
        mean_kept=kept,
        mean_removed=removed,
        mean=np.average(pooled[:, : len(kept)], 0, task.sample.target_weights),
        removed_weight=ensemble.weight_of(Assumption.DRIFT),
        n_labelled=len(task.sample.labelled),
        needs_decision=ensemble.evidence_.needs_decision(both_ways),
    )
    constant = name_columns(domains, task, task.columns.constant)
    return replace(report, verdict=judge_numbers(report, constant=constant))


def _means_both_ways(ensemble: AdaptiveEnsemble) -> Array:
    """Return the standardised mean prediction with the offset kept, and with it removed."""
    task = ensemble.task_
    members = ensemble.members_ + ensemble.ruled_out_
    for drift in (False, True):
        if all((Assumption.DRIFT in member.assumes) != drift for member in members):
            with suppress(CannotServe):
                members.append(BaselineMember(drift=drift).fit(task, ensemble.shift_))
    means = [member.predictions_[0] for member in members]
    return means_both_ways(
        [member.assumes for member in members],
        np.average(means, 1, task.sample.target_weights),
        ensemble.shift_.statistics,
        ensemble.constants_,
    )
