"""Models of the labelled rows alone, which adapt to nothing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from .._data.labels import count_priors, indicator
from .._data.matrices import column_moments
from .._data.rows import spread_rows
from .._ops import SoftmaxLinear
from .._typing import Array, Matrix

# On rows of unit total variance.
_LOGISTIC_C = 10.0
_FEW_CLASSES = 10
_PENALTIES = np.logspace(-3, 2, 6)
_SHARPNESSES = 2 ** np.arange(0, 5.1, 0.5)
_SCORED_NUMBERS = 50_000


def fit_logistic(
    X: Matrix, codes: Array, n_classes: int, row_weights: Array | None = None, tol: float = 1e-3
) -> SoftmaxLinear:
    """Fit a logistic regression that the rows' units and offset do not change."""
    present = np.unique(codes)
    weights = np.zeros((X.shape[1], n_classes))
    intercepts = np.full(n_classes, -np.inf)
    if len(present) == 1 or not X.shape[1]:
        intercepts[present] = np.log(count_priors(codes, n_classes, row_weights)[present])
        return SoftmaxLinear(weights, intercepts)
    mean, variances = column_moments(X)
    scale = np.sqrt(variances.sum()) or 1.0
    centre = np.zeros_like(mean) if sparse.issparse(X) else mean
    # With many classes, each one's gradient is small, and the penalty leaves all scores flat.
    crowding = max(len(present) / _FEW_CLASSES, 1)
    sharpness = 1 + np.log(crowding) / np.log(_FEW_CLASSES)
    model = LogisticRegression(solver="newton-cg", tol=tol / crowding)
    # scikit-learn 1.10 replaces C by its inverse, alpha.
    has_alpha = "alpha" in model.get_params()
    model.set_params(**{"alpha": 1 / _LOGISTIC_C} if has_alpha else {"C": _LOGISTIC_C})
    rows = (X if sparse.issparse(X) else X - centre) / scale
    if 2 * len(present) > len(codes):
        # scikit-learn would warn that so many classes may be a regression target. Each row twice,
        # at half its weight, is the same problem.
        twice = np.tile(np.arange(len(codes)), 2)
        halves = np.full(len(twice), 0.5) if row_weights is None else row_weights[twice] / 2
        rows = rows[twice]
        codes = codes[twice]
        row_weights = halves
    model.fit(rows, codes, row_weights)
    # With two classes, the first one's scores are zero.
    intercepts[present] = 0
    fitted = present[-len(model.coef_) :]
    weights[:, fitted] = model.coef_.T / scale
    intercepts[fitted] = model.intercept_ - centre @ weights[:, fitted]
    return SoftmaxLinear(sharpness * weights, sharpness * intercepts)


@dataclass(frozen=True)
class LeaveOneOutRidge:
    """Ridge regressions on the same features, which are kept along their principal axes."""

    mean: Array
    axes: Array
    values: Array
    rotated: Array

    @classmethod
    def of(cls, features: Array) -> Self:
        centred = features - (mean := features.mean(axis=0))
        values, axes = np.linalg.eigh(centred.T @ centred)
        return cls(mean, axes, np.maximum(values, 0), centred @ axes)

    def fit(self, y: Array) -> tuple[Array, float, Array]:
        """Return the slopes, the intercept and the held-out predictions, under the best penalty."""
        inverses = 1 / (self.values[:, None] + np.logspace(-6, 3, 10))
        centred = y - y.mean()
        weights = (centred @ self.rotated)[:, None] * inverses
        leverages = self.rotated**2 @ inverses + 1 / len(y)
        errors = (centred[:, None] - self.rotated @ weights) / np.maximum(1 - leverages, 1e-12)
        best = np.sum(errors**2, axis=0).argmin()
        slopes = self.axes @ weights[:, best]
        return slopes, float(y.mean() - self.mean @ slopes), y - errors[:, best]


def ridge_log_loss(features: Array, codes: Array, n_classes: int) -> float:
    """Return the least leave-one-out log loss of a ridge regression on the one-hot labels."""
    ridge = LeaveOneOutRidge.of(features)
    priors = count_priors(codes, n_classes)
    values = ridge.values
    rotated = ridge.rotated
    moments = (indicator(codes, n_classes).T @ rotated).T
    rows = spread_rows(np.arange(len(codes)), max(_SCORED_NUMBERS // n_classes, 200))
    rotated = rotated[rows]
    truth = np.eye(n_classes)[codes[rows]]
    losses = []
    for penalty in _PENALTIES * (values.sum() / len(codes) or 1):
        weights = moments / (values + penalty)[:, None]
        leverage = rotated**2 @ (1 / (values + penalty)) + 1 / len(codes)
        errors = (truth - rotated @ weights - priors) / np.maximum(1 - leverage, 1e-12)[:, None]
        held_out = truth - errors
        held_out -= held_out.max(axis=1, keepdims=True)
        right = np.vdot(truth, held_out) / len(rows)
        for sharpness in _SHARPNESSES:
            loss = np.log(np.exp(sharpness * held_out).sum(axis=1)).mean() - sharpness * right
            losses.append(loss)
    return float(min(losses))
