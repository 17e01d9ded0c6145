"""Score fixed probabilities against many possible truths.

A scikit-learn scorer spends a millisecond a call on checks, so the usual ones are computed here.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from ..._typing import Array

# Takes each row's true class, as its place among the classes.
Score = Callable[[Array], float]

_BY_CLASS = "precision", "recall", "f1"
_AVERAGES = "", "macro", "weighted"


def read_scoring(scoring: Any) -> dict[str, Any]:
    """Give each scorer, or its name, under the key that its result gets."""
    if isinstance(scoring, Mapping):
        return dict(scoring)
    if callable(scoring):
        return {"score": scoring}
    names = [scoring] if isinstance(scoring, str) else list(scoring or ())
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError("scoring must be scorers' names, a scorer, or a dict of either by name.")
    return {name: name for name in names}


def make_score(scorer: Any, probabilities: Array, weights: Array, classes: Array) -> Score:
    """Give a function of the truth, which is NaN where that leaves the score undefined."""
    name = scorer if isinstance(scorer, str) else ""
    measure, _, average = name.partition("_")
    answers = probabilities.argmax(axis=1)
    if name in ("roc_auc", *_BY_CLASS) and len(classes) != 2:
        other = "roc_auc_ovr" if name == "roc_auc" else f"{name}_macro"
        raise ValueError(f"{name!r} is for two classes. For these {len(classes)}, use {other!r}.")
    if name == "accuracy":
        return lambda truth: float(weights @ (truth == answers) / weights.sum())
    if name == "balanced_accuracy":
        return partial(_by_class, "recall", name, answers, weights, classes)
    if measure in _BY_CLASS and average in _AVERAGES:
        if not average and 1 not in classes.tolist():
            raise ValueError(
                f"{name!r} takes the class 1 as positive, but the classes are {classes.tolist()}. "
                f"Pass scoring={{{name!r}: make_scorer({name}_score, pos_label=...)}}."
            )
        return partial(_by_class, measure, average, answers, weights, classes)
    if name in ("roc_auc", "roc_auc_ovr"):
        ranks = [np.unique(column, return_inverse=True)[1] for column in probabilities.T]
        return partial(_mean_area, np.array(ranks), weights)
    return partial(_ask_scikit_learn, get_scorer(scorer), _Known(probabilities, classes), weights)


def _by_class(
    measure: str, average: str, answers: Array, weights: Array, classes: Array, truth: Array
) -> float:
    right = np.bincount(truth, weights * (truth == answers), len(classes))
    true, answered = (np.bincount(each, weights, len(classes)) for each in (truth, answers))
    totals = {"precision": answered, "recall": true, "f1": (true + answered) / 2}[measure]
    says: dict[str, Array] = {
        "macro": true + answered > 0,
        "weighted": true,
        "balanced_accuracy": true > 0,
    }
    scores = right / np.where(totals > 0, totals, np.inf)
    return float(np.average(scores, weights=says[average] if average else classes == 1))


def _mean_area(ranks: Array, weights: Array, truth: Array) -> float:
    """Give the mean of the classes' Mann-Whitney statistics, each against the rest."""
    areas = []
    # Both of two classes have the same area.
    for code in [1] if len(ranks) == 2 else range(len(ranks)):
        ours, others = (np.bincount(ranks[code], weights * (s == (truth == code))) for s in (1, 0))
        if pairs := ours.sum() * others.sum():
            areas.append(ours @ (np.cumsum(others) - others / 2) / pairs)
    return float(np.mean(areas)) if areas else np.nan


class _Known(ClassifierMixin, BaseEstimator):
    """Shows a scorer the probabilities that are known already."""

    def __init__(self, probabilities: Array, classes_: Array) -> None:
        self.probabilities, self.classes_ = probabilities, classes_

    def predict_proba(self, X: Any) -> Array:
        return self.probabilities

    def predict(self, X: Any) -> Array:
        return self.classes_[self.probabilities.argmax(axis=1)]


def _ask_scikit_learn(scorer: Any, model: _Known, weights: Array, truth: Array) -> float:
    arguments = {"sample_weight": weights} if np.ptp(weights) else {}
    return float(scorer(model, model.probabilities, model.classes_[truth], **arguments))
