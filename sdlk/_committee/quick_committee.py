"""A committee with no trees, and with small kernels, which teaches the transformers."""

from dataclasses import replace

import numpy as np

from .._data.encoding import Encoding
from .._data.sample import Sample
from .._data.tables import as_table
from .._kernel.features import KernelFeatures
from .._kernel.settings import KernelSettings
from .assumptions import state_assumptions
from .baseline.model import Baseline
from .baseline.training import TrainingSet
from .task import Source, Task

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


def quick_task(sample: Sample, settings: KernelSettings, features: KernelFeatures | None) -> Task:
    """Of the caller's ``settings``, only the class shares and the seed count."""
    assert sample.labels is not None
    rank = int(np.clip(_RANK_A_CLASS * sample.labels.n_classes, *_RANKS))
    shares, seed = settings.class_shares, settings.random_state
    settings = replace(_SETTINGS, rank=rank, class_shares=shares, random_state=seed)
    rows, positions = as_table(sample.source), sample.positions[: sample.n_source]
    training = TrainingSet(rows, sample.labels, sample.source_weights, sample.groups, positions)
    encoding, stated = Encoding.of_measurements(sample.X.shape[1]), state_assumptions(None, shares)
    source = Source(Baseline.quick(training), encoding, settings, stated)
    task = Task.of(source, sample, as_table(sample.target))
    return replace(task, features=features and features.leading(rank))
