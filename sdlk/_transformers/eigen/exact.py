"""Solve the eigenproblem on the whole Gram matrix, mostly by products with it."""

import numpy as np

from ..._data.sample import Sample
from ..._kernel.protocol import KernelRows
from ..._typing import Array, Matrix
from .gram import Gram, hold_gram
from .krylov import Basis, count_block, new_directions, power_steps
from .problem import Components, ProblemSums, solve_reduced
from .terms import Terms
from .thin import solve_thin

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
    """Give the eigenpairs that are not rounding noise of an ``n_rows`` Gram matrix."""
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
        self.gram, self.label_columns = gram, label_columns
        self.terms, self.n_components = terms, n_components
        self.n_source, self.mean_difference = (
            sample.n_source,
            sample.mean_difference(terms.class_weights),
        )

    def solve_within(self, image: Array) -> tuple[Array, Array]:
        """Solve in an orthonormal basis V, given as its image KV."""
        centred, penalty = image - image.mean(axis=0), self.terms.penalty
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

        candidates, n_blocks, cycle = basis.image, _FIRST_BLOCKS - 1, 0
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
        n_rows, n_labels = len(self.mean_difference), self.label_columns.shape[1]
        start = power_steps(self.gram.times, n_rows, count_block(self.n_components), _POWER_STEPS)
        # With u = Kg in the basis, the residuals need no term for the MMD. H brings in K1.
        start[:, 0], start[:, 1] = self.mean_difference, 1 / n_rows
        if 0 < n_labels <= _FEW_LABELS:
            labels = self.label_columns @ np.eye(n_labels) / n_rows
            start = np.hstack([start, np.pad(labels, ((0, n_rows - self.n_source), (0, 0)))])
        start = self.gram.times(start)
        # A centred kernel's K1 is rounding noise, which must not steer the iteration.
        lengths = np.linalg.norm(start, axis=0)
        return np.linalg.qr(start[:, lengths >= _NEGLIGIBLE * lengths.max()])[0]

    def _unconverged_residuals(self, values: Array, embedding: Array, basis: Array) -> Array:
        """Give the parts of (A - value R) w outside the basis, as K times unit vectors."""
        centred, weight = embedding - embedding.mean(axis=0), self.terms.label_weight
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
