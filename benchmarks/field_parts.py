"""The experiments of fields.py. Each gives rows of a set, a method, and some measures."""

from typing import Any

import numpy as np
from field_methods import CLASSIFIERS, REGRESSORS, process
from field_tasks import first_of_each_class, reveal

# isort: split
from common.baselines import ScaledLogisticRegression
from common.tasks import Task
from scipy import stats
from sklearn.metrics import recall_score, roc_auc_score

from sdlk import SDLKClassifier, SDLKRegressor

Row = dict[str, Any]
LABELS_A_CLASS = (0, 1, 3, 10)
LABELLED_NUMBERS = 5


def classify(task: Task, method: str) -> list[Row]:
    found, classes = CLASSIFIERS[method](task), np.unique(task.y_source)
    truth, answers = task.y_target[:, None] == classes, classes[found.argmax(axis=1)]
    accuracy, present = np.mean(answers == task.y_target), np.unique(task.y_target)
    is_binary = len(classes) == len(present) == 2
    measures = {
        "accuracy": 100 * accuracy,
        "balanced accuracy": 100
        * recall_score(task.y_target, answers, labels=present, average="macro"),
        "log loss": -np.log(np.maximum((found * truth).sum(axis=1), 1e-15)).mean(),
        "AUC": 100 * roc_auc_score(truth[:, 1], found[:, 1]) if is_binary else np.nan,
        "confidence less accuracy": 100 * (found.max(axis=1).mean() - accuracy),
        "error of the expected accuracy": 100 * abs(found.max(axis=1).mean() - accuracy),
    }
    return [{"method": method, **measures}]


def _fit(task: Task, labelled: Any = ()) -> SDLKClassifier:
    y_target = reveal(task.y_target, labelled)
    return SDLKClassifier().fit(
        task.X_source, task.y_source, X_target=task.X_target, y_target=y_target
    )


def _score(method: str, model: Any, task: Task, labelled: Any = ()) -> Row:
    rest = task.with_target(np.delete(np.arange(len(task.y_target)), np.array(labelled, int)))
    return {"method": method, "accuracy": 100 * model.score(rest.X_target, rest.y_target)}


def unseen_rows(task: Task) -> list[Row]:
    rows = np.random.default_rng(0).permutation(len(task.y_target))
    seen, other = task.with_target(rows[::2]), task.with_target(rows[1::2])
    return [
        _score("fitted on all", _fit(task), other),
        _score("fitted on the other half", _fit(seen), other),
    ]


def few_labels(task: Task) -> list[Row]:
    results = []
    for count in LABELS_A_CLASS:
        rows = first_of_each_class(task.y_target, count)
        X, y = (
            np.vstack([task.X_source, task.X_target[rows]]),
            np.r_[task.y_source, task.y_target[rows]],
        )
        results.append(
            _score(f"logistic, {count}", ScaledLogisticRegression().fit(X, y), task, rows)
        )
        results.append(_score(f"SDLKClassifier, {count}", _fit(task, rows), task, rows))
    return results


def suggestions(task: Task) -> list[Row]:
    count, rng = 3 * len(np.unique(task.y_source)), np.random.default_rng(0)
    picks = [("suggested", _fit(task).suggest_labels(count))]
    picks += [("random", rng.choice(len(task.y_target), count, replace=False)) for _ in range(2)]
    # All are scored on the rows that none labelled.
    labelled = np.concatenate([rows for _, rows in picks])
    return [_score(name, _fit(task, rows), task, labelled) for name, rows in picks]


def regress(task: Task, method: str) -> list[Row]:
    return [_errors(method, *REGRESSORS[method](task), task, slice(None))]


def regress_with_labels(task: Task) -> list[Row]:
    y_target, rest = (
        reveal(task.y_target, np.arange(LABELLED_NUMBERS)),
        slice(LABELLED_NUMBERS, None),
    )
    return [
        _errors("no labels", *process(task), task, rest),
        _errors(f"{LABELLED_NUMBERS} labels", *process(task, y_target), task, rest),
    ]


def _errors(method: str, mean: np.ndarray, deviation: Any, task: Task, rows: slice) -> Row:
    errors = (mean - task.y_target)[rows]
    covered = (
        np.nan if deviation is None else np.abs(errors) < stats.norm.ppf(0.95) * deviation[rows]
    )
    rmse = np.sqrt(np.mean(errors**2)) / task.y_target.std()
    return {"method": method, "RMSE": rmse, "coverage of 90% intervals": 100 * np.mean(covered)}


def sites(task: Task, kind: str, source_sites: np.ndarray, target_sites: np.ndarray) -> list[Row]:
    """Score sites that are kept apart against the same rows pooled: accuracy, or R2, in percent."""
    X, y = (
        np.vstack([task.X_source, task.X_target]),
        np.r_[task.y_source, task.y_source[:1].repeat(len(target_sites))],
    )
    several, results = "targets" if target_sites.any() else "sources", []
    for how, share in (("pooled", 0), ("kept apart", 1)):
        marks = np.r_[share * source_sites, -1 - share * target_sites]
        model = (SDLKClassifier if kind == "classes" else SDLKRegressor)().fit(
            X, y, sample_domain=marks
        )
        score = model.score(task.X_target, task.y_target, sample_domain=marks[marks < 0])
        results.append({"method": f"several {several}, {how}", "score": 100 * score})
    return results
