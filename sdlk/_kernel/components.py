"""Weights over rows that give a Gram matrix's leading principal components."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.algebra import centre_gram, orthonormalise
from .._typing import Array

# Up to this many rows, a full decomposition is about as quick as subspace iteration.
_EXACT_ROWS = 400
_OVERSAMPLING = 32
_STEPS = 3


def principal_weights(
    gram: Array, rank: int | None, *, is_psd: bool, refuses: bool = False
) -> Array:
    """Give the weights of the leading components. Centres ``gram`` in place."""
    noise = 10 * np.finfo(float).eps * len(gram) * max(gram.max(), -gram.min())
    centre_gram(gram)
    values, vectors = _leading_eigenpairs(gram, rank)
    if refuses and values[-1] < -max(noise, 1e-5 * values[0]):
        raise ValueError(
            "beta_kernel is not positive semi-definite on the anchors, as rescale=True needs. "
            "Choose another beta_kernel, or set rescale=False."
        )
    # Negative eigenvalues of a semi-definite kernel show how large its rounding errors are.
    floor = max(noise, 1e-10 * values[0], -2 * values[-1] if is_psd else 0)
    return _whitening_weights(values, vectors, floor, rank)


def weights_from_factor(centred: Array, rank: int) -> Array:
    """Give the same for the Gram matrix FF', which is never formed."""
    rough = _in_single_precision(centred, np.linalg.norm(centred))
    basis = _dominant_subspace(lambda rows: rows @ rough @ rough.T, len(centred), rank)
    image = basis.T @ centred
    values, rotation = np.linalg.eigh(image @ image.T)
    return _whitening_weights(values[::-1], basis @ rotation[:, ::-1], 1e-10 * values[-1], rank)


def singular_weights(centred: Array, rank: int) -> Array:
    """Give the same exactly, for a factor of few columns."""
    vectors, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    return _whitening_weights(sizes**2, vectors, 1e-10 * sizes[0] ** 2, rank)


def _whitening_weights(values: Array, vectors: Array, floor: float, rank: int | None) -> Array:
    kept = np.flatnonzero(values > floor)[:rank]
    weights = vectors[:, kept] / np.sqrt(values[kept])
    return weights - weights.mean(axis=0)


def _leading_eigenpairs(gram: Array, rank: int | None) -> tuple[Array, Array]:
    """Give eigenvalues in falling order: all, or those of a dominant subspace."""
    if rank is None or is_small(len(gram), rank):
        values, vectors = np.linalg.eigh(gram)
    else:
        rough = _in_single_precision(gram, abs(np.trace(gram)))
        basis = _dominant_subspace(lambda rows: rows @ rough, len(gram), rank)
        values, rotation = np.linalg.eigh(basis.T @ gram @ basis)
        vectors = basis @ rotation
    return values[::-1], vectors[:, ::-1]


def is_small(n_rows: int, rank: int) -> bool:
    return n_rows <= max(_EXACT_ROWS, 2 * (rank + _OVERSAMPLING))


def _dominant_subspace(times: Callable[[Array], Array], size: int, rank: int) -> Array:
    """Take a few steps of subspace iteration.

    Any Ritz vectors whiten the matrix exactly, converged or not, so single precision will do.
    """
    basis = np.random.default_rng(0).random((size, rank + _OVERSAMPLING), np.float32) - 0.5
    for _ in range(_STEPS):
        basis = orthonormalise(times(basis.T.astype(np.float32)).T.astype(float))
    return orthonormalise(basis)


def _in_single_precision(matrix: Array, size: Any) -> Array:
    return np.multiply(matrix, 1 / (size or 1), out=np.empty(matrix.shape, np.float32))
