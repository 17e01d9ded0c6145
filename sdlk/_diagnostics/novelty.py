"""How unlike every known class a row is.

Each source row reaches out to its nearest target rows. A row of a known class is reached about as
often as a source row is by the others, however far the domain has moved. A class that the source
lacks is a cluster that hardly any reach. The model's doubt is added, and so is a distance far past
the usual. The sum becomes a rank among the target's own known rows or, where the target is small
or has not shifted, among held-out source rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.utils.extmath import randomized_svd

from .._data.domains import Domains
from .._data.labels import class_means
from .._data.matrices import column_moments
from .._data.rows import as_float, spread_positions, spread_rows
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.task import Task
from .._kernel.features import choose_base_rank
from .._ops import ClassView, Novelty
from .._ops.novelty import (
    cover,
    find_drifted,
    log_doubt,
    nearest_squares,
    neighbours,
    prepare,
    rank_among,
    smooth,
)
from .._shift.distance import is_whole_domain
from .._typing import Array, Matrix

# Of each domain, as the neighbours that rows are compared with.
_MAX_ROWS = 2500
_IN_SOURCE = 5
_IN_BOTH = 10
_REACHED = 10
# Ranks among fewer source rows mean little.
FEWEST_HELD_OUT = 10
# The neighbours' share of a row's cover, what is added to that before its log, and the weights of
# the logs of the doubt and the distance. All were chosen on the sets of benchmarks/studies.py.
_NEIGHBOUR_WEIGHT = 2 / 3
_LEAST_COVER = 0.1
_DOUBT = 0.25
_DISTANCE = 0.5
# These quantiles of the target's scores are taken to be of known classes.
_TYPICAL = 0.05, 0.3
# A target of so many rows is ranked among its own. Its upper group of scores is left out as that
# stands apart from the rest, in deviations, unless it holds this share of the rows.
_ENOUGH_TARGET_ROWS = 50
_JOINED_TO_APART = 2.25, 4.25
_MOST_NEW = 0.6
_LEAST_VARIANCE = 0.01
_EM_STEPS = 60
# A row is novel above this, as one known row in twenty is.
NOVEL = 0.95

_MAX_COLUMNS = 1000
# A column counts by the share of its variance that lies between the classes, plus this.
_LEAST_USE = 0.01
# A class shows the drift from so many rows on, in each domain.
_FEWEST_A_CLASS = 3
# A new class changes the spreads too. So a log gain is believed from this on, and wholly at twice.
_DOUBTFUL_GAIN = 0.4


def fit_novelty(
    domains: Domains, ensemble: AdaptiveEnsemble, probabilities: Array
) -> tuple[Novelty, Array, Array] | None:
    """Return the places of some of the site's rows too, and their values.

    ``probabilities`` are for all of its rows.
    """
    task = ensemble.task_
    sample = task.unscaled
    shift = ensemble.shift_.confidence
    # Copies with different labels would be each other's neighbours.
    kept = spread_rows(np.sort(np.unique(sample.groups, return_index=True)[1]), _MAX_ROWS)
    places, held_out = task.baseline.held_out_at(sample.positions[kept])
    if len(places) < FEWEST_HELD_OUT:
        return None
    source = sample.source[kept]
    codes = sample.y.values[kept]
    positions = spread_rows(sample.target_positions, _MAX_ROWS)
    classifier = None
    if task.unshifted_share:
        positions = spread_positions(len(domains.target), _MAX_ROWS)
        classifier = task.domain_classifier
    given = domains.target.take(positions)
    predictions = probabilities[positions]
    table = prepare(given, task.first_steps, task.clip)
    drifted = find_drifted(classifier, given)
    uses = usefulness(source, codes) * (task.scaling.factors != 0)
    drifts = ensemble.shift_.drifting & (shift > 0)
    arguments = source, codes, table.numbers, predictions, uses
    view = fit_class_view(*arguments, drifts, drifted > 0.5)
    target = view(table, drifted)
    # The new part of a mixed target may be one new class, which would pass for a drift.
    if classifier and not is_whole_domain(view.source, codes, target[drifted > 0.5]):
        view = fit_class_view(*arguments, 0 * drifts, drifted > 0.5)
        target = view(table, drifted)
    source = view.source
    rows = np.vstack([view.source, target])

    # A class that has grown has more rows for each source row to reach.
    counts = np.bincount(predictions.argmax(axis=1), minlength=predictions.shape[1])[codes]
    growth = counts / len(predictions) * len(codes) / np.bincount(codes)[codes]
    reach = _find_reach(source, target, np.maximum(growth, 1))
    at_home = _find_reach(source, source, np.ones(len(source)))
    own = np.r_[cover(source, source, *at_home) - at_home[1], cover(target, source, *reach)]
    distances = neighbours(rows, source, _IN_SOURCE)[0]
    near = neighbours(rows, rows, _IN_BOTH)[1]
    found = Novelty(
        task.first_steps,
        task.clip,
        view,
        classifier,
        target,
        *reach,
        covers=np.array([own, smooth(own, own[near], _NEIGHBOUR_WEIGHT)]),
        far=float(np.quantile(distances[: len(source)], 0.95)),
        n_in_source=_IN_SOURCE,
        n_in_both=_IN_BOTH,
        neighbour_weight=_NEIGHBOUR_WEIGHT,
        least_cover=_LEAST_COVER,
        doubt_weight=_DOUBT,
        distance_weight=_DISTANCE,
        reference=np.empty(0),
    )

    scores = found.score(own, near, distances)
    reference = np.sort(scores[places] + _DOUBT * log_doubt(held_out))
    # A few rows say little of what is usual in their domain.
    trust = shift * len(target) / (len(target) + 10)
    usual_doubt = trust * (np.median(log_doubt(predictions)) - np.median(log_doubt(held_out)))
    scores = scores[len(source) :] + _DOUBT * (log_doubt(predictions) - usual_doubt)
    found = replace(found, usual_doubt=float(usual_doubt), **_find_constant_columns(task))
    distances = distances[len(source) :]
    if shift and len(target) >= _ENOUGH_TARGET_ROWS:
        found = replace(found, target_scores=scores - found.distance_score(distances))
        scores = found.rescale(scores, target, distances)
        reference = _scores_of_known_rows(scores)
    else:
        slope, intercept = _match_typical(scores, reference, trust)
        found = replace(found, slope=slope, intercept=intercept)
        scores = found.rescale(scores, target, distances)
    return replace(found, reference=reference), positions, rank_among(scores, reference)


def _scores_of_known_rows(scores: Array) -> Array:
    """Return sorted scores, without those of an upper group that stands apart.

    EM fits two Gaussians, and Ashman's D says how far apart they are.
    """
    scores = np.sort(scores)
    upper = 1.0 * (np.arange(len(scores)) >= 0.75 * len(scores))
    for _ in range(_EM_STEPS):
        groups = np.array([1 - upper, upper]) + 1e-12
        sizes = groups.sum(axis=1, keepdims=True)
        means = groups @ scores[:, None] / sizes
        squares = (scores - means) ** 2
        variances = np.sum(groups * squares, axis=1, keepdims=True) / sizes + _LEAST_VARIANCE
        logs = np.log(sizes) - (np.log(variances) + squares / variances) / 2
        upper = special.expit(logs[1] - logs[0])
    separation = (means[1, 0] - means[0, 0]) / np.sqrt(variances.mean())
    is_minor = upper.mean() < _MOST_NEW
    totals = np.cumsum(1 - upper * is_minor * np.interp(separation, _JOINED_TO_APART, (0, 1)))
    return scores[np.searchsorted(totals, np.arange(0.5, totals[-1]))]


def _find_constant_columns(task: Task) -> dict[str, Any]:
    """Return the fields for a later row that has a value where all rows had another.

    By Good and Turing's estimate, that is as rare as a row of the fit which alone has a value.
    """
    X = task.unscaled.X
    is_read = task.encoding.measured.copy()
    is_read[task.columns.unused] = False
    if sparse.issparse(X):
        values = np.zeros(X.shape[1])
        differs = X != 0
    else:
        values = np.median(X[:3], axis=0)
        differs = values != X
    counts = np.ravel(differs.sum(axis=0))
    columns = np.flatnonzero(is_read & (counts == 0))
    n_alone = np.count_nonzero(differs @ (1.0 * (is_read & (counts == 1))))
    rank = 1 - (n_alone + 0.5) / X.shape[0]
    if not 0 < len(columns) <= _MAX_COLUMNS or rank <= NOVEL:
        return {}
    return {"constant_columns": columns, "constant_values": values[columns], "unseen_rank": rank}


def _find_reach(source: Array, rows: Array, weights: Array) -> tuple[Array, Array]:
    """Return the source rows' squared radii and weights, so that a row is reached once on average.

    ``rows`` may be the source itself.
    """
    count = int(np.clip(len(rows) // 5, 1, _REACHED))
    squares = nearest_squares(source, rows, count + (rows is source))[0][:, -1]
    return squares + 1e-9, weights * len(rows) / len(source) / count


def _match_typical(scores: Array, reference: Array, trust: float) -> tuple[float, float]:
    """Find the line that makes typical target scores no higher or wider than the source's."""
    ours = np.quantile(reference, _TYPICAL)
    theirs = np.quantile(scores, _TYPICAL)
    slope = min((np.ptp(ours) + 1e-3) / (np.ptp(theirs) + 1e-3), 1) ** trust
    goal = theirs[1] + trust * min(ours[1] - theirs[1], 0)
    return float(slope), float(goal - slope * theirs[1])


