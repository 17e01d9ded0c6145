"""The field sets' tasks, and the conditions that they are run under.

A folder holds tasks.csv, with the columns set, kind ("classes" or "regression"), prepare, source,
target and group ("table" or "measurement"). For each set it holds <set>.npz, with the arrays
X_<domain> and y_<domain>.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
from common.tasks import Task
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

PREPARATIONS = {
    "standard": lambda: make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    "unit": Normalizer,
    "none": FunctionTransformer,
}
CONDITIONS = {
    "classes": (
        *("found", "thinned", "unshifted", "shares", "selected", "mild", "few labels"),
        *("drifted", "scarce", "single", "partial", "one class"),
    ),
    "regression": ("found", "found, lower", "unshifted", "lower", "mild"),
}
# These split the source of a set's first task in two, and take one half as the target.
FROM_THE_SOURCE = ("unshifted", "shares", "selected", "lower", "mild", "drifted")
# These are run on a set's first task alone.
_FIRST_TASK_ONLY = (*FROM_THE_SOURCE, "few labels", "scarce")
_LABELS_A_CLASS = 3
# These keep so many source rows of each class.
FEW_SOURCE_ROWS = {"scarce": 2, "single": 1}
# Under "single", a set's first two tasks keep so many target rows of each class.
_SINGLE_TARGET_ROWS = 1, 10
# The deviation of a drifted column's log gain. That of its offset is the column's own.
_DRIFT_IN_GAIN = 0.3
_COLUMNS = ["set", "kind", "prepare", "source", "target", "group"]


@dataclass(frozen=True)
class Case:
    """A task under a condition. Its rows are read when they are needed."""

    path: Path
    checksum: str
    set: str
    kind: str
    prepare: str
    source: str
    target: str
    group: str
    # Counts a set's tasks from 0.
    number: int
    condition: str = "found"

    @property
    def name(self) -> str:
        return f"{self.source} -> {self.target}"

    def under(self, condition: str) -> "Case":
        return replace(self, condition=condition)

    def revealed(self, task: Task) -> np.ndarray:
        """Give the target rows whose labels a fit may see, and which are never scored."""
        count = _LABELS_A_CLASS if self.condition == "few labels" else 0
        return first_of_each_class(task.y_target, count)

    def load(self) -> Task:
        task = self.unprepared()
        step = PREPARATIONS[self.prepare]().fit(task.X_source)
        source, target = step.transform(task.X_source), step.transform(task.X_target)
        if self.condition == "drifted":
            gains, offsets = np.random.default_rng(0).normal(size=(2, source.shape[1]))
            mean, deviation = source.mean(axis=0), source.std(axis=0)
            target = mean + (target - mean) * np.exp(_DRIFT_IN_GAIN * gains) + deviation * offsets
        task = replace(task, X_source=source, X_target=target)
        if self.condition == "single":
            count = _SINGLE_TARGET_ROWS[self.number]
            task = task.with_target(first_of_each_class(task.y_target, count))
        if count := FEW_SOURCE_ROWS.get(self.condition, 0):
            task = task.with_source(first_of_each_class(task.y_source, count))
        return task

    def is_run(self) -> bool:
        """Tell whether the task suits its condition."""
        if self.number and self.condition in _FIRST_TASK_ONLY:
            return False
        if self.condition in ("drifted", *FEW_SOURCE_ROWS) and self.group != "measurement":
            return False
        if self.condition not in (*FEW_SOURCE_ROWS, "partial", "one class"):
            return True
        if self.number >= 2:
            return False
        task = self.unprepared()
        n_classes = len(np.unique(task.y_source))
        if self.condition == "one class":
            return n_classes >= 3 and len(task.y_target) >= 20
        if self.condition != "partial":
            return n_classes >= 6
        return n_classes >= 5 and len(task.y_target) >= 30 and len(np.unique(task.y_target)) > 1

    def unprepared(self) -> Task:
        with np.load(self.path) as arrays:
            X, Z = (arrays[f"X_{name}"].astype(float) for name in (self.source, self.target))
            y, z = (arrays[f"y_{name}"] for name in (self.source, self.target))
        if self.condition in FROM_THE_SOURCE:
            added = len(y) // 4 if self.condition == "mild" else 0
            Z, z = np.vstack([X[1::2], Z[:added]]), np.concatenate([y[1::2], z[:added]])
            X, y = X[::2], y[::2]
        task = Task(self.set, X, y, Z, z)
        if self.kind == "classes":
            task = task.with_target(np.isin(z, y))
        codes = np.searchsorted(np.unique(y), task.y_target)
        if self.condition == "one class":
            return task.with_target(codes == self.number)
        if self.condition == "partial":
            return task.with_target((codes + self.number) % 3 == 0)
        if self.condition == "selected":
            return selected(task)
        if self.condition in ("thinned", "shares"):
            return thinned(task, self.number)
        return task.with_target(z <= np.median(z)) if "lower" in self.condition else task


def read_cases(folder: Path, sets: Sequence[str] | None) -> list[Case]:
    """Give each task as it was found."""
    path = folder / "tasks.csv"
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if missing := [column for column in _COLUMNS if column not in table]:
        raise ValueError(f"{path} lacks {missing} in its first, comma-separated line.")
    table = table[_COLUMNS].map(str.strip).query("set != ''")
    for column, known in (("kind", CONDITIONS), ("prepare", PREPARATIONS)):
        if unknown := sorted(set(table[column]) - set(known)):
            raise ValueError(f"{path} has the {column} {unknown}. Use one of {list(known)}.")
    if unknown := sorted(set(sets or ()) - set(table.set)):
        raise ValueError(f"{path} has no set {unknown}. It has {table.set.unique().tolist()}.")
    cases = []
    for name, rows in table[table.set.isin(sets or table.set)].groupby("set", sort=False):
        file = (folder / f"{name}.npz").resolve()
        with np.load(file) as arrays:
            absent = [each for each in {*rows.source, *rows.target} if f"X_{each}" not in arrays]
        if absent:
            raise ValueError(f"{file} lacks the domains {absent}, which {path.name} names.")
        checksum = pooch.file_hash(str(file))
        cases += [Case(file, checksum, *row, number) for number, row in enumerate(rows.values)]
    return cases


def under_conditions(cases: Sequence[Case], conditions: Sequence[str] | None = None) -> list[Case]:
    return [
        case.under(condition)
        for case in cases
        for condition in CONDITIONS[case.kind]
        if (conditions is None or condition in conditions) and case.under(condition).is_run()
    ]


def thinned(task: Task, number: int) -> Task:
    """Keep every second class of the target, and a tenth of its other rows."""
    codes = np.searchsorted(np.unique(task.y_source), task.y_target)
    return task.with_target(((codes + number) % 2 == 0) | (np.arange(len(codes)) % 10 == 0))


def selected(task: Task) -> Task:
    """Keep the target's top third in the column that best tells the source's classes apart."""
    source, target = (np.nan_to_num(rows) for rows in (task.X_source, task.X_target))
    with quiet():
        column = np.nan_to_num(f_classif(source, task.y_source)[0]).argmax()
    order = np.argsort(-target[:, column], kind="stable")
    return task.with_target(np.sort(order[: len(order) // 3]))


def without_columns(task: Task) -> Task:
    return replace(
        task, X_source=np.empty((len(task.y_source), 0)), X_target=np.empty((len(task.y_target), 0))
    )


def first_of_each_class(y: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([np.flatnonzero(y == label)[:count] for label in np.unique(y)])


def reveal(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give a y_target with only these rows labelled."""
    return np.ma.masked_array(y, ~np.isin(np.arange(len(y)), rows))


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the warnings that these harsh shifts draw by the hundred."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
