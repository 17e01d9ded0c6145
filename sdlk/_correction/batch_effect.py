"""Estimate each batch's effect: from its known labels and covariates, or from predicted classes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin

from .._data.cells import find_wild_values
from .._data.domains import Domains, places_of
from .._data.labels import class_means, count_priors, indicator
from .._data.rows import Rows, as_float, spread_positions, spread_rows
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.source import Source
from .._ensemble.target_columns import CONTINUOUS
from .._ensemble.task import Task, read_task
from .._ops import ClassOffsets, Clip, CorrectBatch, Encode, Ensemble, LinearOffsets
from .._ops.correction import sharpen
from .._shift.distance import is_whole_domain, mixing_score
from .._shift.drift import find_drifted_columns, match_classes
from .._shift.moments import count_distinct_values
from .._typing import Array
from .._utils.limits import SAMPLE_ROWS
from .design import BatchSums, Design, fit_linear_offsets
from .states import find_new_states

# A batch's means are taken over at most so many numbers of each domain.
_MAX_NUMBERS = 2**24
_MIXED_ROWS = 1000
# A non-negative column with this share of zeros is corrected by a factor. In one with this larger
# share, zeros stay zeros whatever its sign.
_SOME_ZEROS = 0.05
_MOSTLY_ZEROS = 0.5
# Rows add up to a constant if they differ from it by this share at most, as rounded ones may.
_SAME_TOTAL = 1e-3
# Rarer classes than this share are favoured no further.
_RARE = 0.02


@dataclass(frozen=True)
class Batch:
    """Rows of one batch and of the reference, in the columns that may be corrected."""

    domains: Domains
    task: Task
    columns: Array
    # Where the user's zero lies in each encoded column.
    zeros: Array
    # The rows' positions in their domains, and their values less ``zeros``. NaN is a missing
    # value, or a wild one.
    reference_rows: Array
    reference: Array
    rows: Array
    values: Array
    clip: Clip

    @classmethod
    def of(cls, domains: Domains, task: Task, columns: Array, is_new_part: bool) -> Self:
        """With ``is_new_part``, a mixed batch's rows that are like the reference's are left out."""
        sample = task.sample
        most = max(_MAX_NUMBERS // len(columns), 100)
        reference_rows = spread_rows(sample.positions[: sample.n_source], most)
        rows = spread_rows(sample.target_positions, most)
        if task.unshifted_share and not is_new_part:
            rows = spread_positions(len(domains.target), min(most, SAMPLE_ROWS))
        reference = as_float(domains.source.take(reference_rows)[:, columns], keep_sparse=False)
        values = as_float(domains.target.take(rows)[:, columns], keep_sparse=False)
        clip = Clip(*find_wild_values(values))
        values = clip.as_missing(values)
        reference = Clip(*find_wild_values(reference)).as_missing(reference)
        zeros = np.zeros(len(columns))
        if task.encoding.standard is not None:
            mean, deviation = task.encoding.standard[:, columns]
            zeros = -mean / deviation
        reference -= zeros
        return cls(
            domains, task, columns, zeros, reference_rows, reference, rows, values - zeros, clip
        )

    @cached_property
    def is_non_negative(self) -> Array:
        return ~(np.any(self.reference < 0, axis=0) | np.any(self.values < 0, axis=0))

    @cached_property
    def is_factor(self) -> Array:
        """Marks the columns of counts or proportions, which an offset would fill with reads."""
        has_zeros = self.is_non_negative & (np.mean(self.values == 0, axis=0) >= _SOME_ZEROS)
        # In a table of counts, so are the columns whose counts are high.
        return self.is_non_negative if has_zeros.mean() > 0.5 else has_zeros

    @cached_property
    def keeps_zeros(self) -> Array:
        is_blank = np.mean(self.values == 0, axis=0) >= _MOSTLY_ZEROS
        return self.is_non_negative | is_blank | sparse.issparse(self.domains.target.matrix)

    def to_estimate(self) -> tuple[Array, Array]:
        """Return the reference's values and the batch's, less the zeros that will not move."""
        is_skipped = self.keeps_zeros & ~self.is_factor
        parts = self.reference, self.values
        reference, values = (np.where(is_skipped & (X == 0), np.nan, X) for X in parts)
        return reference, values

    def as_operator(
        self, offsets: ClassOffsets | LinearOffsets, classifier: Ensemble | None, routes: bool
    ) -> CorrectBatch | None:
        """Put the offsets in the encoded columns' terms. Return None if they change nothing."""
        if not (offsets.offsets.any() or offsets.slopes.any()):
            return None
        offsets = replace(offsets, offsets=offsets.offsets - offsets.slopes * self.zeros)
        if isinstance(offsets, LinearOffsets):
            offsets = replace(offsets, mean=offsets.mean + self.zeros)
        elif (states := offsets.new_states) is not None:
            offsets = replace(offsets, new_states=replace(states, mean=states.mean + self.zeros))
        router = self.task.domain_classifier
        if router is not None and router.is_mixed and not routes:
            router = None
        parts, total = _find_parts(self.domains, self.task.source.encoding)
        return CorrectBatch(
            classifier, router, self.columns, self.clip, offsets, self.keeps_zeros, parts, total
        )


