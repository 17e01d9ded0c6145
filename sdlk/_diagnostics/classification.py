"""Tell a user who has no target labels what a classifier's fit did."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from .._data.domains import Domains
from .._data.labels import count_priors, require_classes
from .._data.rows import spread_rows
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.settings import Assumption
from .._ensemble.task import name_columns
from .._ops import Miscalibration
from .._shift.priors import estimate_priors, priors_by_em
from .._typing import Array
from .assessment import are_many_novel
from .label_draws import LabelDraws, SitePredictions, calibrate
from .novelty import NOVEL
from .report import Section, ShiftReport, as_text, describe_shift
from .verdicts import judge_classes

_LEVEL = 0.9
_LISTED_CLASSES = 12

_EM_ROWS = 5000


@dataclass(frozen=True, repr=False, eq=False)
class Report(ShiftReport):
    """What adaptation did for one target. Print it, or let a notebook show it.

    Attributes
    ----------
    verdict : tuple of str
        The three lines that open it: what shifted, what was done, and what to do next.
    shift_kind : {"none", "class shares", "rows", "mixed", "labelled offset"}
        What was found: nothing, other class priors alone, rows that have moved, a target of which
        only a part has, or an offset that ``y_target`` showed.
    site : object
        The target's id, or None.
    n_source, n_target : int
        The numbers of rows. Past 10,000, the other figures are from a sample.
    distance : float
        How many times as far a target row is from its nearest source row as a source row is.
    columns, shifts, spreads : tuple, ndarray and ndarray
        The columns that moved most, the change in their means in source deviations, and the
        ratio of the target's deviation to the source's.
    all_columns, effect_sizes, p_values, impacts : tuple and ndarray
        The index and the columns of :meth:`to_frame`.
    impact : float
        The figure to alert on: how far the unadapted predictions move, on average, if the shift of
        all columns is undone. For classes it is the probability that moves, and for numbers it is
        in y's standard deviations. It is 0 if no column has moved by more than chance.
    standardised : bool
        Whether columns of very different sizes were first brought to one.
    scaled_weight : float
        The total weight of members which scale each domain by itself.
    classes, source_shares, target_shares : ndarray
        The classes, their priors in the source, and their estimated priors in the target.
    target_shares_interval : ndarray of shape (n_classes, 2)
        A 90% interval for each of ``target_shares``.
    changed : float
        The share of the predictions that differ from the unadapted model's.
    members, weights, agreements : tuple, ndarray and ndarray
        Each member's name, its weight, and how often it gives the final prediction.
    agreement : float
        The mean of ``agreements`` under ``weights``.
    expected_accuracy, accuracy_interval : float and (float, float)
        What ``estimate_scores`` gives for the target's unlabelled rows, with a 90% interval.
    novel_share : float
        The share of the rows whose ``novelty`` is above 0.95.
    notes : tuple of str
        Further findings: columns and members that were left out, changes in the missing values, new
        categories, and novel rows.
    """

    standardised: bool
    scaled_weight: float
    classes: Array
    source_shares: Array
    target_shares: Array
    target_shares_interval: Array
    changed: float
    agreements: Array
    expected_accuracy: float
    # None in a model that sdlk 0.2 fitted.
    accuracy_interval: tuple[float, float] | None
    novel_share: float

    @property
    def agreement(self) -> float:
        return float(self.weights @ self.agreements)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"agreement": self.agreement}

    def _accuracy_text(self) -> str:
        if self.accuracy_interval is None:
            return f"about {self.expected_accuracy:.0%}"
        return "{:.0%} to {:.0%}".format(*self.accuracy_interval)

    def _sections(self) -> list[Section]:
        moved = np.sort(
            np.argsort(-np.abs(self.target_shares - self.source_shares))[:_LISTED_CLASSES]
        )
        priors = [
            (
                as_text(self.classes[code]),
                f"{self.source_shares[code]:.0%}",
                *self._prior_texts(code),
            )
            for code in moved
        ]
        members = zip(self.members, self.weights, self.agreements, strict=True)
        return [
            *super()._sections(),
            (self._scaling(), []),
            (
                "Class priors, of which the target's are estimated:"
                if len(moved) == len(self.classes)
                else f"Class priors, for the {len(moved)} whose estimate moved most:",
                [("class", "source", "target", f"{_LEVEL:.0%} interval"), *priors],
            ),
            (
                f"Predictions: {self.changed:.0%} differ from the unadapted model's "
                f"({round(self.changed * self.n_target):,} rows). The members agree with "
                f"{self.agreement:.0%} of them:",
                [("member", "weight", "agrees")]
                + [(name, f"{weight:.0%}", f"{agrees:.0%}") for name, weight, agrees in members],
            ),
            (self._expectation(), []),
        ]

    def _prior_texts(self, code: int) -> tuple[str, str]:
        low, high = self.target_shares_interval[code]
        return f"{self.target_shares[code]:.0%}", f"{low:.0%} to {high:.0%}" if low <= high else ""

    def _scaling(self) -> str:
        text = "Scaling: no domain was scaled by itself."
        if self.scaled_weight:
            text = f"Scaling: each domain by itself, for {self.scaled_weight:.0%} of the weight."
        if self.standardised:
            text += " The columns' sizes differ, so all were standardised first."
        return text

    def _expectation(self) -> str:
        if self.accuracy_interval is None:
            return f"Expected accuracy: {self._accuracy_text()}."
        return (
            f"Expected accuracy: {self._accuracy_text()}. That is a {_LEVEL:.0%} interval. To "
            "narrow it, label some rows at random, and pass them to estimate_scores."
        )


def write_class_report(
    domains: Domains,
    ensemble: AdaptiveEnsemble,
    unlabelled: Array,
    miscalibration: Miscalibration,
    novelty: Array,
) -> Report:
    """``unlabelled`` has the probabilities of the target rows that y_target does not label."""
    task = ensemble.task_
    classes = require_classes(domains.labels)
    probabilities = ensemble.predictions_
    predicted = probabilities.argmax(axis=1)

    def agreement(scores: Array) -> float:
        return float(np.average(scores.argmax(axis=1) == predicted, 0, task.sample.target_weights))

    fields = describe_shift(domains, ensemble)
    novel_share = float(np.mean(novelty > NOVEL)) if len(novelty) else np.nan
    if are_many_novel(novelty):
        fields["notes"] += (
            f"Novel rows: {novel_share:.0%} of the target look like no known class, where chance "
            f"gives {1 - NOVEL:.0%}. They may be of a class that the source lacks, or show a shift "
            "that was not undone. novelty marks them, and suggest_labels picks some. The expected "
            "accuracy does not allow for a new class.",
        )
    rows = unlabelled if len(unlabelled) else probabilities
    labels = LabelDraws.of([SitePredictions(rows, np.full(len(rows), -1), miscalibration)])
    draws = list(labels.draws)
    scores = {"": labels.quick_score("accuracy", classes)}
    accuracy, low, high = replace(labels, draws=iter(draws)).estimate(scores, _LEVEL)[""]
    drawn = np.array([count_priors(y_true, rows.shape[1], labels.weights) for y_true in draws])
    priors = estimate_target_priors(
        domains, ensemble, calibrate(miscalibration, rows), drawn, _LEVEL
    )
    report = Report(
        **fields,
        standardised=task.is_standardised,
        scaled_weight=ensemble.weight_of(Assumption.DRIFT),
        classes=classes,
        source_shares=(task.baseline.unrestricted or task.baseline).priors,
        target_shares=priors[:, 0],
        target_shares_interval=priors[:, 1:],
        changed=1 - agreement(task.unadapted.values),
        agreements=np.array([agreement(member.predictions_) for member in ensemble.members_]),
        expected_accuracy=accuracy,
        accuracy_interval=(low, high),
        novel_share=novel_share,
    )
    constant = name_columns(domains, task, task.columns.constant)
    return replace(
        report,
        verdict=judge_classes(report, has_novel_rows=are_many_novel(novelty), constant=constant),
    )


def estimate_target_priors(
    domains: Domains, ensemble: AdaptiveEnsemble, calibrated: Array, drawn: Array, level: float
) -> Array:
    """Return each class's share, and its interval's ends.

    ``calibrated`` are the probabilities of the rows that have no label, and ``drawn`` their shares
    under drawn labels. Under label shift, the source tells more than these do.
    """
    task = ensemble.task_
    given = domains.y_target
    counts = np.bincount(given.values, minlength=drawn.shape[1])
    n_rows = domains.n_site_rows
    ends = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
    assumed = np.maximum(task.known_priors * ensemble.prior_odds_, 1e-12)
    # The ensemble stays near the source's priors. EM does not, so the interval reaches to its
    # estimate.
    by_em = priors_by_em(spread_rows(calibrated, _EM_ROWS), assumed / assumed.sum(), is_exact=True)
    ends = np.array([np.minimum(ends[0], by_em), np.maximum(ends[1], by_em)])
    found = (
        counts + (n_rows - counts.sum()) * np.vstack([estimate_priors(calibrated), ends])
    ) / n_rows
    exact = ensemble.label_shift_
    if exact and task.given_priors is None and not task.unshifted_share:
        assert ensemble.shift_.priors is not None
        priors = ensemble.shift_.priors.estimate
        errors = ensemble.shift_.priors.errors
        reach = stats.norm.ppf((1 + level) / 2) * errors
        found += exact * (priors + np.outer([0, -1, 1], reach) - found)
    if task.baseline.unrestricted is not None:
        found *= task.known_priors > 0
    priors, low, high = np.clip(found, counts / n_rows, 1 - (counts.sum() - counts) / n_rows)
    priors /= priors.sum()
    return np.c_[priors, np.minimum(low, priors), np.maximum(high, priors)]
