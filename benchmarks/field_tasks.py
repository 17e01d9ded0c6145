"""Real shifts from other fields, and their protocol.

DIR holds tasks.csv, with the columns set, kind, prepare, source and target, and for each set a file
<set>.npz with the arrays X_<domain> and y_<domain>.
"""

from collections.abc import Iterator
from pathlib import Path

import harness  # noqa: F401
import numpy as np
import pandas as pd

# isort: split
from common.tasks import Task
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

PREPARATIONS = {
    "standard": lambda: make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    "unit": Normalizer,
    "none": FunctionTransformer,
}


def read_table(folder: Path, kind: str, sets: list[str] | None) -> pd.DataFrame:
    table = pd.read_csv(folder / "tasks.csv", dtype=str)
    if missing := {"set", "kind", "prepare", "source", "target"} - set(table):
        raise ValueError(f"tasks.csv lacks {sorted(missing)} in its first, comma-separated line.")
    return table[(table.kind == kind) & (table.set.isin(sets) if sets else True)]


def build_task(
    folder: Path, name: str, prepare: str, sources: list[str], targets: list[str]
) -> tuple[Task, np.ndarray, np.ndarray]:
    """Join domains, and prepare all as the source says. Give each side's domain numbers too."""
    with np.load(folder / f"{name}.npz") as arrays:
        X, y = (
            [[arrays[f"{key}_{domain}"] for domain in side] for side in (sources, targets)]
            for key in "Xy"
        )
    source, target = (np.vstack(side).astype(float) for side in X)
    step = PREPARATIONS[prepare]().fit(source)
    task = Task(
        name,
        step.transform(source),
        np.concatenate(y[0]),
        step.transform(target),
        np.concatenate(y[1]),
    )
    source_sites, target_sites = (
        np.repeat(np.arange(len(side)), list(map(len, side))) for side in y
    )
    return task, source_sites, target_sites


def load_tasks(
    folder: Path, kind: str, sets: list[str] | None, *, thinned: bool = False
) -> Iterator[Task]:
    """Give the tasks, each named for its set."""
    for name, rows in read_table(folder, kind, sets).groupby("set", sort=False):
        for number, row in enumerate(rows.itertuples()):
            task = build_task(folder, name, row.prepare, [row.source], [row.target])[0]
            yield thin(task, number) if thinned else task


def thin(task: Task, number: int) -> Task:
    """Keep every second class whole, and a tenth of the others."""
    codes = np.searchsorted(np.unique(task.y_source), task.y_target)
    return task.with_target(((codes + number) % 2 == 0) | (np.arange(len(codes)) % 10 == 0))


def first_of_each_class(y: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([np.flatnonzero(y == label)[:count] for label in np.unique(y)])


def reveal(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give a y_target with only these rows labelled."""
    return np.ma.masked_array(y, ~np.isin(np.arange(len(y)), rows))
