"""Small dense factorisations, by NumPy alone. SciPy's would start a second pool of threads."""

import numpy as np

from .._typing import Array

_SMALLEST_BLOCK = 32


def inverse_root(matrix: Array) -> Array:
    """Invert the Cholesky factor of a matrix whose rows may differ greatly in scale."""
    scale = np.sqrt(np.diag(matrix))
    if np.count_nonzero(matrix) == len(matrix):
        return np.diag(1 / scale)
    return _invert_lower(np.linalg.cholesky(matrix / scale / scale[:, None])) / scale


def orthonormalise(columns: Array) -> Array:
    """Take a step of shifted Cholesky QR. Two make columns orthonormal, noise aside."""
    squares = columns.T @ columns
    squares[np.diag_indices_from(squares)] += 1e-14 * np.trace(squares) or 1.0
    return columns @ inverse_root(squares).T


def centre_gram(gram: Array) -> None:
    """Centre a symmetric Gram matrix in place."""
    gram -= gram.mean(axis=0)
    # New means, so that the first pass's rounding is taken out too.
    gram -= gram.mean(axis=1)[:, None]


def _invert_lower(lower: Array) -> Array:
    if len(lower) <= _SMALLEST_BLOCK:
        return np.linalg.inv(lower)
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    inverse[:half, :half] = first = _invert_lower(lower[:half, :half])
    inverse[half:, half:] = second = _invert_lower(lower[half:, half:])
    inverse[half:, :half] = -second @ lower[half:, :half] @ first
    return inverse
