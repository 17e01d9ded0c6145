"""A fixed kernel, its values against stored rows, and linear maps of those values."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .._data.matrices import refuse_masked
from .._data.rows import as_float, map_rows, stack
from .._typing import Array, Matrix
from .._utils.limits import MAX_KERNEL_VALUE
from .base import Operator, Steps
from .ensemble import Branching, run_steps
from .rows import StoredRows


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
        if isinstance(self.values, np.ndarray):
            products = self.values @ other.values.T
        else:
            products = safe_sparse_dot(self.values, other.values.T, dense_output=True)
        if self.offsets is not None:
            products -= self.offsets[:, None]
            products -= other.offsets
        return products


@dataclass(frozen=True, eq=False)
class KernelFunction(Operator):
    """k(x, z), for which each row is prepared once, however many others it is compared with.

    The ``kind`` "linear" is (x - centre)'(z - centre). "rbf" is exp(-gamma |x - z|^2), on dense
    rows less ``centre``, so that an offset costs no digits. "other" is ``function(X, Z, **params)``
    or scikit-learn's kernel of that name, whose every result is checked.
    """

    kind: str
    is_sparse: bool
    centre: Array | None = None
    gamma: float = 0.0
    function: str | Callable[..., Any] = ""
    params: dict[str, Any] = field(default_factory=dict)
    # The argument that chose it, for messages.
    name: str = ""

    @property
    def width(self) -> int:
        return 0 if self.is_sparse or self.centre is None else len(self.centre)

    def prepare(self, X: Matrix) -> Prepared:
        X = as_float(X, keep_sparse=self.is_sparse)
        if self.kind == "other":
            return Prepared(X)
        if self.kind == "linear":
            assert self.centre is not None
            if self.is_sparse:
                return Prepared(X, X @ self.centre - self.centre @ self.centre / 2)
            return Prepared(X - self.centre)
        if self.is_sparse:
            X = X * np.sqrt(2 * self.gamma)
            return Prepared(X, row_norms(X, squared=True) / 2)
        X = X - self.centre
        X *= np.sqrt(2 * self.gamma)
        return Prepared(X, np.einsum("ij,ij->i", X, X) / 2)

    def between(self, left: Prepared, right: Prepared) -> Array:
        """Return a new float64 matrix of kernel values."""
        if self.kind == "other":
            return self._call_function(_writable(left.values), _writable(right.values))
        products = left.products(right)
        if self.kind == "rbf":
            np.exp(np.minimum(products, 0, out=products), out=products)
        return products

    def _call_function(self, X: Matrix, Z: Matrix) -> Array:
        if isinstance(self.function, str):
            values = pairwise_kernels(X, Z, metric=self.function, **self.params)
        else:
            values = self.function(X, Z, **self.params)
        refuse_masked(values, f"The result of {self.name}")
        values = np.array(values.toarray() if sparse.issparse(values) else values, np.float64)
        if values.shape != (shape := (X.shape[0], Z.shape[0])):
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


@dataclass(frozen=True, eq=False)
class Kernel(Operator):
    """x -> k(x, rows). The rows are kept as they were given, in parts, each with its scaling."""

    function: KernelFunction
    parts: tuple[tuple[StoredRows, Steps], ...]

    @classmethod
    def on(cls, function: KernelFunction, X: Matrix) -> Self:
        return cls(function, ((StoredRows(X), ()),))

    def rows(self) -> Matrix:
        parts = [run_steps([steps], rows())[0] for rows, steps in self.parts]
        return parts[0] if len(parts) == 1 else stack(parts)

    @cached_property
    def prepared(self) -> Prepared:
        return self.function.prepare(self.rows())

    @property
    def width(self) -> int:
        return max(self.function.width, sum(len(rows) for rows, _ in self.parts))

    def __call__(self, X: Matrix) -> Array:
        return self.function.between(self.function.prepare(X), self.prepared)


@dataclass(frozen=True, eq=False)
class KernelExpansion(Branching):
    """x -> sum of basis(x) @ weights over its bases, less ``offset``.

    A basis is a `Kernel` or, for a linear kernel on dense rows, a `Scale` that centres x.
    """

    bases: tuple[Any, ...]
    weights: tuple[Array, ...]
    offset: Array

    def branches(self) -> tuple[tuple[Steps, ...], Callable[[list[Any]], Any]]:
        return tuple((basis,) for basis in self.bases), self._add_up

    def _add_up(self, values: list[Array]) -> Array:
        total = values[0] @ self.weights[0]
        for each, weights in zip(values[1:], self.weights[1:], strict=True):
            total += each @ weights
        total -= self.offset
        return total

    @property
    def width(self) -> int:
        return max(self._program.width, len(self.offset))

    def in_blocks(self, X: Matrix, dtype: Any = np.float64) -> Matrix:
        """Apply it to any number of rows. A Dask array stays lazy."""
        return map_rows(self, X, n_columns=len(self.offset), width=self.width, dtype=dtype)

    def less(self, offset: Array) -> Self:
        return replace(self, offset=self.offset + offset)

    def times(self, matrix: Array) -> Self:
        """Return x -> self(x) @ matrix, as one map."""
        weights = tuple(each @ matrix for each in self.weights)
        return replace(self, weights=weights, offset=self.offset @ matrix)

    def plus(self, other: Self) -> Self:
        weights = self.weights + other.weights
        return type(self)(self.bases + other.bases, weights, self.offset + other.offset)

    def beside(self, other: Self, matrix: Array) -> Self:
        """Return x -> [self(x), other(x)] @ matrix, as one map."""
        ours, theirs = np.split(matrix, [len(self.offset)])
        return self.times(ours).plus(other.times(theirs))
