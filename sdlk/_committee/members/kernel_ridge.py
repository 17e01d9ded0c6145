"""A ridge classifier on the unlearned kernel, which stands in where there is no target."""

import numpy as np

from ..._shift.linear import SoftmaxModel, fit_ridge
from ..features import kernel_features
from ..protocol import Assumption, Steps, Vote
from ..task import Task


class KernelRidge:
    name = "kernel ridge"
    assumes = frozenset([Assumption.KERNEL])

    def fit(self, task: Task) -> Vote | None:
        if task.sample.n_target:
            return None
        steps: Steps = *task.shared(kernel_features, False).steps, task.shared(kernel_ridge)[0]
        return Vote(steps, np.empty((0, task.labels.n_classes)))


def kernel_ridge(task: Task) -> tuple[SoftmaxModel, float]:
    """Give the model, and its leave-one-out log loss on the source."""
    reduction = task.shared(kernel_features, False).reduction
    features = np.hstack([reduction.base_features, reduction.reduced])[: task.sample.n_source]
    return fit_ridge(features, task.labels.values, task.labels.n_classes)
