"""Find rows that are copies of each other: replicate scans, bootstrap draws, oversampling."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .._typing import Array, Matrix
from .labels import Labels
from .matrices import column_moments, random_directions
from .rows import batches, spread_rows

# Equal rows are separate observations if chance alone gives this share of the rows an equal.
_CHANCE_TIES = 0.01
# Near copies are sought in a random projection, which keeps distances to within about a third.
_DIMENSIONS = 16
_PROBES = 128
# A larger group of near rows is a cluster, and not a set of replicates.
_MOST_COPIES = 21
# Near copies show as a gap in the distances to neighbours: widening the radius by `_GAP` adds
# under a fifth to the pairs within it. Rows spread over even one dimension would add 150%.
_GAP = 2.5
_GROWTH = 1.2
_FEWEST_PAIRS = 20
_FEWEST_GROUPS = 10
# Copies' regression targets count as equal within this many standard deviations.
_SAME_TARGET = 0.1


@dataclass(frozen=True)
class Replicates:
    """For each row, the number of its group of copies, and the row that stands for it.

    Copies whose labels differ are in one group, but have a leader for each label.
    """

    groups: Array
    leaders: Array

    @classmethod
    def of(cls, X: Matrix, labels: Labels | None = None, n_classes: int = 0) -> Self:
        """Search float64 rows. Of a set of copies, the first leads."""
        groups = _group_rows(X, labels, n_classes if labels is None else labels.n_classes)
        if groups.max() + 1 == len(groups):
            return cls(groups, np.arange(len(groups)))
        keys = groups if labels is None else _split_by_label(groups, labels)
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        return cls(groups, first[codes])

    def merge(self, weights: Array | None = None) -> Array:
        """Give each leader its copies' total weight, and the others zero."""
        return np.bincount(self.leaders, weights, len(self.leaders)).astype(float)


def _split_by_label(groups: Array, labels: Labels) -> Array:
    values = labels.values[:, None] if labels.n_classes else labels.as_columns()
    order = np.lexsort((*values.T, groups))
    steps = np.abs(np.diff(values[order], axis=0)).max(axis=1)
    starts = (np.diff(groups[order]) > 0) | (steps > _SAME_TARGET)
    return np.cumsum(np.r_[0, starts])[np.argsort(order)]


def _group_rows(X: Matrix, labels: Labels | None, n_classes: int) -> Array:
    mean, variances = column_moments(X)
    if not variances.any():
        return np.arange(X.shape[0])
    # Columns that hardly vary hold little but the replicates' own noise.
    floor = 0.01 * np.quantile(variances[variances > 0], 0.5, method="lower")
    factors = (variances > 0) / np.sqrt(np.maximum(variances, floor))
    projection = random_directions(variances, _DIMENSIONS)
    projection *= factors[:, None]
    # Unlike BLAS, einsum rounds a row alike wherever it stands.
    probe = projection[:, 0].copy()
    key = X @ probe if sparse.issparse(X) else np.einsum("ij,j->i", X, probe)
    _, first, groups = np.unique(key, return_index=True, return_inverse=True)
    if len(first) < len(key) and _ties_by_chance(X, labels, np.argsort(key)) >= _CHANCE_TIES:
        return np.arange(len(key))
    near = _group_near_rows((X @ projection - mean @ projection)[first])
    # Otherwise the groups may be the classes themselves.
    return near[groups] if near.max() + 1 > max(_FEWEST_GROUPS, 2 * n_classes) else groups


def _ties_by_chance(X: Matrix, labels: Labels | None, order: Array) -> float:
    """Estimate how many equals a row would have if the columns were independent."""
    left, right = order[np.random.RandomState(0).randint(len(order), size=(2, 2000))]
    left, right = left[left != right], right[left != right]
    differing = sum(
        np.asarray((X[left[batch]] != X[right[batch]]).sum(axis=0)) for batch in batches(2000, 250)
    )
    same_label = 1.0 if labels is None else np.mean(labels.values[left] == labels.values[right])
    return float(len(order) * same_label * np.prod(1 - differing / len(left)))


def _group_near_rows(points: Array) -> Array:
    alone = np.arange(len(points))
    if not (radius := _copy_radius(points)):
        return alone
    distances, found = KDTree(points).query(points, _MOST_COPIES + 1, distance_upper_bound=radius)
    rows, ranks = np.nonzero(np.isfinite(distances))
    graph = sparse.coo_array((np.ones(len(rows)), (rows, found[rows, ranks])), (len(alone),) * 2)
    groups = connected_components(graph, directed=False)[1]
    is_cluster = np.bincount(groups)[groups] > _MOST_COPIES
    return np.unique(np.where(is_cluster, len(alone) + alone, groups), return_inverse=True)[1]


def _copy_radius(points: Array) -> float:
    """Return a distance in the gap between copies and other neighbours, or 0 if there is no gap."""
    if len(points) <= _MOST_COPIES:
        return 0.0
    probes = spread_rows(points, _PROBES)
    parts = (cdist(probes[batch], points) for batch in batches(len(probes), 8))
    nearest = np.sort(
        np.vstack(
            [np.partition(part, _MOST_COPIES)[:, : _MOST_COPIES + 1].copy() for part in parts]
        )
    )[:, 1:]
    radii = np.sort(nearest, axis=None)
    within = np.arange(1, len(radii) + 1)
    wider = np.searchsorted(radii, _GAP * radii)
    in_gap = (wider <= _GROWTH * within) & (within >= _FEWEST_PAIRS)
    in_gap &= _GAP * radii < np.median(nearest[:, -1])
    if not in_gap.any():
        return 0.0
    return float(np.sqrt(_GAP) * np.median(radii[in_gap][-_FEWEST_PAIRS:]))
