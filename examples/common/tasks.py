"""The benchmark tasks, and the scoring of models on them."""

from dataclasses import dataclass, replace
from itertools import permutations
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import normalize

from sdlk.datasets import fetch_mnist_usps, fetch_office_caltech, fetch_reuters

from .report import Score

OFFICE_CALTECH_DOMAINS = {"A": "amazon", "C": "caltech", "D": "dslr", "W": "webcam"}
OFFICE_CALTECH = ["-".join(pair) for pair in permutations(OFFICE_CALTECH_DOMAINS, 2)]
DIGITS = ["mnist-usps", "usps-mnist"]
REUTERS = ["orgs-people", "orgs-places", "people-places"]

# Pipelines, by the block of the table and the name of the method.
Models = dict[tuple[str, str], Any]


@dataclass(frozen=True)
class Task:
    """One draw of a task. ``y_target`` is for scoring alone."""

    name: str
    X_source: Any
    y_source: np.ndarray
    X_target: Any
    y_target: np.ndarray
    repeat: int = 0

    def with_source(self, rows: np.ndarray) -> "Task":
        return replace(self, X_source=self.X_source[rows], y_source=self.y_source[rows])

    def with_target(self, rows: np.ndarray) -> "Task":
        return replace(self, X_target=self.X_target[rows], y_target=self.y_target[rows])

    def with_unit_rows(self) -> "Task":
        return replace(self, X_source=normalize(self.X_source), X_target=normalize(self.X_target))


def load_task(name: str) -> Task:
    if name in REUTERS:
        return Task(name, *fetch_reuters(name))
    source, target = name.split("-")
    if name in DIGITS:
        return Task(name, *fetch_mnist_usps(source), *fetch_mnist_usps(target))
    source, target = OFFICE_CALTECH_DOMAINS[source], OFFICE_CALTECH_DOMAINS[target]
    return Task(name, *fetch_office_caltech(source), *fetch_office_caltech(target))


def draw_per_class(y: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    classes = (np.flatnonzero(y == label) for label in np.unique(y))
    return np.concatenate([rng.choice(rows, count, replace=False) for rows in classes])


def score_models(task: Task, models: Models) -> list[Score]:
    """Fit each pipeline without the target's labels, and then score it on them."""
    scores = []
    # The SDLK methods of one job can share the kernel that the first of them learns.
    with TemporaryDirectory() as cache:
        for (block, method), model in models.items():
            model = clone(model)
            model.set_params(
                **{key: cache for key in model.get_params() if key.endswith("__memory")}
            )
            model.fit(task.X_source, task.y_source, X_target=task.X_target)
            accuracy = 100 * model.score(task.X_target, task.y_target)
            where = {"block": block, "method": method, "task": task.name, "repeat": task.repeat}
            scores.append({**where, "accuracy": accuracy})
    return scores
