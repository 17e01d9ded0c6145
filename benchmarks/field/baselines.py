"""What a careful user has without sdlk."""

from dataclasses import replace
from typing import Any

import numpy as np
from common.logistic import ScaledLogisticRegression
from common.tasks import Task
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale

from .protocol import FEW_SOURCE_ROWS, FROM_THE_SOURCE, Case, quiet, under_conditions

BOOSTING = {
    "learning_rate": 0.06,
    "max_leaf_nodes": 15,
    "min_samples_leaf": 10,
    "max_features": 0.3,
    "max_bins": 63,
    "random_state": 0,
}
_EM_STEPS = 100


def boosting(kind: str = "classes") -> Any:
    classifies = kind == "classes"
    return (HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor)(
        **BOOSTING
    )


def with_the_same_source(case: Case) -> Case:
    """Give the case whose job serves this one too."""
    if case.condition in ("few labels", *FEW_SOURCE_ROWS):
        return case
    return case.under("unshifted" if case.condition in FROM_THE_SOURCE else "found")


def predict_baselines(case: Case) -> dict[str, dict[str, np.ndarray]]:
    """Give each baseline's predictions, under each condition that has this case's source."""
    cases = [each for each in under_conditions([case]) if with_the_same_source(each) == case]
    tasks = {each.condition: each.load() for each in cases}
    first = tasks[case.condition]
    if len(rows := case.revealed(first)):
        X, y = (
            np.r_[first.X_source, first.X_target[rows]],
            np.r_[first.y_source, first.y_target[rows]],
        )
        first = tasks[case.condition] = replace(first, X_source=X, y_source=y)
    predict = classify if case.kind == "classes" else regress
    with quiet():
        trees = boosting(case.kind).fit(first.X_source, first.y_source)
        return {condition: predict(task, trees) for condition, task in tasks.items()}


def classify(task: Task, trees: Any) -> dict[str, np.ndarray]:
    def logistic(source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return ScaledLogisticRegression().fit(source, task.y_source).predict_proba(target)

    found = {
        "logistic": logistic(task.X_source, task.X_target),
        "scaled": logistic(scale(task.X_source), scale(task.X_target)),
        "boosting": trees.predict_proba(task.X_target),
    }
    blend = (found["logistic"] + found["boosting"]) / 2
    shares = np.unique(task.y_source, return_counts=True)[1] / len(task.y_source)
    return found | {"blend": blend, "blend, EM": correct_by_em(blend, shares)}


def regress(task: Task, trees: Any) -> dict[str, np.ndarray]:
    def ridge(source: np.ndarray, target: np.ndarray) -> np.ndarray:
        model = RidgeCV(np.logspace(-4, 4, 17) * source.var(axis=0).mean())
        return model.fit(source, task.y_source).predict(target)

    found = {
        "ridge": ridge(task.X_source, task.X_target),
        "centred": ridge(*(X - X.mean(axis=0) for X in (task.X_source, task.X_target))),
        "boosting": trees.predict(task.X_target),
    }
    return found | {"blend": (found["ridge"] + found["boosting"]) / 2}


def correct_by_em(probabilities: np.ndarray, source_shares: np.ndarray) -> np.ndarray:
    """Correct for the target's class shares (Saerens, Latinne and Decaestecker, 2002)."""
    corrected = probabilities
    for _ in range(_EM_STEPS):
        corrected = probabilities * corrected.mean(axis=0) / source_shares
        corrected /= corrected.sum(axis=1, keepdims=True)
    return corrected