def fit_class_view(
    source: Matrix,
    codes: Array,
    target: Matrix,
    probabilities: Array,
    uses: Array,
    drifts: Array,
    drifted: Array,
) -> ClassView:
    """``uses`` is `usefulness`. ``drifts`` marks columns, and ``drifted`` target rows."""
    columns = np.sort(np.argsort(-uses, kind="stable")[:_MAX_COLUMNS])
    source, target = (as_float(X[:, columns], keep_sparse=False) for X in (source, target))
    pseudo_labels = probabilities.argmax(axis=1)[drifted]
    gains, offsets = _find_drift(source, codes, target[drifted], pseudo_labels, drifts[columns])
    target = np.where(drifted[:, None], gains * target + offsets, target)
    centre = source.mean(axis=0)
    spreads = np.maximum(source.var(axis=0), target.var(axis=0))
    factors = np.sqrt(uses[columns] / np.where(spreads > 0, spreads, 1))
    X = (np.vstack([source, target]) - centre) * factors
    axes = np.eye(len(columns))
    if (rank := choose_base_rank(probabilities.shape[1])) < len(columns):
        axes = randomized_svd(X, rank, n_iter=2, random_state=0)[2].T
    size = np.sqrt(np.var(X := X @ axes, axis=0).sum()) or 1
    return ClassView(columns, gains, offsets, centre, factors / size, axes, X[: len(source)] / size)


