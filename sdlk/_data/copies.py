"""Keep a copy of some rows without storing again those that are kept already."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._typing import Array, Matrix
from .rows import stack


@dataclass(frozen=True)
class SharedCopy:
    """Row i of the copy is row ``places[i]`` of the kept rows followed by ``others``."""

    others: Matrix
    places: Array

    @classmethod
    def of(cls, X: Matrix, rows: Array, kept_as: Array, n_kept: int) -> Self:
        """Copy X, whose ``rows`` are the rows ``kept_as`` among ``n_kept`` that are kept."""
        others, places = np.delete(np.arange(X.shape[0]), rows), np.empty(X.shape[0], np.int32)
        places[rows], places[others] = kept_as, n_kept + np.arange(len(others))
        return cls(X[others], places)

    def rebuild(self, kept: Matrix) -> Matrix:
        return stack([kept, self.others])[self.places]