def fit_corrections(
    domains: Domains, source: Source, design: Design | None, *, has_clusters: bool
) -> dict[Hashable, CorrectBatch | None]:
    """Return each batch's correction, or None where it shows no drift.

    A batch with covariates, or with labels on most rows, is compared with the reference at equal
    labels and covariates. In any other, each row's class is predicted.
    """
    corrections: dict[Hashable, CorrectBatch | None] = {}
    known = []
    for of_batch in domains.each_target():
        task = read_task(of_batch, source)
        is_labelled = not has_clusters and 2 * len(of_batch.labelled) >= len(of_batch.target)
        corrections[of_batch.site] = None
        if design is not None or is_labelled:
            known.append((of_batch, task))
        elif len(columns := _choose_columns(task)):
            batch = Batch.of(of_batch, task, columns, is_new_part=True)
            corrections[of_batch.site] = _correct_by_predicted_classes(batch, has_clusters)
    if known:
        corrections |= _correct_by_design(known, design, has_clusters)
    return corrections


def changed_columns(correction: CorrectBatch, encoding: Encode) -> Array:
    """Return the places of the user's columns that a correction can change."""
    offsets = correction.offsets
    changes = np.vstack([offsets.offsets, offsets.slopes]).any(axis=0)
    columns = encoding.origins[correction.columns[changes]]
    return columns if correction.parts is None else np.union1d(columns, correction.parts)


def _correct_by_design(
    known: list[tuple[Domains, Task]], design: Design | None, has_clusters: bool
) -> dict[Hashable, CorrectBatch | None]:
    chosen = [_choose_columns(task) for _, task in known]
    columns = np.unique(np.concatenate(chosen))
    if not len(columns):
        return {}
    batches = {}
    sums = {}
    for (domains, task), own in zip(known, chosen, strict=True):
        batch = Batch.of(domains, task, columns, is_new_part=False)
        reference_terms, terms, names = _find_terms(batch, design, has_clusters)
        reference, values = batch.to_estimate()
        values[:, ~np.isin(columns, own)] = np.nan
        has_terms = ~np.isnan(terms).any(axis=1)
        batches[domains.site] = batch
        sums[domains.site] = BatchSums.of(values[has_terms], terms[has_terms])
    is_factor = {site: batch.is_factor for site, batch in batches.items()}
    found = fit_linear_offsets(BatchSums.of(reference, reference_terms), sums, is_factor, names)
    return {site: batches[site].as_operator(found[site], None, routes=False) for site in found}


def _find_terms(
    batch: Batch, design: Design | None, has_clusters: bool
) -> tuple[Array, Array, tuple[Hashable, ...]]:
    """Return the reference's terms, the batch's, and their names. A row that lacks any has NaN."""
    domains = batch.domains
    reference = np.empty((len(batch.reference_rows), 0))
    terms = np.empty((len(batch.rows), 0))
    names: tuple[Hashable, ...] = ()
    if design is not None:
        reference = design.source[places_of(batch.reference_rows, domains.source_places)].toarray()
        terms = design.target[places_of(batch.rows, domains.target_places)].toarray()
        names = design.names
    if has_clusters:
        return reference, terms, names

    n_classes = domains.y.n_classes
    classes = np.full((len(domains.target), n_classes), np.nan)
    if 2 * len(domains.labelled) < len(domains.target):
        model = _fit_without_labels(batch.task).model_
        classes[batch.rows] = sharpen(
            domains.target.select(batch.rows).map(model, n_classes, model.width)
        )
    classes[domains.labelled] = indicator(domains.y_target.values, n_classes).toarray()
    known = indicator(domains.y.values[batch.reference_rows], n_classes).toarray()
    return np.c_[reference, known], np.c_[terms, classes[batch.rows]], names + ("y",) * n_classes


def _fit_without_labels(task: Task) -> AdaptiveEnsemble:
    # An ensemble that had learned a row's label would write it into that row's correction.
    return AdaptiveEnsemble().fit(replace(task.with_labels(np.arange(0)), is_fold=False))


def _correct_by_predicted_classes(batch: Batch, has_clusters: bool) -> CorrectBatch | None:
    task = batch.task
    sample = task.sample
    ensemble = _fit_without_labels(task)
    codes = batch.domains.y.values[batch.reference_rows]
    if task.unshifted_share and not _is_second_instrument(ensemble, batch.domains.site):
        return None
    certainty, plain = _weigh_drift(ensemble, has_clusters)
    if max(certainty, plain) < 1e-6:
        return None

    probabilities = ensemble.predictions_.copy()
    probabilities[sample.labelled] = np.eye(task.n_classes)[sample.y_target.values]
    probabilities = spread_rows(probabilities, len(batch.rows))
    reference, values = batch.to_estimate()
    found = fit_class_offsets(reference, codes, values, probabilities, batch.is_factor, plain)
    weight = certainty + plain * (1 - certainty)
    found = replace(found, offsets=weight * found.offsets, slopes=weight * found.slopes)
    return batch.as_operator(found, ensemble.model_, routes=True)


