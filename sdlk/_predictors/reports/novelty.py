"""How unlike every known class a row is.

Each source row reaches out to its nearest target rows. A row of a known class is reached about as
often as a source row is by the others, however far the domain has moved. A class that the source
lacks is a cluster that hardly any reach. The model's doubt is added, and so is a distance far past
the usual. Held-out source rows turn the sum into a rank.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._committee.features import drifting_columns
from ..._committee.inputs import Site
from ..._committee.origin import Origin
from ..._committee.steps import Steps, run_steps
from ..._data.gaps import Tame
from ..._data.neighbours import nearest
from ..._data.rows import batches, spread_positions, spread_rows
from ..._data.tables import Table, as_table
from ..._typing import Array
from .class_view import ClassView, is_whole_domain, usefulness

# Of each domain, as the neighbours that rows are compared with.
_MAX_ROWS = 2500
_IN_SOURCE, _IN_BOTH, _REACHED = 5, 10, 10
# Ranks among fewer source rows mean little.
FEWEST_HELD_OUT = 10
# The neighbours' share of a row's cover, what is added to that before its log, and the weights of
# the logs of the doubt and the distance. All were chosen on the sets of benchmarks/studies.py.
_NEIGHBOURS_SAY, _LEAST_COVER, _DOUBT, _DISTANCE = 2 / 3, 0.1, 0.25, 0.5
# These quantiles of the target's scores are taken to be of known classes.
_TYPICAL = 0.05, 0.3
# Squared distances under this count as equal, on features of unit total variance.
_SMALLEST_SQUARE = 1e-6
# With it, the order of the rows decides ties, and not rounding.
_TIE_SLOPE = 1e-13
_CACHED_ROWS = 128


@dataclass(frozen=True)
class Cover:
    """How far source rows reach into one domain, and how much each counts there."""

    source: Array
    squared_radii: Array
    says: Array

    @classmethod
    def of(cls, source: Array, rows: Array, says: Array) -> Self:
        """A row is then reached once, on average. ``rows`` may be the source itself."""
        count = int(np.clip(len(rows) // 5, 1, _REACHED))
        squares = _nearest_squares(source, rows, count + (rows is source))[0][:, -1]
        return cls(source, squares + 1e-9, says * len(rows) / len(source) / count)

    def __call__(self, rows: Array) -> Array:
        terms, found = _closeness_terms(self.source, self.squared_radii), np.empty(len(rows))
        for block in batches(len(rows), _CACHED_ROWS):
            closeness = np.c_[rows[block], np.ones(len(rows[block]))] @ terms
            found[block] = (closeness >= np.sum(rows[block] ** 2, axis=1)[:, None]) @ self.says
        return found


@dataclass(frozen=True)
class Novelty:
    """``rows`` has the source's in the view, and then the target's."""

    first: Steps
    tame: Tame
    view: ClassView
    # Tells which rows of a mixed target have drifted.
    origin: Origin | None
    rows: Array
    cover: Cover
    # Of each of ``rows``: by itself, and with its neighbours'.
    covers: Array
    # The log squared distance to the source that one of its rows in twenty exceeds.
    far: float
    # The held-out source rows' scores, sorted.
    reference: Array
    # A shift raises and spreads all scores, which is no novelty. These take that out.
    usual_doubt: float = 0.0
    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fit(
        cls, site: Site, probabilities: Array, shift: float
    ) -> tuple[Self, Array, Array] | None:
        """Give the places of some of the site's rows too, and their values.

        ``probabilities`` are for all of its rows, and ``shift`` says how sure a shift is.
        """
        task, sample = site.task, site.task.given_sample
        # Copies with different labels would be each other's neighbours.
        kept = spread_rows(np.sort(np.unique(sample.groups, return_index=True)[1]), _MAX_ROWS)
        places, held_out = task.baseline.held_out_at(sample.positions[kept])
        if len(places) < FEWEST_HELD_OUT:
            return None
        source, codes = sample.source[kept], task.labels.values[kept]
        positions, origin = spread_rows(sample.target_positions, _MAX_ROWS), None
        if site.old_share:
            positions, origin = spread_positions(len(site.rows), _MAX_ROWS), site.origin
        given, answers = site.domains.target.take(positions), probabilities[positions]
        table, drifted = _prepare(given, task.first, task.tame), _drifted(origin, given)
        uses = usefulness(source, codes) * (task.columns.factors > 0)
        drifts = task.unlabelled.cached(drifting_columns) & (shift > 0)
        arguments = source, codes, table.numbers, answers, uses
        view = ClassView.of(*arguments, drifts, drifted > 0.5)
        target = view(table, drifted)
        # The new part of a mixed target may be one new class, which would pass for a drift.
        if origin and not is_whole_domain(view.source, codes, target[drifted > 0.5]):
            view = ClassView.of(*arguments, 0 * drifts, drifted > 0.5)
            target = view(table, drifted)

        source, rows = view.source, np.vstack([view.source, target])
        # A class that has grown has more rows for each source row to reach.
        counts = np.bincount(answers.argmax(axis=1), minlength=answers.shape[1])[codes]
        growth = counts / len(answers) * len(codes) / np.bincount(codes)[codes]
        cover, at_home = (
            Cover.of(source, target, np.maximum(growth, 1)),
            Cover.of(source, source, np.ones(len(source))),
        )
        own = np.r_[at_home(source) - at_home.says, cover(target)]
        distance, near = (
            neighbours(rows, source, _IN_SOURCE)[0],
            neighbours(rows, rows, _IN_BOTH)[1],
        )
        covers, far = (
            np.array([own, smooth(own, own[near])]),
            np.quantile(distance[: len(source)], 0.95),
        )
        scores = _score(own, covers[:, near], distance - far)
        reference = np.sort(scores[places] + _DOUBT * log_doubt(held_out))
        # A few rows say little of what is usual in their domain.
        trust = shift * len(target) / (len(target) + 10)
        usual_doubt = trust * (np.median(log_doubt(answers)) - np.median(log_doubt(held_out)))
        scores = scores[len(source) :] + _DOUBT * (log_doubt(answers) - usual_doubt)
        slope, intercept = _match_typical(scores, reference, trust)
        parts = task.first, task.tame, view, origin, rows, cover, covers, float(far), reference
        found = cls(*parts, float(usual_doubt), slope, intercept)
        return found, positions, rank_among(slope * scores + intercept, reference)

    @property
    def width(self) -> int:
        return max(len(self.view.columns), len(self.rows))

    def __call__(self, X: Any, probabilities: Array) -> Array:
        rows = self.view(_prepare(X, self.first, self.tame), _drifted(self.origin, X))
        distance = neighbours(rows, self.view.source, _IN_SOURCE)[0]
        near = neighbours(rows, self.rows, _IN_BOTH)[1]
        scores = _score(self.cover(rows), self.covers[:, near], distance - self.far)
        scores += _DOUBT * (log_doubt(probabilities) - self.usual_doubt)
        return rank_among(self.slope * scores + self.intercept, self.reference)


def _prepare(X: Any, first: Steps, tame: Tame) -> Table:
    numbers = as_table(X).numbers
    table = run_steps([first], numbers)[0]
    return replace(table, numbers=tame(table.numbers))


def _drifted(origin: Origin | None, X: Any) -> Array:
    return np.ones(X.shape[0]) if origin is None else origin(X)


def _score(own: Array, of_neighbours: Array, excess: Array) -> Array:
    cover = smooth(smooth(own, of_neighbours[0]), of_neighbours[1])
    return _DISTANCE * np.maximum(excess, 0) - np.log(cover + _LEAST_COVER)


def _match_typical(scores: Array, reference: Array, trust: float) -> tuple[float, float]:
    """Find the line that makes typical target scores no higher or wider than the source's."""
    ours, theirs = np.quantile(reference, _TYPICAL), np.quantile(scores, _TYPICAL)
    slope = min((np.ptp(ours) + 1e-3) / (np.ptp(theirs) + 1e-3), 1) ** trust
    goal = theirs[1] + trust * min(ours[1] - theirs[1], 0)
    return float(slope), float(goal - slope * theirs[1])


