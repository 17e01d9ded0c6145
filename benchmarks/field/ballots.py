"""Fit sdlk's predictors, and keep their members' votes, so that any constants can weigh them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from common.tasks import Task

import sdlk
from sdlk._committee.assumptions import Assumption
from sdlk._committee.class_committee import fit_class_committee
from sdlk._committee.origin import without_old_rows
from sdlk._committee.regression_committee import fit_number_committee
from sdlk._committee.weights import Constants
from sdlk._data.fitted import read_rows
from sdlk._ops import run_steps

from .protocol import FEW_SOURCE_ROWS, FROM_THE_SOURCE, Case, quiet, reveal


@dataclass(frozen=True)
class Ballot:
    """What the weights depend on, and each member's predictions for all of a target's rows."""

    evidence: Any
    votes: list[Any]
    # In a mixed target, each row's weight on the committee, and the source's model's answers.
    mixing: tuple[np.ndarray, np.ndarray] | None = None

    def predict(self, constants: Constants) -> np.ndarray:
        """Give what the predictor would, had it these constants."""
        found = self.evidence.weigh(constants)(self.votes)
        if self.mixing is None:
            return found
        weights, unadapted = self.mixing
        return unadapted + weights[:, None] * (found - unadapted)

    def unadapted(self) -> "Ballot":
        return self.keep([place == 0 for place in range(len(self.votes))])

    def without_kernels(self) -> "Ballot":
        return self.keep([Assumption.KERNEL not in each.assumes for each in self.evidence.members])

    def keep(self, is_kept: Sequence[bool]) -> "Ballot":
        """Give the classifier's ballot with only some members."""
        old = self.evidence
        evidence = replace(
            old,
            members=tuple(compress(old.members, is_kept)),
            likelihoods=old.likelihoods[is_kept],
        )
        return Ballot(evidence, list(compress(self.votes, is_kept)), self.mixing)


def by_source(cases: Sequence[Case]) -> list[tuple[Case, ...]]:
    """Group the cases that have the same source, so that one fit serves them all."""
    groups = defaultdict(list)
    for case in cases:
        if case.group == "paper" or case.condition in FEW_SOURCE_ROWS:
            groups[case].append(case)
        else:
            is_split = case.condition in FROM_THE_SOURCE
            groups[case.set, case.prepare, case.source, is_split].append(case)
    return [tuple(group) for group in groups.values()]


def collect_ballots(*cases: Case) -> list[Ballot]:
    tasks = [case.load() for case in cases]
    revealed = [case.revealed(task) for case, task in zip(cases, tasks, strict=True)]
    return fit_ballots(tasks, revealed, cases[0].kind)


def fit_ballots(tasks: Sequence[Task], revealed: Sequence[np.ndarray], kind: str) -> list[Ballot]:
    model = sdlk.SDLKClassifier() if kind == "classes" else sdlk.SDLKRegressor()
    fit_committee = (
        partial(fit_class_committee, n_jobs=None, fits_all=True)
        if kind == "classes"
        else fit_number_committee
    )
    targets = {place: task.X_target for place, task in enumerate(tasks)}
    labels = {i: reveal(tasks[i].y_target, rows) for i, rows in enumerate(revealed) if len(rows)}
    arguments, ballots = (tasks[0].X_source, tasks[0].y_source, targets, None, labels or None), []
    with quiet():
        data, source = model._learn_source(arguments, None)
        for site in data.each_site(source):
            fit, rows, mixing = fit_committee(site.task), site.target.take(slice(None)), None
            votes = run_steps(fit.committee.members.values(), rows)
            if site.old_share:
                mixing = site.origin(rows), type(fit.committee).of(source.baseline).model(rows)
            ballots.append(Ballot(fit.evidence, votes, mixing))
    return ballots


def collect_teachers_ballot(case: Case) -> Ballot | None:
    """Give the ballot of the committee that teaches a projection, or None for a mixed target."""
    task, fits, old_shares = case.load(), [], []

    def fit_committee(*arguments: Any) -> Any:
        fits.append(fit_class_committee(*arguments, fits_all=True))
        return fits[-1]

    def split_target(*arguments: Any) -> Any:
        *found, old_share = without_old_rows(*arguments)
        old_shares.append(old_share)
        return *found, old_share

    spies = {"fit_class_committee": fit_committee, "without_old_rows": split_target}
    with quiet(), mock.patch.multiple("sdlk._transformers.teacher", **spies):
        kernel = sdlk.PDQKKernel(n_rounds=0).fit(
            task.X_source, task.y_source, X_target=task.X_target
        )
    if old_shares[0]:
        return None
    votes = run_steps(fits[0].committee.members.values(), read_rows(kernel, task.X_target))
    return Ballot(fits[0].evidence, votes)


def code_version() -> str:
    """Hash sdlk's code without its constants, on which no ballot depends."""
    paths = sorted(Path(sdlk.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