def _find_drift(
    source: Array, codes: Array, target: Array, pseudo_labels: Array, drifts: Array
) -> tuple[Array, Array]:
    """Return gains and offsets: medians over the classes, as a new class hides in only a few."""
    pairs = [(source[codes == code], target[pseudo_labels == code]) for code in np.unique(codes)]
    pairs = [pair for pair in pairs if min(map(len, pair)) >= _FEWEST_A_CLASS]
    if not pairs or not drifts.any():
        return np.ones(len(drifts)), np.zeros(len(drifts))
    least = 0.01 * source.std(axis=0) + 1e-300
    logs = np.log([(a.std(axis=0) + least) / (b.std(axis=0) + least) for a, b in pairs])
    # Of the two middle classes, the one that has changed less.
    logs = np.take_along_axis(logs, np.abs(logs).argsort(axis=0), 0)[(len(pairs) - 1) // 2]
    gains = np.exp(drifts * logs * np.clip(np.abs(logs) / _DOUBTFUL_GAIN - 1, 0, 1))
    differences = [np.median(a, axis=0) - gains * np.median(b, axis=0) for a, b in pairs]
    return gains, drifts * np.median(differences, axis=0)


def usefulness(source: Matrix, codes: Array) -> Array:
    """Weigh the columns, whatever their units. One that is constant in the source gets 0."""
    means, counts = class_means(source, codes, codes.max() + 1)
    counts = np.maximum(counts, 1)
    centre, variances = column_moments(source)
    between = counts @ (means - centre) ** 2 / len(codes) / np.where(variances > 0, variances, 1)
    return (between + _LEAST_USE) * (variances > 0)
