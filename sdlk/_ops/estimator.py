"""The user's own fitted estimator, the one operator that is not plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.forks import call_fork_safely
from .._data.tables import Table
from .._typing import Array
from .base import Operator


@dataclass(frozen=True, eq=False)
class UsersEstimator(Operator):
    """Gets the rows as the user gave them. ``classes`` is None for a regressor."""

    estimator: Any
    classes: Array | None
    takes_table = True

    def __call__(self, rows: Table) -> Array:
        if self.classes is None:
            predictions = call_fork_safely(self.estimator.predict, rows.given)
            return np.asarray(predictions, float).reshape(rows.shape[0], -1)
        # A frozen estimator may know classes that y lacks.
        places = np.asarray(self.estimator.classes_)[:, None] == self.classes
        found = call_fork_safely(self.estimator.predict_proba, rows.given) @ places
        if places.any(axis=1).all():
            return found
        found += 1e-12
        return found / found.sum(axis=1, keepdims=True)
