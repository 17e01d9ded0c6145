"""Solve the eigenproblem on the whole Gram matrix, by block Krylov methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.sample import Sample
from .._kernel.gram import Factor, inverse_root, orthonormalise
from .._kernel.kernels import KernelRows, mirror_panels
from .._typing import Array, Matrix
from .eigenproblem import Components, ProblemSums, Terms, solve_reduced

_SPARE_BLOCKS = 7
_EXTRA_VECTORS = 8
# BLAS takes as long for a part of this many vectors as for all.
_LANES = 8

_EPS = np.finfo(float).eps
# A loose bound: the embedding's error is some ten times smaller.
_TOLERANCE = 3e-5
# Past this share of the rows, a full eigendecomposition is the cheaper basis.
_MAX_BASIS_SHARE = 0.6
_MIN_BLOCKS = 7
_POWER_STEPS = 2
_FEW_LABELS = 16
_NEGLIGIBLE = 1e-13
_FIRST_BLOCKS = 5

# The embedding's relative error is about this or less.
_THIN_TOLERANCE = 3e-5
# Of G's trace. Centring G's square leaves a component this faint eight digits.
_FAINTEST = 1e-4
_ROUNDING = 1e-13
_THIN_POWER_STEPS = 4
# Past this, G costs more than all products with F itself.
_WIDEST = 2000


@dataclass(frozen=True)
class FactoredGram:
    factor: Factor

    def dense(self) -> Array:
        joined = self.factor.joined()
        return joined @ joined.T

    def times(self, vectors: Array) -> Array:
        return self.factor.times(self.factor.sums(vectors))


@dataclass(frozen=True)
class UpperGram:
    """Blocks of rows, each from the diagonal on: half the memory, and nothing to mirror."""

    panels: list[tuple[slice, Array]]

    @classmethod
    def of(cls, rows: KernelRows) -> Self:
        return cls(list(rows.upper_panels()))

    def dense(self) -> Array:
        return mirror_panels(self.panels, self.panels[0][1].shape[1])

    def times(self, vectors: Array) -> Array:
        # K is symmetric, and BLAS is faster with the thin matrix on the left.
        left = np.ascontiguousarray(vectors.T)
        product = np.zeros_like(left)
        for rows, panel in self.panels:
            product[:, rows.start :] += left[:, rows] @ panel
            product[:, rows] += left[:, rows.stop :] @ panel[:, len(panel) :].T
        return product.T


Gram = FactoredGram | UpperGram


def hold_gram(rows: KernelRows) -> Gram:
    factor = rows.kernel.thin_factor(rows.prepared)
    # Two products with a wide factor cost more than one with K.
    if factor is None or 2 * factor.width > len(rows):
        return UpperGram.of(rows)
    return FactoredGram(factor)


def count_block(n_components: int) -> int:
    """Size a block so that it can hold an eigenvalue that all components share."""
    return -(-(n_components + _EXTRA_VECTORS) // _LANES) * _LANES


def power_steps(times: Callable[[Array], Array], n_rows: int, width: int, n_steps: int) -> Array:
    """Return a random block that leans toward the leading eigenvectors.

    Early on, such a step gains as much as a block of the basis, and does not enlarge it.
    """
    block = np.random.default_rng(0).random((width, n_rows)).T - 0.5
    for _ in range(n_steps):
        block = orthonormalise(times(block))
    return block


class Basis:
    """Orthonormal columns, and their image under the operator ``times``."""

    def __init__(
        self, times: Callable[[Array], Array], columns: Array, image: Array, noise: float
    ) -> None:
        self.times = times
        self.columns = columns
        self.image = image
        self.noise = noise
        self._column_store = _Columns(columns)
        self._image_store = _Columns(image)

    def grow(self, candidates: Array, n_blocks: int) -> Array:
        """Add Krylov blocks. Give the next candidates, which are none once nothing is new."""
        for _ in range(n_blocks):
            fresh = new_directions(candidates, self.columns, self.noise)
            if fresh.shape[1] == 0:
                return fresh
            candidates = self.times(fresh)
            self.columns = self._column_store.add(fresh)
            self.image = self._image_store.add(candidates)
        return candidates


class _Columns:
    """A matrix that grows by columns, and is seldom copied."""

    def __init__(self, first: Array) -> None:
        self.rows = first.T
        self.count = first.shape[1]

    def add(self, columns: Array) -> Array:
        start = self.count
        self.count = self.count + columns.shape[1]
        if self.count > len(self.rows):
            grown = np.empty((_SPARE_BLOCKS * columns.shape[1] + start, len(columns)))
            grown[:start] = self.rows[:start]
            self.rows = grown
        self.rows[start : self.count] = columns.T
        return self.rows[: self.count].T


def new_directions(candidates: Array, basis: Array, noise: float) -> Array:
    """Orthonormalise the part of the candidates that is outside the basis and above noise."""
    for floor in (noise, 0.5):
        if candidates.shape[1] == 0:
            break
        candidates = candidates - (candidates.T @ basis @ basis.T).T
        squares, axes = np.linalg.eigh(candidates.T @ candidates)
        kept = squares > max(floor**2, 1e-13 * squares[-1])
        candidates = ((axes[:, kept] / np.sqrt(squares[kept])).T @ candidates.T).T
    return candidates


def solve_exact(
    rows: KernelRows, sample: Sample, label_columns: Matrix, terms: Terms, n_components: int
) -> Components:
    if (factor := rows.kernel.thin_factor(rows.prepared)) is not None:
        difference = sample.mean_difference(terms.class_weights)
        if (solution := solve_thin(factor, difference, terms, n_components)) is not None:
            return solution
    gram = hold_gram(rows)
    problem = _Problem(gram, sample, label_columns, terms, n_components)
    if _MIN_BLOCKS * count_block(n_components) < _MAX_BASIS_SHARE * len(sample):
        solution = problem.solve_iteratively()
        if solution is not None:
            return solution
    values, basis = nonzero_eigenpairs(gram.dense(), len(sample))
    image = basis * values
    values, directions = problem.solve_within(image)
    return Components.of_all_rows(values, basis @ directions, image @ directions)


def nonzero_eigenpairs(matrix: Array, n_rows: int) -> tuple[Array, Array]:
    """Return the eigenpairs that are not rounding noise of an ``n_rows`` Gram matrix."""
    values, vectors = np.linalg.eigh(matrix)
    order = np.argsort(-np.abs(values))
    kept = order[np.abs(values[order]) > _noise(n_rows) * np.abs(values).max()]
    return values[kept], vectors[:, kept]


def _noise(n_rows: int) -> float:
    return float(10 * _EPS * np.sqrt(n_rows))


class _Problem:
    def __init__(
        self, gram: Gram, sample: Sample, label_columns: Matrix, terms: Terms, n_components: int
    ) -> None:
        self.gram = gram
        self.label_columns = label_columns
        self.terms = terms
        self.n_components = n_components
        self.n_source = sample.n_source
        self.mean_difference = sample.mean_difference(terms.class_weights)

    def solve_within(self, image: Array) -> tuple[Array, Array]:
        """Solve in an orthonormal basis V, given as its image KV."""
        centred = image - image.mean(axis=0)
        penalty = self.terms.penalty
        moments = ProblemSums(
            scatter=centred.T @ centred,
            label_sums=self.label_columns.T @ centred[: self.n_source],
            mean_difference=self.mean_difference @ centred,
            penalty=None if penalty is None else centred.T @ penalty.apply(centred),
            sizes=np.einsum("ij,ij->j", image, image),
        )
        return solve_reduced(moments, self.terms, self.n_components)

    def solve_iteratively(self) -> Components | None:
        """Grow a block Krylov basis of K, with the residuals as in Davidson's method."""
        n_rows = len(self.mean_difference)
        start = self._first_block()
        image = self.gram.times(start)
        # Ritz vectors keep large and small eigenvalues in separate columns.
        values, rotation = nonzero_eigenpairs(start.T @ image, n_rows)
        if len(values) == 0:
            return Components.of_all_rows(values, np.empty((n_rows, 0)), np.empty((n_rows, 0)))
        noise = _noise(n_rows) * abs(values[0])
        basis = Basis(self.gram.times, start @ rotation, image @ rotation, noise)

        candidates = basis.image
        n_blocks = _FIRST_BLOCKS - 1
        cycle = 0
        while basis.columns.shape[1] < _MAX_BASIS_SHARE * n_rows:
            basis.grow(candidates, n_blocks)
            values, directions = self.solve_within(basis.image)
            embedding = basis.image @ directions
            candidates = self._unconverged_residuals(values, embedding, basis.columns)
            if new_directions(candidates, basis.columns, noise).shape[1] == 0:
                return Components.of_all_rows(values, basis.columns @ directions, embedding)
            # Cycles lengthen, so that a slow problem is not solved anew after every few vectors.
            cycle += 1
            n_blocks = 2 + cycle
        return None

    def _first_block(self) -> Array:
        """Span leading eigenvectors of K, and the few directions by which the problem departs."""
        n_rows = len(self.mean_difference)
        n_labels = self.label_columns.shape[1]
        start = power_steps(self.gram.times, n_rows, count_block(self.n_components), _POWER_STEPS)
        # With u = Kg in the basis, the residuals need no term for the MMD. H brings in K1.
        start[:, 0] = self.mean_difference
        start[:, 1] = 1 / n_rows
        if 0 < n_labels <= _FEW_LABELS:
            labels = self.label_columns @ np.eye(n_labels) / n_rows
            start = np.hstack([start, np.pad(labels, ((0, n_rows - self.n_source), (0, 0)))])
        start = self.gram.times(start)
        # A centred kernel's K1 is rounding noise, which must not steer the iteration.
        lengths = np.linalg.norm(start, axis=0)
        return np.linalg.qr(start[:, lengths >= _NEGLIGIBLE * lengths.max()])[0]

    def _unconverged_residuals(self, values: Array, embedding: Array, basis: Array) -> Array:
        """Return the parts of (A - value R) w outside the basis, as K times unit vectors."""
        centred = embedding - embedding.mean(axis=0)
        weight = self.terms.label_weight
        pull = (1 - weight) * centred
        pull[: self.n_source] += weight * (
            self.label_columns @ (self.label_columns.T @ centred[: self.n_source])
        )
        pull -= pull.mean(axis=0)
        if self.terms.penalty is not None:
            pull -= values * self.terms.penalty.apply(centred)
        lengths = np.linalg.norm(pull, axis=0)
        residuals = self.gram.times(pull)
        residuals -= basis @ (basis.T @ residuals)
        # R is at least the ridge, so this bounds the correction that w still needs.
        unconverged = np.linalg.norm(residuals, axis=0) > _TOLERANCE * self.terms.ridge * values
        return residuals[:, unconverged] / lengths[unconverged]


