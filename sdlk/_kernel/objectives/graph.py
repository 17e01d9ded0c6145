"""The discriminant objective, with rows drawn toward their neighbours in the last embedding.

It follows adaptive graph learning with semantic promotability (AGLSP; IEEE TPAMI, 2024).
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..._typing import Array
from . import discriminant
from .protocol import ObjectiveData, symmetrise
from .scatter import ScatterObjective

# In the source, and in the target.
NEIGHBOURS = 8, 10
# Edges between the domains are wrong more often than those within the target, so they count less.
_SOURCE_WEIGHT = 0.3


def build(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    objective = discriminant.build(data, mu, eta)
    if data.neighbours is None:
        return objective
    in_source, in_target = data.neighbours
    # A class of one row has no neighbourhood.
    in_source = in_source[:, : data.n_source // data.n_classes // 2]
    scatter = neighbour_scatter(data.reduced, in_source, in_target)
    return replace(objective, penalty=objective.penalty + discriminant.trust(data) * mu * scatter)


def neighbour_scatter(features: Array, in_source: Array, in_target: Array) -> Array:
    """Add up the two graphs' means of (q - q')(q - q')' / 2 over their edges.

    Each graph has a row for each target row, which lists its neighbours' rows of ``features``.
    """
    n_rows, own = len(features), features[-len(in_target) :]
    degrees, sums = np.zeros(n_rows), np.zeros_like(own)
    for graph, weight in ((in_source, _SOURCE_WEIGHT), (in_target, 1)):
        if not graph.size:
            continue
        found, starts = graph.ravel(), graph.shape[1] * np.arange(len(own) + 1)
        weights = np.full(found.size, weight / found.size)
        sums += sparse.csr_array((weights, found, starts), (len(own), n_rows)) @ features
        degrees += np.bincount(found, weights, n_rows)
        degrees[-len(own) :] += weight / len(own)
    rooted = np.sqrt(degrees / 2)[:, None] * features
    return rooted.T @ rooted - symmetrise(own.T @ sums)
