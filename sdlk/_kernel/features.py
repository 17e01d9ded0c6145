"""Reduce a kernel's values against the anchors to a few features q(x) = B'(b(x) - b0)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._data.matrices import column_moments
from .._data.rows import Rows, spread_positions, spread_rows
from .._data.sample import Sample
from .._ops import Kernel, KernelExpansion, Steps, StoredRows, run_steps
from .._typing import Array, Matrix
from .._utils.cache import Cache
from .gram import is_small, principal_weights, singular_weights, weights_from_factor
from .kernels import (
    FittedKernel,
    FixedKernel,
    KernelRows,
    KernelSpec,
    anchored_features,
    fit_kernel,
    fit_rbf_with_gram,
)

# With this many rows a column, an SVD is quicker than the Gram matrix's eigenvectors.
_LONG = 3
# In columns a row. Past this, products with the Gram matrix are the quicker.
_WIDE = 0.6
BASE_ROWS = 1000
_BASE_RANK = 64
_BETA_SHARPNESS = 2.5
_LOWEST_RANK = 64
_HIGHEST_RANK = 256
_ROWS_A_RANK = 8
_RANK_A_CLASS = 3
_MOST_ANCHORS = 2000

KernelChoice = tuple[KernelSpec, Mapping[str, Any] | None]


@dataclass(frozen=True)
class FeatureSpace:
    """The base kernel's leading components of a row, and then its reduced features."""

    base: KernelExpansion
    reduced: KernelExpansion

    def times(self, matrix: Array) -> KernelExpansion:
        """Return the map from a row to its features times this matrix."""
        return self.base.beside(self.reduced, matrix)


@dataclass(frozen=True)
class KernelFeatures:
    """The fitted fixed parts of the kernel, and a sample's features under each."""

    base: FixedKernel
    base_scale: float
    anchors: KernelRows
    anchor_rows: Array
    beta_mean: Array
    weights: Array
    reduced: Array
    base_map: KernelExpansion | None
    base_features: Array
    base_gram: Array | None
    # For the results that depend on these features.
    cache: Cache = field(default_factory=Cache)

    def with_anchors(self, X: Matrix | None) -> Self:
        """Take the anchors' rows out, which a cache need not store, or put them back."""
        return replace(self, anchors=KernelRows(self.anchors.kernel, X))

    def of_rows(self, rows: Array) -> Self:
        """Keep only these rows' features."""
        if len(rows) == len(self.reduced):
            return self
        cache = self.cache.within(self.cache.digest(rows))
        return replace(
            self, reduced=self.reduced[rows], base_features=self.base_features[rows], cache=cache
        )

    def leading(self, rank: int) -> Self:
        """Keep the first of the principal features, with unit total variance again."""
        reduced = self.reduced[:, :rank]
        scale = unit_variance_scale(reduced)
        weights = scale * self.weights[:, :rank]
        return replace(self, reduced=scale * reduced, weights=weights, cache=Cache())

    # Members that share this object share its work.
    @cached_property
    def space(self) -> FeatureSpace:
        assert self.base_map is not None
        return FeatureSpace(
            self.base_map, anchored_features(self.anchors, self.beta_mean, self.weights)
        )

    def space_on_given_rows(self, given: Sample, scalings: tuple[Steps, Steps]) -> FeatureSpace:
        """Return `space`, which keeps its rows as they were before each domain was scaled.

        Kernels on several scalings of the same rows can then store those rows once.
        """
        [basis] = self.space.base.bases
        count = basis.rows().shape[0] if isinstance(basis, Kernel) else 0
        base_rows = spread_positions(len(given), count)
        return FeatureSpace(
            _on_given_rows(self.space.base, base_rows, given, scalings),
            _on_given_rows(self.space.reduced, self.anchor_rows, given, scalings),
        )


def _on_given_rows(
    expansion: KernelExpansion, rows: Array, given: Sample, scalings: tuple[Steps, Steps]
) -> KernelExpansion:
    [kernel] = expansion.bases
    if not (isinstance(kernel, Kernel) and len(rows)):
        return expansion
    scaled = kernel.rows()
    parts = []
    for is_chosen, steps in zip(
        (rows < given.n_source, rows >= given.n_source), scalings, strict=True
    ):
        if len(chosen := np.flatnonzero(is_chosen)):
            X = given.X[rows[chosen]]
            expected = scaled[chosen]
            # The sites of a source are also aligned with each other, which no scaling does.
            is_same = abs(run_steps([steps], X)[0] - expected).max() <= 1e-14 * abs(expected).max()
            parts.append((StoredRows(X), steps) if is_same else (StoredRows(expected), ()))
    return replace(expansion, bases=(replace(kernel, parts=tuple(parts)),))


