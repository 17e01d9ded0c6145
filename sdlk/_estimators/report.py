"""Tell a user who has no target labels what a classifier's fit did."""

import html
import textwrap
from collections import UserDict
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._blocks.sample import Sample
from .._committee.classes import CommitteeFit
from .._committee.members.kernel import log_distance
from .._committee.protocol import Assumption
from .._committee.task import Task
from .._input.matrices import column_moments
from .._shift.shares import count_shares, estimate_shares
from .._stored import Stored
from .._typing import Array

# The mean error of the expected accuracy over the tasks of benchmarks/fields.py: as found, and
# with the classes' shares changed.
ACCURACY_ERRORS = 0.09, 0.16
_LISTED_COLUMNS = 5
_LISTED_CLASSES = 12
_LOW_AGREEMENT = 0.8
_FAR = 2.5


@dataclass(frozen=True, repr=False, eq=False)
class Report(Stored):
    """What adaptation did for one target. Print it, or let a notebook show it.

    Attributes
    ----------
    site : object
        The target's id, or None.
    n_source, n_target : int
        The numbers of rows. Past 10,000, the other figures are from a sample.
    distance : float
        How many times as far a target row is from its nearest source row as a source row is.
    columns, shifts, spreads : tuple, ndarray and ndarray
        The columns that moved most, the change in their means in source deviations, and the
        ratio of the target's deviation to the source's.
    standardised : bool
        Whether columns of very different sizes were first brought to one.
    scaled_weight : float
        The share of the vote that went to members which scale each domain by itself.
    classes, source_shares, target_shares : ndarray
        The classes, their shares of the source, and their estimated shares of the target.
    changed : float
        The share of the answers that differ from the unadapted model's.
    members, weights, agreements : tuple, ndarray and ndarray
        Each member's name, its share of the vote, and how often it gives the final answer.
    agreement : float
        The mean of ``agreements`` under ``weights``.
    expected_accuracy : float
        The mean probability of the answers. It can be far off: the text says how far.
    """

    site: Any
    n_source: int
    n_target: int
    distance: float
    columns: tuple[Any, ...]
    shifts: Array
    spreads: Array
    standardised: bool
    scaled_weight: float
    classes: Array
    source_shares: Array
    target_shares: Array
    changed: float
    members: tuple[str, ...]
    weights: Array
    agreements: Array
    expected_accuracy: float

    @property
    def agreement(self) -> float:
        return float(self.weights @ self.agreements)

    def __repr__(self) -> str:
        lines = [self._title()]
        for text, table in self._sections():
            lines += ["", *textwrap.wrap(text, 88)]
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            for name, *cells in table:
                padded = (
                    cell.rjust(width + 2) for cell, width in zip(cells, widths[1:], strict=True)
                )
                lines.append(f"  {name.ljust(widths[0])}{''.join(padded)}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = [f"<h4>{html.escape(self._title())}</h4>"]
        for text, table in self._sections():
            rows = (
                "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
                for index, row in enumerate(table)
                for tag in ["td" if index else "th"]
            )
            parts += [f"<p>{html.escape(text)}</p>"]
            parts += [f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"] if table else []
        # The classes keep a notebook from reading "$" in a name as the start of a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _title(self) -> str:
        site = "" if self.site is None else f" of site {_as_text(self.site)}"
        return (
            f"Adaptation from {self.n_source:,} source rows to {self.n_target:,} target rows{site}"
        )

    def _sections(self) -> list[tuple[str, list[tuple[str, str, str]]]]:
        columns = zip(self.columns, self.shifts, self.spreads, strict=True)
        moved = np.sort(
            np.argsort(-np.abs(self.target_shares - self.source_shares))[:_LISTED_CLASSES]
        )
        shares = zip(
            self.classes[moved], self.source_shares[moved], self.target_shares[moved], strict=True
        )
        members = zip(self.members, self.weights, self.agreements, strict=True)
        return [
            (
                f"Distance: target rows lie {self.distance:.1f} times as far from the source as "
                "its own rows do. These columns moved most, in the source's standard deviations:",
                [("column", "shift", "spread")]
                + [_describe_column(name, shift, spread) for name, shift, spread in columns],
            ),
            (self._scaling(), []),
            (
                "Class shares, of which the target's are estimated:"
                if len(moved) == len(self.classes)
                else f"Class shares, for the {len(moved)} whose estimate moved most:",
                [("class", "source", "target")]
                + [
                    (_as_text(name), f"{ours:.0%}", f"{theirs:.0%}")
                    for name, ours, theirs in shares
                ],
            ),
            (
                f"Answers: {self.changed:.0%} differ from the unadapted model's "
                f"({round(self.changed * self.n_target):,} rows). The members agree with "
                f"{self.agreement:.0%} of them:",
                [("member", "weight", "agrees")]
                + [(name, f"{weight:.0%}", f"{agrees:.0%}") for name, weight, agrees in members],
            ),
            (self._outlook(), []),
        ]

    def _scaling(self) -> str:
        text = "Scaling: no domain was scaled by itself."
        if self.scaled_weight:
            text = f"Scaling: each domain by itself, for {self.scaled_weight:.0%} of the vote."
        return (
            text + self.standardised * " The columns' sizes differ, so all were standardised first."
        )

    def _outlook(self) -> str:
        usual, moved = (round(100 * error) for error in ACCURACY_ERRORS)
        text = (
            f"Expected accuracy: {self.expected_accuracy:.0%}. On our benchmark this estimate was "
            f"off by {usual} points on average, and by {moved} where the class shares had moved."
        )
        causes = ["the members disagree"] * (self.agreement < _LOW_AGREEMENT)
        causes += ["the target is far from the source"] * (self.distance > _FAR)
        if causes:
            text += f" Take care: {' and '.join(causes)}. Label a few target rows to check."
        return text


class Reports(Stored, UserDict[Any, Report]):
    """Each target site's report."""

    def __repr__(self) -> str:
        return "\n\n\n".join(map(repr, self.values()))

    def _repr_html_(self) -> str:
        return "".join(report._repr_html_() for report in self.values())


def write_report(
    site: Any, fit: CommitteeFit, task: Task, sample: Sample, columns: list[Any] | None
) -> Report:
    labels, weights = sample.labels, fit.committee.weights
    assert labels is not None
    assert labels.classes is not None
    probabilities = fit.probabilities
    answers = probabilities.argmax(axis=1)
    agreements = np.array(
        [np.mean(vote.on_target.argmax(axis=1) == answers) for vote in fit.votes.values()]
    )
    (mean, variance), (target_mean, target_variance) = (
        column_moments(rows) for rows in (sample.X[: sample.n_source], sample.X[sample.n_source :])
    )
    # A column that is constant in the source has moved without bound, if at all.
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.where(np.isclose(target_mean, mean, rtol=1e-12, atol=0), 0, target_mean - mean)
        shifts = np.nan_to_num(gaps / np.sqrt(variance), nan=0, posinf=np.inf, neginf=-np.inf)
        spreads = np.nan_to_num(np.sqrt(target_variance / variance), nan=1, posinf=np.inf)
        change = (gaps**2 + (target_variance**0.5 - variance**0.5) ** 2) / (
            variance + 0.01 * target_variance
        )
    worst = np.argsort(-np.nan_to_num(change), kind="stable")[:_LISTED_COLUMNS]
    return Report(
        site,
        *sample.drawn_from,
        distance=float(np.exp(task.shared(log_distance) / 2)),
        columns=tuple(int(index) if columns is None else columns[index] for index in worst),
        shifts=shifts[worst],
        spreads=spreads[worst],
        standardised=task.standardised,
        scaled_weight=float(weights @ [Assumption.DRIFT in member.assumes for member in fit.votes]),
        classes=labels.classes,
        source_shares=count_shares(labels.values, labels.n_classes),
        target_shares=estimate_shares(probabilities),
        changed=float(1 - agreements[0]),
        members=tuple(fit.committee.members),
        weights=weights,
        agreements=agreements,
        expected_accuracy=float(probabilities.max(axis=1).mean()),
    )


def _describe_column(name: Any, shift: float, spread: float) -> tuple[str, str, str]:
    if np.isinf(shift) or np.isinf(spread):
        return _as_text(name), "was constant", ""
    return _as_text(name), f"{shift:+.3g}", f"x{spread:.3g}"


def _as_text(name: Any) -> str:
    text = str(name)
    return text if text.isprintable() else repr(text)
