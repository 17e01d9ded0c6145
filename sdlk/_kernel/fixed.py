"""Kernels that are not learned: scikit-learn's by name, and the user's callables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .._data.limits import MAX_KERNEL_VALUE
from .._data.matrices import column_moments, refuse_masked, squared_distances
from .._data.parameters import check_choice, check_positive
from .._data.rows import as_float, column_means, spread_rows
from .._typing import Array, Matrix
from .factor import Factor
from .protocol import Expansion, Kernel, KernelRows

KernelSpec = str | Callable[..., Any]

_MEDIAN_ROWS = 1000
_PROBE_ROWS = 32


@dataclass(frozen=True)
class Prepared:
    """Rows, and what is to be taken from each row's products with others."""

    values: Matrix
    offsets: Array | None = None

    def __len__(self) -> int:
        return self.values.shape[0]

    def __getitem__(self, rows: Array | slice) -> "Prepared":
        return Prepared(self.values[rows], None if self.offsets is None else self.offsets[rows])

    def products(self, other: "Prepared") -> Array:
        products = safe_sparse_dot(self.values, other.values.T, dense_output=True)
        if self.offsets is not None:
            products -= self.offsets[:, None]
            products -= other.offsets
        return products


@dataclass(frozen=True)
class LinearKernel(Kernel):
    """(x - centre)'(z - centre). Sparse rows carry their product with the centre."""

    centre: Array
    is_sparse: bool

    @property
    def width(self) -> int:
        return 0 if self.is_sparse else len(self.centre)

    def prepare(self, X: Matrix) -> Prepared:
        X = as_float(X, keep_sparse=self.is_sparse)
        if self.is_sparse:
            return Prepared(X, X @ self.centre - self.centre @ self.centre / 2)
        return Prepared(X - self.centre)

    def between(self, left: Prepared, right: Prepared) -> Array:
        return left.products(right)

    def multiply(self, left: Prepared, right: Prepared, weights: Array) -> Array:
        if self.is_sparse:
            return super().multiply(left, right, weights)
        return left.values @ (weights.T @ right.values).T

    def thin_factor(self, prepared: Prepared) -> Factor | None:
        if self.is_sparse or len(self.centre) >= len(prepared):
            return None
        return Factor((prepared.values,), (1.0,))

    def total_variance(self, X: Matrix) -> float:
        return float(column_moments(X)[1].sum())

    def expand(self, rows: KernelRows, weights: Array) -> Expansion:
        # Sparse rows can be very wide, which would make their directions far larger than they.
        if self.is_sparse:
            return super().expand(rows, weights)
        return LinearExpansion(self, (weights.T @ rows.prepared.values).T)


@dataclass(frozen=True)
class LinearExpansion:
    kernel: LinearKernel
    directions: Array

    @property
    def width(self) -> int:
        return max(self.directions.shape)

    def __call__(self, X: Matrix) -> Array:
        return self.kernel.prepare(X).values @ self.directions


@dataclass(frozen=True)
class RBFKernel(Kernel):
    """exp(-gamma |x - z|^2). Dense rows are centred, so that an offset costs no digits."""

    centre: Array | None
    gamma: float

    @property
    def width(self) -> int:
        return 0 if self.centre is None else len(self.centre)

    def prepare(self, X: Matrix) -> Prepared:
        X = as_float(X, keep_sparse=self.centre is None)
        if self.centre is None:
            X = X * np.sqrt(2 * self.gamma)
        else:
            X = X - self.centre
            X *= np.sqrt(2 * self.gamma)
        return Prepared(X, row_norms(X, squared=True) / 2)

    def between(self, left: Prepared, right: Prepared) -> Array:
        exponents = left.products(right)
        np.minimum(exponents, 0, out=exponents)
        return np.exp(exponents, out=exponents)


@dataclass(frozen=True)
class FunctionKernel(Kernel):
    """Any function of two whole matrices, whose every answer is checked."""

    function: Callable[[Matrix, Matrix], Any]
    name: str
    is_sparse: bool

    def prepare(self, X: Matrix) -> Prepared:
        return Prepared(as_float(X, keep_sparse=self.is_sparse))

    def between(self, left: Prepared, right: Prepared) -> Array:
        values = self.function(_writable(left.values), _writable(right.values))
        refuse_masked(values, f"The answer of {self.name}")
        values = np.array(values.toarray() if sparse.issparse(values) else values, np.float64)
        shape = (left.values.shape[0], right.values.shape[0])
        if values.shape != shape:
            raise ValueError(
                f"{self.name} returned shape {values.shape}, where {shape} was expected. "
                "A callable kernel takes two whole matrices, and compares all pairs of rows."
            )
        if not np.abs(values).max() <= MAX_KERNEL_VALUE:
            raise ValueError(
                f"{self.name} returned NaN, infinity or a value above {MAX_KERNEL_VALUE:.0e}."
            )
        return values


def _writable(X: Matrix) -> Matrix:
    """Copy read-only rows, which some of scikit-learn's compiled kernels refuse."""
    return X if (X.data if sparse.issparse(X) else X).flags.writeable else X.copy()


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
) -> Kernel:
    """Settle what the kernel argument ``name`` takes from the training rows."""
    params = dict(params or {})
    is_sparse = sparse.issparse(X)
    if kernel == "linear" and not params:
        return LinearKernel(column_means(X) if centre_linear else np.zeros(X.shape[1]), is_sparse)
    if kernel == "rbf" and set(params) <= {"gamma"}:
        gamma = params.get("gamma")
        if gamma is None:
            gamma = sharpness / _median_of_pairs(_pair_distances(spread_rows(X, _MEDIAN_ROWS)))
        check_positive(f"gamma in {name}_params", gamma)
        return RBFKernel(None if is_sparse else column_means(X), float(gamma))
    function = kernel if callable(kernel) else partial(pairwise_kernels, metric=kernel)
    fitted = FunctionKernel(partial(function, **params), name, is_sparse)
    _probe(fitted, spread_rows(X, _PROBE_ROWS), symmetric)
    return fitted


def fit_rbf_with_gram(
    X: Matrix, sharpness: float, products: Array | None = None
) -> tuple[Kernel, Array]:
    """Give `fit_kernel`'s default RBF kernel and its k(X, X), from one matrix of distances.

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
    return RBFKernel(None if sparse.issparse(X) else column_means(X), 1.0).prepare(X)


def chosen_parameters(kernel: Kernel, given: Mapping[str, Any] | None) -> dict[str, Any]:
    return {"gamma": kernel.gamma} if isinstance(kernel, RBFKernel) else dict(given or {})


def distances_from_mean(X: Matrix) -> Array:
    """Give the squared distances, less a constant."""
    mean = column_means(X)
    if sparse.issparse(X):
        return row_norms(X, squared=True) - 2 * (X @ mean)
    return squared_distances(X, mean)


def _pair_distances(X: Matrix, products: Array | None = None) -> Array:
    """Give the squared distances between all rows."""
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


def _probe(kernel: FunctionKernel, X: Matrix, symmetric: bool) -> None:
    try:
        # Blocks of two shapes catch a function that ignores an argument or swaps the two.
        kernel(X[:1], X)
        gram = kernel(X, X.copy())
    except TypeError as error:
        raise ValueError(
            f"{kernel.name} does not accept these rows or {kernel.name}_params: {error}"
        ) from error
    if symmetric and np.abs(gram - gram.T).max() > 1e-5 * np.abs(gram).max():
        raise ValueError(f"{kernel.name} is not symmetric: k(X, Z) must equal k(Z, X).T.")
