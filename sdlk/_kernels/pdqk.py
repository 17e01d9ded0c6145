"""The estimator that learns a positive definite quadratic kernel."""

import copy
from collections.abc import Callable, Sized
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import AdaptationTransformer, output_dtype
from .._cache import cached
from .._docstrings import with_shared_docs
from .._domains import Domains, Sample, draw
from .._labels import TARGET_TYPES, settle_target_type
from .._limits import MAX_ANCHORS, MAX_EXACT_ROWS, MAX_RANK, SAMPLE_ROWS, describe_square
from .._parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_non_negative,
    check_positive,
    check_seed,
    check_verbose,
    read_memory,
)
from .._rows import as_float, map_rows
from .._typing import Array, Matrix
from .._validation import align_columns, check_width, read_matrix
from .._warn import warn
from .basis import unit_variance_scale
from .criteria import SUPERVISED
from .fixed import check_kernel
from .learned import LearnedKernel, PrimedKernel
from .learning import Plan, learn_matrix, reduce_rows

_OBJECTIVES = ("auto", "marginal", "frobenius", *SUPERVISED)
_CLOSED_FORMS = ("auto", "marginal", "conditional", "discriminant")
# Past this, the prior is lost in the rounding of mu S.
_MAX_WEIGHT = 1e12


