"""Solve TCA's eigenproblem for K = FF' from G = F'F, whose size does not grow with the rows.

Block Lanczos finds orthonormal combinations A of F's columns, and the problem is solved for the
features FA. With A'GA = LL', the basis V = FA inv(L') is orthonormal, and its image is FAL.
"""

import numpy as np

from ..._data.algebra import inverse_root
from ..._kernel.factor import Factor
from ..._typing import Array
from .krylov import Basis, count_block, power_steps
from .problem import Components, ProblemSums, solve_reduced
from .terms import Terms

# The embedding's relative error is about this or less.
_TOLERANCE = 3e-5
# Of G's trace. Centring G's square leaves a component this faint eight digits.
_FAINTEST = 1e-4
_ROUNDING = 1e-13
_POWER_STEPS = 4
_FIRST_BLOCKS = 5
# Past this, G costs more than all products with F itself.
_WIDEST = 2000


def solve_thin(
    factor: Factor, mean_difference: Array, terms: Terms, n_components: int
) -> Components | None:
    """Give None for a problem with more terms than TCA's, or with components too faint for G."""
    n_rows, is_tca = len(mean_difference), not terms.label_weight and terms.penalty is None
    if not (is_tca and n_components <= factor.width <= min(n_rows, _WIDEST)):
        return None
    products = factor.products()
    if not (size := np.trace(products)) > 0:
        return None
    difference, mean = factor.sums(np.c_[mean_difference, np.full(n_rows, n_rows**-0.5)]).T

    def times(vectors: Array) -> Array:
        return (vectors.T @ products).T

    if _FIRST_BLOCKS * (block_size := count_block(n_components)) < factor.width:
        start = power_steps(times, factor.width, block_size, _POWER_STEPS)
        start[:, 0] = difference / (np.linalg.norm(difference) or 1)
        # Centred features' mean is rounding noise, which must not steer the iteration.
        if mean @ mean > _ROUNDING * size:
            start[:, 1] = mean / np.linalg.norm(mean)
        basis = np.linalg.qr(start)[0]
        candidates = image = times(basis)
    else:
        basis, image, candidates = np.eye(factor.width), products, products[:, :0]
    krylov, n_blocks = Basis(times, basis, image, _ROUNDING * size), _FIRST_BLOCKS - 1
    while True:
        candidates = krylov.grow(candidates, n_blocks)
        basis, image = krylov.columns, krylov.image
        values, directions = _solve_within(
            basis.T @ image, difference @ basis, mean @ basis, terms, n_components
        )
        if len(values) < n_components or values[-1] * terms.ridge < (_FAINTEST * size) ** 2:
            return None
        mixing = image @ directions
        outside = mixing - basis @ (basis.T @ mixing)
        error = np.max(np.linalg.norm(outside, axis=0) / np.linalg.norm(mixing, axis=0))
        if error < _TOLERANCE:
            weights, embedding = np.hsplit(factor.times(np.hstack([basis @ directions, mixing])), 2)
            return Components.of_all_rows(values, weights, embedding)
        if candidates.shape[1] == 0:
            return None
        # A block gains a digit where the spectrum is steep, and half of one where it is flat.
        n_blocks = int(np.ceil(2 * np.log10(error / _TOLERANCE)))


def _solve_within(
    products: Array, difference: Array, mean: Array, terms: Terms, n_components: int
) -> tuple[Array, Array]:
    """Solve for features FA with these products. Give each unit w as FA times a direction."""
    shifted = products + _ROUNDING * np.trace(products) * np.eye(len(products))
    inverse = inverse_root(shifted)
    root = (inverse @ shifted).T
    kernel, mean = root.T @ root, mean @ root
    squares = kernel.T @ kernel
    no_labels = np.empty((0, len(root)))
    moments = ProblemSums(
        squares - np.outer(mean, mean), no_labels, difference @ root, None, np.diag(squares)
    )
    values, directions = solve_reduced(moments, terms, n_components)
    return values, inverse.T @ directions
