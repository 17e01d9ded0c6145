"""The wrapper that fits an unsupervised step on both domains."""

from typing import Any, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._data.arguments import read_domains
from .._data.containers import join_rows
from .._data.matrices import check_container
from .._stored import Stored
from .._typing import Array, Input


class Pooled(MetaEstimatorMixin, TransformerMixin, Stored, BaseEstimator):
    """Fit an unsupervised transformer on the rows of both domains together.

    An adaptation pipeline fits ordinary steps on the source alone, so a vectoriser or an encoder
    drops the words and categories that only the target has. ``Pooled(step)`` keeps them.

    Parameters
    ----------
    transformer : transformer
        A clone of it is fitted, with no labels.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.

    See Also
    --------
    make_adaptation_pipeline : Passes the target to this step.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sdlk import Pooled
    >>> step = Pooled(TfidfVectorizer()).fit(["good film"], X_target=["good book"])
    >>> step.get_feature_names_out().tolist()
    ['book', 'film', 'good']
    """

    __metadata_request__fit = {"X_target": True}  # noqa: RUF012

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Input, y: Input = None, *, X_target: Input = None) -> Self:
        """Fit on the rows of ``X`` and then those of ``X_target``. ``y`` is not read."""
        target = read_domains(X, X_target=X_target, read=check_container).target
        rows = join_rows([X, target.matrix]) if target.index is None else X
        self.transformer_ = clone(self.transformer).fit(rows)
        return self

    def transform(self, X: Input) -> Any:
        """Transform rows of any domain."""
        check_is_fitted(self)
        return self.transformer_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the transformer's names for its output."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)

    @property
    def n_features_in_(self) -> int:
        """The transformer's number of input features."""
        return self.transformer_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the transformer's input features, if it was given any."""
        return self.transformer_.feature_names_in_

    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the container of the output, here and in the transformer."""
        for each in (self.transformer, getattr(self, "transformer_", None)):
            if hasattr(each, "set_output"):
                each.set_output(transform=transform)  # type: ignore[union-attr]
        return super().set_output(transform=transform)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.transformer)
        tags.input_tags = inner.input_tags
        tags.transformer_tags = inner.transformer_tags
        return tags
