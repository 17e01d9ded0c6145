"""Score corrected rows, on the 20 leading components of both domains.

transfer: the balanced accuracy of five source neighbours on the target, in percent.
mixing: within each true class, the share of a row's 15 neighbours that are of the other domain,
    over what chance gives.
kept: the share of a target row's 15 target neighbours that it had in the raw rows.
frozen: the points of accuracy that a logistic regression on the source gains.
"""

import numpy as np
import pandas as pd
from common.logistic import ScaledLogisticRegression
from common.tasks import Task
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from sdlk import BatchCorrector, DomainScaler

from .per_task import Figures, fit
from .protocol import Case, quiet

_COMPONENTS, _NEIGHBOURS = 20, 15


def compare_corrections(case: Case) -> Figures:
    task = case.load()
    unlabelled = Task(task.name, task.X_source, None, task.X_target, None)
    scaler = fit(DomainScaler(), case, task)
    with quiet():
        targets = {
            "raw": task.X_target,
            "DomainScaler": scaler.inverse_transform(
                scaler.transform(task.X_target, sample_domain="target")
            ),
            "BatchCorrector": fit(BatchCorrector(), case, task).transform(task.X_target),
            "BatchCorrector, no labels": fit(BatchCorrector(), case, unlabelled).transform(
                task.X_target
            ),
        }
        rows = [{"method": name} | score_rows(task, X) for name, X in targets.items()]
        rows.append({"method": "Harmony"} | score_components(task, harmony(task)))
    return [row | {"transfer less raw": row["transfer"] - rows[0]["transfer"]} for row in rows]


def harmony(task: Task) -> np.ndarray:
    from harmonypy import run_harmony

    batches = pd.DataFrame(
        {"batch": np.repeat(["a", "b"], [len(task.X_source), len(task.X_target)])}
    )
    components = leading_components(task.X_source, task.X_target)
    return run_harmony(components, batches, "batch", verbose=False, ncores=1).Z_corr


def leading_components(*domains: np.ndarray) -> np.ndarray:
    X = np.vstack(domains)
    return PCA(min(_COMPONENTS, X.shape[1]), random_state=0).fit_transform(X)


def score_rows(task: Task, target: np.ndarray) -> dict[str, float]:
    model = ScaledLogisticRegression().fit(task.X_source, task.y_source)
    after, before = (np.mean(model.predict(X) == task.y_target) for X in (target, task.X_target))
    scores = score_components(task, leading_components(task.X_source, target))
    return scores | {"frozen": 100 * (after - before)}


def score_components(task: Task, both: np.ndarray) -> dict[str, float]:
    n_source, y = len(task.y_source), np.r_[task.y_source, task.y_target]
    source, target = np.split(both, [n_source])
    answers = KNeighborsClassifier().fit(source, task.y_source).predict(target)
    is_target, mixings = np.arange(len(y)) >= n_source, []
    for label in np.unique(task.y_target):
        marks = is_target[y == label]
        chance = 2 * marks.sum() * (~marks).sum() / (len(marks) * (len(marks) - 1))
        mixings.append(np.mean(marks[_neighbours(both[y == label])] != marks[:, None]) / chance)
    now, before = _neighbours(target), _neighbours(leading_components(task.X_target))
    return {
        "transfer": 100 * balanced_accuracy_score(task.y_target, answers),
        "mixing": np.mean(mixings),
        "kept": np.mean((now[:, :, None] == before[:, None]).any(axis=2)),
    }


def _neighbours(X: np.ndarray) -> np.ndarray:
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(X) - 1)).fit(X)
    return search.kneighbors(return_distance=False)
