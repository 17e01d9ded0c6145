"""How far the target lies from the source, and whether drift or class shares put it there."""

import numpy as np

from .._data.labels import Labels, indicator
from .._data.matrices import column_moments
from .._data.neighbours import nearest
from .._data.rows import as_float, spread_rows
from .._typing import Array, Matrix

# Rows of each domain whose nearest source row is found. A median needs no more.
_QUERY_ROWS = 700
_MEDIAN_COLUMNS = 500
# Squared distances under this count as equal, on features of unit total variance.
_SMALLEST_SQUARE = 1e-6
# The log distance ratios between which a target goes from near to far: 2.1 and 3.5 times as far
# from the source as its own rows. These and the next were chosen on the benchmark's sets.
NEAR_TO_FAR = 1.5, 2.5
# The spreads between which a target goes from holding few of the classes to holding all.
_NARROW_TO_WIDE = 0.4, 0.9
# The varieties between which a model's answers go from one or two classes to many.
_FEW_TO_MANY = 0.35, 0.55


def log_distance_ratio(features: Array, groups: Array) -> float:
    """Compare the squared distance to the nearest source row, of target rows and of source rows.

    ``groups`` numbers the source's rows, which come first. One row of each group is used.
    """
    firsts = np.sort(np.unique(groups, return_index=True)[1])
    features, n_source = features[np.r_[firsts, len(groups) : len(features)]], len(firsts)
    if n_source < 2 or not features.any():
        return 0.0
    rows = features - features.mean(axis=0)
    source, squares = rows[:n_source], np.sum(rows**2, axis=1)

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


def class_spread_ratio(features: Array, labels: Labels) -> float:
    """Give the target's variance over the source's, along the directions that separate classes.

    No offset changes it, and it is small where the target has few of the classes.
    """
    source, target = np.split(features, [len(labels.values)])
    sums = indicator(labels.values, labels.n_classes).T @ (source - source.mean(axis=0))
    variances = [(rows @ sums.T).var(axis=0).sum() for rows in (source, target)]
    return float(variances[1] / variances[0]) if variances[0] > 0 else 1.0


def drift_evidence(log_distance: float, spread: float) -> float:
    """Say, from 0 to 1, how surely the target has drifted.

    A change of class shares leaves the target near the source, or narrows it. A target that is far
    away and as wide as the source has therefore drifted.
    """
    far = np.interp(log_distance, NEAR_TO_FAR, (0, 1))
    return float(far * np.interp(spread, _NARROW_TO_WIDE, (0, 1)))


def collapse_evidence(log_distance: float, spread: float, variety: float) -> float:
    """Say, from 0 to 1, how surely the target holds only a few of the classes.

    It is then near the source and narrow, and a model's answers fall into those classes.
    ``variety`` is the entropy of the answers, over that of the source's labels.
    """
    near = np.interp(log_distance, NEAR_TO_FAR, (1, 0))
    narrow = np.interp(spread, _NARROW_TO_WIDE, (1, 0))
    return float(near * narrow * np.interp(variety, _FEW_TO_MANY, (1, 0)))


def mahalanobis_gap(source: Array, target: Array) -> float:
    """Give the distance between the means in the source's deviations, less that of chance.

    A change in y moves rows along the source's main directions, and so by a few deviations at most.
    An instrument moves them in directions in which the source hardly varies.
    """
    gap, rows = target.mean(axis=0) - source.mean(axis=0), spread_rows(source, 2000)
    rows = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    kept = variances > 1e-12 * variances[-1]
    squared = np.sum((gap @ axes[:, kept]) ** 2 / variances[kept])
    # A new row's expected squared distance, which grows as the columns near the rows in number.
    n_rows, rank = len(rows), kept.sum()
    of_a_row = rank * n_rows / max(n_rows - rank - 2, n_rows / 10)
    return float(np.sqrt(max(squared - of_a_row * (1 / len(source) + 1 / len(target)), 0)))


def median_unexplained_gap(X: Matrix, labels: Labels) -> float:
    """Give the usual column's gap between the domains, beyond what a change in y would make.

    It is in the source's deviations. X has the source's rows first.
    """
    n_source = len(labels.values)
    mean, variances = column_moments(X[:n_source])
    if not len(columns := spread_rows(np.flatnonzero(variances > 0), _MEDIAN_COLUMNS)):
        return 0.0
    rows = (as_float(X[:, columns], keep_sparse=False) - mean[columns]) / variances[columns] ** 0.5
    source, target, Y = rows[:n_source], rows[n_source:], labels.as_columns()
    # The medians must agree, as a few far rows move the means of a target that stood still.
    gaps = np.array([target.mean(axis=0), np.median(target, axis=0) - np.median(source, axis=0)])
    moves = Y.T @ source
    if labels.n_classes:
        counts = np.bincount(labels.values, minlength=labels.n_classes)
        left = gaps[:, None] - moves[counts > 0] / counts[counts > 0, None]
    else:
        left = gaps - np.linalg.lstsq(moves.T, gaps.T, rcond=None)[0].T @ moves
    return float(np.median(np.abs(left), axis=-1).min())
