"""Targets that are hard in their shares or their size, cut from other tasks."""

from collections.abc import Iterator

import harness  # noqa: F401
import numpy as np

# isort: split
from common.tasks import Task
from sklearn import datasets
from sklearn.preprocessing import scale


def generated_tasks() -> Iterator[Task]:
    """Give scikit-learn's small sets, each with a slight drift and with a great one."""
    rng, blobs = np.random.default_rng(0), {"center_box": (-1.2, 1.2), "random_state": 0}
    X, y = datasets.load_digits(return_X_y=True)
    tables = {
        "cancer": datasets.load_breast_cancer(return_X_y=True),
        "generated": datasets.make_classification(
            1200, n_informative=8, n_classes=4, n_clusters_per_class=1, random_state=0
        ),
        "ten blobs": datasets.make_blobs(1200, 20, centers=10, **blobs),
        "three blobs": datasets.make_blobs(1200, 10, centers=3, **blobs),
    }
    sets = {"small digits": (X / 5, y)} | {name: (scale(X), y) for name, (X, y) in tables.items()}
    for name, (X, y) in sets.items():
        for size in (0.4, 3):
            gain, offset = size * rng.normal(size=(2, X.shape[1]))
            yield Task(name, X[::2], y[::2], np.exp(gain / 8) * X[1::2] + offset, y[1::2])


def without_shift(task: Task) -> Task:
    first, second = np.array_split(np.random.default_rng(0).permutation(len(task.y_source)), 2)
    X, y = task.X_source, task.y_source
    return Task(task.name, X[first], y[first], X[second], y[second])


def hard_cases(task: Task, rng: np.random.Generator) -> Iterator[tuple[str, Task]]:
    task = task.with_source(rng.permutation(len(task.y_source))[:400])
    task = task.with_target(
        rng.permutation(np.flatnonzero(np.isin(task.y_target, task.y_source)))[:500]
    )
    y, classes = task.y_target, rng.permutation(np.unique(task.y_target))
    cuts = {
        "all classes": np.arange(len(y)) < 300,
        "one class": y == classes[0],
        "forty to one": (y == classes[-1]) | (rng.random(len(y)) < 1 / 40),
        "ten rows": np.arange(len(y)) < 10,
    }
    if len(classes) > 3:
        cuts["three classes"] = np.isin(y, classes[:3])
    yield from ((name, task.with_target(rows)) for name, rows in cuts.items() if rows.sum() >= 10)
    if len(classes) > 2:
        first = np.unique(task.y_source, return_index=True)[1]
        yield "one source row a class", task.with_source(first).with_target(cuts["all classes"])
