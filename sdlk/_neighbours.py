"""Nearest neighbours and their graphs, a block of rows at a time."""

import numpy as np
from scipy import sparse

from ._rows import blocks
from ._typing import Array, Matrix


def tie_break(count: int) -> Array:
    """Give a slope to take from scores near 1, so that order and not rounding decides ties."""
    return 1e-11 * np.arange(count)


def largest_in_rows(scores: Array, count: int) -> tuple[Array, Array]:
    """Give the columns and values of each row's largest scores. Overwrites ``scores``."""
    rows = np.arange(len(scores))
    columns = np.empty((len(scores), count), dtype=np.intp)
    values = np.empty((len(scores), count))
    # For a few neighbours this is faster than a partition.
    for rank in range(count):
        columns[:, rank] = best = scores.argmax(axis=1)
        values[:, rank] = scores[rows, best]
        scores[rows, best] = -np.inf
    return columns, values


def nearest_by_cosine(queries: Array, rows: Array, count: int) -> Array:
    """Find the nearest of the unit ``rows``. If they are the queries, a row skips itself."""
    neighbours = np.empty((len(queries), count), dtype=np.intp)
    tilt = tie_break(len(rows))
    for batch in blocks(len(queries), len(rows)):
        similarity = queries[batch] @ rows.T
        similarity -= tilt
        if queries is rows:
            np.fill_diagonal(similarity[:, batch], -np.inf)
        neighbours[batch] = largest_in_rows(similarity, count)[0]
    return neighbours


def adjacency(neighbours: Array, weights: Array) -> Matrix:
    """Build the graph that has an edge where either row is a neighbour of the other."""
    n_rows, count = neighbours.shape
    starts = np.arange(n_rows + 1) * count
    graph = sparse.csr_matrix((weights.ravel(), neighbours.ravel(), starts), (n_rows, n_rows))
    return graph.maximum(graph.T)