def solve_thin(
    factor: Factor, mean_difference: Array, terms: Terms, n_components: int
) -> Components | None:
    """Solve TCA's eigenproblem for K = FF' from G = F'F, whose size does not grow with the rows.

    Block Lanczos finds orthonormal combinations A of F's columns, and the problem is solved for the
    features FA. With A'GA = LL', the basis V = FA inv(L') is orthonormal, and its image is FAL.
    Return None for a problem with more terms than TCA's, or with components too faint for G.
    """
    n_rows = len(mean_difference)
    is_tca = not terms.label_weight and terms.penalty is None
    if not (is_tca and n_components <= factor.width <= min(n_rows, _WIDEST)):
        return None
    products = factor.products()
    if not (size := np.trace(products)) > 0:
        return None
    difference, mean = factor.sums(np.c_[mean_difference, np.full(n_rows, n_rows**-0.5)]).T

    def times(vectors: Array) -> Array:
        return (vectors.T @ products).T

    if _FIRST_BLOCKS * (block_size := count_block(n_components)) < factor.width:
        start = power_steps(times, factor.width, block_size, _THIN_POWER_STEPS)
        start[:, 0] = difference / (np.linalg.norm(difference) or 1)
        # Centred features' mean is rounding noise, which must not steer the iteration.
        if mean @ mean > _ROUNDING * size:
            start[:, 1] = mean / np.linalg.norm(mean)
        basis = np.linalg.qr(start)[0]
        candidates = image = times(basis)
    else:
        basis = np.eye(factor.width)
        image = products
        candidates = products[:, :0]
    krylov = Basis(times, basis, image, _ROUNDING * size)
    n_blocks = _FIRST_BLOCKS - 1
    while True:
        candidates = krylov.grow(candidates, n_blocks)
        basis = krylov.columns
        image = krylov.image
        values, directions = _solve_within(
            basis.T @ image, difference @ basis, mean @ basis, terms, n_components
        )
        if len(values) < n_components or values[-1] * terms.ridge < (_FAINTEST * size) ** 2:
            return None
        mixing = image @ directions
        outside = mixing - basis @ (basis.T @ mixing)
        error = np.max(np.linalg.norm(outside, axis=0) / np.linalg.norm(mixing, axis=0))
        if error < _THIN_TOLERANCE:
            weights, embedding = np.hsplit(factor.times(np.hstack([basis @ directions, mixing])), 2)
            return Components.of_all_rows(values, weights, embedding)
        if candidates.shape[1] == 0:
            return None
        # A block gains a digit where the spectrum is steep, and half of one where it is flat.
        n_blocks = int(np.ceil(2 * np.log10(error / _THIN_TOLERANCE)))


def _solve_within(
    products: Array, difference: Array, mean: Array, terms: Terms, n_components: int
) -> tuple[Array, Array]:
    """Solve for features FA with these products. Give each unit w as FA times a direction."""
    shifted = products + _ROUNDING * np.trace(products) * np.eye(len(products))
    inverse = inverse_root(shifted)
    root = (inverse @ shifted).T
    kernel = root.T @ root
    mean = mean @ root
    squares = kernel.T @ kernel
    no_labels = np.empty((0, len(root)))
    moments = ProblemSums(
        squares - np.outer(mean, mean), no_labels, difference @ root, None, np.diag(squares)
    )
    values, directions = solve_reduced(moments, terms, n_components)
    return values, inverse.T @ directions
