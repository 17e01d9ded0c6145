"""Score fixed probabilities against many drawn labels.

A scikit-learn scorer spends a millisecond a call on checks, so the usual ones are computed here.
"""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from .._data.containers import take_rows
from .._typing import Array, Input

# Takes each row's true class, as its place among the classes.
Score = Callable[[Array], float]

_BY_CLASS = "precision", "recall", "f1"
_QUICK = {"accuracy", "balanced_accuracy", "roc_auc", "roc_auc_ovr"}
_QUICK |= {name + average for name in _BY_CLASS for average in ("", "_macro", "_weighted")}


def read_scoring(scoring: Any) -> dict[str, Any]:
    """Return each scorer, or its name, under the key that its result gets."""
    if isinstance(scoring, Mapping):
        return dict(scoring)
    if callable(scoring):
        return {"score": scoring}
    names = [scoring] if isinstance(scoring, str) else list(scoring or ())
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError("scoring must be scorers' names, a scorer, or a dict of either by name.")
    return {name: name for name in names}


def is_quick(scorer: Any) -> bool:
    return isinstance(scorer, str) and scorer in _QUICK


def make_score(name: str, probabilities: Array, weights: Array, classes: Array) -> Score:
    """Return a quick scorer as a function of the labels, which is NaN where it is undefined."""
    measure, _, average = name.partition("_")
    predicted = probabilities.argmax(axis=1)
    if name in ("roc_auc", *_BY_CLASS) and len(classes) != 2:
        other = "roc_auc_ovr" if name == "roc_auc" else f"{name}_macro"
        raise ValueError(f"{name!r} is for two classes. For these {len(classes)}, use {other!r}.")
    if name == "accuracy":
        return lambda y_true: float(weights @ (y_true == predicted) / weights.sum())
    if name == "balanced_accuracy":
        return partial(_by_class, "recall", name, predicted, weights, classes)
    if measure in _BY_CLASS:
        if not average and 1 not in classes.tolist():
            raise ValueError(
                f"{name!r} takes the class 1 as positive, but the classes are {classes.tolist()}. "
                f"Pass scoring={{{name!r}: make_scorer({name}_score, pos_label=...)}}."
            )
        return partial(_by_class, measure, average, predicted, weights, classes)
    ranks = [np.unique(column, return_inverse=True)[1] for column in probabilities.T]
    return partial(_mean_area, np.array(ranks), weights)


def _by_class(
    measure: str, average: str, predicted: Array, weights: Array, classes: Array, y_true: Array
) -> float:
    right = np.bincount(y_true, weights * (y_true == predicted), len(classes))
    true, n_predicted = (np.bincount(each, weights, len(classes)) for each in (y_true, predicted))
    totals = {"precision": n_predicted, "recall": true, "f1": (true + n_predicted) / 2}[measure]
    class_weights: dict[str, Array] = {
        "macro": true + n_predicted > 0,
        "weighted": true,
        "balanced_accuracy": true > 0,
    }
    scores = right / np.where(totals > 0, totals, np.inf)
    return float(np.average(scores, weights=class_weights[average] if average else classes == 1))


def _mean_area(ranks: Array, weights: Array, y_true: Array) -> float:
    """Return the mean of the classes' Mann-Whitney statistics, each against the rest."""
    areas = []
    # Both of two classes have the same area.
    for code in [1] if len(ranks) == 2 else range(len(ranks)):
        ours, others = (np.bincount(ranks[code], weights * (s == (y_true == code))) for s in (1, 0))
        if pairs := ours.sum() * others.sum():
            areas.append(ours @ (np.cumsum(others) - others / 2) / pairs)
    return float(np.mean(areas)) if areas else np.nan


class FixedPredictions(ClassifierMixin, BaseEstimator):
    """Stands for the model, whose predictions for ``X`` are known, so no draw asks it again."""

    def __init__(
        self, X: Input, probabilities: Array, classes_: Array, ask: Callable[[Any], Array]
    ) -> None:
        self.X = X
        self.probabilities = probabilities
        self.classes_ = classes_
        self.ask = ask

    def predict_proba(self, X: Input) -> Array:
        return self.probabilities if X is self.X else self.ask(X)

    def predict(self, X: Input) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def select(self, rows: Array) -> "FixedPredictions":
        return FixedPredictions(
            take_rows(self.X, rows), self.probabilities[rows], self.classes_, self.ask
        )


@dataclass
class UsersScore:
    """Gives NaN for labels that lack a class which the scorer needs, and keeps its error."""

    scorer: Any
    model: FixedPredictions
    error: ValueError | None = None

    def __call__(self, y_true: Array) -> float:
        absent = np.setdiff1d(np.arange(len(self.model.classes_)), y_true)
        try:
            return self._ask(self.model, y_true)
        except ValueError as error:
            if not len(absent):
                raise
            self.error = error
        # A row of no weight shows the scorer each class that these labels lack.
        rows = np.r_[: len(y_true), 0 * absent]
        weights = 1.0 * (np.arange(len(rows)) < len(y_true))
        with suppress(ValueError, TypeError):
            return self._ask(self.model.select(rows), np.r_[y_true, absent], sample_weight=weights)
        return np.nan

    def _ask(self, model: FixedPredictions, y_true: Array, **arguments: Any) -> float:
        with warnings.catch_warnings():
            # They would be about labels that the user never gave.
            warnings.simplefilter("ignore", UserWarning)
            return float(self.scorer(model, model.X, model.classes_[y_true], **arguments))
