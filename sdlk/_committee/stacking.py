"""Let a few labelled target rows, held out in turn, weigh the members."""

from collections.abc import Sequence

import numpy as np

from .._shift.shares import count_priors
from .._typing import Array
from .task import Task
from .voting import Member, take_poll

_FOLDS = 3
# The weights that the statistics give count as this many labelled rows.
_PRIOR_ROWS = 3.0
_EM_STEPS = 50


def held_out_likelihoods(members: Sequence[Member], task: Task, n_jobs: int | None) -> Array:
    """Give the probability of each labelled row's class, by each member fitted without that row."""
    labelled, labels = task.sample.labelled, task.sample.target_labels
    assert labels is not None
    folds = np.argsort(np.argsort(labels.values, kind="stable")) % _FOLDS
    labelled_shares = count_priors(labels.values, labels.n_classes)
    likelihoods = np.zeros((len(members), len(labelled)))
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        votes = take_poll(members, task.fold(np.flatnonzero(folds != fold)), n_jobs).votes
        for place, member in enumerate(members):
            found = votes[member].on_target + 1e-3 / labels.n_classes
            # The user chose how many of each class to label, so the rows are scored given that.
            found = found[labelled[held]] * labelled_shares / found.mean(axis=0)
            right = found[np.arange(len(held)), labels.values[held]]
            likelihoods[place, held] = right / found.sum(axis=1)
    return likelihoods


def stack(prior: Array, likelihoods: Array) -> Array:
    """Find the mixture that best explains the labels, by EM under a Dirichlet prior."""
    weights = prior
    for _ in range(_EM_STEPS):
        counts = weights * (likelihoods @ (1 / (weights @ likelihoods))) + _PRIOR_ROWS * prior
        weights = counts / counts.sum()
    return weights
