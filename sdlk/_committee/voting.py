"""What a member of the committee is, for classes and for numbers, and how it is asked to vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from .._data.jobs import run_jobs
from .._ops import Steps
from .assumptions import Assumption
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

    def fit(self, task: Task) -> Vote:
        """Raise `CannotServe` to tell the user why the member cannot vote."""


class CannotServe(Exception):
    """A member cannot work with this input. The message goes into the report."""


@dataclass(frozen=True)
class Poll:
    """The votes of the members that served, and why any other could not."""

    votes: dict[Member, Vote]
    skipped: dict[str, str]

    def joined(self, other: "Poll") -> "Poll":
        return Poll(self.votes | other.votes, self.skipped | other.skipped)


def is_allowed(member: Member, task: Task) -> bool:
    """An argument that states a fact binds every member."""
    return all(
        (assumption in member.assumes) == holds
        for assumption, holds in task.user_assumptions.items()
    )


def take_poll(
    members: Sequence[Member], task: Task, n_jobs: int | None = None, *, first_only: bool = False
) -> Poll:
    """Fit the members, or with ``first_only`` as many as it takes to get one vote."""
    jobs = [partial(_ask, member, task) for member in members]
    if first_only:
        answers: list[Vote | str] = []
        while not any(isinstance(answer, Vote) for answer in answers):
            answers.append(jobs[len(answers)]())
    else:
        verbose = task.settings.verbose
        answers = run_jobs(jobs, n_jobs, "Fitting the members", verbose, shares_memory=True)
    pairs = list(zip(members, answers, strict=False))
    return Poll(
        {member: answer for member, answer in pairs if isinstance(answer, Vote)},
        {member.name: answer for member, answer in pairs if isinstance(answer, str)},
    )


def _ask(member: Member, task: Task) -> Vote | str:
    if task.reads_more and Assumption.KERNEL in member.assumes:
        return "only the estimator can read some of the columns"
    try:
        return member.fit(task)
    except CannotServe as reason:
        return str(reason)
