"""The eigenproblem of TCA, SSTCA and IGLDA, and its solution within a basis.

All three maximise w'Aw / w'Rw, with

    A = KH (label_weight Y Y' + (1 - label_weight) I) HK
    R = mean_weight uu' + ridge I + K D K,    u = Kg

and D, the penalty, a positive semi-definite operator on the rows of a sample. Within a basis V, the
problem needs only sums over the rows of F = KV.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._data.labels import Labels, indicator
from .._data.neighbours import adjacency, nearest
from .._data.rows import spread_rows
from .._data.sample import Sample
from .._kernel.gram import centre_gram, inverse_root
from .._kernel.kernels import KernelRows, distances_from_mean, for_distances
from .._typing import Array, Matrix
from .._utils.cache import Cache

_AUTO_RIDGE = 0.3
_MARGIN = 10
_FAINTEST = 1e-13
_SPECTRUM_ROWS = 256
_MOST_ROWS = 1000

# Relative to a column's own size: what rounding in a sum of squares can amount to.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Penalty:
    """The product with D, and a bound on D's norm."""

    apply: Callable[[Array], Array]
    norm: float


@dataclass(frozen=True)
class Terms:
    ridge: float = 1.0
    label_weight: float = 0.0
    penalty: Penalty | None = None
    mean_weight: float = 1.0
    class_weights: Array | None = None


def with_ridge(
    terms: Terms, ridge: float | str, rows: KernelRows, n_rows: int, n_components: int
) -> Terms:
    """Set the ridge. ``"auto"`` sets it, and the MMD's weight, from the kernel's spectrum."""
    if not isinstance(ridge, str):
        return replace(terms, ridge=ridge)
    # Rows at all distances from the mean, a choice that the columns' order does not touch.
    by_distance = np.argsort(distances_from_mean(rows.X), kind="stable")
    count = max(_SPECTRUM_ROWS, min(2 * n_components, _MOST_ROWS))
    gram = rows[spread_rows(by_distance, count)].gram()
    size = np.abs(gram).max() or 1.0
    centre_gram(gram)
    variances = np.sort(np.abs(np.linalg.eigvalsh(gram)))[::-1] / len(gram)
    # Every other term grows as the kernel's square.
    total = variances.sum() if variances[0] > 1e-14 * size else size
    # Weighted so, a difference of the means outweighs the variance of even the last component.
    last = variances[:n_components][-1] / total
    mean_weight = _MARGIN * _AUTO_RIDGE / max(n_rows * last**2, _FAINTEST)
    return replace(terms, ridge=_AUTO_RIDGE * total**2, mean_weight=mean_weight)


def graph_penalty(
    sample: Sample, n_rows: int, weight: float, n_neighbors: int, memory: Any = None
) -> Penalty | None:
    """Build weight / n^2 times the Laplacian of the inputs' neighbour graph."""
    n_neighbors = min(n_neighbors, len(sample) - 1)
    if weight == 0 or n_neighbors == 0:
        return None
    cache = Cache.of(memory)
    build = partial(_graph_of_distinct_rows, sample, n_neighbors)
    graph = cache.recall(build, "graph", cache.digest(sample.X), sample.n_source, n_neighbors)
    degree = np.asarray(graph.sum(axis=1)).ravel()
    # A sample's graph has len(sample) / n_rows of the edges of the whole one.
    scale = weight / (n_rows * len(sample))
    laplacian = (scale * (sparse.diags_array(degree) - graph)).tocsr()
    return Penalty(lambda values: laplacian @ values, 2 * scale * degree.max())


def intra_class_penalty(labels: Labels, weight: float) -> Penalty | None:
    """Build 2 weight times the mean over classes of their source rows' unbiased covariance."""
    codes = labels.values
    counts = np.bincount(codes)
    usable = counts > 1
    if weight == 0 or not usable.any():
        return None
    row_weights = (2 * weight / usable.sum() * usable / np.maximum(counts - 1, 1))[codes]
    averaging = indicator(codes, len(counts)).T.multiply(1 / counts[codes]).tocsr()

    def apply(values: Array) -> Array:
        source = values[: len(codes)]
        result = np.zeros_like(values)
        result[: len(codes)] = row_weights[:, None] * (source - (averaging @ source)[codes])
        return result

    return Penalty(apply, row_weights.max())


def _graph_of_distinct_rows(sample: Sample, n_neighbors: int) -> Matrix:
    """Leave copies out, as they would be each other's only neighbours."""
    distinct, rows = replace(sample, labels=None).distinct()
    if len(rows) == len(sample) or len(rows) <= n_neighbors:
        return _heat_graph(sample.X, n_neighbors)
    place = indicator(rows, len(sample))
    return place.T @ _heat_graph(distinct.X, n_neighbors) @ place * (len(sample) / len(rows)) ** 2


