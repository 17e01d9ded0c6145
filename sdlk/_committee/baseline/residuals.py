"""Give a regression's predictions the variance of its out-of-fold residuals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._typing import Array
from .model import Baseline


@dataclass(frozen=True)
class WithErrors:
    """Standardise predicted outputs, and add their variances."""

    y_mean: Array
    y_scale: Array
    variances: Array

    @classmethod
    def of(cls, baseline: Baseline) -> Self:
        y = baseline.training.labels.values
        varies = np.ptp(y, axis=0) > 0
        scale, variances = np.where(varies, y.std(axis=0), 1), varies.astype(float)
        if (held_out := baseline.held_out()) is not None:
            rows, predictions = held_out
            variances = np.average(
                ((predictions - rows.labels.values) / scale) ** 2, 0, rows.weights
            )
        return cls(y.mean(axis=0), scale, variances)

    def __call__(self, predictions: Array) -> tuple[Array, Array]:
        means = (predictions - self.y_mean) / self.y_scale
        return means, np.broadcast_to(self.variances, means.shape)
