"""A drift in the columns' offsets and gains that explains the whole shift, with any class shares.

Where the classes are clusters, they show where the target belongs. If the target can be moved so
that each cluster mingles with the source's own, no other account of the shift is needed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.rows import as_float, spread_positions
from .._data.tables import as_table
from .._shift.class_mixture import ClassMixture, certainty_of_match
from .._shift.class_offsets import match_classes
from .._shift.scaling import MAX_DENSE_COLUMNS
from .._typing import Array
from .features import drifting_columns, kernel_features
from .label_shift import only_shares_moved
from .steps import Remap, run_steps
from .task import Task

_MAX_ROWS, _FEWEST_ROWS = 1000, 20
# In log likelihood a row. An even cloud that the classes cut into slices reaches the first.
_SLICES_TO_CLUSTERS = 0.2, 0.3
# In many columns any classes look like clusters, unless held-out rows are asked.
_BLURRED_TO_DISTINCT = 0.8, 0.9
# A later start must fit this much better, as one cluster alone fits any class equally well.
_MARGIN = 0.02


@dataclass(frozen=True)
class RigidDrift:
    """How sure it is, from 0 to 1, and the map that undoes it in the drifting columns."""

    certainty: float
    gains: Array | float = 1.0
    offsets: Array | float = 0.0


def rigid_drift(task: Task) -> RigidDrift:
    sample, best = task.given_sample, RigidDrift(0.0)
    is_dense = not sparse.issparse(sample.X) or sample.X.shape[1] <= MAX_DENSE_COLUMNS
    # So few rows of each class could not show that it is a cluster.
    if (
        not 0 < task.labels.n_classes <= _MAX_ROWS // 4
        or not is_dense
        or sample.n_target < _FEWEST_ROWS
    ):
        return best
    columns, open_part = task.cached(drifting_columns), 1 - task.cached(only_shares_moved)
    features, to_kernel = task.cached(kernel_features, False)
    open_part *= np.interp(_held_out_accuracy(task), _BLURRED_TO_DISTINCT, (0, 1))
    if not (columns.any() and open_part) or features.base_map is None:
        return best
    ours, theirs = (spread_positions(n, _MAX_ROWS) for n in (sample.n_source, sample.n_target))
    codes, target = task.labels.values[ours], sample.target[theirs]
    unfilled = [
        as_float(rows.take(chosen), keep_sparse=False)
        for rows, chosen in zip(sample.unfilled, (ours, theirs), strict=True)
    ]
    unadapted = run_steps([(*task.blanking, task.baseline.model)], task.target[theirs])[0]
    # If the rows mingle as they are, they are too few to show that a map has helped.
    rows = np.split(features.base_features, [sample.n_source])
    open_part *= 1 - certainty_of_match(
        rows[0][ours], codes, rows[1][theirs], unadapted.argmax(axis=1)
    )
    # Scaled by itself, a target shows its clusters whatever each column's gain.
    for scaled in (False, True) if open_part else ():
        rows = np.split(task.cached(kernel_features, scaled)[0].base_features, [sample.n_source])
        guess, clustering = _fit_clusters(rows[0][ours], codes, rows[1][theirs], unadapted)
        if not (certainty := open_part * np.interp(clustering, _SLICES_TO_CLUSTERS, (0, 1))):
            continue
        chance = np.sqrt(1 / len(ours) + 1 / len(theirs))
        gains, offsets, _ = match_classes(
            unfilled[0][:, columns], codes, unfilled[1][:, columns], guess, chance
        )
        remap = Remap.of(task.encoding, np.flatnonzero(columns), gains, offsets)
        moved = run_steps([(remap, *to_kernel, features.base_map)], as_table(target))[0]
        certainty *= certainty_of_match(
            features.base_features[ours], codes, moved, guess.argmax(axis=1)
        )
        if certainty > best.certainty:
            best = RigidDrift(float(certainty), gains, offsets)
        if certainty >= open_part:
            break
    return best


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
