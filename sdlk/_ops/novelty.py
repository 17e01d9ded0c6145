"""Score how unlike every known class a row is. `_diagnostics/novelty.py` has the method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.neighbours import nearest
from .._data.rows import as_float, batches
from .._data.tables import Table, as_table
from .._typing import Array, Input
from .base import Operator, Steps
from .columns import Clip
from .ensemble import run_steps
from .gate import DomainClassifier

_BLOCK_ROWS = 128


@dataclass(frozen=True, eq=False)
class ClassView(Operator):
    """Shows rows without their drift, along ``axes`` of the scaled ``columns``."""

    columns: Array
    # x -> gains * x + offsets takes the target to the source.
    gains: Array
    offsets: Array
    centre: Array
    factors: Array
    axes: Array
    # The source's rows in the view.
    source: Array

    def __call__(self, rows: Table, drifted: Array) -> Array:
        """``drifted`` says, from 0 to 1, how far each row has the target's drift."""
        X = as_float(rows.numbers[:, self.columns], keep_sparse=False)
        X = X + drifted[:, None] * ((self.gains - 1) * X + self.offsets)
        X = (X - self.centre) * self.factors
        if rows.missing is not None and (missing := rows.missing[:, self.columns]).any():
            # A missing value or a new category is no sign of a new class: use the nearest row's.
            some = np.flatnonzero(missing.any(axis=1))
            known = self.source @ self.axes.T
            terms = np.c_[2 * X * ~missing, -1.0 * ~missing][some], np.c_[known, known**2].T
            shape = len(some), len(known)
            found = nearest(lambda batch: terms[0][batch] @ terms[1], shape, 1, tie_slope=1e-13)[0]
            X[some] = np.where(missing[some], known[found[:, 0]], X[some])
        return X @ self.axes


@dataclass(frozen=True, eq=False)
class Novelty(Operator):
    """Ranks a row among rows of known classes, by few source rows reaching it and by its doubt."""

    first: Steps
    clip: Clip
    view: ClassView
    # Tells which rows of a mixed target have drifted.
    domain_classifier: DomainClassifier | None
    # Some of the target's rows, in the view.
    target: Array
    # How far each source row reaches into the target, and how much it counts there.
    squared_radii: Array
    reach_weights: Array
    # How much each of `rows` is reached: by itself, and with its neighbours.
    covers: Array
    # The log squared distance to the source from which on a row's distance counts.
    far: float
    # The neighbours that are asked in the source and in both domains, and the latter's weight.
    n_in_source: int
    n_in_both: int
    neighbour_weight: float
    # What is added to a cover before its log, and the weights of the other two logs.
    least_cover: float
    doubt_weight: float
    distance_weight: float
    # The sorted scores of held-out source rows, or of the target's known rows.
    reference: Array
    # A shift raises and spreads all scores, which is no novelty. These take that out.
    usual_doubt: float = 0.0
    slope: float = 1.0
    intercept: float = 0.0
    # With these scores of ``target``, a row's own is smoothed by its neighbours there.
    target_scores: Array | None = None
    # Columns that were constant in the fit, their values, and the rank of a row with another.
    constant_columns: Array | None = None
    constant_values: Array | None = None
    unseen_rank: float = 0.0

    @cached_property
    def rows(self) -> Array:
        return np.vstack([self.view.source, self.target])

    @property
    def width(self) -> int:
        return max(len(self.view.columns), len(self.rows))

    def __call__(self, X: Input, probabilities: Array) -> Array:
        table = prepare(X, self.first, self.clip)
        rows = self.view(table, find_drifted(self.domain_classifier, X))
        distances = neighbours(rows, self.view.source, self.n_in_source)[0]
        near = neighbours(rows, self.rows, self.n_in_both)[1]
        own = cover(rows, self.view.source, self.squared_radii, self.reach_weights)
        scores = self.score(own, near, distances)
        scores += self.doubt_weight * (log_doubt(probabilities) - self.usual_doubt)
        ranks = rank_among(self.rescale(scores, rows, distances), self.reference)
        if self.constant_values is None:
            return ranks
        values = as_float(table.numbers[:, self.constant_columns], keep_sparse=False)
        is_unseen = ~np.isclose(values, self.constant_values, rtol=1e-6, atol=0)
        return np.maximum(ranks, self.unseen_rank * is_unseen.any(axis=1))

    def rescale(self, scores: Array, rows: Array, distances: Array) -> Array:
        """Bring target rows' scores to the scale of ``reference``."""
        if self.target_scores is None:
            return self.slope * scores + self.intercept
        # A far row's distance is its own, whatever its neighbours are.
        own = self.distance_score(distances)
        near = neighbours(rows, self.target, self.n_in_both)[1]
        return own + smooth(scores - own, self.target_scores[near], self.neighbour_weight)

    def distance_score(self, distances: Array) -> Array:
        return self.distance_weight * np.maximum(distances - self.far, 0)

    def score(self, own: Array, near: Array, distances: Array) -> Array:
        """Score rows by their own cover, their neighbours among `rows`, and their distances."""
        for covers in self.covers:
            own = smooth(own, covers[near], self.neighbour_weight)
        return self.distance_score(distances) - np.log(own + self.least_cover)


