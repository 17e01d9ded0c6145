"""A Gaussian process on both domains, which does not rely on the direction of their offset."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._data.rows import column_means
from ..._kernel.features import KernelFeatures
from ..._shift.scaling import Scaling, scale_each_domain
from ..._typing import Array
from ..assumptions import Assumption, assuming
from ..gp_regression import KernelRegression, fit_kernel_regression
from ..steps import Steps, run_steps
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
        fit, centring, source_mean = task.cached(fit_on_centred_domains)
        if not self.removes_offset and centring.centre is not None:
            centring = replace(centring, centre=source_mean[centring.columns])
        steps: Steps = *task.to_sample, centring, *fit.steps
        return Vote(steps, run_steps([steps], task.target)[0], fit.n_iter * self.removes_offset)


def fit_on_centred_domains(task: Task) -> tuple[KernelRegression, Scaling, Array]:
    """Give the regression, the target's centring, and the source's mean."""
    centred, centring = scale_each_domain(task.sample, task.encoding.measured, gains=False)
    means = np.array([column_means(task.sample.source), column_means(task.sample.target)])
    shrink = partial(_distrust_offset, centring(means), task.sample.n_source)
    targets = task.standardise(task.labels.values)
    return fit_kernel_regression(centred, targets, task.settings, shrink), centring, means[0]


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
