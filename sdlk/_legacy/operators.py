"""Operators that only the models of formats 2 and 3 hold. A new fit makes none of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._ops import Encode, Ensemble, Operator, Steps, run_steps, warn
from .._ops.encode import distinct_values
from .._ops.novelty import log_doubt, neighbours, rank_among, smooth
from .._typing import Array, Matrix


@dataclass(frozen=True, eq=False)
class FillingEncode(Operator):
    """Encodes rows, and fills their missing values. With no ``medians`` it refuses those."""

    encode: Encode
    medians: Array | None

    def __call__(self, X: Any, name: str) -> Matrix:
        X = self.encode(X, name)
        if not (isinstance(X, np.ndarray) and np.isnan(X).any()):
            return X
        if self.medians is None:
            raise ValueError(f"{name} contains NaN.")
        return np.where(np.isnan(X), self.medians, X)


@dataclass(frozen=True, eq=False)
class ExactWords(Operator):
    """Gives each word's row of ``table``, and a new word the last. Letter case counts."""

    words: dict[str, int]
    table: Array

    def __call__(self, column: Any, name: str) -> Array:
        values, places = distinct_values(column)
        return self.table[[self.words.get(_as_word(value), -1) for value in values]][places]


def _as_word(value: Any) -> str:
    """A missing value is "". A number reads alike as 1, 1.0, "1" or True."""
    if value is None:
        return ""
    if isinstance(value, str):
        return {"true": "1", "false": "0"}.get(value.strip().lower(), value.strip())
    try:
        return f"{float(value):.15g}"
    except (TypeError, ValueError):
        return str(value)


@dataclass(frozen=True, eq=False)
class SourceAsTarget(Operator):
    """Stands for the source's model, which a predictor did not keep."""

    model: Ensemble

    @property
    def width(self) -> int:
        return self.model.width

    def __call__(self, X: Any) -> Array:
        warn(
            "This model was fitted by sdlk 0.2, which treats source rows as the target's. "
            "Fit it again to give them the source's treatment."
        )
        return self.model(X)


@dataclass(frozen=True, eq=False)
class OutlierFactor(Operator):
    """Ranks a row by its distance to the source, against that of the rows around it.

    ``steps`` take target rows to features. ``rows`` has the source's, and then the target's.
    """

    steps: Steps
    rows: Array
    # Each source row's log squared distance to its neighbours.
    spacings: Array
    strangeness: Array
    reference: Array
    usual_doubt: float

    @property
    def width(self) -> int:
        return max(len(self.rows), *(getattr(step, "width", 1) for step in self.steps))

    def __call__(self, X: Any, probabilities: Array) -> Array:
        features = run_steps([self.steps], X)[0]
        distance, in_source = neighbours(features, self.rows[: len(self.spacings)], 5)
        spacing, in_both = neighbours(features, self.rows, 10)
        own = distance - (spacing + self.spacings[in_source].mean(axis=1)) / 2
        doubt = log_doubt(probabilities) - self.usual_doubt
        scores = smooth(own, self.strangeness[in_both], 2 / 3) + doubt / 4
        return rank_among(scores, self.reference)
