"""The map that undoes a drift in each column's offset and gain, and the evidence for it."""

import numpy as np
from scipy import sparse

from .._data.matrices import column_moments
from .._data.rows import spread_rows
from .._ops import Affine, run_steps
from .._shift.distance import log_chamfer_distance
from .._shift.moments import site_moments
from .._shift.scaling import MAX_DENSE_COLUMNS
from .._shift.source_sites import align_source_sites
from .._typing import Array
from .features import drifting_columns, kernel_features, principal_features
from .steps import affine_in_both_units
from .task import Task

# Of each domain.
_COMPARED_ROWS = 1000


def drift_map(task: Task) -> Affine | None:
    """Move the target's measurements to the source's means, and for classes its deviations too.

    Give None for sparse rows that are too wide to be made dense.
    """
    sample = task.given_sample
    if sparse.issparse(sample.X) and sample.X.shape[1] > MAX_DENSE_COLUMNS:
        return None
    source, target = site_moments(sample.unfilled)
    gains, offsets = target.map_to(source, gains=bool(task.labels.n_classes))
    # A column that is constant in the target tells nothing of its drift.
    varies = column_moments(sample.target)[1] > 0 if sample.n_target > 1 else True
    columns = np.flatnonzero(task.cached(drifting_columns) & varies)
    return affine_in_both_units(task.encoding, columns, gains[columns], offsets[columns])


def aligned_source(task: Task) -> Array | None:
    """Give the source's rows without the drift between its sites, or None if it has one site."""
    sample, remap = task.given_sample, task.cached(drift_map)
    if remap is None or sparse.issparse(sample.X) or len(set(sample.source_sites.tolist())) == 1:
        return None
    aligned = align_source_sites(sample, gains=bool(task.labels.n_classes)).source
    X = sample.source.copy()
    X[:, remap.columns] = aligned[:, remap.columns]
    return X


def evidence_of_drift(task: Task) -> tuple[float, float]:
    """Give the gain from `drift_map`, and the distance that it leaves, both as log factors.

    The gain is how much nearer it brings the domains' rows to each other. That is positive under a
    drift. Under label shift the map moves each class off its own rows, so it is negative. What is
    left is measured against the distance between two halves of the source.
    """
    if (remap := task.cached(drift_map)) is None or not len(remap.columns):
        return 0.0, 0.0
    parts = np.split(task.cached(principal_features), [task.sample.n_source])
    source, target = (spread_rows(rows, _COMPARED_ROWS) for rows in parts)
    before = log_chamfer_distance(source, target)

    to_features = task.columns, task.cached(kernel_features, False)[0].space.base
    given = spread_rows(task.given_sample.target, len(target))
    [mapped] = run_steps([(remap, *to_features)], given)
    if (aligned := task.cached(aligned_source)) is not None:
        [source] = run_steps([to_features], spread_rows(aligned, len(source)))
    gain = before - log_chamfer_distance(source, mapped)
    if len(source) < 2:
        return gain, 0.0
    half, other_half = source[::2], source[1::2]
    left = log_chamfer_distance(half, mapped[::2]) - log_chamfer_distance(half, other_half)
    return gain, max(left, 0.0)


def breadth_of_drift(task: Task) -> float:
    """Say, from 0 to 1, whether most columns' means have moved, or only a few.

    An instrument moves most of them. Another population differs in a few, and must not be mapped.
    """
    if (remap := task.cached(drift_map)) is None:
        return 0.0
    sample = task.given_sample
    (ours, variances), (theirs, _) = column_moments(sample.source), column_moments(sample.target)
    columns = remap.columns[variances[remap.columns] > 0]
    gaps = np.abs(theirs - ours)[columns] / np.sqrt(variances[columns])
    if not gaps.any():
        return 0.0
    # For offsets that are drawn from one normal distribution, this ratio is two thirds.
    return float(min(2 * np.median(gaps) / np.sqrt(np.mean(gaps**2)), 1))
