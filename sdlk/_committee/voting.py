"""Ask the members for their votes."""

from collections.abc import Iterable, Sequence
from functools import partial

from .._blocks.jobs import run_jobs
from .protocol import Member, Steps, Vote
from .task import Task


def collect_votes(
    members: Sequence[Member], task: Task, n_jobs: int | None = None
) -> dict[Member, Vote]:
    """Fit the members, and give the votes of those that can serve the task."""
    jobs = [partial(member.fit, task) for member in members]
    votes = run_jobs(jobs, n_jobs, "Fitting the members", task.settings.verbose, shares_memory=True)
    return {member: vote for member, vote in zip(members, votes, strict=True) if vote is not None}


def count_width(members: Iterable[Steps]) -> int:
    """Count the most numbers that a step makes of one row, which sets the size of a block."""
    return max(getattr(step, "width", 1) for steps in members for step in steps)
