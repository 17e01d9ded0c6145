"""Each class's mean, and the spread about those means."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._data.labels import indicator
from ..._typing import Array


@dataclass(frozen=True)
class ClassMoments:
    """Counts as a column, means that are zero for absent classes, and the sum of squares."""

    counts: Array
    means: Array
    squares: Array

    @classmethod
    def of(cls, values: Array, codes: Array, n_classes: int) -> Self:
        counts = np.bincount(codes, minlength=n_classes)[:, None]
        means = indicator(codes, n_classes).T @ values / np.maximum(counts, 1)
        centred = values - means[codes]
        return cls(counts, means, centred.T @ centred)