def prepare(X: Input, first: Steps, clip: Clip) -> Table:
    table = run_steps([first], as_table(X).numbers)[0]
    return replace(table, numbers=clip(table.numbers))


def find_drifted(domain_classifier: DomainClassifier | None, X: Input) -> Array:
    return np.ones(X.shape[0]) if domain_classifier is None else domain_classifier(X)


def cover(rows: Array, source: Array, squared_radii: Array, weights: Array) -> Array:
    """Add up the weights of the source rows within whose radius each row lies."""
    terms = _closeness_terms(source, squared_radii)
    found = np.empty(len(rows))
    for block in batches(len(rows), _BLOCK_ROWS):
        closeness = np.c_[rows[block], np.ones(len(rows[block]))] @ terms
        found[block] = (closeness >= np.sum(rows[block] ** 2, axis=1)[:, None]) @ weights
    return found


def smooth(own: Array, of_neighbours: Array, weight: float) -> Array:
    return own + weight * (of_neighbours.mean(axis=1) - own)


def log_doubt(probabilities: Array) -> Array:
    return np.log(1.001 - probabilities.max(axis=1))


def rank_among(scores: Array, reference: Array) -> Array:
    values, ties = np.unique(reference, return_counts=True)
    ranks = np.interp(scores, values, np.cumsum(ties) - ties / 2)
    # Past the strangest source row, the last half of a rank keeps the rows in order.
    excess = np.maximum(scores - values[-1], 0)
    return (ranks + (len(reference) - ranks) * excess / (1 + excess)) / len(reference)


def neighbours(queries: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """Return the log of the mean squared distance to the nearest rows, and which they are.

    The rows have unit total variance. A query that is one of them is not its own neighbour.
    """
    squares, found = nearest_squares(queries, rows, min(count, len(rows) - 1) + 1)
    is_own = squares[:, :1] < 1e-9
    squares, found = (np.where(is_own, each[:, 1:], each[:, :-1]) for each in (squares, found))
    return np.log(squares.mean(axis=1) + 1e-6), found


def nearest_squares(queries: Array, rows: Array, count: int) -> tuple[Array, Array]:
    # With a tilt, the order of the rows decides ties, and not rounding.
    tilt = 1e-13 * np.arange(len(rows))
    shape = (len(queries), len(rows))
    padded = np.c_[queries, np.ones(len(queries))]
    terms = _closeness_terms(rows, -tilt)
    found, closeness = nearest(lambda batch: padded[batch] @ terms, shape, count)
    return np.maximum(np.sum(queries**2, axis=1, keepdims=True) - closeness - tilt[found], 0), found


def _closeness_terms(rows: Array, added: Array) -> Array:
    """Times (q, 1), these give |q|^2 - |q - row|^2 + added, with no further pass over the pairs."""
    return np.vstack([2 * rows.T, added - np.sum(rows**2, axis=1)])
