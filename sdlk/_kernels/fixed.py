"""Kernels that are not learned: scikit-learn's by name, and the user's callables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .._limits import MAX_KERNEL_VALUE
from .._parameters import check_choice, check_positive
from .._rows import as_float
from .._typing import Array, Matrix
from .._validation import refuse_masked
from .base import Expansion, Kernel, Prepared

KernelSpec = str | Callable[..., Any]

_MEDIAN_ROWS = 1000
_PROBE_ROWS = 32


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
            return X, X @ self.centre - self.centre @ self.centre / 2
        return (X - self.centre,)

    def between(self, left: Prepared, right: Prepared) -> Array:
        products = safe_sparse_dot(left[0], right[0].T, dense_output=True)
        if self.is_sparse:
            products -= left[1][:, None]
            products -= right[1]
        return products

    def thin_factor(self, X: Matrix) -> Array | None:
        return None if self.is_sparse or X.shape[1] >= X.shape[0] else self.prepare(X)[0]

    def total_variance(self, X: Matrix) -> float:
        if not self.is_sparse:
            return float((X - X[0]).var(axis=0).sum())
        mean, mean_square = column_means(X), row_norms(X, squared=True).mean()
        variance = mean_square - mean @ mean
        return float(variance) if variance > 1e-14 * mean_square else 0.0

    def expand(self, rows: Matrix, weights: Array) -> Expansion:
        # Sparse rows can be very wide, which would make their directions far larger than they.
        if self.is_sparse:
            return super().expand(rows, weights)
        return Expansion(self, (), self.prepare(rows)[0].T @ weights)

    def multiply(self, left: Prepared, right: Prepared, weights: Array) -> Array:
        return super().multiply(left, right, weights) if self.is_sparse else left[0] @ weights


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
        return X, row_norms(X, squared=True) / 2

    def exponents(self, left: Prepared, right: Prepared) -> Array:
        exponents = safe_sparse_dot(left[0], right[0].T, dense_output=True)
        exponents -= left[1][:, None]
        exponents -= right[1]
        return np.minimum(exponents, 0, out=exponents)

    def between(self, left: Prepared, right: Prepared) -> Array:
        exponents = self.exponents(left, right)
        return np.exp(exponents, out=exponents)


@dataclass(frozen=True)
class FunctionKernel(Kernel):
    """Any function of two whole matrices, whose every answer is checked."""

    function: Callable[[Matrix, Matrix], Any]
    name: str
    is_sparse: bool

    def prepare(self, X: Matrix) -> Prepared:
        return (as_float(X, keep_sparse=self.is_sparse),)

    def between(self, left: Prepared, right: Prepared) -> Array:
        values = self.function(_writable(left[0]), _writable(right[0]))
        refuse_masked(values, f"The answer of {self.name}")
        values = np.array(values.toarray() if sparse.issparse(values) else values, np.float64)
        shape = (left[0].shape[0], right[0].shape[0])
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
        gamma = sharpness / _median_squared_distance(X) if gamma is None else gamma
        check_positive(f"gamma in {name}_params", gamma)
        return RBFKernel(None if is_sparse else column_means(X), float(gamma))
    function = kernel if callable(kernel) else partial(pairwise_kernels, metric=kernel)
    fitted = FunctionKernel(partial(function, **params), name, is_sparse)
    _probe(fitted, spread_rows(X, _PROBE_ROWS), symmetric)
    return fitted


def column_means(X: Matrix) -> Array:
    if sparse.issparse(X):
        return np.asarray(X.mean(axis=0)).ravel()
    # The mean of equal numbers can round away from them, which would pass for variance.
    return np.where(X.max(axis=0) == X.min(axis=0), X[0], X.mean(axis=0))


def spread_rows(X: Matrix, max_rows: int) -> Matrix:
    """Take at most ``max_rows`` evenly spaced rows."""
    n_rows = X.shape[0]
    return X if n_rows <= max_rows else X[np.arange(max_rows) * n_rows // max_rows]


def distance_kernel(X: Matrix) -> RBFKernel:
    """Build the kernel whose exponents are the negated squared distances."""
    return RBFKernel(None if sparse.issparse(X) else column_means(X), 1.0)


def distances_from_mean(X: Matrix) -> Array:
    """Give the squared distances, less a constant."""
    mean = column_means(X)
    if sparse.issparse(X):
        return row_norms(X, squared=True) - 2 * (X @ mean)
    return row_norms(X - mean, squared=True)


def _median_squared_distance(X: Matrix) -> float:
    X = spread_rows(X, _MEDIAN_ROWS)
    kernel = distance_kernel(X)
    rows = kernel.prepare(X)
    distances = -kernel.exponents(rows, rows)
    # Rounding leaves duplicate rows a little apart.
    distinct = np.triu(distances > 1e-13 * rows[1][:, None], 1)
    return float(np.median(distances[distinct])) if distinct.any() else 1.0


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
