"""What a classifier keeps of each target, to judge its predictions there."""

from typing import Any

import numpy as np
from scipy import sparse

from .._data.domains import Domains
from .._data.rows import Rows, as_float
from .._data.tables import as_table
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.settings import Assumption
from .._ops import Miscalibration
from .._typing import Array, Matrix
from .label_draws import fit_miscalibration
from .novelty import NOVEL, fit_novelty

# How much of a certain shift's miscalibration is allowed for with no shift, as the folds' models
# are not the whole source's, and with a certain one.
_SPREADS = 0.4, 1.0
_CALIBRATED_ROWS = 4000
_CALIBRATED_NUMBERS = 1_000_000
# Novel rows are reported from this share on, if that is three standard errors above chance.
_MANY = 0.13
# Neighbours share their values, and the source's ranks are a sample too, so the share varies this
# many times as much as that of independent rows.
_OVERDISPERSION = 3


def find_test_rows(labelled: Array, rows: Rows, has_label: Array) -> Array:
    """Mark the rows that y_target did not label. Of equal rows, it labelled only so many.

    ``labelled`` has the fingerprints of those that it did.
    """
    is_test = np.ones(len(rows), bool)
    if len(labelled):
        prints = _fingerprints(rows)
        for value, count in zip(*np.unique(labelled, return_counts=True), strict=True):
            equal = np.flatnonzero(prints == value)
            is_test[equal[np.argsort(~has_label[equal], kind="stable")[:count]]] = False
    return is_test


def assess(
    domains: Domains, ensemble: AdaptiveEnsemble, probabilities: Array
) -> tuple[dict[str, Any], Array]:
    """Return a `FittedTarget`'s fields for this, and the novelty of some target rows."""
    found = fit_novelty(domains, ensemble, probabilities)
    novelty, positions, values = found or (None, np.arange(0), np.empty(0))
    novel = np.flatnonzero(
        np.isin(ensemble.task_.sample.target_positions, positions[_most_novel(values)])
    )
    labelled = domains.target.select(domains.labelled)
    prints = _fingerprints(labelled) if len(labelled) else np.empty(0)
    fields = {
        "miscalibration": _miscalibration(ensemble),
        "fingerprints": prints,
        "novelty": novelty,
        "novel": novel,
    }
    return fields, values


def _miscalibration(ensemble: AdaptiveEnsemble) -> Miscalibration:
    task = ensemble.task_
    held_out = np.empty((0, task.n_classes))
    codes = np.arange(0)
    if task.baseline.held_out is not None:
        labels, weights, probabilities = task.baseline.held_out
        # Each row comes about as often as its weight says.
        count = min(len(weights), _CALIBRATED_ROWS, _CALIBRATED_NUMBERS // task.n_classes)
        chosen = np.searchsorted(
            np.cumsum(weights) / weights.sum(), (np.arange(count) + 0.5) / count
        )
        held_out = probabilities[chosen]
        codes = labels.values[chosen]
    baseline_weight = 1 - ensemble.weight_of(Assumption.KERNEL)
    # Under pure label shift, the error of the priors' estimate is left.
    shift = ensemble.shift_.confidence * (1 - 2 / 3 * ensemble.label_shift_)
    spread = float(np.interp(shift, (0, 1), _SPREADS))
    return fit_miscalibration(held_out, codes, baseline_weight, ensemble.prior_odds_, spread)


def are_many_novel(values: Array) -> bool:
    if not len(values):
        return False
    error = np.sqrt(_OVERDISPERSION * NOVEL * (1 - NOVEL) / len(values))
    return bool(np.mean(values > NOVEL) >= max(_MANY, 1 - NOVEL + 3 * error))


def _most_novel(values: Array) -> Array:
    """Return the tenth of the rows that are most novel, if many more are than chance allows."""
    count = len(values) // 10 + 1 if are_many_novel(values) else 0
    return np.sort(np.argsort(-values, kind="stable")[:count])


def _fingerprints(rows: Rows) -> Array:
    return rows.map(lambda X: fingerprint(as_table(X).numbers)[:, None], 1, rows.matrix.shape[1])[
        :, 0
    ]


def fingerprint(X: Matrix) -> Array:
    """Hash each row's values, whatever their layout, to a whole number that a float64 holds."""
    X = as_float(X, keep_sparse=sparse.issparse(X))
    odd = np.random.RandomState(0).randint(2**63, size=X.shape[1], dtype=np.uint64) * np.uint64(2)
    odd += np.uint64(1)
    # Adding zero turns -0 into 0. Round numbers differ only in their high bits, so those go low.
    bits = ((X.data if sparse.issparse(X) else X) + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    if sparse.issparse(X):
        ends = np.r_[np.zeros(1, np.uint64), np.cumsum(bits * odd[X.indices])]
        sums = np.diff(ends[X.indptr])
    else:
        sums = bits @ odd
    return (sums >> np.uint64(11)).astype(float)
