"""A learned kernel, which predicts by the pseudo-labels of its last round."""

from dataclasses import dataclass, replace

import numpy as np

from ..._kernel.features import FeatureSpace
from ..._kernel.rounds import learn_matrix
from ..._ops import Reweight, Steps
from ..._shift.shares import count_priors
from ..._typing import Array
from ..assumptions import Assumption, assuming
from ..features import kernel_features
from ..task import Task
from ..voting import CannotServe, Vote
from .baseline import BaselineMember


@dataclass(frozen=True)
class LearnedKernel:
    scaled: bool
    other_shares: bool

    @property
    def name(self) -> str:
        rows = "scaled" if self.scaled else "as given"
        return f"{rows}, other shares, graph" if self.other_shares else f"{rows}, same shares"

    @property
    def assumes(self) -> frozenset[Assumption]:
        return assuming(drift=self.scaled, other_shares=self.other_shares, kernel=True)

    def fit(self, task: Task) -> Vote:
        sample = task.sample
        shares = task.settings.class_shares
        if isinstance(shares, str):
            shares = "estimate" if self.other_shares else "same"
        features, scaling, _ = task.unlabelled.cached(kernel_features, self.scaled)
        settings = replace(
            task.settings,
            objective="graph" if self.other_shares else "discriminant",
            class_shares=shares,
            labels_last=True,
            verbose=0,
        )
        first_priors = task.unlabelled.cached(_first_shares, self.scaled)
        rounds = learn_matrix(features, sample, settings, first_priors=first_priors)
        assert rounds.pseudo_labels is not None
        # Pseudo-labels count rows, whatever they weigh, and score absent classes too.
        counted = count_priors(task.labels.values, task.labels.n_classes)
        weighed = sample.source_shares / np.maximum(counted, 1e-12)
        odds = np.where(counted > 0, 1 if self.other_shares else weighed, task.known_shares > 0)
        space = task.unlabelled.cached(_space_on_given_rows, self.scaled)
        steps: Steps = *scaling, *rounds.pseudo_labels.steps(space), Reweight(odds)
        return Vote(steps, steps[-1](rounds.pseudo_labels.scores), rounds.solution.n_iter)


def _space_on_given_rows(task: Task, scaled: bool) -> FeatureSpace:
    features, _, scalings = task.cached(kernel_features, scaled)
    if features is task.features:
        # Its anchors were drawn from the caller's own sample.
        return features.space
    return features.space_on_given_rows(task.given_sample, scalings)


def _first_shares(task: Task, scaled: bool) -> Array:
    """Give the baseline's mean probabilities, on mapped rows for a scaled kernel."""
    try:
        vote = BaselineMember(mapped=scaled).fit(task)
    except CannotServe:
        return task.sample.source_shares
    return np.average(task.baseline.calibration(vote.on_target), 0, task.sample.target_weights)
