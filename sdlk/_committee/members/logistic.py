"""A logistic regression, as it is or corrected for the target's class shares."""

from dataclasses import dataclass, replace

import numpy as np

from ..._shift.linear import SoftmaxModel, fit_logistic
from ..._shift.shares import read_share_rule, shares_by_em
from ..._typing import Array
from ..protocol import Assumption, Vote
from ..task import Task

# A labelled target row counts as this many source rows.
_LABELLED_WEIGHT = 5.0


@dataclass(frozen=True)
class Logistic:
    other_shares: bool

    @property
    def name(self) -> str:
        return "linear, other shares" if self.other_shares else "unadapted"

    @property
    def assumes(self) -> frozenset[Assumption]:
        return frozenset([Assumption.OTHER_SHARES] * self.other_shares)

    def fit(self, task: Task) -> Vote | None:
        model, target = task.shared(unadapted_model), task.sample.X[task.sample.n_source :]
        if self.other_shares:
            rule = read_share_rule(task.settings.class_shares, task.labels)
            if not (rule.strength and task.sample.n_target):
                return None
            _, codes, weights = _labelled_rows(task)
            source = np.bincount(codes, weights, task.labels.n_classes) / weights.sum()
            shares = shares_by_em(model(target), source) if rule.given is None else rule.given
            log_odds = np.log(np.maximum(shares / source, 1e-12))
            model = replace(model, intercepts=model.intercepts + log_odds)
        return Vote((task.columns, model), model(target))


def unadapted_model(task: Task) -> SoftmaxModel:
    rows, codes, weights = _labelled_rows(task)
    return fit_logistic(task.sample.X[rows], codes, task.labels.n_classes, weights)


def _labelled_rows(task: Task) -> tuple[Array, Array, Array]:
    """Give the sample's rows that have a label, their codes, and their weights."""
    sample = task.sample
    assert sample.target_labels is not None
    rows = np.r_[np.arange(sample.n_source), sample.n_source + sample.labelled]
    codes = np.r_[task.labels.values, sample.target_labels.values]
    return rows, codes, np.where(rows < sample.n_source, 1.0, _LABELLED_WEIGHT)
