"""Fit sdlk's predictors, and record their members' predictions, for any constants to weigh."""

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
class Recording:
    """What the weights depend on, and each member's predictions for all of a target's rows."""

    evidence: Any
    predictions: list[Any]
    # In a mixed target, each row's weight on the ensemble, and the source's model's predictions.
    mixing: tuple[np.ndarray, np.ndarray] | None = None

    def predict(self, constants: Constants) -> np.ndarray:
        """Give what the predictor would, had it these constants."""
        found = self.evidence.pool(constants)(self.predictions)
        if self.mixing is None:
            return found
        weights, unadapted = self.mixing
        return unadapted + weights[:, None] * (found - unadapted)

    def unadapted(self) -> "Recording":
        return self.keep([place == 0 for place in range(len(self.predictions))])

    def without_kernels(self) -> "Recording":
        return self.keep([Assumption.KERNEL not in each for each in self.evidence.assumptions])

    def keep(self, is_kept: Sequence[bool]) -> "Recording":
        """Give the classifier's recording with only some members."""
        old = self.evidence
        evidence = replace(
            old,
            assumptions=tuple(compress(old.assumptions, is_kept)),
            likelihoods=None if old.likelihoods is None else old.likelihoods[is_kept],
        )
        return Recording(evidence, list(compress(self.predictions, is_kept)), self.mixing)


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


def collect_recordings(*cases: Case) -> list[Recording]:
    tasks = [case.load() for case in cases]
    revealed = [case.revealed(task) for case, task in zip(cases, tasks, strict=True)]
    return fit_recordings(tasks, revealed, cases[0].kind)


def fit_recordings(
    tasks: Sequence[Task], revealed: Sequence[np.ndarray], kind: str
) -> list[Recording]:
    model = sdlk.SDLKClassifier() if kind == "classes" else sdlk.SDLKRegressor()
    targets = {place: task.X_target for place, task in enumerate(tasks)}
    labels = {i: reveal(tasks[i].y_target, rows) for i, rows in enumerate(revealed) if len(rows)}
    recordings = []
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
            predictions = run_steps(ensemble.member_steps(), rows)
            recordings.append(Recording(ensemble.evidence_, predictions, mixing))
    return recordings


def collect_teachers_recording(case: Case) -> Recording | None:
    """Give the recording of the ensemble that teaches a projection, or None for a mixed target."""
    task = case.load()
    ensemble = AdaptiveEnsemble(fits_all=True)
    with quiet(), mock.patch("sdlk._subspace.teacher.AdaptiveEnsemble", lambda: ensemble):
        kernel = sdlk.PDQKKernel(n_rounds=0).fit(
            task.X_source, task.y_source, X_target=task.X_target
        )
    if ensemble.task_.unshifted_share:
        return None
    predictions = run_steps(ensemble.member_steps(), read_rows(kernel, task.X_target))
    return Recording(ensemble.evidence_, predictions)


def code_version() -> str:
    """Hash sdlk's code without its constants, on which no recording depends."""
    paths = sorted(Path(sdlk.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
