"""One batch's correction: the ensemble that predicts its classes, and how each class moves."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from .._data.cells import find_wild_values
from .._data.domains import Domains
from .._data.labels import count_priors
from .._data.rows import Rows, as_float, spread_positions, spread_rows
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.source import Source
from .._ensemble.target_columns import CONTINUOUS
from .._ensemble.task import Task, read_task
from .._ops import ClassOffsets, Clip, CorrectBatch
from .._shift.distance import mixing_score
from .._shift.drift import fit_class_offsets
from .._shift.moments import count_distinct_values
from .._typing import Array

# The classes' means are taken over at most so many numbers of each domain.
_MAX_NUMBERS = 2**24
_MIXED_ROWS = 1000


def fit_batch_correction(
    domains: Domains, source: Source, *, has_clusters: bool
) -> CorrectBatch | None:
    """Return None where there is no drift."""
    task = read_task(domains, source)
    sample = task.unscaled
    ensemble = AdaptiveEnsemble().fit(task)
    say, plain = _weigh_drift(ensemble, has_clusters)
    if not len(columns := _choose_columns(task)) or max(say, plain) < 1e-6:
        return None
    ours, theirs = (
        spread_positions(count, max(_MAX_NUMBERS // len(columns), 100))
        for count in (sample.n_source, sample.n_target)
    )
    reference = as_float(sample.unfilled[0].take(ours)[:, columns], keep_sparse=False)
    target = as_float(
        domains.target.take(sample.target_positions[theirs])[:, columns], keep_sparse=False
    )
    tame = Clip(*find_wild_values(target))
    probabilities = ensemble.predictions_.copy()
    assert sample.target_labels is not None
    probabilities[sample.labelled] = np.eye(probabilities.shape[1])[sample.target_labels.values]
    target = np.where(tame(target) == target, target, np.nan)
    codes = task.sample.y.values[ours]
    found = fit_class_offsets(reference, codes, target, probabilities[theirs])
    offsets = (1 - plain) * say * found.offsets
    slopes = (1 - plain) * say * found.slopes
    if plain:
        offsets += plain * (np.nanmean(reference, axis=0) - np.nanmean(target, axis=0))
    return CorrectBatch(
        ensemble.model_,
        task.domain_classifier,
        columns,
        tame,
        ClassOffsets(offsets, slopes, found.odds),
    )


def _weigh_drift(ensemble: AdaptiveEnsemble, has_clusters: bool) -> tuple[float, float]:
    """Return, from 0 to 1, how sure a drift is, and how sure it is that centring undoes it."""
    task = ensemble.task_
    test = ensemble.shift_.test
    if task.labelled_offset is not None:
        # The ensemble is asked only of the shift that is left after a labelled offset.
        return 1.0, 0.0
    if not has_clusters:
        return ensemble.covariate_shift_, 0.0
    # The source's rows made the clusters, so even held out they fit them better than any others.
    if not (shift := min(ensemble.shift_.confidence, test.confidence(by_predictions=False))):
        return 0.0, 0.0
    features = np.split(ensemble.shift_.components, [task.sample.n_source])
    source, target = (spread_rows(X - X.mean(axis=0), _MIXED_ROWS) for X in features)
    plain = mixing_score(source, target)
    means = np.array(
        [
            features[0][task.sample.y.values == code].mean(axis=0)
            for code in np.unique(task.sample.y.values)
        ]
    )
    nearest = np.unique(task.sample.y.values)[pairwise_distances_argmin(features[1], means)]
    shares = count_priors(nearest, task.sample.y.n_classes, task.sample.target_weights)
    beyond = test.confidence(shares + 1e-9, by_predictions=False)
    # Clusters need not recur in a batch, so one that fills only a few of them is left alone.
    return min(beyond, ensemble.covariate_shift_), shift * plain


def _choose_columns(task: Task) -> Array:
    """Find the measurements. Flags, ratings and columns that the batch lacks are left alone."""
    sample = task.unscaled
    counts = np.maximum(*(count_distinct_values(Rows(X)) for X in (sample.source, sample.target)))
    is_chosen = task.columns.drifting | (task.encoding.measured & (counts > CONTINUOUS))
    is_chosen[task.columns.constant] = False
    if sample.missing is not None:
        is_chosen &= ~sample.missing[sample.n_source :].all(axis=0)
    return np.flatnonzero(is_chosen)