def _heat_graph(X: Matrix, n_neighbors: int) -> Matrix:
    n_rows = X.shape[0]
    rows = for_distances(X)
    distance_sums = []
    assert rows.offsets is not None

    def closeness(batch: slice) -> Array:
        exponents = np.minimum(rows[batch].products(rows), 0)
        np.fill_diagonal(exponents[:, batch], 0)
        distance_sums.append(np.sqrt(-exponents).sum())
        return exponents

    slope = 1e-11 * rows.offsets.mean() / n_rows**0.5
    neighbours, exponents = nearest(
        closeness, (n_rows, n_rows), n_neighbors, among_themselves=True, tie_slope=slope
    )
    bandwidth = sum(distance_sums) / (n_rows * (n_rows - 1)) or 1.0
    return adjacency(neighbours, np.exp(exponents / (2 * bandwidth**2)))


@dataclass(frozen=True)
class ProblemSums:
    """F'HF, Y'HF, F'g and F'DF, and the squared lengths of F's columns before centring."""

    scatter: Array
    label_sums: Array
    mean_difference: Array
    penalty: Array | None
    sizes: Array


@dataclass(frozen=True)
class Components:
    """Eigenvalues, unit eigenvectors W, a sample's KW, and KW's moments over all rows."""

    values: Array
    weights: Array
    embedding: Array
    mean: Array
    deviation: Array

    @classmethod
    def of_all_rows(cls, values: Array, weights: Array, embedding: Array) -> Self:
        return cls(values, weights, embedding, embedding.mean(axis=0), embedding.std(axis=0))


def solve_reduced(
    moments: ProblemSums, terms: Terms, n_components: int, metric: Array | None = None
) -> tuple[Array, Array]:
    """Return the leading eigenvalues and their directions z, scaled so that w has length 1.

    ``metric`` gives w'w = z' metric z, and is the identity for an orthonormal basis.
    Directions that hold only rounding noise are left out.
    """
    size = len(moments.scatter)
    if size == 0:
        return np.empty(0), np.empty((0, 0))
    gain = moments.scatter
    if terms.label_weight:
        dependence = moments.label_sums.T @ moments.label_sums
        gain = terms.label_weight * dependence + (1 - terms.label_weight) * gain
    whitening = _whitening(moments, terms, np.eye(size) if metric is None else metric)
    values, vectors = _leading(gain, whitening, min(n_components, size))
    directions = whitening @ vectors

    noise = _ROUNDING * (np.diag(gain) + _ROUNDING * moments.sizes) @ directions**2
    real = np.sum(directions * (gain @ directions), axis=0) > noise
    values = values[real]
    directions = directions[:, real]
    measured = directions if metric is None else metric @ directions
    return values, directions / np.sqrt(np.sum(directions * measured, axis=0))


def _whitening(moments: ProblemSums, terms: Terms, metric: Array) -> Array:
    """Find T with T'RT = I."""
    regulariser = terms.ridge * metric
    if terms.penalty is not None:
        # On huge features the ridge is lost in the penalty's rounding; this stands in for it.
        floor = 10 * _ROUNDING * terms.penalty.norm * np.diag(moments.scatter)
        regulariser += moments.penalty + np.diag(floor)
    root = inverse_root(regulariser).T
    # A Cholesky factor of the whole R fails once uu' dwarfs the ridge, so uu' is taken in
    # closed form: a reflection turns u into one axis, and that axis is shrunk.
    difference = moments.mean_difference @ root
    length = np.linalg.norm(difference)
    if length > 0:
        axis = np.abs(difference).argmax()
        mirror = difference / length
        mirror[axis] += np.sign(mirror[axis])
        root = root - np.outer(root @ mirror, mirror / abs(mirror[axis]))
        root[:, axis] /= np.hypot(1, np.sqrt(terms.mean_weight) * length)
    return root


def _leading(gain: Array, whitening: Array, count: int) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(whitening.T @ gain @ whitening)
    values = values[::-1][:count]
    vectors = vectors[:, ::-1][:, :count]
    if values[-1] > 1e-8 * values[0]:
        return values, vectors
    # Eigenvalues this far apart lose their digits, while their square roots keep them.
    scale = np.sqrt(np.maximum(np.diag(gain), 0))
    scale[scale == 0] = 1
    spectrum, axes = np.linalg.eigh(gain / scale / scale[:, None])
    root = (axes * np.sqrt(np.where(spectrum > _ROUNDING, spectrum, 0))).T * scale
    _, singular_values, right = np.linalg.svd(root @ whitening)
    return singular_values[:count] ** 2, right[:count].T
