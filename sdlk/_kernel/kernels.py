"""Fitted kernels, and rows under them: the fixed ones, and the PDQK that adds a learned term."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .._data.matrices import column_moments, squared_distances
from .._data.rows import batches, block_rows, blocks, column_means, spread_rows
from .._ops import Kernel, KernelExpansion, KernelFunction, Scale
from .._ops.kernel import Prepared
from .._typing import Array, Matrix
from .._utils.parameters import check_choice, check_positive
from .gram import Factor

_PANEL_ROWS = 384

KernelSpec = str | Callable[..., Any]

_MEDIAN_ROWS = 1000
_PROBE_ROWS = 32


class FittedKernel(ABC):
    """A kernel that prepares each row once, however many others it is compared with.

    What `prepare` returns is the kernel's own business. Others only take rows of it.
    """

    @property
    def width(self) -> int:
        """Count the numbers that preparing one row makes along the way."""
        return 0

    @abstractmethod
    def prepare(self, X: Matrix) -> Any: ...

    @abstractmethod
    def between(self, left: Any, right: Any) -> Array:
        """Return a new float64 matrix of kernel values."""

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self.between(self.prepare(X), self.prepare(Z))

    def multiply(self, left: Any, right: Any, weights: Array) -> Array:
        """Return ``between(left, right) @ weights``, a block of rows at a time."""
        parts = blocks(len(left), len(right))
        return np.vstack([self.between(left[rows], right) @ weights for rows in parts])

    def thin_factor(self, prepared: Any) -> Factor | None:
        """Return F with k(X, X) = FF', where one is at hand that is narrower than it is long."""
        return None

    def total_variance(self, X: Matrix) -> float:
        """Return the mean squared distance from the mean, in the kernel's feature space."""
        n_rows = X.shape[0]
        trace = total = 0.0
        for rows, block in KernelRows(self, X).gram_blocks():
            trace += np.trace(block, offset=rows.start)
            total += block.sum()
        variance = trace / n_rows - total / n_rows**2
        return float(variance) if variance > 1e-14 * abs(trace) / n_rows else 0.0

    @abstractmethod
    def expand(self, rows: "KernelRows", weights: Array) -> KernelExpansion:
        """Return x -> k(x, rows) @ weights, in whatever form is quickest."""


@dataclass(frozen=True)
class KernelRows:
    """Rows under a kernel. Their prepared form is computed once."""

    kernel: FittedKernel
    X: Matrix

    @classmethod
    def already_prepared(cls, kernel: FittedKernel, X: Matrix, prepared: Any) -> Self:
        rows = cls(kernel, X)
        vars(rows)["prepared"] = prepared
        return rows

    @cached_property
    def prepared(self) -> Any:
        return self.kernel.prepare(self.X)

    @cached_property
    def operator(self) -> Kernel:
        """x -> k(x, these rows) under a fixed kernel. All expansions over the rows share it."""
        operator = Kernel.on(self.kernel.function, self.X)  # type: ignore[attr-defined]
        vars(operator)["prepared"] = self.prepared
        return operator

    def __len__(self) -> int:
        return self.X.shape[0]

    def __getitem__(self, rows: Array | slice) -> Self:
        return self.already_prepared(self.kernel, self.X[rows], self.prepared[rows])

    def against(self, X: Matrix) -> Array:
        """Return k(X, these rows)."""
        return self.kernel.between(self.kernel.prepare(X), self.prepared)

    def times(self, other: "KernelRows", weights: Array) -> Array:
        """Return k(these rows, the other's) @ weights."""
        return self.kernel.multiply(self.prepared, other.prepared, weights)

    def expand(self, weights: Array) -> KernelExpansion:
        return self.kernel.expand(self, weights)

    def gram(self) -> Array:
        """Return k(X, X)."""
        return mirror_panels(self.upper_panels(), len(self))

    def upper_panels(self) -> Iterator[tuple[slice, Array]]:
        """Return k(X, X) in blocks of rows, each from the diagonal on."""
        if len(self) <= block_rows(len(self)):
            # BLAS knows a product with a matrix's own transpose, and does half the work.
            yield slice(0, len(self)), self.kernel.between(self.prepared, self.prepared)
            return
        for rows in batches(len(self), min(_PANEL_ROWS, block_rows(len(self)))):
            yield rows, self.kernel.between(self.prepared[rows], self.prepared[rows.start :])

    def gram_blocks(self) -> Iterator[tuple[slice, Array]]:
        for rows in blocks(len(self), len(self)):
            yield rows, self.kernel.between(self.prepared[rows], self.prepared)