def fit_class_offsets(
    reference: Array,
    codes: Array,
    batch: Array,
    probabilities: Array,
    is_factor: Array,
    plain: float = 0.0,
) -> ClassOffsets:
    """Match each class's moments, from the batch's rows that are of known classes.

    ``is_factor`` marks the columns that a factor corrects. With the weight ``plain``, the batch is
    only centred.
    """
    # A common class outweighs a rare one in doubtful rows, and would draw them over to itself.
    odds = (probabilities.mean(axis=0) + _RARE) ** -0.25
    memberships = sharpen(probabilities * odds)
    match = match_classes(reference, codes, batch, memberships)
    states = None
    if plain < 1:
        gains = np.where(is_factor, match.factors[-1], match.gains)
        states = find_new_states(reference, codes, batch, memberships, gains)
    if states is not None:
        memberships *= 1 - states(batch)[:, None]
        match = match_classes(reference, codes, batch, memberships)

    whole = match_classes(reference, 0 * codes, batch, np.ones((len(batch), 1)))
    offsets = (1 - plain) * match.offsets + plain * (whole.source_means - whole.target_means)
    slopes = (1 - plain) * (match.gains - 1)
    if is_factor.any():
        factors = (1 - plain) * match.factors + plain * whole.factors[:1]
        slopes = np.where(is_factor, factors - 1, slopes)
        offsets = np.where(is_factor, 0, offsets)
    # Predicted classes differ a little in any column, so a small difference must show over all
    # rows too.
    scores = np.minimum(match.scores, whole.scores)
    scores[0] = np.maximum(scores[0], match.large_scores)
    has_drifted = find_drifted_columns(scores)
    rows = slice(-1 if states is None else None)
    slopes = slopes if slopes.ndim == 1 else slopes[rows]
    return ClassOffsets(offsets[rows] * has_drifted, slopes * has_drifted, odds, states)


def _is_second_instrument(ensemble: AdaptiveEnsemble, site: Hashable) -> bool:
    """Tell whether the new part of a mixed target has drifted, and is no new state.

    A named batch has one batch effect, and rows like the reference's show that it has none.
    """
    sample = ensemble.task_.sample
    source, target = np.split(ensemble.shift_.components, [sample.n_source])
    is_named = not (site is None or (isinstance(site, int) and site < 0))
    return not is_named and is_whole_domain(source, sample.y.values, target)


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
    shift = min(ensemble.shift_.confidence, test.confidence(by_predictions=False))
    if not shift:
        return 0.0, 0.0

    source, target = np.split(ensemble.shift_.components, [task.sample.n_source])
    centred = [spread_rows(X - X.mean(axis=0), _MIXED_ROWS) for X in (source, target)]
    means, counts = class_means(source, task.sample.y.values, task.n_classes)
    nearest = np.flatnonzero(counts)[pairwise_distances_argmin(target, means[counts > 0])]
    priors = count_priors(nearest, task.n_classes, task.sample.target_weights)
    # Clusters need not recur in a batch, so one that fills only a few of them is left alone.
    beyond = test.confidence(priors + 1e-9, by_predictions=False)
    return min(beyond, ensemble.covariate_shift_), shift * mixing_score(*centred)


def _choose_columns(task: Task) -> Array:
    """Find the measurements. Flags, ratings and columns that the batch lacks are left alone."""
    sample = task.unscaled
    counts = np.maximum(*(count_distinct_values(Rows(X)) for X in (sample.source, sample.target)))
    is_chosen = task.columns.drifting | (task.encoding.measured & (counts > CONTINUOUS))
    # Among counts, a column with few values is a low count, and no rating.
    has_zeros = np.ravel((sample.target != 0).sum(axis=0)) <= (1 - _SOME_ZEROS) * sample.n_target
    is_count = task.encoding.measured & has_zeros & (counts > 2)
    if has_zeros.mean() > 0.5 and np.any(is_count & is_chosen):
        is_chosen |= is_count
    is_chosen[task.columns.constant] = False
    if sample.missing is not None:
        is_chosen &= ~sample.missing[sample.n_source :].all(axis=0)
    return np.flatnonzero(is_chosen)


def _find_parts(domains: Domains, encoding: Encode) -> tuple[Array | None, float]:
    """Return the user's columns that add up to a constant in each domain, and the reference's."""
    columns = np.flatnonzero(encoding.measured)
    if len(columns) < 2:
        return None, 1.0
    totals = []
    for rows in (domains.source, domains.target):
        X = as_float(rows.spread(_MIXED_ROWS)[:, columns], keep_sparse=False)
        if encoding.standard is not None:
            X = X * encoding.standard[1, columns] + encoding.standard[0, columns]
        sums = X.sum(axis=1)
        # A row may be empty, or have missing values.
        sums = sums[sums > 1e-9]
        if np.any(X < -1e-9) or len(sums) < 2 or np.ptp(sums) > 2 * _SAME_TOTAL * sums.mean():
            return None, 1.0
        totals.append(float(f"{sums.mean():.4g}") if np.ptp(sums) > 1e-9 * sums[0] else sums[0])
    return encoding.origins[columns], float(totals[0])
