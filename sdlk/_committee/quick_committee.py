"""A committee with no trees, and with small kernels, which teaches the transformers."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.limits import SAMPLE_ROWS
from .._data.sample import Sample
from .._data.tables import as_table
from .._encoding.tables import encode_measurements
from .._kernel.settings import KernelSettings
from .assumptions import state_assumptions
from .baseline.model import quick_learners
from .baseline.training import TrainingSet
from .recipe import Recipe
from .task import Source

_SETTINGS = KernelSettings(
    mu=3e3,
    base_kernel="linear",
    base_kernel_params=None,
    beta_kernel="rbf",
    beta_kernel_params=None,
    n_anchors=700,
    rank=None,
    tol=1e-2,
    max_iter=100,
    random_state=None,
    n_rounds=4,
    solver="closed-form",
)
_RANK_A_CLASS, _RANKS = 8, (64, 256)


def quick_recipe(n_classes: int, class_shares: Any = "auto", random_state: Any = None) -> Recipe:
    rank = int(np.clip(_RANK_A_CLASS * n_classes, *_RANKS))
    settings = replace(_SETTINGS, rank=rank, class_shares=class_shares, random_state=random_state)
    stated = state_assumptions(None, class_shares)
    return Recipe(quick_learners, False, settings, stated, SAMPLE_ROWS // 2)


def quick_source(sample: Sample, settings: KernelSettings) -> Source:
    """Of the caller's ``settings``, only the class shares and the seed count."""
    assert sample.labels is not None
    recipe = quick_recipe(sample.labels.n_classes, settings.class_shares, settings.random_state)
    rows, positions = as_table(sample.source), sample.positions[: sample.n_source]
    training = TrainingSet(rows, sample.labels, sample.source_weights, sample.groups, positions)
    encoding = encode_measurements(sample.X.shape[1])
    return Source(recipe.learn(training), encoding, recipe.settings, recipe.user_assumptions)
