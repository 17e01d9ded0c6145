"""What a member of the committee is, for classes and for numbers."""

from dataclasses import dataclass
from typing import Any, Protocol

from .assumptions import Assumption
from .steps import Steps
from .task import Task


@dataclass(frozen=True)
class Vote:
    """A fitted member, what it predicts for the task's target rows, and its trust-region steps."""

    steps: Steps
    on_target: Any
    n_iter: int = 0


class Member(Protocol):
    @property
    def name(self) -> str:
        """Its name in the report."""

    @property
    def assumes(self) -> frozenset[Assumption]: ...

    def fit(self, task: Task) -> Vote | None:
        """Give None where the member adds nothing, or raise `CannotServe` to tell the user why."""


class CannotServe(Exception):
    """A member cannot work with this input. The message goes into the report."""
