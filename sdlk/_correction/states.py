"""Find the states that only a batch has, such as a cell type or a response to a treatment."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from .._data.labels import class_means, indicator
from .._data.neighbours import unit_rows
from .._data.rows import spread_positions
from .._kernel.features import principal_components
from .._ops import NewStates
from .._typing import Array

_COMPONENTS = 20
# The batch is cut into clusters of at least so many rows on average, and at most so many of them.
_ROWS_A_CLUSTER = 25
_MOST_CLUSTERS = 20
# Fewer far rows than this are outliers, and no state.
_FEWEST_ROWS = 8
# A cluster is new if it lies this many times as far from the reference as a usual one does, and
# this many of the reference's deviations in that direction.
_TIMES_THE_USUAL = 2.5
_DEVIATIONS = 2.0
_COMPARED_ROWS = 3000
_ALIGNING_STEPS = 8


def find_new_states(
    reference: Array, codes: Array, batch: Array, memberships: Array, gains: Array
) -> NewStates | None:
    """Cluster the batch, and mark what its common correction leaves far from the reference.

    Class by class, a batch effect differs too. So a cluster is new only if it is much further from
    the reference than the batch's others are. Missing values are NaN.
    """
    n_clusters = min(len(batch) // _ROWS_A_CLUSTER, _MOST_CLUSTERS)
    if n_clusters < 2:
        return None
    chosen = spread_positions(len(reference), _COMPARED_ROWS)
    codes = codes[chosen]
    reference_mean = _column_means(reference)
    reference = np.nan_to_num(reference[chosen] - reference_mean)
    mean = _column_means(batch)
    chosen = spread_positions(len(batch), _COMPARED_ROWS)
    batch = np.nan_to_num(batch[chosen] - mean) * gains
    memberships = memberships[chosen]
    to_components = principal_components(np.vstack([reference, batch]), _COMPONENTS)[0]
    axes = to_components.weights[0]
    reference = reference @ axes
    batch = batch @ axes
    if len(np.unique(batch.round(9), axis=0)) <= n_clusters:
        return None

    clusters = KMeans(n_clusters, n_init=3, random_state=0).fit(batch)
    centres = clusters.cluster_centers_
    members = indicator(clusters.labels_, n_clusters).T
    sizes = np.maximum(np.bincount(clusters.labels_, minlength=n_clusters), 1)
    means = class_means(reference, codes, memberships.shape[1])[0]
    within = reference - means[codes]
    expected = members @ memberships @ means / sizes[:, None]

    # The classes' common offset may be drawn toward a new state, so no offset is tried as well.
    starts = np.average(expected - centres, 0, sizes), (mean - reference_mean) @ axes
    counts = np.maximum(sizes * len(reference) // len(batch), 5)
    trials = [_align(reference, centres + start, sizes, counts) for start in starts]
    residuals, usual = min(trials, key=lambda trial: trial[1])
    directions = unit_rows(residuals)
    along = np.sum((batch - centres[clusters.labels_]) * directions[clusters.labels_], axis=1)
    own = np.sqrt(members @ along**2 / sizes)
    deviations = np.maximum(np.std(within @ directions.T, axis=0), own)
    least = np.maximum(_TIMES_THE_USUAL * usual, _DEVIATIONS * deviations)
    is_new = (np.linalg.norm(residuals, axis=1) > least) & (sizes >= _FEWEST_ROWS)
    if not 0 < sizes[is_new].sum() < len(batch) / 2:
        return None
    variance = clusters.inertia_ / batch.size
    return NewStates(mean, gains[:, None] * axes, centres, 1.0 * is_new, float(variance))


def _column_means(X: Array) -> Array:
    return np.nansum(X, axis=0) / np.maximum(np.sum(~np.isnan(X), axis=0), 1)


def _align(reference: Array, centres: Array, sizes: Array, counts: Array) -> tuple[Array, float]:
    """Move all centres as one toward the reference, heeding the far ones little.

    Return how each then differs from the mean of its ``counts`` nearest rows, and the usual
    distance.
    """
    for _ in range(_ALIGNING_STEPS):
        order = np.argsort(cdist(centres, reference), axis=1, kind="stable")
        nearby = [reference[rows[:n]].mean(axis=0) for rows, n in zip(order, counts, strict=True)]
        residuals = centres - nearby
        distances = np.linalg.norm(residuals, axis=1)
        usual = float(np.median(np.repeat(distances, sizes)))
        weights = sizes / (1 + (distances / (usual or 1)) ** 4)
        centres = centres - np.average(residuals, 0, weights)
    return residuals, usual
