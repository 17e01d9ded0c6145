"""The discriminant objective, with rows drawn toward their neighbours in the last embedding.

It follows adaptive graph learning with semantic promotability (AGLSP; IEEE TPAMI, 2024).
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..._data.neighbours import near_by_cosine
from ..._typing import Array
from . import discriminant
from .protocol import ObjectiveData, symmetrise
from .scatter import ScatterObjective

_SOURCE_NEIGHBOURS, _TARGET_NEIGHBOURS = 8, 10
# Edges between the domains are wrong more often than those within the target, so they count less.
_SOURCE_WEIGHT = 0.3


def build(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    objective = discriminant.build(data, mu, eta)
    if data.embedding is None:
        return objective
    scatter = neighbour_scatter(data.reduced, *data.embedding, data.n_classes)
    return replace(objective, penalty=objective.penalty + discriminant.trust(data) * mu * scatter)


def neighbour_scatter(features: Array, source: Array, target: Array, n_classes: int) -> Array:
    """Add up the two graphs' means of (q - q')(q - q')' / 2 over their edges."""
    n_rows, own = len(features), features[len(source) :]
    degrees, sums = np.zeros(n_rows), np.zeros_like(own)
    graphs = (
        (source, 0, _SOURCE_NEIGHBOURS, _SOURCE_WEIGHT),
        (target, len(source), _TARGET_NEIGHBOURS, 1),
    )
    for rows, start, most, weight in graphs:
        # Small classes cannot fill so many places.
        if not (count := min(most, len(rows) // n_classes // 2)):
            continue
        found = start + near_by_cosine(target, rows, count, among_themselves=rows is target).ravel()
        weights, starts = np.full(found.size, weight / found.size), count * np.arange(len(own) + 1)
        sums += sparse.csr_matrix((weights, found, starts), (len(own), n_rows)) @ features
        degrees += np.bincount(found, weights, n_rows)
        degrees[len(source) :] += weight / len(own)
    rooted = np.sqrt(degrees / 2)[:, None] * features
    return rooted.T @ rooted - symmetrise(own.T @ sums)
