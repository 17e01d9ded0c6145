"""A Gaussian process on both domains, which does not rely on the direction of their offset."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._data.rows import column_means
from ..._kernel.features import KernelFeatures
from ..._ops import Scale, Steps, run_steps
from ..._shift.scaling import scale_each_domain
from ..._typing import Array
from ..assumptions import Assumption, assuming
from ..gp_regression import fit_kernel_regression
from ..task import Task
from ..voting import Vote

# An offset of about a third of the spread along it halves the weight of that direction.
_DISTRUST = 10


@dataclass(frozen=True)
class GaussianProcess:
    removes_offset: bool

    @property
    def name(self) -> str:
        return f"Gaussian process, offset {'removed' if self.removes_offset else 'kept'}"

    @property
    def assumes(self) -> frozenset[Assumption]:
        return assuming(drift=self.removes_offset, kernel=True)

    def fit(self, task: Task) -> Vote:
        fit = task.cached(fit_on_centred_domains)
        centring = fit.target_centring if self.removes_offset else fit.source_centring
        steps: Steps = *task.to_sample, centring, *fit.steps
        return Vote(steps, run_steps([steps], task.target)[0], fit.n_iter * self.removes_offset)


@dataclass(frozen=True)
class CentredFit:
    """The regression's steps, and what centres a target row as each domain's would be."""

    steps: Steps
    source_centring: Scale
    target_centring: Scale
    eta: float
    n_iter: int


def fit_on_centred_domains(task: Task) -> CentredFit:
    centred, ours, theirs = scale_each_domain(task.sample, task.encoding.measured, gains=False)
    means = np.array([column_means(task.sample.source), column_means(task.sample.target)])
    shrink = partial(_distrust_offset, theirs(means), task.sample.n_source)
    targets = task.standardise(task.labels.values)
    fit = fit_kernel_regression(centred, targets, task.settings, shrink)
    steps = fit.steps(task.given_sample, ((task.columns, ours), (task.columns, theirs)))
    as_source = (
        theirs if theirs.centre is None else replace(theirs, centre=means[0, theirs.columns])
    )
    return CentredFit(steps, as_source, theirs, fit.eta, fit.n_iter)


def _distrust_offset(means: Array, n_source: int, reduction: KernelFeatures) -> Array:
    """Shrink the base features along the offset, by as much as it exceeds their own spread there.

    What drifted between the domains varies within them too, and is no safe ground to predict on.
    """
    assert reduction.base_map is not None
    offset = np.subtract(*reduction.base_map(means))
    identity, length = np.eye(len(offset)), np.linalg.norm(offset)
    if length == 0:
        return identity
    axis = offset / length
    spread = np.var(reduction.base_features[:n_source] @ axis)
    kept = spread / (spread + _DISTRUST * length**2)
    return identity - (1 - kept) * np.outer(axis, axis)
