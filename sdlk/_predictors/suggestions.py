"""Choose the target rows that are most worth labelling."""

import numpy as np
from scipy.stats import qmc

from .._data.rows import spread_rows
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ops import LabelSpreading, StoredRows
from .._typing import Array


def embed_target(ensemble: AdaptiveEnsemble) -> tuple[StoredRows, ...]:
    """Return blocks of columns that place the sample's target rows, for later suggestions.

    They are a regression's predictions, each kernel's embedding, or else principal components.
    """
    if not ensemble.task_.n_classes:
        return (StoredRows(ensemble.predictions_),)
    steps = [step for member in ensemble.members_ for step in member.steps_]
    if embeddings := tuple(step.target for step in steps if isinstance(step, LabelSpreading)):
        return embeddings
    components = ensemble.shift_.components[ensemble.task_.sample.n_source :]
    return (StoredRows(components - components.mean(axis=0)),)


def suggest_rows(embedding: Array, labelled: Array, count: int) -> Array:
    """Pick, one by one, the unit row that most raises all rows' closeness to a labelled one."""
    candidates = spread_rows(np.setdiff1d(np.arange(len(embedding)), labelled), max(count, 2000))
    rows = spread_rows(embedding, 2000)
    closeness = embedding[candidates] @ rows.T
    covered = (embedding[labelled] @ rows.T).max(axis=0, initial=-1)
    gains = np.full(len(candidates), np.inf)
    chosen: list[int] = []
    # A row's gain only falls as others are chosen, so a stale one is an upper bound.
    while len(chosen) < count:
        best = int(gains.argmax())
        gains[best] = np.maximum(closeness[best] - covered, 0).sum()
        if gains[best] >= gains.max():
            chosen.append(best)
            covered = np.maximum(covered, closeness[best])
            gains[best] = -np.inf
    return candidates[chosen]


def suggest_with_novel_rows(embedding: Array, novel: Array, labelled: Array, count: int) -> Array:
    """Make the second pick, and every third from there on, a typical one of the ``novel`` rows."""
    picks = suggest_rows(embedding, labelled, count)
    if not len(novel):
        return picks
    known = np.flatnonzero(np.isin(novel, labelled))
    count = min((len(picks) + 1) // 3, len(novel) - len(known))
    added = novel[suggest_rows(embedding[novel], known, count)]
    others = picks[~np.isin(picks, added)]
    turns = np.r_[np.arange(len(others)), 2 * np.arange(count) + 0.5]
    return np.r_[others, added][np.argsort(turns)[: len(picks)]]


def suggest_across_range(predictions: Array, labelled: Array, count: int) -> Array:
    """Pick the median prediction, which shows an offset, and then ones far apart, for the gain."""
    centred = predictions - predictions.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order = np.argsort(centred @ axis * np.sign(axis.sum() or 1), kind="stable")
    free = order[~np.isin(order, labelled)]
    # The van der Corput sequence, 1/2, 1/4, 3/4, 1/8..., halves the widest gap at each step.
    quantiles = qmc.Halton(1, scramble=False).random(2 * len(free) + 1)[1:, 0]
    return free[list(dict.fromkeys((quantiles * len(free)).astype(int)))[:count]]
