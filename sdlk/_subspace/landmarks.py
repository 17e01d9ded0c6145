"""Solve the eigenproblem for the Nystrom approximation of the kernel, in one pass.

The projection is a weighted sum over the landmark rows alone. Where they span the kernel's
feature space, the result is the exact one.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.domains import Domains, draw
from .._data.rows import Rows, Sums
from .._data.sample import Sample, weigh_source_rows
from .._kernel.gram import inverse_root
from .._kernel.kernels import KernelRows
from .._ops import KernelExpansion
from .._typing import Array, Matrix
from .._utils.limits import SUMMED_ROWS
from .eigenproblem import Components, ProblemSums, Terms, solve_reduced
from .exact import nonzero_eigenpairs


@dataclass(frozen=True)
class _BlockSums:
    """The sums that one block of rows adds, on this machine or on a Dask worker."""

    features: KernelExpansion
    shift: Array

    def __call__(self, X: Matrix, label_columns: Matrix) -> Sums:
        # Near their mean, the squares lose nothing when they are centred afterwards.
        values = self.features(X) - self.shift
        return values.sum(axis=0), values.T @ values, label_columns.T @ values


def solve_on_landmarks(
    landmarks: KernelRows,
    domains: Domains,
    rows: KernelRows,
    sample: Sample,
    label_columns: Matrix,
    terms: Terms,
    n_components: int,
) -> Components:
    """Return weights for the landmarks. ``rows`` are the sample's."""
    n_landmarks = len(landmarks)
    n_rows = len(domains)
    # The wider margin keeps out directions whose values on other rows would be noise.
    values, vectors = nonzero_eigenpairs(landmarks.gram(), n_landmarks**2)
    basis = vectors / values
    shift = vectors.mean(axis=0)
    if len(values) == 0:
        return Components(values, basis, np.empty((len(rows), 0)), shift, shift)
    block_sums = _BlockSums(landmarks.expand(basis), shift)

    # Many rows change the sums no more than a sample of them does.
    ours = domains.draw_source(SUMMED_ROWS, None)
    theirs = draw(len(domains.target), SUMMED_ROWS, None)
    # The rows' weights are summed over as one more column of labels.
    labels = None if domains.labels is None else domains.labels[ours]
    row_weights = weigh_source_rows(labels, len(ours), terms.class_weights) / len(domains.source)
    label_columns = label_columns[ours]
    columns = sparse.hstack([sparse.csr_array(row_weights[:, None]), label_columns], "csr")
    total, squares, sums = _estimate_sums(block_sums, domains.source, ours, columns)
    source_mean = len(ours) * sums[0]
    label_sums = sums[1:]
    difference = np.zeros(len(values))
    if len(theirs):
        no_labels = sparse.csr_array((len(theirs), 0))
        target_sum, target_squares, _ = _estimate_sums(
            block_sums, domains.target, theirs, no_labels
        )
        total = total + target_sum
        squares = squares + target_squares
        difference = source_mean - target_sum / len(domains.target)
    label_totals = np.asarray(label_columns.sum(axis=0)) * len(domains.source) / len(ours)
    offset = total / n_rows
    scatter = squares - n_rows * np.outer(offset, offset)
    mean = offset + shift
    label_sums = label_sums - np.outer(label_totals, offset)

    penalty = None
    if terms.penalty is not None:
        centred = rows.times(landmarks, basis)
        centred -= mean
        penalty = centred.T @ terms.penalty.apply(centred)

    uncentred = scatter + n_rows * np.outer(mean, mean)
    sizes = np.diag(uncentred)
    moments = ProblemSums(scatter, label_sums, difference, penalty, sizes)
    metric = _ridge_metric(uncentred, values)
    values, directions = solve_reduced(moments, terms, n_components, metric)
    variance = np.sum(directions * (scatter @ directions), axis=0) / n_rows
    weights = basis @ directions
    embedding = rows.times(landmarks, weights)
    return Components(values, weights, embedding, mean @ directions, np.sqrt(variance))


def _estimate_sums(block_sums: _BlockSums, rows: Rows, drawn: Array, labels: Matrix) -> Sums:
    """Scale the sums over the drawn rows up to all rows."""
    chosen = rows if len(drawn) == len(rows) else rows.select(drawn)
    sums = chosen.sum_blocks(block_sums, labels, block_sums.features.width)
    return tuple(len(rows) / len(drawn) * each for each in sums)


def _ridge_metric(uncentred: Array, values: Array) -> Array:
    """Return w'w for the shortest w on all rows with Kw = Fz, where K = F diag(values) F'."""
    root = inverse_root(uncentred + 1e-11 * np.diag(np.diag(uncentred))) / values
    return root.T @ root
