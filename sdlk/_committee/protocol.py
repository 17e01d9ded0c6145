"""What a member of the committee is, for classes and for numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from .._typing import Array
from .task import Task

# Functions that are applied in turn to rows. For classes, the last gives probabilities. For
# numbers, it gives a pair: the means and the variances of the standardised outputs.
Steps = tuple[Callable[[Any], Any], ...]


class Assumption(StrEnum):
    """What a member takes to be true. The weights and the user's arguments refer to these."""

    DRIFT = "drift"
    OTHER_SHARES = "other shares"
    KERNEL = "kernel"


@dataclass(frozen=True)
class Vote:
    """A fitted member, what it predicts for the task's target rows, and its trust-region steps."""

    steps: Steps
    on_target: Any
    n_iter: int = 0


class Member(Protocol):
    @property
    def name(self) -> str:
        """The key of its fitted constants, and its name in the report."""

    @property
    def assumes(self) -> frozenset[Assumption]: ...

    def fit(self, task: Task) -> Vote | None:
        """Give None where the member cannot serve this task."""


@dataclass(frozen=True)
class LinearMap:
    matrix: Array

    def __call__(self, X: Array) -> Array:
        return X @ self.matrix


def run_steps(members: Iterable[Steps], X: Any) -> list[Any]:
    """Give each member's prediction. First steps that several have in common run once."""
    done: dict[tuple[int, ...], Any] = {(): X}
    results = []
    for steps in members:
        path: tuple[int, ...] = ()
        for step in steps:
            before, path = path, (*path, id(step))
            if path not in done:
                done[path] = step(done[before])
        results.append(done[path])
    return results
