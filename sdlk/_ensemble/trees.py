"""scikit-learn's histogram boosting, as one half of the default baseline."""

from functools import cache
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from .._data.matrices import column_moments
from .._data.rows import as_float, spread_positions
from .._data.sample import Sample
from .._ops import Steps, export_boosters
from .._typing import Array

# The settings for few rows, and for many, between which they move with the log of the rows.
# Those for many are scikit-learn's defaults.
_FEW_TO_MANY_ROWS = 1500, 4000
_LEARNING_RATE = (0.06, 0.1)
_LEAVES = (15, 31)
_BINS = (63, 255)
_FEATURES = (0.3, 1.0)
# Fewer rounds take larger steps. They serve where a round has many trees, and in a fold.
_ROUNDS = 100
_ROUNDS_FOR_MANY = 66
_ROUNDS_FOR_A_FOLD = 25
# On fewer numbers than this, threads cost a booster more time than they save.
_WORTH_THREADS = 500_000
ROWS_A_LEAF = 10
# A round costs columns times trees. Past this, the trees get the columns that y explains best.
_MAX_COLUMNS_TIMES_TREES = 4000
# With more trees a round than the first, trees serve only if they can keep all the columns.
_MANY_TREES = 20
_MAX_TREES = 100
# Sparse rows are made dense for the trees, up to 1 GB.
_MAX_DENSE_NUMBERS = 2**27
_CHECKED_ROWS = 50
_NEARLY_ALL = 0.9999


def suits_trees(training: Sample) -> bool:
    n_trees = _trees_a_round(training)
    n_columns = training.X.shape[1]
    is_narrow = n_trees <= _MAX_TREES and n_trees * n_columns <= _MAX_COLUMNS_TIMES_TREES
    # Each fold must be able to make a split.
    return (n_trees <= _MANY_TREES or is_narrow) and len(training) >= 4 * ROWS_A_LEAF


def fit_trees(training: Sample, is_fold: bool) -> Steps:
    labels = training.y
    columns = _choose_columns(training)
    X = training.table.unfilled
    X = as_float(X if len(columns) == X.shape[1] else X[:, columns], keep_sparse=False)
    size = np.log(len(training) * (1 + is_fold))
    rounds = (
        _ROUNDS_FOR_A_FOLD if is_fold else _ROUNDS_FOR_MANY if labels.n_classes > 2 else _ROUNDS
    )

    def by_size(ends: tuple[float, float]) -> float:
        return float(np.interp(size, np.log(_FEW_TO_MANY_ROWS), ends))

    settings = {
        "learning_rate": by_size(_LEARNING_RATE) * _ROUNDS / rounds,
        "max_iter": rounds,
        "max_leaf_nodes": round(by_size(_LEAVES)),
        "max_bins": round(by_size(_BINS)),
        "max_features": by_size(_FEATURES),
        "min_samples_leaf": ROWS_A_LEAF,
        # Without it, a leaf that holds one row of a rare class takes a huge step.
        "l2_regularization": by_size((0, 1)),
        "early_stopping": False,
        "random_state": 0,
    }
    mean_weight = training.weights.mean()
    weights = training.weights / mean_weight if np.ptp(training.weights) else None
    edges = () if weights is None else _weighted_edges(X, weights, round(by_size(_BINS)))
    X = _to_bins(X, edges)
    kind = HistGradientBoostingClassifier if labels.n_classes else HistGradientBoostingRegressor
    outputs = labels.values.reshape(len(X), -1).T
    with _thread_pools().limit(limits=1 if X.size < _WORTH_THREADS else None):
        boosters = tuple(kind(**settings).fit(X, y, weights) for y in outputs)
        forest = export_boosters(boosters, columns, labels.n_classes, edges)
        checked = spread_positions(len(X), _CHECKED_ROWS)
        _check_export(forest(training.table[checked]), boosters, X[checked])
    return (forest,)


def _check_export(found: Array, boosters: tuple[Any, ...], X: Array) -> None:
    """The export reads scikit-learn's private parts, which a new version may change."""
    if is_classifier(boosters[0]):
        classes = boosters[0].classes_
        found = found[:, classes]
        expected = boosters[0].predict_proba(X)[:, : len(classes)]
    else:
        expected = np.column_stack([booster.predict(X) for booster in boosters])
    if not np.all(np.abs(found - expected) <= 1e-9 * np.abs(expected).max()):
        raise RuntimeError(
            f"sdlk cannot read the trees of scikit-learn {sklearn.__version__}. Upgrade sdlk, or "
            "pass an estimator of your own."
        )


def _weighted_edges(X: Array, weights: Array, n_bins: int) -> tuple[tuple[int, Array], ...]:
    """Find weighted quantiles with one sort a column. scikit-learn 1.9 takes one for each bin."""
    found = []
    for column in range(X.shape[1]):
        known = ~np.isnan(X[:, column])
        values, places = np.unique(X[known, column], return_inverse=True)
        if len(values) > n_bins:
            # A quantile that falls between two values is their mean.
            totals = np.cumsum(np.bincount(places, weights[known]))
            goals = np.arange(1, n_bins) * totals[-1] / n_bins
            below, above = (
                values[np.searchsorted(totals, goals + margin)] for margin in (-1e-9, 1e-9)
            )
            found.append((column, np.unique((below + above) / 2)))
    return tuple(found)


def _to_bins(X: Array, edges: tuple[tuple[int, Array], ...]) -> Array:
    X = X.copy() if edges else X
    for column, thresholds in edges:
        known = ~np.isnan(X[:, column])
        X[known, column] = np.searchsorted(thresholds, X[known, column])
    return X


@cache
def _thread_pools() -> ThreadpoolController:
    # OpenMP's limit belongs to the calling thread, so the user's other threads do not see it.
    return ThreadpoolController().select(user_api="openmp")


def _trees_a_round(training: Sample) -> int:
    labels = training.y
    return 1 if labels.n_classes == 2 else labels.n_classes or labels.values.shape[1]


def _choose_columns(training: Sample) -> Array:
    X = training.X
    count = _MAX_COLUMNS_TIMES_TREES // _trees_a_round(training)
    if sparse.issparse(X):
        count = min(count, _MAX_DENSE_NUMBERS // len(training))
    variances = column_moments(X)[1]
    if training.missing is not None:
        # A column of one value and some missing ones tells something too, and an empty one nothing.
        variances = variances + training.missing.var(axis=0) * (variances == 0)
        # scikit-learn bins 200,000 of the rows, and fails on a column that has no value there.
        variances *= training.missing.mean(axis=0) < _NEARLY_ALL
    if np.count_nonzero(variances) <= count:
        return np.flatnonzero(variances) if variances.any() else np.arange(1)
    Y = as_float(training.y.as_columns(), keep_sparse=False)
    Y = (Y - Y.mean(axis=0)) / (Y.std(axis=0) + 1e-12)
    correlations = np.sum((X.T @ Y) ** 2, axis=1) / np.where(variances > 0, variances, np.inf)
    return np.sort(np.argsort(-correlations, kind="stable")[:count])
