"""A drift in the columns' offsets and gains that explains the whole shift, with any class shares.

Where the classes are clusters, they show where the target belongs. If the target can be moved so
that each cluster mingles with the source's own, no other account of the shift is needed. The
same holds for a target that lies well apart from the source, and has its very shape.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from .._data.rows import as_float, spread_positions
from .._data.tables import as_table
from .._ops import Steps, run_steps
from .._shift.class_mixture import ClassMixture, certainty_of_match, mingling_shortfall
from .._shift.class_offsets import match_classes
from .._shift.drift import median_unexplained_gap
from .._shift.scaling import MAX_DENSE_COLUMNS
from .._typing import Array
from .features import drifting_columns, kernel_features, principal_features
from .label_shift import only_shares_moved
from .steps import affine_in_both_units
from .task import Task

_MAX_ROWS, _FEWEST_ROWS = 1000, 20
# In log likelihood a row. An even cloud that the classes cut into slices reaches the first.
_SLICES_TO_CLUSTERS = 0.2, 0.3
# In many columns any classes look like clusters, unless held-out rows are asked.
_BLURRED_TO_DISTINCT = 0.8, 0.9
# A later start must fit this much better, as one cluster alone fits any class equally well.
_MARGIN = 0.02
# The usual column's gap, in source deviations, and how far the domains fall short of mingling.
_FEW_TO_MOST_COLUMNS, _OVERLAPPING_TO_APART = (0.2, 0.4), (0.4, 0.7)

# How far a way to match the domains is trusted, the source's groups, and the target's memberships.
_Matching = tuple[float, Array, Array]


@dataclass(frozen=True)
class RigidDrift:
    """How sure it is, from 0 to 1, and the map that undoes it in the drifting columns."""

    certainty: float
    gains: Array | float = 1.0
    offsets: Array | float = 0.0


def rigid_drift(task: Task) -> RigidDrift:
    sample, best = task.given_sample, RigidDrift(0.0)
    is_dense = not sparse.issparse(sample.X) or sample.X.shape[1] <= MAX_DENSE_COLUMNS
    if not (task.labels.n_classes and is_dense and sample.n_target >= _FEWEST_ROWS):
        return best
    columns, open_part = task.cached(drifting_columns), 1 - task.cached(only_shares_moved)
    features, to_kernel, _ = task.cached(kernel_features, False)
    if not (columns.any() and open_part) or features.base_map is None:
        return best
    ours, theirs = (spread_positions(n, _MAX_ROWS) for n in (sample.n_source, sample.n_target))
    source, target = (
        as_float(rows.take(chosen)[:, columns], keep_sparse=False)
        for rows, chosen in zip(sample.unfilled, (ours, theirs), strict=True)
    )
    chance = np.sqrt(1 / len(ours) + 1 / len(theirs))
    for trust, codes, guess in chain(
        _as_a_whole(task, ours, theirs), _by_clusters(task, ours, theirs)
    ):
        gains, offsets, _ = match_classes(source, codes, target, guess, chance)
        remap = affine_in_both_units(task.encoding, np.flatnonzero(columns), gains, offsets)
        steps: Steps = remap, *to_kernel, features.base_map
        moved = run_steps([steps], as_table(sample.target[theirs]))[0]
        trust *= certainty_of_match(
            features.base_features[ours], codes, moved, guess.argmax(axis=1)
        )
        if open_part * trust > best.certainty:
            best = RigidDrift(float(open_part * trust), gains, offsets)
        if trust >= 1:
            break
    return best


def _as_a_whole(task: Task, ours: Array, theirs: Array) -> Iterator[_Matching]:
    """Take each domain for one cluster, if the target lies apart, and most columns have moved.

    Another population may differ in a few columns, and overlaps the source.
    """
    sample, columns = task.sample, task.cached(drifting_columns)
    source, target = (
        as_float(X[rows][:, columns], keep_sparse=False)
        for X, rows in ((sample.source, ours), (sample.target, theirs))
    )
    if not (varies := np.ptp(source, axis=0) > 0).any():
        return
    gap = median_unexplained_gap(source[:, varies], target[:, varies], task.labels[ours])
    if trust := np.interp(gap, _FEW_TO_MOST_COLUMNS, (0, 1)):
        rows = np.split(task.cached(principal_features), [sample.n_source])
        codes, guesses = np.zeros(len(ours), int), np.zeros(len(theirs), int)
        shortfall = mingling_shortfall(rows[0][ours], codes, rows[1][theirs], guesses)[0]
        if trust := trust * np.interp(shortfall, _OVERLAPPING_TO_APART, (0, 1)):
            yield float(trust), codes, np.ones((len(theirs), 1))


def _by_clusters(task: Task, ours: Array, theirs: Array) -> Iterator[_Matching]:
    trust, codes = (
        np.interp(_held_out_accuracy(task), _BLURRED_TO_DISTINCT, (0, 1)),
        task.labels.values[ours],
    )
    # So few rows of each class could not show that it is a cluster.
    if not trust or task.labels.n_classes > _MAX_ROWS // 4:
        return
    unadapted = run_steps([(*task.blanking, task.baseline.model)], task.target[theirs])[0]
    # If the rows mingle as they are, they are too few to show that a map has helped.
    rows = np.split(task.cached(principal_features), [task.sample.n_source])
    trust *= 1 - certainty_of_match(rows[0][ours], codes, rows[1][theirs], unadapted.argmax(axis=1))
    # Scaled by itself, a target shows its clusters whatever each column's gain.
    for scaled in (False, True) if trust else ():
        features = task.cached(kernel_features, scaled)[0].base_features
        rows = np.split(features, [task.sample.n_source])
        guess, clustering = _fit_clusters(rows[0][ours], codes, rows[1][theirs], unadapted)
        if found := trust * np.interp(clustering, _SLICES_TO_CLUSTERS, (0, 1)):
            yield float(found), codes, guess


def _held_out_accuracy(task: Task) -> float:
    if (found := task.baseline.held_out()) is None:
        return 0.0
    rows, answers = found
    codes, is_right = rows.labels.values, answers.argmax(axis=1) == rows.labels.values
    counts = np.bincount(codes)
    return float(np.mean(np.bincount(codes, is_right)[counts > 0] / counts[counts > 0]))


def _fit_clusters(
    source: Array, codes: Array, target: Array, unadapted: Array
) -> tuple[Array, float]:
    mixture = ClassMixture.of(source, codes, unadapted.shape[1])
    answers = np.tile(unadapted.mean(axis=0), (len(target), 1))
    even = np.tile(mixture.shares, (len(target), 1))
    fits = [mixture.fit(target, guess) for guess in (unadapted, even, answers)]
    guess = fits[int(np.argmax([fit[1] + _MARGIN * (fit is fits[0]) for fit in fits]))][0]
    return guess, mixture.clustering(guess)
