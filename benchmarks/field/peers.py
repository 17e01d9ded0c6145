"""skada's methods, each ahead of a logistic regression and of boosting."""

from collections.abc import Callable
from typing import Any

import numpy as np
from common.logistic import ScaledLogisticRegression
from sklearn import config_context
from sklearn.utils import check_array

from .baselines import boosting
from .protocol import Case, quiet

# Each adapter's arguments beside skada's defaults, from the source's total variance and the most
# components that the task allows. Widths and costs follow the variance, as units differ.
ADAPTERS: dict[str, Callable[[float, int], dict[str, Any]]] = {
    "CORAL": lambda variance, rank: {},
    "SubspaceAlignment": lambda variance, rank: {"n_components": rank, "random_state": 0},
    "LinearOTMapping": lambda variance, rank: {},
    "OTMapping": lambda variance, rank: {},
    "GaussianReweight": lambda variance, rank: {},
    "DiscriminatorReweight": lambda variance, rank: {},
    "NearestNeighborReweight": lambda variance, rank: {"laplace_smoothing": True},
    "JCPOTLabelProp": lambda variance, rank: {"reg": 0.1 * variance},
    "OTLabelProp": lambda variance, rank: {"n_iter_max": 100_000},
    "KLIEPReweight": lambda variance, rank: {"gamma": 1 / variance, "random_state": 0},
    "MMDTarSReweight": lambda variance, rank: {"gamma": 1 / variance},
    "KMMReweight": lambda variance, rank: {"gamma": 1 / variance},
    "DensityReweight": lambda variance, rank: {},
}
MODELS = {"logistic": ScaledLogisticRegression, "boosting": boosting}
_COMPONENTS = 30


def predict_with_skada(case: Case, adapter: str, model: str) -> np.ndarray | None:
    """Give the target's probabilities, or None where the method fails."""
    task = case.load()
    classes, codes = np.unique(task.y_source, return_inverse=True)
    X = np.vstack([task.X_source, task.X_target])
    marks = np.repeat([1, -1], [len(codes), len(task.y_target)])
    # skada marks an unknown label by -1.
    y = np.r_[codes, np.full(len(task.y_target), -1)]
    rank = min(_COMPONENTS, X.shape[1], len(codes), len(task.y_target))
    arguments = ADAPTERS[adapter](task.X_source.var(axis=0).sum(), rank)
    # Importing skada turns metadata routing on.
    with config_context(), quiet():
        import skada

        try:
            step = getattr(skada, f"{adapter}Adapter")(**arguments)
            X, y, weights = _unpack(step.fit_transform(X, y, sample_domain=marks), y)
            rows = y >= 0
            weights = None if weights is None else weights[rows] / weights[rows].mean()
            fitted = MODELS[model]().fit(check_array(X)[rows], y[rows], sample_weight=weights)
        except Exception:  # A peer may fail in any way, and that is a result.
            return None
    probabilities = np.zeros((len(task.y_target), len(classes)))
    # Boosting gives two columns even where an adapter has left it one class.
    found = fitted.predict_proba(X[marks < 0])[:, : len(fitted.classes_)]
    probabilities[:, fitted.classes_] = found
    return probabilities


def _unpack(result: Any, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Give rows, labels and weights. An adapter returns only those that it changes."""
    if not isinstance(result, tuple):
        return result, y, None
    return result[0], result[1] if len(result) == 3 else y, result[-1].get("sample_weight")