def mirror_panels(panels: Iterable[tuple[slice, Array]], n_rows: int) -> Array:
    gram = np.empty((n_rows, n_rows))
    for rows, panel in panels:
        if len(panel) == n_rows:
            return panel
        gram[rows.stop :, rows] = panel[:, len(panel) :].T
        gram[rows, rows.start :] = panel
    return gram


@dataclass(frozen=True)
class FixedKernel(FittedKernel):
    """A kernel's function, with the shortcuts that a linear one has on dense rows."""

    function: KernelFunction

    @property
    def is_dense_linear(self) -> bool:
        # Sparse rows can be very wide, which would make their directions far larger than they.
        return self.function.kind == "linear" and not self.function.is_sparse

    @property
    def width(self) -> int:
        return self.function.width

    def prepare(self, X: Matrix) -> Prepared:
        return self.function.prepare(X)

    def between(self, left: Prepared, right: Prepared) -> Array:
        return self.function.between(left, right)

    def multiply(self, left: Prepared, right: Prepared, weights: Array) -> Array:
        if self.is_dense_linear:
            return left.values @ (weights.T @ right.values).T
        return super().multiply(left, right, weights)

    def thin_factor(self, prepared: Prepared) -> Factor | None:
        if self.is_dense_linear and self.width < len(prepared):
            return Factor((prepared.values,), (1.0,))
        return None

    def total_variance(self, X: Matrix) -> float:
        if self.function.kind == "linear":
            return float(column_moments(X)[1].sum())
        return super().total_variance(X)

    def expand(self, rows: KernelRows, weights: Array) -> KernelExpansion:
        no_offset = np.zeros(weights.shape[1])
        if self.is_dense_linear:
            centring = Scale(None, self.function.centre)
            return KernelExpansion((centring,), ((weights.T @ rows.prepared.values).T,), no_offset)
        return KernelExpansion((rows.operator,), (weights,), no_offset)


def check_kernel(name: str, kernel: Any, params: Any) -> None:
    if not callable(kernel):
        check_choice(name, kernel, sorted(kernel_metrics()), "a callable")
    if params is not None and not isinstance(params, Mapping):
        raise ValueError(f"{name}_params must be a dict or None, got {params!r}.")


def fit_kernel(
    name: str,
    kernel: KernelSpec,
    params: Mapping[str, Any] | None,
    X: Matrix,
    *,
    centre_linear: bool = False,
    symmetric: bool = True,
    sharpness: float = 1.0,
) -> FixedKernel:
    """Settle what the kernel argument ``name`` takes from the training rows."""
    params = dict(params or {})
    is_sparse = sparse.issparse(X)
    if kernel == "linear" and not params:
        centre = column_means(X) if centre_linear else np.zeros(X.shape[1])
        return FixedKernel(KernelFunction("linear", is_sparse, centre))
    if kernel == "rbf" and set(params) <= {"gamma"}:
        gamma = params.get("gamma")
        if gamma is None:
            gamma = sharpness / _median_of_pairs(_pair_distances(spread_rows(X, _MEDIAN_ROWS)))
        check_positive(f"gamma in {name}_params", gamma)
        return FixedKernel(_rbf(X, float(gamma)))
    fitted = FixedKernel(KernelFunction("other", is_sparse, None, 0.0, kernel, params, name))
    _probe(fitted, name, spread_rows(X, _PROBE_ROWS), symmetric)
    return fitted


def fit_rbf_with_gram(
    X: Matrix, sharpness: float, products: Array | None = None
) -> tuple[FixedKernel, Array]:
    """Return `fit_kernel`'s default RBF kernel and its k(X, X), from one matrix of distances.

    ``products`` are those of the centred rows, if they are known.
    """
    distances = _pair_distances(X, products)
    rows = spread_rows(np.arange(len(distances)), _MEDIAN_ROWS)
    gamma = sharpness / _median_of_pairs(
        distances if len(rows) == len(distances) else distances[np.ix_(rows, rows)]
    )
    distances *= -gamma
    return fit_kernel("beta_kernel", "rbf", {"gamma": gamma}, X), np.exp(distances, out=distances)


def for_distances(X: Matrix) -> Prepared:
    """Prepare rows so that their products are the negated squared distances."""
    return _rbf(X, 1.0).prepare(X)


def _rbf(X: Matrix, gamma: float) -> KernelFunction:
    is_sparse = sparse.issparse(X)
    return KernelFunction("rbf", is_sparse, None if is_sparse else column_means(X), gamma)


def chosen_parameters(kernel: KernelFunction, given: Mapping[str, Any] | None) -> dict[str, Any]:
    return {"gamma": kernel.gamma} if kernel.kind == "rbf" else dict(given or {})


