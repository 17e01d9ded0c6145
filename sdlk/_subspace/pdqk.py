"""The estimator that learns a positive definite quadratic kernel."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.columns import remember_columns
from .._data.containers import in_memory
from .._data.domains import Domains
from .._data.fitted import TargetPredictionsMixin, read_rows, warn_of_unread_labels, zero_lazily
from .._data.rows import Rows, as_float, map_rows, output_dtype, spread_positions
from .._docstrings import with_shared_docs
from .._encoding.roles import find_counting_columns, guess_roles
from .._encoding.tables import label_columns
from .._kernel.kernels import FixedKernel, KernelRows, QuadraticKernel, chosen_parameters
from .._kernel.learning import LearnedKernel, compute_features, learn_kernel, score_target
from .._kernel.objectives import needs_classes
from .._kernel.settings import KernelSettings
from .._ops import Kernel, KernelFunction, StoredRows, share_rows
from .._typing import Array, Input, Matrix, Seed
from .._utils.limits import MAX_EXACT_ROWS, MAX_TARGET_SCORES, SAMPLE_ROWS, describe_square
from .._utils.parameters import keep_arguments
from .base import AdaptationTransformer
from .teacher import ask_teacher


@with_shared_docs
class PDQKKernel(TargetPredictionsMixin, AdaptationTransformer):
    """A positive definite quadratic kernel (PDQK), with a learned matrix M.

    ``k(x, z) = s k_b(x, z) + eta (b(x) - b0)' M (b(z) - b0)``, where ``b(x)`` holds
    ``beta(x, a)`` for each anchor ``a``. Once fitted it is callable as ``k(X, Z)``.

    :func:`sklearn.base.clone`, and so every search, unfits a kernel that is an argument of
    another estimator, as in ``SVC(kernel=fitted)``. Put this step ahead of
    ``SVC(kernel="precomputed")`` instead.

    Parameters
    ----------
    {pdqk}
    {target_type}
    {random_state}

    Attributes
    ----------
    M_ : ndarray of shape (n_anchors, n_anchors)
        The learned matrix.
    anchors_ : {ndarray, sparse matrix} of shape (n_anchors, n_features)
        The anchors.
    base_scale_ : float
        The factor ``s``.
    beta_mean_ : ndarray of shape (n_anchors,)
        The vector ``b0``.
    base_kernel_params_, beta_kernel_params_ : dict
        The two kernels' arguments, with any ``gamma`` that was chosen.
    classes_ : ndarray of shape (n_classes,)
        The classes, where ``y`` was read and holds classes.
    label_distributions_ : ndarray of shape (n_target, n_classes)
        The last round's class scores of the target rows, in the order given. Kept where the
        objective uses classes, for up to a million scores. They are not calibrated. Past 50,000
        rows they are computed when first read, and a pickle has them only after that.
    transduction_ : ndarray of shape (n_target,)
        The class with each row's highest score.
    n_iter_ : int
        Trust-region steps. A last solve in closed form counts as one.
    loss_history_ : ndarray of shape (n_points,)
        The cost at the start of each trust-region solve and after each accepted step. Under
        ``"gp"`` every round has one, and the cost falls only within a round.
    {input_attributes}

    See Also
    --------
    SDLKTCA : Projects with this kernel.

    References
    ----------
    {sdlk_paper}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sdlk import PDQKKernel
    >>> X, y = load_digits(return_X_y=True)
    >>> kernel = PDQKKernel().fit(X[:200], y[:200], X_target=X[200:300] + 1)
    >>> kernel(X[:3], X[:4]).shape
    (3, 4)
    """

    objective: Any
    base_kernel_params: dict[str, Any] | None
    beta_kernel_params: dict[str, Any] | None
    teacher: Any
    keep_source: bool
    target_type: str
    random_state: Seed
    # k(x, z) = base_scale_ _base(x, z) + _eta f(x)'f(z), in which M is _factor _factor' and
    # f(x) = (_anchors(x) - beta_mean_) _factor.
    _base: KernelFunction
    _anchors: Kernel
    _eta: float
    _factor: Array
    _identifiers: Array | None
    _source: StoredRows | None
    base_scale_: float
    beta_mean_: Array
    base_kernel_params_: dict[str, Any]
    beta_kernel_params_: dict[str, Any]
    n_iter_: int
    loss_history_: Array

    def __init__(
        self,
        *,
        mu: float = 3e3,
        eta: float = 2.0,
        objective: str | Callable[..., Any] = "auto",
        base_kernel: str | Callable[..., Any] = "linear",
        base_kernel_params: dict[str, Any] | None = None,
        beta_kernel: str | Callable[..., Any] = "rbf",
        beta_kernel_params: dict[str, Any] | None = None,
        anchors: Any = "both",
        n_anchors: int | str | None = "auto",
        rank: int | str | None = "auto",
        n_rounds: int = 8,
        class_shares: str | Mapping[Any, float] = "auto",
        teacher: Any = "auto",
        rescale: bool = True,
        solver: str = "trust-region",
        tol: float = 1e-2,
        max_iter: int = 100,
        keep_source: bool = True,
        target_type: str = "auto",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        keep_arguments(locals())

    @with_shared_docs
    def fit(
        self,
        X: Input,
        y: Input = None,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
    ) -> Self:
        """Learn M from a source and a target.

        Parameters
        ----------
        {fit}

        Returns
        -------
        self : object
            The fitted kernel.
        """
        settings = KernelSettings.of(self)
        domains = self._read_domains(X, y, X_target, sample_domain, settings.label_type, y_target)
        learned = self._fit_domains(domains, settings, SAMPLE_ROWS, X)
        self._anchors, self._source = share_rows((self._anchors, self._source))
        if learned.result.pseudo_labels is None:
            warn_of_unread_labels(self, y_target)
        return self

    def _fit_domains(
        self,
        domains: Domains,
        settings: KernelSettings,
        max_rows: int,
        X: Input,
        memory: Any = None,
    ) -> LearnedKernel:
        """Take steps 1 and 2 of Lu, Ma and Lin's Algorithm 1. A projection's fit calls this too.

        ``X`` is the source as the user gave it, whose form a user's teacher gets.
        """
        settings = settings.settle(domains)
        domains = self._without_identifiers(settings, domains)
        sample = domains.sample(max_rows, self.random_state)
        # 1. The kernel's fixed parts: its base term, and beta's values against the anchors.
        features = compute_features(sample, settings, memory)
        # 2. M, by Riemannian trust regions, with the target's classes as a teacher sees them.
        taught = ask_teacher(self.teacher, settings, sample, features, X, memory)
        learned = learn_kernel(features, domains, sample, settings, taught)
        self._keep(learned)
        return learned

    def __call__(self, X: Input, Z: Input = None) -> Array:
        """Compute the kernel between all rows of ``X`` and of ``Z``, which defaults to ``X``."""
        X = read_rows(self, X)
        return self._against(X, X if Z is None else read_rows(self, Z, "Z"), np.float64)

    def transform(self, X: Input) -> Matrix:
        """Compute the kernel between ``X`` and the source rows, for a precomputed-kernel model.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        gram : ndarray of shape (n_samples, n_source)
            float32 for float32 rows, else float64.
        """
        X = read_rows(self, X)
        if self._source is None and not self.keep_source:
            raise ValueError("transform needs the source rows. Fit with keep_source=True.")
        if self._source is None:
            raise ValueError(
                f"On the source rows, transform would give {describe_square(self._n_features_out)}"
                f", and the limit is {MAX_EXACT_ROWS:,} source rows. Call the kernel as k(X, Z), "
                "or use SDLKTCA."
            )
        return self._against(X, self._source(), output_dtype(X))

    @property
    def M_(self) -> Array:
        """The learned matrix, which is stored as a factor."""
        check_is_fitted(self)
        return self._factor @ self._factor.T

    @property
    def anchors_(self) -> Matrix:
        """The anchors."""
        check_is_fitted(self)
        return self._anchors.rows()

    def _without_identifiers(self, settings: KernelSettings, domains: Domains) -> Domains:
        """Under the default teacher, blank the columns that only count rows, and remember which."""
        self._identifiers = None
        parts = (domains.source, domains.target)
        is_default = isinstance(self.teacher, str) and isinstance(settings.anchors, str)
        is_dense = not any(sparse.issparse(rows.matrix) for rows in parts)
        if not (is_default and is_dense and needs_classes(settings.objective)):
            return domains
        assert domains.labels is not None
        source, target = (as_float(rows.spread(SAMPLE_ROWS), keep_sparse=False) for rows in parts)
        Y = label_columns(domains.labels[spread_positions(len(domains.source), SAMPLE_ROWS)])
        is_aside, is_code = guess_roles(source, np.ones(source.shape[1], bool), Y)
        is_aside |= find_counting_columns(source, target, ~is_aside, is_code, Y)
        if is_aside.all() or not is_aside.any():
            return domains
        self._identifiers = is_aside
        source, target = (Rows(zero_lazily(rows.matrix, is_aside), rows.index) for rows in parts)
        return replace(domains, source=source, target=target)

    def _keep(self, learned: LearnedKernel) -> None:
        """Set the fitted attributes."""
        domains = learned.domains
        sample = learned.sample
        solution = learned.result.solution
        remember_columns(self, domains.columns, domains.X.shape[1])
        kernel = learned.kernel
        self._base = kernel.base.function
        self._anchors = kernel.anchors.operator
        self._factor = kernel.factor
        self._eta = kernel.eta
        self.beta_mean_ = kernel.beta_mean
        self.base_scale_ = kernel.base_scale
        self.n_iter_ = solution.n_iter
        self.loss_history_ = np.array(solution.costs)
        self.base_kernel_params_ = chosen_parameters(self._base, self.base_kernel_params)
        self.beta_kernel_params_ = chosen_parameters(
            self._anchors.function, self.beta_kernel_params
        )
        if sample.labels is not None and (classes := sample.labels.classes) is not None:
            self.classes_ = classes
            if (
                learned.result.pseudo_labels
                and len(domains.target) * len(classes) <= MAX_TARGET_SCORES
            ):
                self._keep_target_predictions(partial(score_target, learned), domains.target)
        self._source = None
        if self.keep_source and len(domains.source) <= MAX_EXACT_ROWS:
            # A copy, as the user's own rows may change later.
            self._source = StoredRows(domains.source.take(np.arange(len(domains.source))))
        self._n_features_out = len(domains.source)

    def _against(self, X: Matrix, Z: Matrix, dtype: type) -> Matrix:
        kernel = fitted_kernel(self)
        compare = KernelRows(kernel, in_memory(Z)).against
        n_columns = Z.shape[0]
        width = max(n_columns, kernel.width)
        return map_rows(compare, X, n_columns=n_columns, width=width, dtype=dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = needs_classes(self.objective)
        return tags


def fitted_kernel(model: PDQKKernel) -> QuadraticKernel:
    check_is_fitted(model)
    base = FixedKernel(model._base)
    anchors = model._anchors
    rows = KernelRows.already_prepared(
        FixedKernel(anchors.function), anchors.rows(), anchors.prepared
    )
    return QuadraticKernel(
        base, model.base_scale_, rows, model.beta_mean_, model._factor, model._eta
    )