@with_shared_docs
class PDQKKernel(AdaptationTransformer):
    """A kernel with a learned positive semi-definite matrix M.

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
    n_iter_ : int
        Trust-region steps over all solves. A closed-form solve counts as one.
    loss_history_ : ndarray of shape (n_points,)
        The cost at the start of each solve and after each accepted step. Each round of
        pseudo-labels changes the cost, so it falls only within a round.
    {input_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sdlk import PDQKKernel
    >>> X, y = load_digits(return_X_y=True)
    >>> kernel = PDQKKernel().fit(X[:200], y[:200], X_target=X[200:300] + 1)
    >>> kernel(X[:3], X[:4]).shape
    (3, 4)
    """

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
        n_anchors: int | None = 2000,
        rank: int | None = 256,
        n_rounds: int = 8,
        rescale: bool = True,
        solver: str = "trust-region",
        tol: float = 1e-2,
        max_iter: int = 100,
        target_type: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.mu = mu
        self.eta = eta
        self.objective = objective
        self.base_kernel = base_kernel
        self.base_kernel_params = base_kernel_params
        self.beta_kernel = beta_kernel
        self.beta_kernel_params = beta_kernel_params
        self.anchors = anchors
        self.n_anchors = n_anchors
        self.rank = rank
        self.n_rounds = n_rounds
        self.rescale = rescale
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.target_type = target_type
        self.random_state = random_state
        self.verbose = verbose

    @with_shared_docs
    def fit(
        self, X: Any, y: Any = None, *, X_target: Any = None, sample_domain: Any = None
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
        self._check_parameters()
        domains = self._read_domains(X, y, X_target, sample_domain, self._target_type())
        self._learn(domains, domains.sample(SAMPLE_ROWS, self.random_state), None)
        return self

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """Compute the kernel between all rows of ``X`` and of ``Z``, which defaults to ``X``."""
        X = self._read_rows(X)
        return self._against(X, X if Z is None else self._read_rows(Z, "Z"), np.float64)

    def transform(self, X: Any) -> Matrix:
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
        X = self._read_rows(X)
        if self._source is None:
            raise ValueError(
                f"On the source rows, transform would give {describe_square(self._n_features_out)}"
                f", and the limit is {MAX_EXACT_ROWS:,} source rows. Call the kernel as k(X, Z), "
                "or use SDLKTCA."
            )
        return self._against(X, self._source, output_dtype(X))

    @property
    def M_(self) -> Array:
        """The learned matrix, which is stored as a factor."""
        check_is_fitted(self)
        factor = self._kernel.features.weights
        return factor @ factor.T

    def _against(self, X: Matrix, Z: Matrix, dtype: type) -> Matrix:
        kernel, n_columns = self._kernel, Z.shape[0]
        right = kernel.prepare(Z)

        def compare(block: Matrix) -> Array:
            return kernel.between(kernel.prepare(block), right)

        width = max(n_columns, kernel.width)
        return map_rows(compare, X, n_columns=n_columns, width=width, dtype=dtype)

    def _check_parameters(self) -> None:
        check_non_negative("mu", self.mu, _MAX_WEIGHT)
        check_non_negative("eta", self.eta, _MAX_WEIGHT)
        if not callable(self.objective):
            check_choice("objective", self.objective, _OBJECTIVES, "a callable")
        check_kernel("base_kernel", self.base_kernel, self.base_kernel_params)
        check_kernel("beta_kernel", self.beta_kernel, self.beta_kernel_params)
        if isinstance(self.anchors, str) or np.ndim(self.anchors) != 2:
            check_choice("anchors", self.anchors, ("both", "source", "target"), "a 2-D array")
        if self.n_anchors is not None:
            check_integer("n_anchors", self.n_anchors, 1, MAX_ANCHORS)
        if self.rank is not None:
            check_integer("rank", self.rank, 1)
        check_integer("n_rounds", self.n_rounds, 0)
        check_flag("rescale", self.rescale)
        check_choice("solver", self.solver, ("trust-region", "closed-form"))
        if self.solver == "closed-form" and self.objective not in _CLOSED_FORMS:
            raise ValueError(
                f"objective={self.objective!r} has no closed form. Use solver='trust-region'."
            )
        check_positive("tol", self.tol)
        check_integer("max_iter", self.max_iter, 1)
        check_choice("target_type", self.target_type, TARGET_TYPES)
        check_seed(self.random_state)
        check_verbose(self.verbose)

    def _target_type(self) -> str | None:
        if self.objective in ("marginal", "frobenius"):
            return None
        return settle_target_type(self.target_type, self.objective in tuple(SUPERVISED))

    def _learn(self, domains: Domains, sample: Sample, memory: Any) -> PrimedKernel:
        """Fit on a sample of validated domains. Return the kernel for the rest of that fit."""
        plan = self._plan(sample)
        anchors = self._choose_anchors(domains, sample)
        cache = self._cache(memory)
        n_classes = 0
        if plan.objective in tuple(SUPERVISED) and sample.labels is not None:
            n_classes = int(sample.labels.values.max()) + 1
        reduction = cache(reduce_rows)(
            sample.X,
            anchors,
            (self.base_kernel, self.base_kernel_params),
            (self.beta_kernel, self.beta_kernel_params),
            self.rank,
            self.rescale,
            n_classes,
        )
        reduced = reduction.reduced
        progress = cache(learn_matrix)(reduced, reduction.base_features, sample, plan, self.verbose)
        if not progress.converged:
            warn(
                f"The trust-region solver did not reach tol={self.tol} in max_iter="
                f"{self.max_iter} steps. Raise one of them.",
                ConvergenceWarning,
            )
        learned = reduced @ progress.factor
        scale = unit_variance_scale(learned) if self.rescale else 1.0
        features = reduction.features.mixed(scale * progress.factor)
        parts = (reduction.base, reduction.base_scale, features, float(self.eta))

        self._kernel = LearnedKernel(*parts)
        self.anchors_, self.beta_mean_ = anchors, features.mean
        self.base_scale_ = reduction.base_scale
        self.n_iter_, self.loss_history_ = progress.n_iter, np.array(progress.costs)
        self._source = None
        if len(domains.source) <= MAX_EXACT_ROWS:
            self._source = copy.deepcopy(domains.source.take(slice(None)))
        self._n_features_out = len(domains.source)
        return PrimedKernel(*parts, sample.X, scale * learned)

    def _plan(self, sample: Sample) -> Plan:
        has_classes = sample.labels is not None and sample.labels.classes is not None
        objective = self.objective
        if objective == "auto":
            objective = "discriminant" if has_classes else "marginal"
        if objective in tuple(SUPERVISED) and not has_classes:
            cause = "the target y is None" if sample.labels is None else "y is continuous"
            raise ValueError(
                f"objective={objective!r} requires y to be passed, but {cause}. It needs class "
                "labels; 'marginal' needs none."
            )
        eta = self.eta if objective == "frobenius" else None
        return Plan(objective, self.mu, eta, self.n_rounds, self.solver, self.tol, self.max_iter)

    def _choose_anchors(self, domains: Domains, sample: Sample) -> Matrix:
        if isinstance(self.anchors, str):
            start = sample.n_source if self.anchors == "target" else 0
            stop = sample.n_source if self.anchors == "source" else len(sample)
            if start == stop:
                raise ValueError("anchors='target' needs a target, and fit was given none.")
            anchors = sample.X[start + draw(stop - start, self.n_anchors, self.random_state)]
            whole: dict[str, Sized] = {
                "both": domains,
                "source": domains.source,
                "target": domains.target,
            }
            count = anchors.shape[0] if self.n_anchors else len(whole[self.anchors])
        else:
            anchors = read_matrix(align_columns(self.anchors, self._columns, "anchors"), "anchors")
            check_width(anchors, sample.X.shape[1], "anchors")
            count = anchors.shape[0]
        if count > MAX_ANCHORS:
            raise ValueError(
                f"{count:,} anchors need {describe_square(count)}, and the limit is "
                f"{MAX_ANCHORS:,}. Pass fewer anchors, or set n_anchors."
            )
        if min(self.rank or count, count) > MAX_RANK:
            raise ValueError(f"With {count:,} anchors, rank must be at most {MAX_RANK:,}.")
        return as_float(anchors, keep_sparse=sparse.issparse(sample.X)).copy()

    def _cache(self, memory: Any) -> Callable[..., Any]:
        memory = read_memory(memory)
        # A function's hash does not follow changes to its code or to what it reads.
        if any(map(callable, (self.objective, self.base_kernel, self.beta_kernel))):
            memory = read_memory(None)
        return partial(cached, memory)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.objective in tuple(SUPERVISED)
        return tags
