"""What can be seen of a task without the target's labels. The weights depend on these."""

from typing import Any

import numpy as np
from scipy import optimize, stats

from .._data.labels import indicator
from .._data.matrices import column_moments
from .._data.neighbours import nearest_by_distance
from .._data.rows import as_float, spread_rows
from .._shift.distance import class_spread_ratio, mahalanobis_gap, median_unexplained_gap
from .._typing import Array
from .baseline.model import as_targets
from .features import log_distance, principal_features
from .members.baseline import drifting_columns
from .protocol import Member, Vote
from .shift_test import fold_predictions, shift_confidence
from .task import Task

_NEIGHBOURS = 5
_QUERY_ROWS = 1000
_GAP_COLUMNS = 1000


def class_statistics(task: Task, votes: dict[Member, Vote]) -> dict[str, Any]:
    features, labels = task.cached(principal_features), task.labels
    skill, (shares, gap) = _own_skill(task), _nearest_mix(task)
    return {
        "skill": skill,
        "neighbours' skill": _neighbours_skill(task) - skill,
        "measured share": drifting_columns(task).mean(),
        "classes": np.log(labels.n_classes),
        "target rows": np.log(task.sample.n_target),
        "distance": np.clip(task.cached(log_distance), -1, 4),
        "spread": np.log(np.clip(class_spread_ratio(features, labels), 0.05, 20)),
        "unexplained gap": np.log(gap + 0.01),
        "beyond shares": shift_confidence(task, shares),
        "median gap": median_unexplained_gap(task.sample.X, labels),
        "variety": _variety(task, next(iter(votes.values()))),
        "fall in confidence": _fall_in_confidence(task),
        "roughness": _roughness(task, votes),
        "columns": np.log(task.sample.X.shape[1]),
        "confidence": np.array([vote.on_target.max(axis=1).mean() for vote in votes.values()]),
    }


def number_statistics(task: Task) -> dict[str, Any]:
    return {
        "gap": np.log(max(task.cached(gap_in_deviations), 1)),
        "median gap": median_unexplained_gap(task.sample.X, task.labels),
        "distance": np.clip(task.cached(log_distance), -1, 4),
    }


def gap_in_deviations(task: Task) -> float:
    """Give the Mahalanobis distance between the domains' means, over the measured columns."""
    X, n_source = task.sample.X, task.sample.n_source
    variances = column_moments(X[:n_source])[1] * drifting_columns(task)
    columns = np.argsort(-variances, kind="stable")[
        : min(np.count_nonzero(variances), _GAP_COLUMNS)
    ]
    X = as_float(X[:, columns], keep_sparse=False)
    return mahalanobis_gap(X[:n_source], X[n_source:]) if len(columns) else 0.0


def _own_skill(task: Task) -> float:
    if (held_out := task.baseline.held_out()) is None:
        return 0.0
    return _brier_skill(held_out[1], as_targets(held_out[0].labels), held_out[0].weights)


def _brier_skill(probabilities: Array, truth: Array, weights: Array) -> float:
    """Give the share of the labels' variance that the probabilities explain."""
    errors = [truth - guess for guess in (probabilities, np.average(truth, 0, weights))]
    ours, baseline = (weights @ np.sum(each**2, axis=1) for each in errors)
    return float(max(1 - ours / baseline, -1)) if baseline else 0.0


def _neighbours_skill(task: Task) -> float:
    """Give the Brier skill of each source row's neighbours, which the kernels' labeller asks."""
    rows = np.sort(np.unique(task.sample.groups, return_index=True)[1])
    features, codes = task.cached(principal_features)[rows], task.labels.values[rows]
    queries = spread_rows(np.arange(len(rows)), _QUERY_ROWS)
    if not (found := nearest_by_distance(features, queries, _NEIGHBOURS)).size:
        return 0.0
    truth = np.eye(task.labels.n_classes)
    votes = truth[codes[found]].mean(axis=1)
    return _brier_skill(votes, truth[codes[queries]], task.sample.weights[rows[queries]])


def _nearest_mix(task: Task) -> tuple[Array, float]:
    """Give the mix of the class means that is nearest the target's, and its squared distance."""
    features, labels = task.cached(principal_features), task.labels
    source, target = np.split(features, [task.sample.n_source])
    counts = np.bincount(labels.values, minlength=labels.n_classes)
    means = (indicator(labels.values, labels.n_classes).T @ source)[counts > 0]
    gaps = means / counts[counts > 0, None] - np.average(target, 0, task.sample.target_weights)
    # A heavy last row makes the non-negative shares add up to 1.
    system = np.vstack([gaps.T, np.full(len(gaps), 100.0)])
    shares, goal = np.zeros(len(counts)), np.r_[np.zeros(gaps.shape[1]), 100]
    shares[counts > 0], distance = optimize.nnls(system, goal, maxiter=10**5)
    return shares, float(distance**2)


def _fall_in_confidence(task: Task) -> float:
    pairs = task.cached(fold_predictions)
    falls = [source.max(axis=1).mean() - target.max(axis=1).mean() for source, target in pairs]
    return float(np.mean(falls)) if falls else 0.0


def _variety(task: Task, vote: Vote) -> float:
    """Give the entropy of a member's answers, over that of the source's labels."""
    counts = np.bincount(vote.on_target.argmax(axis=1))
    return float(stats.entropy(counts) / (stats.entropy(task.sample.source_shares) or 1))


def _roughness(task: Task, votes: dict[Member, Vote]) -> Array:
    """Give how often each member parts neighbouring target rows, against pairs drawn at random."""
    target = task.cached(principal_features)[task.sample.n_source :]
    queries = spread_rows(np.arange(len(target)), _QUERY_ROWS)
    found, values = nearest_by_distance(target, queries, _NEIGHBOURS), []
    for vote in votes.values():
        answers = vote.on_target.argmax(axis=1)
        by_chance = 1 - np.sum((np.bincount(answers) / len(answers)) ** 2)
        parted = np.mean(answers[found] != answers[queries, None]) if found.size else by_chance
        # The added term keeps a member that names one class from counting as smooth.
        values.append((parted + 0.02) / (by_chance + 0.02))
    return np.array(values) - np.mean(values)
