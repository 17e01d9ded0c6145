"""Nearest neighbours and their graphs, a block of rows at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from .rows import batches, block_rows

# Each neighbour takes a pass over the block, which should stay in the processor's cache.
_CACHED_NUMBERS = 2**18
_FEWEST_ROWS = 128
TIE_SLOPE = 1e-11
_MANY_PAIRS = 200_000
_MANY_DIMENSIONS = 30


def nearest(
    closeness: Callable[[slice], Array],
    shape: tuple[int, int],
    count: int,
    *,
    among_themselves: bool = False,
    tie_slope: float = 0,
) -> tuple[Array, Array]:
    """Return each query's ``count`` closest rows, and how close they are.

    ``closeness(batch)`` gives a new block of the matrix of this shape. A slope is taken from it,
    so that the rows' order, and not rounding, decides ties.
    """
    columns = np.empty((shape[0], count), dtype=np.intp)
    values = np.empty((shape[0], count))
    tilt = tie_slope * np.arange(shape[1])
    size = max(_FEWEST_ROWS, _CACHED_NUMBERS // shape[1])
    for batch in batches(shape[0], min(block_rows(shape[1]), size)):
        scores = closeness(batch)
        if tie_slope:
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
    queries: Array, rows: Array, count: int, *, tie_slope: float, among_themselves: bool = False
) -> tuple[Array, Array]:
    """Find the nearest of the unit ``rows``."""
    shape = len(queries), len(rows)
    if len(queries) == 1 and not among_themselves:
        # A server asks for one row at a time, where each NumPy call counts.
        cosines = rows @ queries[0]
        costs = tie_slope * np.arange(len(rows)) - cosines
        found = costs.argpartition(count - 1)[:count]
        found = found[None, costs[found].argsort()]
        return found, cosines[found]
    if len(queries) < rows.shape[1]:
        options: dict[str, Any] = {"among_themselves": among_themselves, "tie_slope": tie_slope}
        return nearest(lambda batch: queries[batch] @ rows.T, shape, count, **options)
    # The slope rides along in the product, which saves a pass over it but copies the rows.
    tilted = np.vstack([rows.T, -tie_slope * np.arange(len(rows))])
    queries = np.hstack([queries, np.ones((len(queries), 1))])
    found, cosines = nearest(
        lambda batch: queries[batch] @ tilted, shape, count, among_themselves=among_themselves
    )
    return found, cosines + tie_slope * found


def near_by_cosine(
    queries: Array, rows: Array, count: int, *, among_themselves: bool = False
) -> Array:
    """Find nearly the same neighbours in half the time, by single precision."""
    shape = len(queries), len(rows)
    # In few dimensions, neighbours' cosines differ by less than it can tell.
    if math.prod(shape) < _MANY_PAIRS or rows.shape[1] < _MANY_DIMENSIONS:
        return nearest_by_cosine(
            queries, rows, count, tie_slope=TIE_SLOPE, among_themselves=among_themselves
        )[0]
    queries = queries.astype(np.float32)
    columns = rows.T.astype(np.float32, order="C")
    return nearest(
        lambda batch: queries[batch] @ columns, shape, count, among_themselves=among_themselves
    )[0]


def adjacency(neighbours: Array, weights: Array) -> Matrix:
    """Build the graph that has an edge where either row is a neighbour of the other."""
    n_rows, count = neighbours.shape
    starts = np.arange(n_rows + 1) * count
    graph = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (n_rows, n_rows))
    return graph.maximum(graph.T)


def nearest_by_distance(rows: Array, queries: Array, count: int) -> Array:
    """Return the ``count`` other rows, or as many as there are, nearest to each of ``queries``."""
    halves = np.sum(rows**2, axis=1) / 2

    def closeness(batch: slice) -> Array:
        scores = rows[queries[batch]] @ rows.T - halves
        scores[np.arange(len(scores)), queries[batch]] = -np.inf
        return scores

    shape = len(queries), len(rows)
    return nearest(closeness, shape, min(count, len(rows) - 1), tie_slope=TIE_SLOPE)[0]


def unit_rows(rows: Array) -> Array:
    lengths = np.sqrt(np.add.reduce(rows * rows, axis=1, keepdims=True))
    return rows / np.where(lengths > 1e-9, lengths, np.inf)


def count_neighbours(wanted: int, n_rows: int, n_classes: int) -> int:
    """Return so many, or fewer for small classes: a class of one cannot win five votes."""
    return min(wanted, n_rows // n_classes // 2)