def distances_from_mean(X: Matrix) -> Array:
    """Return the squared distances, less a constant."""
    mean = column_means(X)
    if sparse.issparse(X):
        return row_norms(X, squared=True) - 2 * (X @ mean)
    return squared_distances(X, mean)


def _pair_distances(X: Matrix, products: Array | None = None) -> Array:
    """Return the squared distances between all rows."""
    if products is None:
        rows = for_distances(X).values
        distances = safe_sparse_dot(rows, rows.T, dense_output=True)
        distances *= -1
    else:
        distances = -2 * products
    squares = distances.diagonal() / -2
    distances += squares
    distances += squares[:, None]
    # Rounding leaves duplicate rows a little apart.
    distances[distances <= 1e-13 * squares[:, None]] = 0
    return distances


def _median_of_pairs(distances: Array) -> float:
    distinct = squareform(distances, checks=False)
    if len(distinct := distinct[distinct > 0]) == 0:
        return 1.0
    # One partition is several times as fast as np.median's two.
    distinct.partition(half := len(distinct) // 2)
    return float((distinct[half] + distinct[: len(distinct) - half].max()) / 2)


def _probe(kernel: FittedKernel, name: str, X: Matrix, symmetric: bool) -> None:
    try:
        # Blocks of two shapes catch a function that ignores an argument or swaps the two.
        kernel(X[:1], X)
        gram = kernel(X, X.copy())
    except TypeError as error:
        raise ValueError(f"{name} does not accept these rows or {name}_params: {error}") from error
    if symmetric and np.abs(gram - gram.T).max() > 1e-5 * np.abs(gram).max():
        raise ValueError(f"{name} is not symmetric: k(X, Z) must equal k(Z, X).T.")


class Known(Protocol):
    """Quicker ways to some results on the rows that a kernel was learned from."""

    @property
    def base_gram(self) -> Array | None: ...

    def products(self, *fixed: Array) -> Array:
        """Return `block_products` of the base kernel's factor and the learned features."""


@dataclass(frozen=True)
class QuadraticRows:
    """Rows as the base kernel prepared them, and their learned features."""

    base: Any
    features: Array
    known: Known | None = None

    @property
    def base_gram(self) -> Array | None:
        return None if self.known is None else self.known.base_gram

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Array | slice) -> "QuadraticRows":
        return QuadraticRows(self.base[rows], self.features[rows])


@dataclass(frozen=True)
class QuadraticKernel(FittedKernel):
    """base_scale k_b(x, z) + eta f(x)'f(z), where f(x) = factor'(b(x) - beta_mean)."""

    base: FixedKernel
    base_scale: float
    anchors: KernelRows
    beta_mean: Array
    factor: Array
    eta: float

    @property
    def width(self) -> int:
        return max(self.base.width, self.anchors.kernel.width, *self.factor.shape)

    @cached_property
    def features(self) -> KernelExpansion:
        return anchored_features(self.anchors, self.beta_mean, self.factor)

    def prepare(self, X: Matrix) -> QuadraticRows:
        return QuadraticRows(self.base.prepare(X), self.features.in_blocks(X))

    def between(self, left: QuadraticRows, right: QuadraticRows) -> Array:
        if left is right and left.base_gram is not None:
            values = self.base_scale * left.base_gram
        else:
            values = self.base.between(left.base, right.base)
            values *= self.base_scale
        values += (self.eta * left.features) @ right.features.T
        return values

    def multiply(self, left: QuadraticRows, right: QuadraticRows, weights: Array) -> Array:
        fixed = self.base.multiply(left.base, right.base, self.base_scale * weights)
        return fixed + left.features @ (self.eta * (right.features.T @ weights))

    def thin_factor(self, prepared: QuadraticRows) -> Factor | None:
        fixed = self.base.thin_factor(prepared.base)
        if fixed is None or prepared.base_gram is not None:
            return None
        scales = *(np.sqrt(self.base_scale) * scale for scale in fixed.scales), np.sqrt(self.eta)
        known = prepared.known
        products = None if known is None else partial(known.products, *fixed.blocks)
        return Factor((*fixed.blocks, prepared.features), scales, products)

    def expand(self, rows: KernelRows, weights: Array) -> KernelExpansion:
        base_rows = KernelRows.already_prepared(self.base, rows.X, rows.prepared.base)
        sums = self.eta * (weights.T @ rows.prepared.features).T
        learned = anchored_features(self.anchors, self.beta_mean, self.factor @ sums)
        return base_rows.expand(self.base_scale * weights).plus(learned)


def anchored_features(anchors: KernelRows, mean: Array, weights: Array) -> KernelExpansion:
    """Build the map x -> weights'(b(x) - mean)."""
    return anchors.expand(weights).less(mean @ weights)
