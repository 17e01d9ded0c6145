"""How far the target lies from the source."""

import numpy as np

from .._data.labels import class_means
from .._data.neighbours import nearest, nearest_by_distance
from .._data.rows import spread_rows
from .._typing import Array

# Rows of each domain whose nearest source row is found. A median needs no more.
_QUERY_ROWS = 700
# Squared distances under this count as equal, on features of unit total variance.
_SMALLEST_SQUARE = 1e-6

_NEIGHBOURS = 15


def log_distance_ratio(features: Array, groups: Array) -> float:
    """Compare the squared distance to the nearest source row, of target rows and of source rows.

    ``groups`` numbers the source's rows, which come first. One row of each group is used.
    """
    firsts = np.sort(np.unique(groups, return_index=True)[1])
    features = features[np.r_[firsts, len(groups) : len(features)]]
    n_source = len(firsts)
    if n_source < 2 or not features.any():
        return 0.0
    rows = features - features.mean(axis=0)
    source = rows[:n_source]
    squares = np.sum(rows**2, axis=1)

    def median_log_square(positions: Array, rank: int) -> float:
        queries = spread_rows(positions, _QUERY_ROWS)
        closeness = nearest(
            lambda batch: 2 * rows[queries[batch]] @ source.T - squares[:n_source],
            (len(queries), n_source),
            rank,
        )[1]
        return float(np.median(np.log(_SMALLEST_SQUARE + squares[queries] - closeness[:, -1])))

    # A source row's nearest is itself, so it takes the second.
    of_target = median_log_square(np.arange(n_source, len(features)), 1)
    return of_target - median_log_square(np.arange(n_source), 2)


def log_chamfer_distance(source: Array, target: Array) -> float:
    """Add up each domain's mean log squared distance to the other's nearest row."""
    centre = source.mean(axis=0)
    source = source - centre
    target = target - centre
    squares = np.sum(source**2, axis=1)[:, None] + np.sum(target**2, axis=1) - 2 * source @ target.T
    nearest_squares = (np.maximum(squares.min(axis=axis), 0) for axis in (0, 1))
    return float(sum(np.log(each + _SMALLEST_SQUARE).mean() for each in nearest_squares))


def mahalanobis_distance(source: Array, target: Array) -> float:
    """Return the distance between the means in the source's deviations, less that of chance.

    A change in y moves rows along the source's main directions, and so by a few deviations at most.
    An instrument moves them in directions in which the source hardly varies.
    """
    difference = target.mean(axis=0) - source.mean(axis=0)
    rows = spread_rows(source, 2000)
    rows = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    kept = variances > 1e-12 * variances[-1]
    squared = np.sum((difference @ axes[:, kept]) ** 2 / variances[kept])
    # A new row's expected squared distance, which grows as the columns near the rows in number.
    n_rows = len(rows)
    rank = kept.sum()
    of_a_row = rank * n_rows / max(n_rows - rank - 2, n_rows / 10)
    return float(np.sqrt(max(squared - of_a_row * (1 / len(source) + 1 / len(target)), 0)))


def mixing_score(source: Array, target: Array) -> float:
    """Return a k-NN two-sample score from 0 to 1, where 1 means well mixed."""
    X = np.vstack([source, target])
    is_target = np.arange(len(X)) >= len(source)
    neighbours = nearest_by_distance(X, np.arange(len(X)), min(_NEIGHBOURS, len(X) // 4 + 1))
    found = np.mean(is_target[neighbours] != is_target[:, None])
    by_chance = 2 * len(source) * len(target) / (len(X) * (len(X) - 1))
    # By chance, the shortfall is within about one over the root of the rows.
    return float(np.interp((1 - found / by_chance) * np.sqrt(len(X)), (1, 1.5), (1, 0)))


def is_whole_domain(source: Array, codes: Array, rows: Array) -> bool:
    """Tell whether rows spread along the class means as the source does, and not as one class."""
    means = class_means(source, codes, codes.max() + 1)[0]
    axes = (means - source.mean(axis=0)).T
    source = source @ axes
    rows = rows @ axes
    within = source - (means @ axes)[codes]
    total, within, found = (each.var(axis=0).sum() for each in (source, within, rows))
    return bool(found > (total + within) / 2)
