"""What benchmarks/studies.py measures on one task. Each function gives rows of figures."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from common.logistic import ScaledLogisticRegression
from common.tasks import Task
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from sdlk import SDLKTCA, SDLKClassifier, distil

from .baselines import boosting
from .left_out import left_out
from .protocol import Case, quiet
from .scores import score_classes

Figures = list[dict[str, float]]
_FEWEST_CLASSES, _MOST_HIDDEN = 4, 10


def fit(model: Any, case: Case, task: Task) -> Any:
    with quiet(), left_out(case):
        return model.fit(task.X_source, task.y_source, X_target=task.X_target)


def gains_of_projections(case: Case) -> Figures:
    """Give the points that SDLKTCA adds to a model. Thinned, the accuracy is balanced."""
    task, gains = case.load(), {}
    steps = {"default": SDLKTCA(), "no teacher": SDLKTCA(teacher=None)}
    models = {"5-NN": KNeighborsClassifier(), "logistic": ScaledLogisticRegression()}
    score = balanced_accuracy_score if case.condition == "thinned" else accuracy_score

    def accuracy(model: Any, source: np.ndarray, target: np.ndarray) -> float:
        with quiet():
            return 100 * score(task.y_target, model.fit(source, task.y_source).predict(target))

    alone = {name: accuracy(model, task.X_source, task.X_target) for name, model in models.items()}
    for kind, step in steps.items():
        rows = list(map(fit(step, case, task).transform, (task.X_source, task.X_target)))
        gains |= {f"{name}, {kind}": accuracy(m, *rows) - alone[name] for name, m in models.items()}
    return [gains]


def find_hidden_classes(case: Case) -> Figures:
    """Take each class in turn out of the source. With no shift, take none, and see the report."""
    task, rows = case.load(), []
    if case.condition == "unshifted":
        report = fit(SDLKClassifier(), case, task).report()
        return [{"reported": 100 * ("Novel" in str(report)), "novel": 100 * report.novel_share}]
    if len(np.unique(task.y_source)) < _FEWEST_CLASSES:
        return []
    for label in np.unique(task.y_target)[:_MOST_HIDDEN]:
        model = fit(SDLKClassifier(), case, task.with_source(task.y_source != label))
        is_new, doubt = task.y_target == label, -model.label_distributions_.max(axis=1)
        rows.append(
            {
                "AUC": 100 * roc_auc_score(is_new, model.novelty(task.X_target)),
                "AUC of low confidence": 100 * roc_auc_score(is_new, doubt),
                "reported": 100 * ("Novel" in str(model.report())),
            }
        )
    return rows


def compare_student(case: Case) -> Figures:
    """Adapt to every second target row, distil boosting on those, and score the others."""
    task = case.load()
    seen, unseen = (task.with_target(np.arange(i, len(task.y_target), 2)) for i in (0, 1))
    teacher = fit(SDLKClassifier(), case, seen)
    with quiet():
        models = teacher, distil(teacher, boosting(), seen.X_target)
        taught, student = (score_classes(unseen, m.predict_proba(unseen.X_target)) for m in models)
    return [
        {
            f"{name}, student less teacher": student[name] - taught[name]
            for name in ("accuracy", "loss")
        }
    ]


def compare_raw_table(case: Case) -> Figures:
    """Give the classifier the set's frame, with its words and gaps, in place of the coded rows."""
    coded, table = case.load(), pd.read_csv(case.path.with_suffix(".csv.gz"))
    source, target = (
        table[table.domain.astype(str) == name] for name in (case.source, case.target)
    )
    target = target[target.label.isin(source.label)]
    X, Z = (part.drop(columns=["domain", "label"]) for part in (source, target))
    raw = replace(coded, X_source=X, y_source=source.label, X_target=Z, y_target=target.label)
    scores = [
        100 * np.mean(fit(SDLKClassifier(), case, task).transduction_ == task.y_target)
        for task in (raw, coded)
    ]
    return [{"accuracy, raw less coded": scores[0] - scores[1]}]
