"""Lu, Ma and Lin's Algorithm 1: the fit and transform that all six projections share."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Tags

from .._data.containers import is_dask
from .._data.domains import Domains, draw
from .._data.fitted import read_rows, warn_of_unread_labels
from .._data.labels import TARGET_TYPES, Labels, settle_target_type
from .._data.rows import can_hold, output_dtype
from .._data.sample import Sample
from .._docstrings import with_shared_docs
from .._kernel.kernels import KernelRows, check_kernel, chosen_parameters, fit_kernel
from .._kernel.settings import KernelSettings
from .._ops import KernelExpansion, share_rows
from .._typing import Array, Input, Matrix, Seed
from .._utils.limits import (
    AUTO_EXACT_ROWS,
    AUTO_LANDMARKS,
    MAX_COMPONENTS,
    MAX_EXACT_ROWS,
    MAX_LANDMARKS,
    SAMPLE_ROWS,
    describe_square,
)
from .._utils.parameters import (
    check_choice,
    check_integer,
    check_non_negative,
    check_positive,
    check_seed,
)
from .._utils.warn import warn
from .base import AdaptationTransformer
from .eigenproblem import Components, Terms, graph_penalty, intra_class_penalty, with_ridge
from .exact import solve_exact
from .landmarks import solve_on_landmarks
from .pdqk import PDQKKernel

_MAX_NEIGHBORS = 1000


class SubspaceTransformer(AdaptationTransformer):
    """A projection from a kernel's feature space. Subclasses supply its terms."""

    n_components: int
    kernel: Any
    kernel_params: dict[str, Any] | None
    ridge: float | str
    whiten: float
    n_landmarks: int | str | None
    target_type: str
    random_state: Seed
    _needs_classes = False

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
        """Learn the projection from a source and a target.

        Parameters
        ----------
        {fit}

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, y, X_target, sample_domain, y_target)
        return self

    def _fit(
        self, X: Input, y: Input, X_target: Input, sample_domain: Input, y_target: Input
    ) -> tuple[Matrix, Array | None]:
        """Follow Lu, Ma and Lin's Algorithm 1. Give X as a matrix, and its embedding if at hand."""
        self._check_parameters()
        pdqk = self._kernel_to_learn()
        settings = None if pdqk is None else KernelSettings.of(pdqk)
        label_type = self._label_type(y, settings)
        domains = self._read_domains(X, y, X_target, sample_domain, label_type, y_target)
        n_landmarks = count_landmarks(self.n_landmarks, len(domains))
        max_rows = SAMPLE_ROWS if n_landmarks else len(domains)
        self._check_labels(domains.labels)

        # 1 and 2. The kernel, and its matrix M if it has one.
        learned = None
        self._identifiers = None
        if pdqk is None or settings is None:
            sample = domains.sample(max_rows, self.random_state)
            rows = self._fit_fixed_kernel(sample)
        else:
            learned = pdqk._fit_domains(domains, settings, max_rows, X, self._memory())
            domains = learned.domains
            sample = learned.sample
            rows = learned.rows
            self._identifiers = pdqk._identifiers
            self.kernel_ = pdqk
            self.kernel_params_ = {
                "base_kernel_params": pdqk.base_kernel_params_,
                "beta_kernel_params": pdqk.beta_kernel_params_,
            }
        if learned is None or learned.result.pseudo_labels is None:
            warn_of_unread_labels(self, y_target)

        # 3. The eigenproblem of TCA, SSTCA or IGLDA, under that kernel.
        support = draw(len(sample), n_landmarks or None, self.random_state)
        basis = rows[support] if n_landmarks else rows
        terms = self._terms(sample, len(domains))
        terms = with_ridge(terms, self.ridge, rows, len(domains), self.n_components)
        if learned is not None:
            terms = replace(terms, class_weights=learned.result.class_weights)
            if self.ridge == "auto":
                terms = replace(terms, mean_weight=learned.mean_weight * terms.mean_weight)
        found = solve_eigenproblem(rows, basis, domains, sample, terms, self.n_components)

        # 4. The projection, which takes a row x to k(x, basis) W.
        self._projection, embedding = build_projection(basis, found, self.whiten, self.n_components)
        if pdqk is not None:
            # The anchors are often the very rows that the base kernel is expanded over.
            pdqk._anchors, pdqk._source, self._projection = share_rows(
                (pdqk._anchors, pdqk._source, self._projection)
            )
        self.eigenvalues_ = np.pad(found.values, (0, self.n_components - len(found.values)))
        self.support_ = np.sort(domains.row_numbers(sample.positions[support]))
        self._n_features_out = self.n_components
        return domains.X, None if n_landmarks else domains.rows_of_X(embedding, sample)

    @with_shared_docs
    def fit_transform(
        self,
        X: Input,
        y: Input = None,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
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
        matrix, embedding = self._fit(X, y, X_target, sample_domain, y_target)
        if embedding is None or is_dask(matrix):
            return self._projection.in_blocks(matrix, output_dtype(matrix))
        dtype = output_dtype(matrix)
        return embedding.astype(dtype, copy=False) if can_hold(dtype, embedding) else embedding

    def transform(self, X: Input) -> Matrix:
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
        matrix = read_rows(self, X)
        return self._projection.in_blocks(matrix, output_dtype(matrix))

    def _fit_fixed_kernel(self, sample: Sample) -> KernelRows:
        # A numeric ridge keeps the paper's formula, in which the columns' offsets count.
        centres = self.ridge == "auto"
        kernel = fit_kernel(
            "kernel", self.kernel, self.kernel_params, sample.X, centre_linear=centres
        )
        self.kernel_params_ = chosen_parameters(kernel.function, self.kernel_params)
        return KernelRows(kernel, sample.X)

    def _check_labels(self, labels: Labels | None) -> None:
        if self._needs_classes and (labels is None or labels.classes is None):
            raise ValueError(
                f"{type(self).__name__} needs class labels, but y is continuous. "
                "TCA, SSTCA and their SDLK forms take regression targets."
            )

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

    def _label_type(self, y: Input, settings: KernelSettings | None) -> str | None:
        """Return how the kernel or the projection reads y, or None if neither does."""
        label_type = None if settings is None else settings.label_type
        if not self.__sklearn_tags__().target_tags.required:
            return label_type
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if label_type in (None, "auto"):
            return settle_target_type(self.target_type, self._needs_classes)
        return label_type

    def _memory(self) -> Any:
        return None


class _SupervisedSubspace(SubspaceTransformer):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class SSTCASubspace(_SupervisedSubspace):
    label_weight: float
    graph_weight: float
    n_neighbors: int

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_non_negative("label_weight", self.label_weight, 1)
        check_non_negative("graph_weight", self.graph_weight)
        check_integer("n_neighbors", self.n_neighbors, 1, _MAX_NEIGHBORS)

    def _terms(self, sample: Sample, n_rows: int) -> Terms:
        penalty = graph_penalty(sample, n_rows, self.graph_weight, self.n_neighbors, self._memory())
        return Terms(label_weight=self.label_weight, penalty=penalty)


class IGLDASubspace(_SupervisedSubspace):
    intra_class_weight: float
    _needs_classes = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_non_negative("intra_class_weight", self.intra_class_weight)

    def _terms(self, sample: Sample, n_rows: int) -> Terms:
        penalty = intra_class_penalty(sample.y, self.intra_class_weight)
        return Terms(penalty=penalty)


def count_landmarks(n_landmarks: int | str | None, n_rows: int) -> int:
    """Return the number of landmarks, or 0 for the exact method."""
    if n_landmarks is None:
        if n_rows > MAX_EXACT_ROWS:
            raise ValueError(
                f"An exact fit on {n_rows:,} rows needs {describe_square(n_rows)}, and the "
                f"limit is {MAX_EXACT_ROWS:,} rows. Set n_landmarks='auto' or an integer."
            )
        return 0
    if isinstance(n_landmarks, str):
        return AUTO_LANDMARKS if n_rows > AUTO_EXACT_ROWS else 0
    return n_landmarks if n_landmarks < n_rows else 0


def solve_eigenproblem(
    rows: KernelRows,
    basis: KernelRows,
    domains: Domains,
    sample: Sample,
    terms: Terms,
    n_components: int,
) -> Components:
    """Step 3. ``rows`` are the sample's under the kernel, and ``basis`` is they or landmarks."""
    labels = sample.labels if basis is rows else domains.labels
    label_columns = sparse.csr_array((len(domains.source), 0))
    if terms.label_weight and labels is not None:
        label_columns = labels.as_columns()
    if basis is rows:
        found = solve_exact(rows, sample, label_columns, terms, n_components)
    else:
        found = solve_on_landmarks(basis, domains, rows, sample, label_columns, terms, n_components)
    # Extreme values, of which a warning has told, leave the other components below rounding.
    if len(found.values) < n_components and not sample.has_extremes:
        warn(
            f"The data's rank under this kernel allows only {len(found.values)} components, below "
            f"n_components={n_components}. The other columns are zero."
        )
    return found


def build_projection(
    basis: KernelRows, found: Components, whiten: float, n_components: int
) -> tuple[KernelExpansion, Array]:
    """Step 4: give the map from rows to centred and scaled components, and the sample's."""
    centred = found.embedding - found.mean
    scaling = _component_scaling(centred, found.deviation, whiten, n_components)
    projection = basis.expand(found.weights @ scaling).less(found.mean @ scaling)
    return projection, centred @ scaling


def _component_scaling(centred: Array, deviation: Array, whiten: float, n_components: int) -> Array:
    """Build the matrix that fixes signs, whitens, and pads with zero columns."""
    found = len(deviation)
    size = np.abs(centred)
    # The largest entry is positive; the first one wins where symmetric data ties them.
    largest = np.argmax(size >= (1 - 1e-6) * size.max(axis=0), axis=0)
    signs = np.where(centred[largest, np.arange(found)] < 0, -1, 1)
    return np.eye(found, n_components) * (signs / deviation**whiten)[:, None]
