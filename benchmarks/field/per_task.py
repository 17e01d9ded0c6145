"""What benchmarks/studies.py measures on one task. Each function gives rows of figures."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from common.logistic import ScaledLogisticRegression
from common.tasks import Task
from lightgbm import LGBMClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from sdlk import GPTKL, SDLKTCA, SDLKClassifier, SDLKRegressor, distil, make_adaptation_pipeline

from .baselines import boosting
from .left_out import left_out
from .protocol import Case, quiet
from .scores import score_classes, score_numbers

Figures = list[dict[str, float]]
_FEWEST_CLASSES, _MOST_HIDDEN = 4, 10
_MOSTLY_RIGHT = 0.9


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


def gain_of_gptkl(case: Case) -> Figures:
    """Give GPTKL's points over a logistic regression. Thinned, the accuracy is balanced."""
    task = case.load()
    score = balanced_accuracy_score if case.condition == "thinned" else accuracy_score
    models = fit(GPTKL(random_state=0), case, task), ScaledLogisticRegression()
    with quiet():
        models[1].fit(task.X_source, task.y_source)
        ours, plain = (100 * score(task.y_target, each.predict(task.X_target)) for each in models)
    return [{"gain": ours - plain, "over 5 points behind": 100 * (ours < plain - 5)}]


def predict_with_step(case: Case) -> dict[str, np.ndarray]:
    """Give five neighbours' probabilities for the target, alone and after SDLKTCA."""
    task = case.load()
    alone = KNeighborsClassifier().fit(task.X_source, task.y_source)
    pipe = fit(make_adaptation_pipeline(SDLKTCA(), KNeighborsClassifier()), case, task)
    with quiet():
        models = {"5-NN": alone, "SDLKTCA, 5-NN": pipe}
        return {name: model.predict_proba(task.X_target) for name, model in models.items()}


def predict_with_target_classes(case: Case) -> np.ndarray:
    """This alone uses the target's labels, to name its classes."""
    task = case.load()
    told = {"X_target": task.X_target, "target_classes": np.unique(task.y_target)}
    with quiet(), left_out(case):
        return SDLKClassifier().fit(task.X_source, task.y_source, **told).label_distributions_


def ask_of_weak_samples(case: Case) -> Figures:
    """Keep the target's lowest quarter, so that y has moved as well as the instrument."""
    task = case.load()
    task = task.with_target(task.y_target <= np.quantile(task.y_target, 0.25))
    model = fit(SDLKRegressor(), case, task)
    scores = score_numbers(task, *model.predict(task.X_target, return_std=True))
    asks = model.report().needs_decision
    return [
        scores
        | {"asks": 100 * asks, "cover where it does not ask": np.nan if asks else scores["cover"]}
    ]


def find_false_alarms(case: Case) -> Figures:
    """With no new class, see whether a classifier that is mostly right reports novel rows."""
    task = case.load()
    model = fit(SDLKClassifier(), case, task)
    if np.mean(model.transduction_ == task.y_target) < _MOSTLY_RIGHT:
        return []
    report = model.report()
    return [{"reported": 100 * ("Novel" in str(report)), "novel": 100 * report.novel_share}]


def find_hidden_classes(case: Case) -> Figures:
    """Take each class in turn out of the source."""
    task, rows = case.load(), []
    if len(np.unique(task.y_source)) < _FEWEST_CLASSES:
        return []
    for label in np.unique(task.y_target)[:_MOST_HIDDEN]:
        model = fit(SDLKClassifier(), case, task.with_source(task.y_source != label))
        is_new, doubt = task.y_target == label, -model.label_distributions_.max(axis=1)
        novelty = model.novelty(task.X_target)
        rows.append(
            {
                "AUC": 100 * roc_auc_score(is_new, novelty),
                "recall": 100 * np.mean(novelty[is_new] > 0.95),
                "false alarms": 100 * np.mean(novelty[~is_new] > 0.95),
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


def read_raw_table(case: Case) -> Task:
    """Give the set's frame as it was found or, where it has none, its unprepared rows."""
    task, path = case.unprepared(), case.path.with_suffix(".csv.gz")
    if not path.exists():
        X, Z = (pd.DataFrame(rows).add_prefix("x") for rows in (task.X_source, task.X_target))
        return replace(task, X_source=X, X_target=Z)
    table = pd.read_csv(path)
    source, target = (
        table[table.domain.astype(str) == name] for name in (case.source, case.target)
    )
    target = target[target.label.isin(source.label)] if case.kind == "classes" else target
    X, Z = (part.drop(columns=["domain", "label"]) for part in (source, target))
    return Task(task.name, X, source.label.to_numpy(), Z, target.label.to_numpy())


def compare_raw_table(case: Case) -> Figures:
    """Give the classifier the set's frame in place of the coded rows."""
    scores = [
        100 * np.mean(fit(SDLKClassifier(), case, task).transduction_ == task.y_target)
        for task in (read_raw_table(case), case.load())
    ]
    return [{"accuracy, raw less coded": scores[0] - scores[1]}]


def compare_messy_table(case: Case) -> Figures:
    """Take a tenth of the target's cells out, and then add an ID and a growing time as well."""
    task, rng = read_raw_table(case), np.random.default_rng(0)
    incomplete = replace(task, X_target=task.X_target.mask(rng.random(task.X_target.shape) < 0.1))
    ids = np.split(np.arange(len(task.y_source) + len(task.y_target)), [len(task.y_source)])
    X, Z = (
        rows.assign(row_id=each, row_time=pd.Timestamp("2020") + pd.to_timedelta(each, "h"))
        for rows, each in zip((incomplete.X_source, incomplete.X_target), ids, strict=True)
    )

    def score(task: Task) -> float:
        model = fit(SDLKClassifier() if case.kind == "classes" else SDLKRegressor(), case, task)
        with quiet():
            predicted = model.predict(task.X_target)
        if case.kind == "classes":
            return 100 * np.mean(predicted == task.y_target)
        return score_numbers(task, predicted)["error"]

    name = "accuracy" if case.kind == "classes" else "error"
    return [
        {
            f"{name}, messy less incomplete": score(replace(incomplete, X_source=X, X_target=Z))
            - score(incomplete)
        }
    ]


def compare_own_boosting(case: Case) -> Figures:
    """Give LightGBM the raw table, alone and as the classifier's estimator."""
    task = read_raw_table(case)
    both = pd.concat([task.X_source, task.X_target]).rename(columns=lambda c: re.sub(r"\W", "_", c))
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude=["number", "bool"]), "category"))
    task = replace(task, X_source=both[: len(task.y_source)], X_target=both[len(task.y_source) :])
    own = LGBMClassifier(verbose=-1, n_jobs=1)
    models = fit(SDLKClassifier(estimator=own), case, task), own.fit(task.X_source, task.y_source)
    with quiet():
        ours, alone = (score_classes(task, model.predict_proba(task.X_target)) for model in models)
    return [
        {f"{name}, adapted less alone": ours[name] - alone[name] for name in ("auc", "accuracy")}
    ]
