"""The novelty that format 3 stored: a row's distance to the source, against those around it."""

from dataclasses import dataclass
from typing import Any

from .._committee.steps import Steps, count_width, run_steps
from .._predictors.reports.novelty import log_doubt, neighbours, rank_among, smooth
from .._typing import Array


@dataclass(frozen=True)
class OutlierFactor:
    """``steps`` take target rows to features. ``rows`` has the source's, and then the target's."""

    steps: Steps
    rows: Array
    # Each source row's log squared distance to its neighbours.
    spacings: Array
    strangeness: Array
    reference: Array
    usual_doubt: float

    @property
    def width(self) -> int:
        return max(count_width([self.steps]), len(self.rows))

    def __call__(self, X: Any, probabilities: Array) -> Array:
        features = run_steps([self.steps], X)[0]
        distance, in_source = neighbours(features, self.rows[: len(self.spacings)], 5)
        spacing, in_both = neighbours(features, self.rows, 10)
        own = distance - (spacing + self.spacings[in_source].mean(axis=1)) / 2
        doubt = log_doubt(probabilities) - self.usual_doubt
        return rank_among(smooth(own, self.strangeness[in_both]) + doubt / 4, self.reference)
