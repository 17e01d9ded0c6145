"""A task's rows as the kernels see them: as given, or with each domain scaled by itself."""

from dataclasses import dataclass

from .._kernel.features import KernelFeatures, base_components, choose_base_rank
from .._kernel.fixed import fit_kernel
from .._kernel.learning import compute_features
from .._shift.distance import log_distance_ratio
from .._shift.scaling import scale_each_domain
from .._typing import Array
from .steps import Steps
from .task import Task


@dataclass(frozen=True)
class TaskFeatures:
    """A sample's features, and the steps that take further target rows to theirs."""

    features: KernelFeatures
    steps: Steps


def kernel_features(task: Task, scaled: bool) -> TaskFeatures:
    sample, steps = task.sample, [task.columns]
    if scaled:
        sample, scaling = scale_each_domain(sample, gains=True)
        steps.append(scaling)
    reduction = compute_features(
        sample, task.settings, base_rank=choose_base_rank(task.labels.n_classes)
    )
    return TaskFeatures(reduction, (*steps, reduction.space))


def log_distance(task: Task) -> float:
    return log_distance_ratio(task.cached(principal_features), task.sample.groups)


def principal_features(task: Task) -> Array:
    """Give the sample's leading principal components, with unit total variance."""
    if task.labels.n_classes:
        return task.cached(kernel_features, False).features.base_features
    linear = fit_kernel("", "linear", None, task.sample.X, centre_linear=True)
    return base_components(linear, task.sample.X, choose_base_rank(0))[1]
