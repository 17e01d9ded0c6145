"""A fitted model's answers for its own target, which a large target gets on demand."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import joblib
import numpy as np

from .._typing import Array
from .limits import PREDICTED_ROWS
from .rows import Rows
from .tables import as_table

_CHECKED_ROWS = 100


class TargetPredictionsMixin:
    """Gives a model ``label_distributions_`` and ``transduction_``."""

    classes_: Array
    _predict_target: Callable[[], Array] | None = None

    @cached_property
    def label_distributions_(self) -> Array:
        """The target rows' class scores."""
        if self._predict_target is None:
            raise AttributeError(
                f"This {type(self).__name__} has no answers for a target. Past {PREDICTED_ROWS:,} "
                "rows they are computed when first read, and a copy made before that has none."
            )
        return self._predict_target()

    @cached_property
    def transduction_(self) -> Array:
        """Each target row's likeliest class."""
        scores = self.label_distributions_
        return self.classes_[scores.argmax(axis=1)]

    def _keep_target_predictions(self, predict: Callable[[], Array], target: Rows) -> None:
        if len(target) > PREDICTED_ROWS:
            self._predict_target = partial(_unless_changed, predict, target, _digest(target))
        else:
            self.label_distributions_ = predict()
            self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]

    def __getstate__(self) -> dict[str, Any]:
        # The function refers to the whole target.
        state: Any = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_predict_target"}


def _digest(target: Rows) -> str:
    return joblib.hash(as_table(target.take(np.arange(_CHECKED_ROWS))).numbers)


def _unless_changed(predict: Callable[[], Array], target: Rows, digest: str) -> Array:
    if _digest(target) != digest:
        raise ValueError("The target's rows have changed since the fit. Predict on them instead.")
    return predict()
