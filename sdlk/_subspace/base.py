"""What the kernel and the subspace estimators share: reading input at fit and transform."""

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .._data.arguments import read_domains
from .._data.domains import Domains
from .._data.fitted import forget_fit, remember_input
from .._stored import Stored
from .._typing import Input


class AdaptationTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, Stored, BaseEstimator
):
    """A transformer that is fitted on a source and a target."""

    __metadata_request__fit = {"X_target": True, "sample_domain": True, "y_target": True}  # noqa: RUF012

    _n_features_out: int

    def _read_domains(
        self,
        X: Input,
        y: Input,
        X_target: Input,
        sample_domain: Input,
        target_type: str | None,
        y_target: Input,
    ) -> Domains:
        forget_fit(self)
        domains = read_domains(X, y, X_target, sample_domain, y_target).with_labels(target_type)
        remember_input(self, domains)
        return domains

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_n_features_out")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
