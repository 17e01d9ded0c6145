"""Kernels that are not learned: scikit-learn's by name, and the user's callables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .._data.matrices import column_moments, squared_distances
from .._data.parameters import check_choice, check_positive
from .._data.rows import column_means, spread_rows
from .._ops import KernelExpansion, KernelFunction, Scale
from .._ops.kernel import Prepared
from .._typing import Array, Matrix
from .factor import Factor
from .protocol import Kernel, KernelRows

KernelSpec = str | Callable[..., Any]

_MEDIAN_ROWS = 1000
_PROBE_ROWS = 32


@dataclass(frozen=True)
class FixedKernel(Kernel):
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
    return _rbf(X, 1.0).prepare(X)


def _rbf(X: Matrix, gamma: float) -> KernelFunction:
    is_sparse = sparse.issparse(X)
    return KernelFunction("rbf", is_sparse, None if is_sparse else column_means(X), gamma)


def chosen_parameters(kernel: KernelFunction, given: Mapping[str, Any] | None) -> dict[str, Any]:
    return {"gamma": kernel.gamma} if kernel.kind == "rbf" else dict(given or {})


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


def _probe(kernel: Kernel, name: str, X: Matrix, symmetric: bool) -> None:
    try:
        # Blocks of two shapes catch a function that ignores an argument or swaps the two.
        kernel(X[:1], X)
        gram = kernel(X, X.copy())
    except TypeError as error:
        raise ValueError(f"{name} does not accept these rows or {name}_params: {error}") from error
    if symmetric and np.abs(gram - gram.T).max() > 1e-5 * np.abs(gram).max():
        raise ValueError(f"{name} is not symmetric: k(X, Z) must equal k(Z, X).T.")
