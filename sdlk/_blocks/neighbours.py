"""Nearest neighbours and their graphs, a block of rows at a time."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from .rows import blocks


def nearest(
    closeness: Callable[[slice], Array],
    shape: tuple[int, int],
    count: int,
    *,
    among_themselves: bool = False,
    tie_slope: float = 1e-11,
) -> tuple[Array, Array]:
    """Give each query's ``count`` closest rows, and how close they are.

    ``closeness(batch)`` gives a new block of the matrix of this shape. A slope is taken from it,
    so that the rows' order, and not rounding, decides ties.
    """
    columns, values = np.empty((shape[0], count), dtype=np.intp), np.empty((shape[0], count))
    tilt = tie_slope * np.arange(shape[1])
    for batch in blocks(*shape):
        scores = closeness(batch)
        scores -= tilt
        if among_themselves:
            np.fill_diagonal(scores[:, batch], -np.inf)
        rows = np.arange(len(scores))
        # For a few neighbours this is faster than a partition.
        for rank in range(count):
            columns[batch, rank] = best = scores.argmax(axis=1)
            values[batch, rank] = scores[rows, best]
            scores[rows, best] = -np.inf
    return columns, values + tilt[columns]


def nearest_by_cosine(
    queries: Array, rows: Array, count: int, *, among_themselves: bool = False
) -> tuple[Array, Array]:
    """Find the nearest of the unit ``rows``."""
    shape = len(queries), len(rows)
    return nearest(lambda b: queries[b] @ rows.T, shape, count, among_themselves=among_themselves)


def adjacency(neighbours: Array, weights: Array) -> Matrix:
    """Build the graph that has an edge where either row is a neighbour of the other."""
    n_rows, count = neighbours.shape
    starts = np.arange(n_rows + 1) * count
    graph = sparse.csr_matrix((weights.ravel(), neighbours.ravel(), starts), (n_rows, n_rows))
    return graph.maximum(graph.T)
