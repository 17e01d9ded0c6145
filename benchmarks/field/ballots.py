"""Fit sdlk's predictors, and keep their members' votes, so that any constants can weigh them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from common.tasks import Task
from sklearn.base import is_classifier

import sdlk
from sdlk._data.fitted import read_rows
from sdlk._data.labels import BY_VALUE
from sdlk._ensemble.ensemble import AdaptiveEnsemble, unadapted_model
from sdlk._ensemble.settings import Assumption
from sdlk._ensemble.source import fit_source, read_tables
from sdlk._ensemble.task import read_task
from sdlk._ensemble.weights import Constants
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
        found = self.evidence.pool(constants)(self.votes)
        if self.mixing is None:
            return found
        weights, unadapted = self.mixing
        return unadapted + weights[:, None] * (found - unadapted)

    def unadapted(self) -> "Ballot":
        return self.keep([place == 0 for place in range(len(self.votes))])

    def without_kernels(self) -> "Ballot":
        return self.keep([Assumption.KERNEL not in each for each in self.evidence.assumptions])

    def keep(self, is_kept: Sequence[bool]) -> "Ballot":
        """Give the classifier's ballot with only some members."""
        old = self.evidence
        evidence = replace(
            old,
            assumptions=tuple(compress(old.assumptions, is_kept)),
            likelihoods=None if old.likelihoods is None else old.likelihoods[is_kept],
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
    targets = {place: task.X_target for place, task in enumerate(tasks)}
    labels = {i: reveal(tasks[i].y_target, rows) for i, rows in enumerate(revealed) if len(rows)}
    ballots = []
    with quiet():
        settings = model._read_settings(None)
        first = tasks[0]
        domains = model._read_domains(
            first.X_source, first.y_source, targets, None, labels or None, None
        )
        target_type = BY_VALUE if is_classifier(model) else "continuous"
        domains, source = fit_source(*read_tables(domains, target_type, settings), settings)
        for site in domains.each_target():
            ensemble = AdaptiveEnsemble(fits_all=True).fit(read_task(site, source))
            rows = site.target.take(slice(None))
            mixing = None
            if ensemble.task_.unshifted_share:
                mixing = ensemble.domain_classifier_(rows), unadapted_model(source.baseline)(rows)
            votes = run_steps(ensemble.member_steps(), rows)
            ballots.append(Ballot(ensemble.evidence_, votes, mixing))
    return ballots


def collect_teachers_ballot(case: Case) -> Ballot | None:
    """Give the ballot of the ensemble that teaches a projection, or None for a mixed target."""
    task = case.load()
    ensemble = AdaptiveEnsemble(fits_all=True)
    with quiet(), mock.patch("sdlk._subspace.teacher.AdaptiveEnsemble", lambda: ensemble):
        kernel = sdlk.PDQKKernel(n_rounds=0).fit(
            task.X_source, task.y_source, X_target=task.X_target
        )
    if ensemble.task_.unshifted_share:
        return None
    votes = run_steps(ensemble.member_steps(), read_rows(kernel, task.X_target))
    return Ballot(ensemble.evidence_, votes)


def code_version() -> str:
    """Hash sdlk's code without its constants, on which no ballot depends."""
    paths = sorted(Path(sdlk.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
