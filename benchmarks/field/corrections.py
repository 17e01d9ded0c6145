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
_FEWEST_ROWS, _MOST_HIDDEN = 10, 3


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
        batches = np.repeat(["a", "b"], [len(task.X_source), len(task.X_target)])
        targets["ComBat"] = combat(np.vstack([task.X_source, task.X_target]), batches, "a")[
            batches == "b"
        ]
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
    predicted = KNeighborsClassifier().fit(source, task.y_source).predict(target)
    is_target, mixings = np.arange(len(y)) >= n_source, []
    for label in np.unique(task.y_target):
        marks = is_target[y == label]
        chance = 2 * marks.sum() * (~marks).sum() / (len(marks) * (len(marks) - 1))
        mixings.append(np.mean(marks[_neighbours(both[y == label])] != marks[:, None]) / chance)
    now, before = _neighbours(target), _neighbours(leading_components(task.X_target))
    return {
        "transfer": 100 * balanced_accuracy_score(task.y_target, predicted),
        "mixing": np.mean(mixings),
        "kept": np.mean((now[:, :, None] == before[:, None]).any(axis=2)),
    }


def _neighbours(X: np.ndarray) -> np.ndarray:
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(X) - 1)).fit(X)
    return search.kneighbors(return_distance=False)


def keep_hidden_class(case: Case) -> Figures:
    """Take each of the first classes in turn out of the reference, and see how far it stays.

    Its distance from the nearest other class is measured within the raw batch. After a correction
    it is measured from the reference's rows of that class. Each column is in units of the batch's
    deviation, so that a gain changes nothing, and the share is at most 1.
    """
    task = case.load()
    labels, counts = np.unique(task.y_target, return_counts=True)
    labels = labels[counts >= _FEWEST_ROWS]
    if len(labels) < 3:
        return []
    rows = []
    for label in labels[:_MOST_HIDDEN]:
        part = task.with_source(task.y_source != label)
        X = np.vstack([part.X_source, part.X_target])
        batches = np.repeat(["reference", "batch"], [len(part.y_source), len(part.y_target)])
        y = np.r_[part.y_source, part.y_target]
        known = np.ma.masked_array(y, batches == "batch")
        arguments = {
            "BatchCorrector, classes as covariates": {"covariates": y.astype(str)},
            "BatchCorrector, the reference's classes": {"y": known},
            "BatchCorrector, no labels": {},
        }
        with quiet():
            found = {
                name: BatchCorrector("reference").fit_transform(X, sample_domain=batches, **each)
                for name, each in arguments.items()
            }
            found["ComBat"] = combat(X, batches, "reference")
        for name, corrected in found.items():
            kept = _kept_distance(part, corrected[len(part.y_source) :], label, labels)
            rows.append({"method": name, "distance kept": kept})
    return rows


def _kept_distance(task: Task, corrected: np.ndarray, label: object, labels: np.ndarray) -> float:
    def units(X: np.ndarray) -> np.ndarray:
        variances = X.var(axis=0)
        return np.sqrt(variances + 0.1 * variances.mean())

    is_hidden = task.y_target == label
    others = [each for each in labels if each != label]
    means = np.array([task.X_target[task.y_target == each].mean(axis=0) for each in others])
    steps = (task.X_target[is_hidden].mean(axis=0) - means) / units(task.X_target)
    before = np.linalg.norm(steps, axis=1)
    reference = task.X_source[task.y_source == others[before.argmin()]].mean(axis=0)
    after = np.linalg.norm((corrected[is_hidden].mean(axis=0) - reference) / units(corrected))
    return min(after / before.min(), 1.0)


def combat(
    X: np.ndarray, batches: np.ndarray, reference: str, covariates: pd.DataFrame | None = None
) -> np.ndarray:
    """Run inmoose's ComBat on the columns that vary in every batch."""
    from inmoose.pycombat import pycombat_norm

    varies = np.all([X[batches == each].std(axis=0) > 1e-9 for each in set(batches)], axis=0)
    corrected = X.astype(float)
    found = pycombat_norm(X[:, varies].T, batches, covar_mod=covariates, ref_batch=reference)
    corrected[:, varies] = np.transpose(found)
    return corrected
