"""What an estimator's arguments say of how its source is learned from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from .._data.limits import BASELINE_ROWS
from .._kernel.settings import KernelSettings
from .assumptions import Assumption
from .baseline.model import Baseline, Learner, choose_learners
from .baseline.training import TrainingSet


@dataclass(frozen=True)
class Recipe:
    # Chooses the baseline's parts for a training set.
    learners: Callable[[TrainingSet], tuple[Learner, ...]]
    is_users: bool
    settings: KernelSettings
    user_assumptions: Mapping[Assumption, bool]
    max_rows: int = BASELINE_ROWS
    column_roles: Any = None

    @classmethod
    def of(
        cls,
        estimator: Any,
        settings: KernelSettings,
        stated: Mapping[Assumption, bool],
        column_roles: Any,
    ) -> Self:
        learners = partial(choose_learners, estimator=estimator, settings=settings)
        return cls(learners, estimator is not None, settings, stated, column_roles=column_roles)

    def learn(self, training: TrainingSet) -> Baseline:
        return Baseline.learn(training, self.learners(training), self.is_users)
