"""A learned kernel, which predicts by the pseudo-labels of its last round."""

from dataclasses import dataclass, replace

import numpy as np

from ..._kernel.rounds import learn_matrix
from ..._shift.shares import count_shares, discount_for_drift
from ..._typing import Array
from ..assumptions import Assumption
from ..features import kernel_features, log_distance
from ..protocol import Vote
from ..steps import Reweigh, Steps
from ..task import Task
from .baseline import BaselineMember

# With fewer target rows, their own means and deviations are mostly noise.
_FEWEST_TO_SCALE = 10
# The log distance ratios between which the unadapted model's class shares lose all credit.
_TRUSTED_TO_USELESS = 2.0, 3.0


@dataclass(frozen=True)
class LearnedKernel:
    scaled: bool
    other_shares: bool
    objective: str = "discriminant"

    @property
    def name(self) -> str:
        rows, shares = "scaled" if self.scaled else "as given", ("same", "other")[self.other_shares]
        return f"{rows}, {shares} shares" + ", graph" * (self.objective == "graph")

    @property
    def assumes(self) -> frozenset[Assumption]:
        held = [Assumption.DRIFT] * self.scaled + [Assumption.OTHER_SHARES] * self.other_shares
        return frozenset([Assumption.KERNEL, *held])

    def fit(self, task: Task) -> Vote | None:
        sample = task.sample
        if (
            self.scaled
            and sample.n_target < _FEWEST_TO_SCALE
            and Assumption.DRIFT not in task.user_assumptions
        ):
            return None
        shares = task.settings.class_shares
        if isinstance(shares, str):
            shares = "estimate" if self.other_shares else "same"
        features = task.unlabelled.cached(kernel_features, self.scaled)
        settings = replace(
            task.settings,
            objective=self.objective,
            class_shares=shares,
            labels_last=True,
            verbose=0,
        )
        first_shares = task.unlabelled.cached(_first_shares, self.scaled)
        rounds = learn_matrix(features.features, sample, settings, first_shares=first_shares)
        assert rounds.pseudo_labels is not None
        # Pseudo-labels count rows, whatever they weigh, and score absent classes too.
        counted = count_shares(task.labels.values, task.labels.n_classes)
        weighed = sample.source_shares / np.maximum(counted, 1e-12)
        odds = np.where(counted > 0, 1 if self.other_shares else weighed, task.known_shares > 0)
        steps: Steps = *features.steps, rounds.pseudo_labels, Reweigh(odds)
        return Vote(steps, steps[-1](rounds.pseudo_labels.scores), rounds.solution.n_iter)


def _first_shares(task: Task, scaled: bool) -> Array:
    unadapted = BaselineMember(mapped=False).fit(task)
    assert unadapted is not None
    estimate = np.average(unadapted.on_target, 0, task.sample.target_weights)
    drift = scaled * np.interp(task.cached(log_distance), _TRUSTED_TO_USELESS, (0, 1))
    return discount_for_drift(estimate, task.sample.source_shares, drift)