def choose_sizes(
    X: Matrix, n_classes: int, rank: int | str | None, n_anchors: int | str | None
) -> tuple[int | None, int | None]:
    """Let the rank and the anchors follow the data's size. A solve costs the rank's cube."""
    # On few columns, the later components are too fine to tell classes apart.
    width = np.count_nonzero(column_moments(X)[1]) if n_classes else _HIGHEST_RANK
    most = int(np.clip(max(width, _RANK_A_CLASS * n_classes), _LOWEST_RANK, _HIGHEST_RANK))
    if isinstance(rank, str):
        rank = min(max(X.shape[0] // _ROWS_A_RANK, _RANK_A_CLASS * n_classes, _LOWEST_RANK), most)
    if isinstance(n_anchors, str):
        n_anchors = min(_ROWS_A_RANK * max(most, rank or _HIGHEST_RANK), _MOST_ANCHORS)
    return rank, n_anchors


def choose_base_rank(n_classes: int) -> int:
    return max(_BASE_RANK, 2 * n_classes)


def reduce_rows(
    X: Matrix,
    anchors: Matrix,
    anchor_rows: Array,
    base_kernel: KernelChoice,
    beta_kernel: KernelChoice,
    rank: int | None,
    rescale: bool,
    base_rank: int,
    base_rows: int,
) -> KernelFeatures:
    """Do the work that ``mu`` and ``eta`` leave unchanged.

    ``anchor_rows`` says which rows of X the anchors are, and is empty for the user's own.
    ``base_rank`` counts the base kernel's components, and is 0 if none are needed.
    """
    base = fit_kernel("base_kernel", *base_kernel, X, centre_linear=rescale)
    gram = None
    base_gram = _reusable_gram(base, X) if rescale and X.shape[0] <= base_rows else None
    if rescale and len(anchor_rows) == X.shape[0] and beta_kernel in (("rbf", None), ("rbf", {})):
        products = base_gram if base.is_dense_linear else None
        beta, gram = fit_rbf_with_gram(X, _BETA_SHARPNESS, products)
    else:
        beta = fit_kernel(
            "beta_kernel", *beta_kernel, X, symmetric=rescale, sharpness=_BETA_SHARPNESS
        )
    rows = KernelRows(beta, anchors)
    base_scale = 1.0
    if rescale:
        # A term with no variance is rounding noise about a constant.
        variance = base.total_variance(X)
        base_scale = 1 / variance if variance else 0.0
        features = _principal_features(rows, gram, anchor_rows, X, rank)
    else:
        features = _singular_features(rows, X, rank)
    base_map = None
    base_features = np.empty((X.shape[0], 0))
    if base_rank:
        base_map, base_features = base_components(base, X, base_rank, base_gram, base_rows)
    return KernelFeatures(
        base, base_scale, rows, anchor_rows, *features, base_map, base_features, base_gram
    )


def _reusable_gram(base: FittedKernel, X: Matrix) -> Array | None:
    """Return the base kernel's Gram matrix, where no factor is much smaller."""
    rows = KernelRows(base, X)
    factor = base.thin_factor(rows.prepared)
    return rows.gram() if factor is None or factor.width > _WIDE * len(rows) else None


def _principal_features(
    anchors: KernelRows, gram: Array | None, anchor_rows: Array, X: Matrix, rank: int | None
) -> tuple[Array, Array, Array]:
    """Return b0, B and q(X) for the leading principal components, with unit total variance."""
    gram = anchors.gram() if gram is None else gram
    means = gram.mean(axis=0)
    # Our own kernels are semi-definite, so their negative eigenvalues are only rounding.
    is_doubtful = anchors.operator.function.kind == "other"
    weights = principal_weights(gram, rank, is_psd=True, refuses=is_doubtful)
    reduced = np.empty((X.shape[0], weights.shape[1]))
    total = len(anchor_rows) * means
    if len(anchor_rows):
        # The weights add up to zero, so of the centring only the columns' means need undoing.
        reduced[anchor_rows] = gram @ weights + means @ weights
    del gram

    def project(block: Matrix) -> Array:
        values = anchors.against(block)
        total[:] += values.sum(axis=0)
        return values @ weights

    others = np.setdiff1d(np.arange(X.shape[0]), anchor_rows)
    reduced[others] = Rows(X, others).map(project, weights.shape[1], len(weights))
    reduced -= reduced.mean(axis=0)
    scale = unit_variance_scale(reduced)
    return total / X.shape[0], weights * scale, reduced * scale


def _singular_features(
    anchors: KernelRows, X: Matrix, rank: int | None
) -> tuple[Array, Array, Array]:
    """Return the same for the leading singular vectors of b, with no centring or scaling."""
    values = anchors.against(X)
    _, singular_values, vectors = np.linalg.svd(values, full_matrices=False)
    noise = np.finfo(float).eps * max(values.shape) * singular_values[0]
    weights = vectors[singular_values > noise][:rank].T
    return np.zeros(len(weights)), weights, values @ weights


def base_components(
    base: FittedKernel, X: Matrix, rank: int, gram: Array | None = None, n_rows: int = BASE_ROWS
) -> tuple[KernelExpansion, Array]:
    """Return the map to the leading principal components, and X's, of unit total variance."""
    rows = KernelRows(base, spread_rows(X, n_rows))
    if gram is not None:
        weights = principal_weights(gram.copy(), rank, is_psd=False)
        scores = (weights.T @ gram).T
    else:
        weights = _base_weights(rows, rank)
        scores = rows.expand(weights).in_blocks(X)
    mean = scores.mean(axis=0)
    scale = unit_variance_scale(scores - mean)
    return rows.expand(scale * weights).less(scale * mean), scale * (scores - mean)


def principal_components(
    X: Matrix, rank: int = _BASE_RANK, n_rows: int = BASE_ROWS
) -> tuple[KernelExpansion, Array]:
    """Return the map to the leading principal components, and X's, of unit total variance."""
    return base_components(
        fit_kernel("", "linear", None, X, centre_linear=True), X, rank, None, n_rows
    )


def _base_weights(rows: KernelRows, rank: int) -> Array:
    factor = rows.kernel.thin_factor(rows.prepared)
    is_exact = is_small(len(rows), rank)
    if factor is None or (is_exact and _LONG * factor.width > len(rows)):
        return principal_weights(rows.gram(), rank, is_psd=False)
    centred = factor.joined()
    centred -= centred.mean(axis=0)
    return (singular_weights if is_exact else weights_from_factor)(centred, rank)


def unit_variance_scale(centred: Array) -> float:
    spread = np.linalg.norm(centred) / np.sqrt(len(centred))
    return float(1 / spread) if spread > 0 else 1.0
