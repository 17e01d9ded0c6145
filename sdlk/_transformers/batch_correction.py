"""One batch's correction: the committee that guesses its classes, and how each class moves."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from .._committee.class_committee import ClassFit, fit_class_committee
from .._committee.features import principal_features
from .._committee.inputs import Site
from .._committee.shift_test import shift_confidence
from .._committee.target_columns import CONTINUOUS
from .._data.gaps import find_wild_values
from .._data.rows import Rows, as_float, spread_positions, spread_rows
from .._ops import ClassOffsets, Clip, CorrectBatch
from .._shift.class_offsets import fit_class_offsets
from .._shift.mixing import mixing_score
from .._shift.moments import count_distinct_values
from .._shift.shares import count_priors
from .._typing import Array

# The classes' means are taken over at most so many numbers of each domain.
_MAX_NUMBERS = 2**24
_MIXED_ROWS = 1000


def fit_correction(site: Site, *, has_clusters: bool) -> CorrectBatch | None:
    """Give None where there is no drift."""
    task, sample = site.task, site.task.given_sample
    fit = fit_class_committee(task, None, "teacher")
    say, plain = _weigh_drift(site, fit, has_clusters)
    if not len(columns := _choose_columns(site)) or max(say, plain) < 1e-6:
        return None
    ours, theirs = (
        spread_positions(count, max(_MAX_NUMBERS // len(columns), 100))
        for count in (sample.n_source, sample.n_target)
    )
    source = as_float(sample.unfilled[0].take(ours)[:, columns], keep_sparse=False)
    target = as_float(
        site.domains.target.take(sample.target_positions[theirs])[:, columns], keep_sparse=False
    )
    tame, probabilities = Clip(*find_wild_values(target)), fit.probabilities.copy()
    assert sample.target_labels is not None
    probabilities[sample.labelled] = np.eye(probabilities.shape[1])[sample.target_labels.values]
    target = np.where(tame(target) == target, target, np.nan)
    codes = task.labels.values[ours]
    found = fit_class_offsets(source, codes, target, probabilities[theirs])
    offsets, slopes = (1 - plain) * say * found.offsets, (1 - plain) * say * found.slopes
    if plain:
        offsets += plain * (np.nanmean(source, axis=0) - np.nanmean(target, axis=0))
    return CorrectBatch(
        fit.committee.model, site.origin, columns, tame, ClassOffsets(offsets, slopes, found.odds)
    )


def _weigh_drift(site: Site, fit: ClassFit, has_clusters: bool) -> tuple[float, float]:
    """Say, from 0 to 1, how sure a drift is, and how sure it is that centring undoes it."""
    task, evidence = site.task, fit.evidence
    if len(task.first) > 1:
        # The committee is asked only of the shift that is left after a labelled offset.
        return 1.0, 0.0
    if not has_clusters:
        return evidence.beyond_shares, 0.0
    # The source's rows made the clusters, so even held out they fit them better than any others.
    if not (shift := min(evidence.shift, shift_confidence(task, by_answers=False))):
        return 0.0, 0.0
    features = np.split(task.cached(principal_features), [task.sample.n_source])
    source, target = (spread_rows(X - X.mean(axis=0), _MIXED_ROWS) for X in features)
    plain = mixing_score(source, target)
    means = np.array(
        [
            features[0][task.labels.values == code].mean(axis=0)
            for code in np.unique(task.labels.values)
        ]
    )
    nearest = np.unique(task.labels.values)[pairwise_distances_argmin(features[1], means)]
    shares = count_priors(nearest, task.labels.n_classes, task.sample.target_weights)
    beyond = shift_confidence(task, shares + 1e-9, by_answers=False)
    # Clusters need not recur in a batch, so one that fills only a few of them is left alone.
    return min(beyond, evidence.beyond_shares), shift * plain


def _choose_columns(site: Site) -> Array:
    """Find the measurements. Flags, ratings and columns that the batch lacks are left alone."""
    task, sample = site.task, site.task.given_sample
    counts = np.maximum(*(count_distinct_values(Rows(X)) for X in (sample.source, sample.target)))
    is_chosen = task.drifting | (task.encoding.measured & (counts > CONTINUOUS))
    is_chosen[task.dead] = False
    if sample.missing is not None:
        is_chosen &= ~sample.missing[sample.n_source :].all(axis=0)
    return np.flatnonzero(is_chosen)
