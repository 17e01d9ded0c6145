"""The fit and transform that all six subspace estimators share."""

from typing import Any, Self

from scipy import sparse
from sklearn.base import clone

from .._base import AdaptationTransformer, output_dtype
from .._docstrings import with_shared_docs
from .._domains import Domains, Sample, draw
from .._kernels.base import Kernel
from .._kernels.fixed import check_kernel, fit_kernel
from .._kernels.pdqk import PDQKKernel
from .._labels import TARGET_TYPES, settle_target_type
from .._limits import (
    AUTO_EXACT_ROWS,
    AUTO_LANDMARKS,
    MAX_COMPONENTS,
    MAX_EXACT_ROWS,
    MAX_LANDMARKS,
    SAMPLE_ROWS,
    describe_square,
)
from .._parameters import (
    check_choice,
    check_integer,
    check_non_negative,
    check_positive,
    check_seed,
)
from .._rows import can_hold, is_dask, map_rows
from .._typing import Array, Matrix
from .exact import solve_exact
from .landmarks import solve_on_landmarks
from .projection import build_projection, component_scaling, warn_of_rank
from .terms import Terms, with_ridge


class SubspaceTransformer(AdaptationTransformer):
    """A projection from a kernel's feature space. Subclasses supply its terms."""

    n_components: int
    kernel: Any
    kernel_params: dict[str, Any] | None
    ridge: float | str
    whiten: float
    n_landmarks: int | str | None
    target_type: str
    random_state: Any
    _needs_classes = False

    @with_shared_docs
    def fit(
        self, X: Any, y: Any = None, *, X_target: Any = None, sample_domain: Any = None
    ) -> Self:
        """Learn the projection from a source and a target.

        Parameters
        ----------
        {fit}

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, y, X_target, sample_domain)
        return self

    @with_shared_docs
    def fit_transform(
        self, X: Any, y: Any = None, *, X_target: Any = None, sample_domain: Any = None
    ) -> Matrix:
        """Learn the projection, and project the rows of ``X``.

        Parameters
        ----------
        {fit}

        Returns
        -------
        embedding : ndarray of shape (n_samples, n_components)
            The same as ``transform(X)``.
        """
        matrix, embedding = self._fit(X, y, X_target, sample_domain)
        if embedding is None or is_dask(matrix):
            return self._map(self._projection, matrix, self._projection.width)
        dtype = output_dtype(matrix)
        return embedding.astype(dtype, copy=False) if can_hold(dtype, embedding) else embedding

    def transform(self, X: Any) -> Matrix:
        """Project rows of any domain, each independently of the others.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        embedding : ndarray of shape (n_samples, n_components)
            float32 for float32 rows if it can hold the values, else float64. A lazy Dask array
            for a Dask array.
        """
        matrix = self._read_rows(X)
        return self._map(self._projection, matrix, self._projection.width)

    def _terms(self, sample: Sample, n_rows: int) -> Terms:
        return Terms()

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1, MAX_COMPONENTS)
        if isinstance(self.ridge, str):
            check_choice("ridge", self.ridge, ["auto"], "a number")
        else:
            check_positive("ridge", self.ridge)
        check_non_negative("whiten", self.whiten, 1)
        check_choice("target_type", self.target_type, TARGET_TYPES)
        check_seed(self.random_state)
        if isinstance(self.n_landmarks, str):
            check_choice("n_landmarks", self.n_landmarks, ["auto"], "an integer or None")
        elif self.n_landmarks is not None:
            check_integer("n_landmarks", self.n_landmarks, 1, MAX_LANDMARKS)

    def _kernel_to_learn(self) -> PDQKKernel | None:
        check_kernel("kernel", self.kernel, self.kernel_params)
        if not isinstance(self.kernel, PDQKKernel):
            return None
        if self.kernel_params:
            raise ValueError("kernel_params does not apply to a PDQKKernel: set its own arguments.")
        learner = clone(self.kernel)
        if learner.random_state is None:
            learner.set_params(random_state=self.random_state)
        if learner.target_type == "auto":
            learner.set_params(target_type=self.target_type)
        return learner

    def _fit(
        self, X: Any, y: Any, X_target: Any, sample_domain: Any
    ) -> tuple[Matrix, Array | None]:
        """Fit. Return X as a matrix, and its embedding where the fit yields it for free."""
        self._check_parameters()
        learner = self._kernel_to_learn()
        if learner is not None:
            learner._check_parameters()
        needs_labels = self.__sklearn_tags__().target_tags.required
        if needs_labels and y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        target_type = None if learner is None else learner._target_type()
        if needs_labels and target_type in (None, "auto"):
            target_type = settle_target_type(self.target_type, self._needs_classes)
        domains = self._read_domains(X, y, X_target, sample_domain, target_type)
        n_landmarks = self._count_landmarks(len(domains))
        sample = domains.sample(SAMPLE_ROWS if n_landmarks else len(domains), self.random_state)
        terms = self._terms(sample, len(domains))

        kernel: Kernel
        if learner is None:
            self.__dict__.pop("kernel_", None)
            kernel = fit_kernel("kernel", self.kernel, self.kernel_params, sample.X)
        else:
            learner._remember_features(X, domains)
            kernel = learner._learn(domains, sample, getattr(self, "memory", None))
            self.kernel_ = learner
        terms = with_ridge(terms, self.ridge, kernel, sample.X, len(domains), self.n_components)
        embedding = self._fit_projection(kernel, domains, sample, terms, n_landmarks)
        self._n_features_out = self.n_components
        return domains.X, embedding

    def _fit_projection(
        self, kernel: Kernel, domains: Domains, sample: Sample, terms: Terms, n_landmarks: int
    ) -> Array | None:
        labels = domains.labels if n_landmarks else sample.labels
        label_columns = sparse.csr_matrix((len(domains.source), 0))
        if terms.label_weight and labels is not None:
            label_columns = labels.as_columns()
        problem = (sample, label_columns, terms, self.n_components)
        if n_landmarks:
            rows = sample.X[draw(len(sample), n_landmarks, self.random_state)]
            weights, mean, deviation = solve_on_landmarks(kernel, rows, domains, *problem)
            expansion = kernel.expand(rows, weights)
            embedding = map_rows(expansion, sample.X, n_columns=len(mean), width=n_landmarks)
        else:
            rows = sample.X
            weights, embedding = solve_exact(kernel, *problem)
            mean, deviation = embedding.mean(axis=0), embedding.std(axis=0)
        warn_of_rank(len(mean), self.n_components, sample.has_extremes)
        embedding -= mean
        scaling = component_scaling(embedding, deviation, self.whiten, self.n_components)
        self._projection = build_projection(kernel, rows, weights @ scaling, mean @ scaling)
        return None if n_landmarks else domains.rows_of_X(embedding @ scaling, sample)

    def _count_landmarks(self, n_rows: int) -> int:
        """Give the number of landmarks, or 0 for the exact method."""
        if self.n_landmarks is None:
            if n_rows > MAX_EXACT_ROWS:
                raise ValueError(
                    f"An exact fit on {n_rows:,} rows needs {describe_square(n_rows)}, and the "
                    f"limit is {MAX_EXACT_ROWS:,} rows. Set n_landmarks='auto' or an integer."
                )
            return 0
        if isinstance(self.n_landmarks, str):
            return AUTO_LANDMARKS if n_rows > AUTO_EXACT_ROWS else 0
        return self.n_landmarks if self.n_landmarks < n_rows else 0
