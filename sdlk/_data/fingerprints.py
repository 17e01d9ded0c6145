"""Recognise rows again without keeping them."""

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from .rows import as_float


def fingerprint(X: Matrix) -> Array:
    """Hash each row's values, whatever their layout, to a whole number that a float64 holds."""
    X = as_float(X, keep_sparse=sparse.issparse(X))
    odd = np.random.RandomState(0).randint(2**63, size=X.shape[1], dtype=np.uint64) * np.uint64(2)
    odd += np.uint64(1)
    # Adding zero turns -0 into 0. Round numbers differ only in their high bits, so those go low.
    bits = ((X.data if sparse.issparse(X) else X) + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    if sparse.issparse(X):
        ends = np.r_[np.zeros(1, np.uint64), np.cumsum(bits * odd[X.indices])]
        sums = np.diff(ends[X.indptr])
    else:
        sums = bits @ odd
    return (sums >> np.uint64(11)).astype(float)
