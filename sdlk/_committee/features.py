"""What several members and statistics take from a task's rows. Each is cached by the task."""

import numpy as np

from .._data.matrices import column_moments
from .._data.rows import Rows, as_float
from .._kernel.features import KernelFeatures, base_components, choose_base_rank
from .._kernel.fixed import fit_kernel
from .._kernel.learning import compute_features
from .._ops import Steps
from .._shift.distance import log_distance_ratio, mahalanobis_distance
from .._shift.drift import certainty_of_drift
from .._shift.moments import count_distinct_values
from .._shift.scaling import scale_each_domain
from .._typing import Array
from .assumptions import Assumption
from .task import Task

_GAP_COLUMNS = 1000


def kernel_features(task: Task, scaled: bool) -> tuple[KernelFeatures, Steps, tuple[Steps, Steps]]:
    """Give the sample's features, and the steps that take further target rows to the kernel.

    Give too the steps that took each domain of the given sample there.
    """
    if task.features is not None and not scaled and np.all(task.columns.factors == 1):
        return task.features, (), ((), ())
    sample = task.sample
    ours: Steps = (task.columns,)
    theirs: Steps = (task.columns,)
    if scaled:
        sample, *scalings = scale_each_domain(sample, task.encoding.measured, gains=True)
        ours += (scalings[0],)
        theirs += (scalings[1],)
    features = compute_features(
        sample, task.settings, base_rank=choose_base_rank(task.labels.n_classes)
    )
    return features, (task.tame, *theirs), (ours, theirs)


def log_distance(task: Task) -> float:
    return log_distance_ratio(task.cached(principal_features), task.sample.groups)


def principal_features(task: Task) -> Array:
    """Give the sample's leading principal components, with unit total variance."""
    if task.labels.n_classes:
        return task.cached(kernel_features, False)[0].base_features
    linear = fit_kernel("", "linear", None, task.sample.X, centre_linear=True)
    return base_components(linear, task.sample.X, choose_base_rank(0))[1]


def drifting_columns(task: Task) -> Array:
    """Mark the measurements. If the user says that there is drift, any number counts as one."""
    if not task.user_assumptions.get(Assumption.DRIFT):
        return task.drifting
    return task.encoding.measured & (count_distinct_values(Rows(task.given_sample.source)) > 1)


def gap_in_deviations(task: Task) -> float:
    """Give the Mahalanobis distance between the domains' means, over the measured columns."""
    X, n_source = task.sample.X, task.sample.n_source
    variances = column_moments(X[:n_source])[1] * task.cached(drifting_columns)
    columns = np.argsort(-variances, kind="stable")[
        : min(np.count_nonzero(variances), _GAP_COLUMNS)
    ]
    X = as_float(X[:, columns], keep_sparse=False)
    return mahalanobis_distance(X[:n_source], X[n_source:]) if len(columns) else 0.0


def drift(task: Task) -> float:
    # A class's mean may lie any number of deviations from another's, and a number's may not.
    gap = 0.0 if task.labels.n_classes else task.cached(gap_in_deviations)
    return certainty_of_drift(task.sample, task.encoding.measured, gap)
