"""A learned kernel, which predicts by the pseudo-labels of its last round."""

from dataclasses import dataclass, replace

import numpy as np

from ..._learning.kernel import run_rounds
from ..._shift.distance import log_distance_ratio
from ..._shift.shares import count_shares, discount_for_drift
from ..._typing import Array
from ..features import kernel_features
from ..protocol import Assumption, Vote
from ..task import Task
from .logistic import unadapted_model

# With fewer target rows, their own means and deviations are mostly noise.
_FEWEST_TO_SCALE = 10
# The log distance ratios between which the unadapted model's class shares lose all credit.
_TRUSTED_TO_USELESS = 2.0, 3.0


@dataclass(frozen=True)
class LearnedKernel:
    scaled: bool
    other_shares: bool

    @property
    def name(self) -> str:
        rows, shares = "scaled" if self.scaled else "as given", ("same", "other")[self.other_shares]
        return f"{rows}, {shares} shares"

    @property
    def assumes(self) -> frozenset[Assumption]:
        held = [Assumption.DRIFT] * self.scaled + [Assumption.OTHER_SHARES] * self.other_shares
        return frozenset([Assumption.KERNEL, *held])

    def fit(self, task: Task) -> Vote | None:
        shares, n_target = task.settings.class_shares, task.sample.n_target
        if shares == "auto":
            shares = "estimate" if self.other_shares else "same"
        if task.has_drift is None:
            is_allowed = not self.scaled or n_target >= _FEWEST_TO_SCALE
        else:
            is_allowed = self.scaled == task.has_drift
        if not (is_allowed and n_target) or (shares != "same") != self.other_shares:
            return None
        features = task.shared(kernel_features, self.scaled)
        settings = replace(task.settings, class_shares=shares, labels_last=True, verbose=0)
        rounds = run_rounds(features.sample, settings, features.reduction, self._first_shares(task))
        assert rounds.labeller is not None
        return Vote(
            (*features.steps, rounds.labeller), rounds.labeller.scores, rounds.progress.n_iter
        )

    def _first_shares(self, task: Task) -> Array:
        n_source, labels = task.sample.n_source, task.labels
        estimate = task.shared(unadapted_model)(task.sample.X[n_source:]).mean(axis=0)
        drift = self.scaled * np.interp(task.shared(log_distance), _TRUSTED_TO_USELESS, (0, 1))
        return discount_for_drift(estimate, count_shares(labels.values, labels.n_classes), drift)


def log_distance(task: Task) -> float:
    features = task.shared(kernel_features, False).reduction.base_features
    return log_distance_ratio(features, task.sample.groups)