def smooth(own: Array, of_neighbours: Array) -> Array:
    return own + _NEIGHBOURS_SAY * (of_neighbours.mean(axis=1) - own)


def log_doubt(probabilities: Array) -> Array:
    return np.log(1.001 - probabilities.max(axis=1))


def rank_among(scores: Array, reference: Array) -> Array:
    values, ties = np.unique(reference, return_counts=True)
    ranks = np.interp(scores, values, np.cumsum(ties) - ties / 2)
    # Past the strangest source row, the last half of a rank keeps the rows in order.
    excess = np.maximum(scores - values[-1], 0)
    return (ranks + (len(reference) - ranks) * excess / (1 + excess)) / len(reference)


def neighbours(queries: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """Give the log of the mean squared distance to the nearest rows, and which they are.

    A query that is one of the rows is not its own neighbour.
    """
    squares, found = _nearest_squares(queries, rows, min(count, len(rows) - 1) + 1)
    is_own = squares[:, :1] < 1e-9
    squares, found = (np.where(is_own, each[:, 1:], each[:, :-1]) for each in (squares, found))
    return np.log(squares.mean(axis=1) + _SMALLEST_SQUARE), found


def _nearest_squares(queries: Array, rows: Array, count: int) -> tuple[Array, Array]:
    tilt, shape = _TIE_SLOPE * np.arange(len(rows)), (len(queries), len(rows))
    padded, terms = np.c_[queries, np.ones(len(queries))], _closeness_terms(rows, -tilt)
    found, closeness = nearest(lambda batch: padded[batch] @ terms, shape, count)
    return np.maximum(np.sum(queries**2, axis=1, keepdims=True) - closeness - tilt[found], 0), found


def _closeness_terms(rows: Array, added: Array) -> Array:
    """Times (q, 1), these give |q|^2 - |q - row|^2 + added, with no further pass over the pairs."""
    return np.vstack([2 * rows.T, added - np.sum(rows**2, axis=1)])
