"""Ask any scikit-learn scorer about the real rows, under many possible truths."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from .._data.containers import take_rows
from .._typing import Array


class FixedPredictions(ClassifierMixin, BaseEstimator):
    """Stands for the model, whose answers for ``X`` are known, so that no draw asks it again."""

    def __init__(
        self, X: Any, probabilities: Array, classes_: Array, ask: Callable[[Any], Array]
    ) -> None:
        self.X, self.probabilities, self.classes_, self.ask = X, probabilities, classes_, ask

    def predict_proba(self, X: Any) -> Array:
        return self.probabilities if X is self.X else self.ask(X)

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def select(self, rows: Array) -> "FixedPredictions":
        return FixedPredictions(
            take_rows(self.X, rows), self.probabilities[rows], self.classes_, self.ask
        )


@dataclass
class UsersScore:
    """Gives NaN for a truth that lacks a class which the scorer needs, and keeps its error."""

    scorer: Any
    model: FixedPredictions
    error: ValueError | None = None

    def __call__(self, truth: Array) -> float:
        absent = np.setdiff1d(np.arange(len(self.model.classes_)), truth)
        try:
            return self._ask(self.model, truth)
        except ValueError as error:
            if not len(absent):
                raise
            self.error = error
        # A row of no weight shows the scorer each class that this truth lacks.
        rows = np.r_[: len(truth), 0 * absent]
        weights = 1.0 * (np.arange(len(rows)) < len(truth))
        with suppress(ValueError, TypeError):
            return self._ask(self.model.select(rows), np.r_[truth, absent], sample_weight=weights)
        return np.nan

    def _ask(self, model: FixedPredictions, truth: Array, **arguments: Any) -> float:
        with warnings.catch_warnings():
            # They would be about labels that the user never gave.
            warnings.simplefilter("ignore", UserWarning)
            return float(self.scorer(model, model.X, model.classes_[truth], **arguments))
