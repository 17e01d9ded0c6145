"""Reduce a kernel's values against the anchors to a few features q(x) = B'(b(x) - b0)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from .._rows import map_rows
from .._typing import Array, Matrix
from .base import Expansion, Kernel

_EXACT_ANCHORS = 600
_OVERSAMPLING = 32


@dataclass(frozen=True)
class Features:
    """The map x -> weights'(b(x) - mean), where the expansion holds the weights."""

    expansion: Expansion
    weights: Array
    mean: Array

    def __call__(self, X: Matrix) -> Array:
        n_anchors, rank = self.weights.shape
        width = max(n_anchors, rank)
        return map_rows(self.expansion, X, n_columns=rank, width=width) - self.mean @ self.weights

    def mixed(self, matrix: Array) -> "Features":
        """Give the features x -> q(x) @ matrix."""
        expansion = replace(self.expansion, weights=self.expansion.weights @ matrix)
        return Features(expansion, self.weights @ matrix, self.mean)


def principal_features(
    kernel: Kernel, anchors: Matrix, X: Matrix, rank: int | None
) -> tuple[Features, Array]:
    """Find the leading kernel principal components, with unit total variance on X."""
    weights = _principal_weights(kernel, anchors, rank, require_psd=True)
    prepared_anchors, total = kernel.prepare(anchors), np.zeros(len(weights))

    def project(block: Matrix) -> Array:
        values = kernel.between(kernel.prepare(block), prepared_anchors)
        total[:] += values.sum(axis=0)
        return values @ weights

    reduced = map_rows(project, X, n_columns=weights.shape[1], width=len(weights))
    reduced -= reduced.mean(axis=0)
    scale = unit_variance_scale(reduced)
    weights *= scale
    return Features(kernel.expand(anchors, weights), weights, total / X.shape[0]), reduced * scale


def principal_scores(kernel: Kernel, rows: Matrix, X: Matrix, rank: int) -> Array:
    """Give those components' values on X alone, which a linear kernel does in far less time."""
    weights = _principal_weights(kernel, rows, rank, require_psd=False)
    expansion = kernel.expand(rows, weights)
    scores = map_rows(expansion, X, n_columns=weights.shape[1], width=len(weights))
    scores -= scores.mean(axis=0)
    return scores * unit_variance_scale(scores)


def singular_features(
    kernel: Kernel, anchors: Matrix, X: Matrix, rank: int | None
) -> tuple[Features, Array]:
    """Find the leading singular vectors of b on X, with no centring or scaling."""
    values = kernel(X, anchors)
    _, singular_values, vectors = linalg.svd(values, full_matrices=False)
    noise = np.finfo(float).eps * max(values.shape) * singular_values[0]
    weights = vectors[singular_values > noise][:rank].T
    features = Features(kernel.expand(anchors, weights), weights, np.zeros(len(weights)))
    return features, values @ weights


def unit_variance_scale(centred: Array) -> float:
    spread = np.linalg.norm(centred) / np.sqrt(len(centred))
    return float(1 / spread) if spread > 0 else 1.0


def _principal_weights(
    kernel: Kernel, anchors: Matrix, rank: int | None, *, require_psd: bool
) -> Array:
    gram = kernel.gram(anchors)
    noise = 10 * np.finfo(float).eps * len(gram) * max(gram.max(), -gram.min())
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1)[:, None]
    values, vectors = _leading_eigenpairs(gram, rank)
    del gram
    if require_psd and values[-1] < -max(noise, 1e-5 * values[0]):
        raise ValueError(
            "beta_kernel is not positive semi-definite on the anchors, as rescale=True needs. "
            "Choose another beta_kernel, or set rescale=False."
        )
    # Negative eigenvalues of a semi-definite kernel show how large its rounding errors are.
    floor = max(noise, 1e-10 * values[0], -2 * values[-1] if require_psd else 0)
    kept = np.flatnonzero(values > floor)[:rank]
    weights = vectors[:, kept] / np.sqrt(values[kept])
    weights -= weights.mean(axis=0)
    return weights


def _leading_eigenpairs(gram: Array, rank: int | None) -> tuple[Array, Array]:
    """Give eigenvalues in falling order: all, or those of a dominant subspace."""
    if rank is None or len(gram) <= max(_EXACT_ANCHORS, 2 * (rank + _OVERSAMPLING)):
        values, vectors = np.linalg.eigh(gram)
    else:
        # Subspace iteration. Any Ritz vectors whiten the matrix exactly, converged or not.
        basis = np.random.RandomState(0).standard_normal((len(gram), rank + _OVERSAMPLING))
        for _ in range(2):
            basis = np.linalg.qr(gram @ basis)[0]
        values, rotation = np.linalg.eigh(basis.T @ (gram @ basis))
        vectors = basis @ rotation
    return values[::-1], vectors[:, ::-1]
