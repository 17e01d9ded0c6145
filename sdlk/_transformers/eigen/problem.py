"""Solve the eigenproblem within a basis V, from sums over the rows of F = KV."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._data.algebra import inverse_root
from ..._typing import Array
from .terms import Terms

# Relative to a column's own size: what rounding in a sum of squares can amount to.
_ROUNDING = 1e-13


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
    """Give the leading eigenvalues and their directions z, scaled so that w has length 1.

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
    values, directions = values[real], directions[:, real]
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
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    if values[-1] > 1e-8 * values[0]:
        return values, vectors
    # Eigenvalues this far apart lose their digits, while their square roots keep them.
    scale = np.sqrt(np.maximum(np.diag(gain), 0))
    scale[scale == 0] = 1
    spectrum, axes = np.linalg.eigh(gain / scale / scale[:, None])
    root = (axes * np.sqrt(np.where(spectrum > _ROUNDING, spectrum, 0))).T * scale
    _, singular_values, right = np.linalg.svd(root @ whitening)
    return singular_values[:count] ** 2, right[:count].T
