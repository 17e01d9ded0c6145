"""A task's rows as the kernels see them: as given, or with each domain scaled by itself."""

from dataclasses import dataclass

from .._blocks.sample import Sample
from .._learning.features import Reduction
from .._learning.kernel import reduce_sample
from .._shift.scaling import scale_each_domain
from .protocol import Steps
from .task import Task


@dataclass(frozen=True)
class KernelFeatures:
    """A sample, its features, and the steps that take further target rows to theirs."""

    sample: Sample
    reduction: Reduction
    steps: Steps


def kernel_features(task: Task, scaled: bool) -> KernelFeatures:
    sample, steps = task.sample, [task.columns]
    if scaled:
        sample, scaling = scale_each_domain(sample, gains=True)
        steps.append(scaling)
    reduction = reduce_sample(sample, task.settings)
    return KernelFeatures(sample, reduction, (*steps, reduction.space))
