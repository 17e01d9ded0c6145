"""What the kernel and the subspace estimators share: reading input at fit and transform."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._columns import check_columns, remember_columns
from ._domains import Domains, read_domains
from ._rows import map_rows
from ._stored import StoredEstimator
from ._typing import Array, Matrix
from ._validation import align_columns, column_labels, read_matrix


class AdaptationTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredEstimator):
    """A transformer that is fitted on a source and a target."""

    __metadata_request__fit = {"X_target": True, "sample_domain": True}  # noqa: RUF012

    _n_features_out: int

    def _read_domains(
        self, X: Any, y: Any, X_target: Any, sample_domain: Any, target_type: str | None
    ) -> Domains:
        # A fit that fails must not leave the last one's model under the new feature names.
        self.__dict__.pop("_n_features_out", None)
        domains = read_domains(X, y, X_target, sample_domain, target_type)
        self._remember_features(X, domains)
        return domains

    def _remember_features(self, X: Any, domains: Domains) -> None:
        remember_columns(self, column_labels(X), domains.X.shape[1])

    def _read_rows(self, X: Any, name: str = "X") -> Matrix:
        check_is_fitted(self)
        X = align_columns(X, self._columns, name)
        matrix = read_matrix(X, name)
        check_columns(self, column_labels(X), matrix.shape[1], name)
        return matrix

    def _map(self, function: Callable[[Matrix], Array], X: Matrix, width: int) -> Matrix:
        n_columns = self._n_features_out
        return map_rows(function, X, n_columns=n_columns, width=width, dtype=output_dtype(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_n_features_out")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def output_dtype(X: Matrix) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64
