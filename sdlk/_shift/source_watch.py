"""Notice a batch of source rows that is about to be treated as the target's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.matrices import column_moments, is_dask
from .._data.rows import Rows, spread_rows, stack
from .._data.warn import warn
from .._typing import Array, Matrix

_MAX_ROWS, _FEWEST_ROWS = 1000, 10
# The domains' means must be this many of a row's deviations apart for a batch to be told by them.
_SEPARATION = 1.0
# A batch is plainly the source's within this share of the way to the target, and at least this
# many standard errors from the target.
_NEAR_SOURCE, _STANDARD_ERRORS = 0.3, 4


@dataclass(frozen=True)
class SourceWatch:
    """``X @ direction - offset`` has a mean of 0 over source rows, and of 1 over target rows."""

    direction: Array
    offset: float
    deviation: float

    @classmethod
    def of(cls, source: Rows, target: Rows) -> Self | None:
        """Give None where the domains are too alike."""
        if min(len(source), len(target)) < _FEWEST_ROWS:
            return None
        domains = [_some_rows(rows) for rows in (source, target)]
        # The direction comes from one half of the rows, so that the other can measure it fairly.
        (mean, variances), (other, others) = (column_moments(rows[::2]) for rows in domains)
        pooled = variances + others
        direction = (other - mean) / np.where(pooled > 0, pooled, np.inf)
        ours, theirs = (rows[1::2] @ direction for rows in domains)
        gap, deviation = theirs.mean() - ours.mean(), np.sqrt((ours.var() + theirs.var()) / 2)
        if gap <= _SEPARATION * deviation:
            return None
        return cls(direction / gap, float(ours.mean() / gap), float(deviation / gap))

    def check(self, X: Matrix) -> None:
        if X.shape[0] < _FEWEST_ROWS or is_dask(X):
            return
        places = _some_rows(Rows(X)) @ self.direction - self.offset
        error = self.deviation / np.sqrt(len(places))
        if abs(places.mean()) < _NEAR_SOURCE and 1 - places.mean() > _STANDARD_ERRORS * error:
            warn(
                "These rows look like the source's, but are treated as the target's, which gives "
                "wrong answers. Pass sample_domain='source'. Wrappers such as GridSearchCV and "
                "CalibratedClassifierCV ask about held-out source rows: search with "
                "make_reverse_validation_scorer, and calibrate or stack a FrozenEstimator on "
                "labelled target rows."
            )


def _some_rows(rows: Rows) -> Matrix:
    return stack([rows.take(spread_rows(np.arange(len(rows)), _MAX_ROWS))])
