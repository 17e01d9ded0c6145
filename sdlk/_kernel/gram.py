"""Linear algebra of Gram matrices: thin factors, and leading principal components.

It uses NumPy alone, as SciPy's routines would start a second pool of threads.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import Any

import numpy as np

from .._typing import Array

_SMALLEST_BLOCK = 32

_MOST_CANCELLED = 10

# Up to this many rows, a full decomposition is about as quick as subspace iteration.
_EXACT_ROWS = 400
_OVERSAMPLING = 32
_STEPS = 3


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
    half = len(lower) // 2
    inverse = np.zeros_like(lower)
    inverse[:half, :half] = first = _invert_lower(lower[:half, :half])
    inverse[half:, half:] = second = _invert_lower(lower[half:, half:])
    inverse[half:, :half] = -second @ lower[half:, :half] @ first
    return inverse


@dataclass(frozen=True)
class Factor:
    """F, as blocks of columns with a scale each. Joining them would copy all rows.

    ``known_products`` gives `block_products` of the blocks, where there is a quicker way to it.
    """

    blocks: tuple[Array, ...]
    scales: tuple[float, ...]
    known_products: Callable[[], Array] | None = None

    @property
    def width(self) -> int:
        return sum(block.shape[1] for block in self.blocks)

    def joined(self) -> Array:
        joined = np.hstack(self.blocks)
        joined *= self._column_scales()
        return joined

    def times(self, vectors: Array) -> Array:
        """Return F @ vectors."""
        scaled = vectors.T * self._column_scales()
        blocks = self.blocks
        # BLAS is faster with the thin matrix on the left.
        first, *others = (
            scaled[:, columns] @ block.T
            for columns, block in zip(_column_ranges(blocks), blocks, strict=True)
        )
        return sum(others, first).T

    def sums(self, weights: Array) -> Array:
        """Return F' @ weights."""
        return (np.hstack([weights.T @ block for block in self.blocks]) * self._column_scales()).T

    def products(self) -> Array:
        """Return F'F."""
        products = self.known_products() if self.known_products else block_products(*self.blocks)
        scales = self._column_scales()
        for columns, scale in zip(_column_ranges(self.blocks), self.scales, strict=True):
            products[columns] *= scale * scales
        return products

    def _column_scales(self) -> Array:
        return np.repeat(self.scales, [block.shape[1] for block in self.blocks])


def block_products(*blocks: Array) -> Array:
    """Return the products of all the blocks' columns with each other."""
    parts = list(zip(_column_ranges(blocks), blocks, strict=True))
    products = np.empty((parts[-1][0].stop,) * 2)
    for (rows, left), (columns, right) in combinations_with_replacement(parts, 2):
        np.matmul(left.T, right, out=products[rows, columns])
        if rows != columns:
            products[columns, rows] = products[rows, columns].T
    return products


def mix_last_block(products: Array, mixing: Array) -> Array | None:
    """Return the products of [A, B @ mixing] from those of [A, B], which a cache may own.

    Give None where the mixing cancels B's columns, so that their rounding would show.
    """
    first = slice(len(products) - len(mixing))
    last = slice(len(products) - len(mixing), None)
    mixed = np.empty(products.shape)
    mixed[first, first] = products[first, first]
    mixed[last] = mixing.T @ products[last]
    mixed[last, last] = mixed[last, last] @ mixing
    mixed[first, last] = mixed[last, first].T
    uncancelled = np.sum(products.diagonal()[last] @ mixing**2)
    return mixed if uncancelled <= _MOST_CANCELLED * mixed.diagonal()[last].sum() else None


def _column_ranges(blocks: Sequence[Array]) -> list[slice]:
    ends = accumulate((block.shape[1] for block in blocks), initial=0)
    return [slice(*each) for each in pairwise(ends)]


def principal_weights(
    gram: Array, rank: int | None, *, is_psd: bool, refuses: bool = False
) -> Array:
    """Return the weights of the leading components. Centres ``gram`` in place."""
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
    """Return the same for the Gram matrix FF', which is never formed."""
    rough = _in_single_precision(centred, np.linalg.norm(centred))
    basis = _dominant_subspace(lambda rows: rows @ rough @ rough.T, len(centred), rank)
    image = basis.T @ centred
    values, rotation = np.linalg.eigh(image @ image.T)
    return _whitening_weights(values[::-1], basis @ rotation[:, ::-1], 1e-10 * values[-1], rank)


def singular_weights(centred: Array, rank: int) -> Array:
    """Return the same exactly, for a factor of few columns."""
    vectors, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    return _whitening_weights(sizes**2, vectors, 1e-10 * sizes[0] ** 2, rank)


def _whitening_weights(values: Array, vectors: Array, floor: float, rank: int | None) -> Array:
    kept = np.flatnonzero(values > floor)[:rank]
    weights = vectors[:, kept] / np.sqrt(values[kept])
    return weights - weights.mean(axis=0)


def _leading_eigenpairs(gram: Array, rank: int | None) -> tuple[Array, Array]:
    """Return eigenvalues in falling order: all, or those of a dominant subspace."""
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
