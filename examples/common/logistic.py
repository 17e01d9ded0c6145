"""What a practitioner would use with no adaptation."""

from typing import Any, Self

from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.sparsefuncs import mean_variance_axis


class ScaledLogisticRegression(ClassifierMixin, BaseEstimator):
    """Logistic regression with C = 10 / the rows' total variance, so that units do not matter."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        variances = mean_variance_axis(X, 0)[1] if sparse.issparse(X) else X.var(axis=0)
        model, C = LogisticRegression(max_iter=500), 10 / variances.sum()
        # scikit-learn 1.10 replaces C by its inverse, alpha.
        model.set_params(**{"alpha": 1 / C} if "alpha" in model.get_params() else {"C": C})
        self.model_ = model.fit(X, y, sample_weight=sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(X)

    def predict_proba(self, X: Any) -> Any:
        return self.model_.predict_proba(X)
