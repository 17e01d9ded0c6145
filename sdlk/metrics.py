"""Measure how far two domains are apart, by the maximum mean discrepancy (MMD)."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state, gen_batches

from ._data.columns import align_columns, check_width, column_labels
from ._data.fitted import read_rows
from ._data.matrices import read_matrix
from ._data.replicates import Replicates
from ._data.rows import Rows, stack
from ._data.sample import order_by_value
from ._kernel.kernels import KernelRows, check_kernel, fit_kernel
from ._subspace.pdqk import PDQKKernel, fitted_kernel
from ._typing import Array, Input, Seed
from ._utils.limits import MAX_MMD_ROWS
from ._utils.parameters import check_flag, check_integer, check_seed

__all__ = ["MMDTestResult", "mmd_permutation_test", "squared_mmd"]

_PERMUTATIONS_AT_ONCE = 1000


class MMDTestResult(NamedTuple):
    """The biased squared MMD, and how often chance gives one as large."""

    statistic: float
    pvalue: float


def squared_mmd(
    X_source: Input,
    X_target: Input,
    *,
    kernel: Any = "rbf",
    kernel_params: dict[str, Any] | None = None,
    unbiased: bool = False,
) -> float:
    """Compute the squared distance between two domains' means in a kernel's feature space.

    Parameters
    ----------
    X_source, X_target : {array-like, sparse matrix} of shape (n_samples, n_features)
        The domains.
    kernel : str, callable or fitted PDQKKernel, default="rbf"
        A scikit-learn kernel's name, or a function ``k(X, Z)`` of whole matrices.
    kernel_params : dict or None, default=None
        Its keyword arguments. An RBF kernel with no ``gamma`` takes 1 / the median non-zero
        squared distance over both domains.
    unbiased : bool, default=False
        Leave out each row's comparison with itself. The estimate can then be negative.

    Returns
    -------
    squared_mmd : float
        The estimate.

    Examples
    --------
    >>> from sdlk.metrics import squared_mmd
    >>> squared_mmd([[0.0], [2.0]], [[3.0], [5.0]], kernel="linear")
    9.0
    """
    check_flag("unbiased", unbiased)
    pooled, in_source = _pool(X_source, X_target, kernel, kernel_params)
    members = np.column_stack([in_source, ~in_source]).astype(np.float64)
    counts = members.sum(axis=0)
    if unbiased and counts.min() < 2:
        raise ValueError("The unbiased MMD needs at least two rows in each domain.")
    sums = np.zeros((2, 2))
    pairs = np.outer(counts, counts) - unbiased * np.diag(counts)
    for rows, block in pooled.gram_blocks():
        if unbiased:
            np.fill_diagonal(block[:, rows], 0)
        sums += members[rows].T @ (block @ members)
    means = sums / pairs
    return float(means[0, 0] + means[1, 1] - 2 * means[0, 1])


def mmd_permutation_test(
    X_source: Input,
    X_target: Input,
    *,
    kernel: Any = "rbf",
    kernel_params: dict[str, Any] | None = None,
    n_permutations: int = 999,
    random_state: Seed = None,
) -> MMDTestResult:
    """Test whether two domains differ at all, by dealing their rows out again at random.

    A kernel that was learned on these very rows has seen which domain each is from, which
    makes the p-value wrong. Test it on other rows.

    Parameters
    ----------
    X_source, X_target : {array-like, sparse matrix} of shape (n_samples, n_features)
        The domains.
    kernel : str, callable or fitted PDQKKernel, default="rbf"
        As in :func:`squared_mmd`.
    kernel_params : dict or None, default=None
        As in :func:`squared_mmd`.
    n_permutations : int, default=999
        The smallest possible p-value is ``1 / (n_permutations + 1)``.
    random_state : int, RandomState or None, default=None
        Seeds the permutations.

    Returns
    -------
    result : MMDTestResult
        ``statistic`` and ``pvalue``. A small p-value says that the domains differ.

    Examples
    --------
    >>> import numpy as np
    >>> from sdlk.metrics import mmd_permutation_test
    >>> X = np.random.RandomState(0).randn(100, 3)
    >>> mmd_permutation_test(X[:50], X[50:] + 2, random_state=0).pvalue
    0.001
    """
    check_integer("n_permutations", n_permutations, 1)
    check_seed(random_state)
    pooled, in_source = _pool(X_source, X_target, kernel, kernel_params)
    # Copies of a row are dealt out together.
    leaders = np.arange(len(in_source))
    for positions in map(np.flatnonzero, (in_source, ~in_source)):
        leaders[positions] = positions[Replicates.of(pooled.X[positions]).leaders]
    firsts, groups = np.unique(leaders, return_inverse=True)

    def weigh(is_source: Array) -> Array:
        return np.where(is_source, 1 / is_source.sum(), -1 / (~is_source).sum())

    rng = check_random_state(random_state)
    statistics = np.zeros(n_permutations + 1)
    largest = 0.0
    for batch in gen_batches(len(statistics), _PERMUTATIONS_AT_ONCE):
        deals = range(batch.start, batch.stop)
        weights = np.column_stack(
            [
                weigh(rng.permutation(in_source[firsts])[groups] if deal else in_source)
                for deal in deals
            ]
        )
        for rows, block in pooled.gram_blocks():
            statistics[batch] += np.sum(weights[rows] * (block @ weights), axis=0)
            largest = max(largest, np.abs(block).max())
    # A deal that ties with the observed one counts, however it was rounded.
    pvalue = np.mean(statistics >= statistics[0] - 1e-13 * largest)
    return MMDTestResult(float(statistics[0]), float(pvalue))


def _pool(X_source: Input, X_target: Input, kernel: Any, params: Any) -> tuple[KernelRows, Array]:
    """Return the rows of both domains under the kernel, and which of them are the source's."""
    check_kernel("kernel", kernel, params)
    if isinstance(kernel, PDQKKernel):
        if params:
            raise ValueError("kernel_params does not apply to a PDQKKernel.")
        source = read_rows(kernel, X_source, "X_source")
        target = read_rows(kernel, X_target, "X_target")
    else:
        source = read_matrix(X_source, "X_source")
        target = align_columns(X_target, column_labels(X_source), "X_target")
        target = read_matrix(target, "X_target")
        check_width(target, source.shape[1], "X_target")
    if (n_rows := source.shape[0] + target.shape[0]) > MAX_MMD_ROWS:
        raise ValueError(
            f"The MMD compares all pairs of {n_rows:,} rows, and the limit is {MAX_MMD_ROWS:,} "
            "rows. Pass a random sample of each domain."
        )
    X = stack([Rows(part).take(slice(None)) for part in (source, target)])
    # In an order of their own, the rows give a bandwidth that does not depend on their domains.
    order = order_by_value(X, 0, None)
    X = X[order]
    in_source = order < source.shape[0]
    if isinstance(kernel, PDQKKernel):
        return KernelRows(fitted_kernel(kernel), X), in_source
    return KernelRows(fit_kernel("kernel", kernel, params, X, centre_linear=True), X), in_source
