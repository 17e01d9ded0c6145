"""How often the classifier's 90% intervals hold the truth, and how wide they are."""

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from sdlk import SDLKClassifier
from sdlk._diagnostics.scorers import make_score

from .per_task import Figures, fit
from .protocol import Case, quiet, reveal

SCORERS = {
    "accuracy": "accuracy",
    "AUC": "roc_auc_ovr",
    "F1": "f1_macro",
    "precision": "precision_macro",
}
# The user's own models are tried where there is no shift.
MODELS = {
    "default": None,
    "LightGBM": LGBMClassifier(verbose=-1, n_jobs=1),
    "one tree": DecisionTreeClassifier(random_state=0),
    "class weights": LogisticRegression(class_weight="balanced", max_iter=300),
}
_LABELS, _DRAWS = 30, 2


def score_intervals(case: Case) -> Figures:
    task, rng, rows = case.load(), np.random.default_rng(case.number), []
    classes = np.unique(task.y_source)
    truth, draws = np.searchsorted(classes, task.y_target), [np.arange(0)]
    if case.condition == "found":
        draws += [rng.permutation(len(truth))[:_LABELS] for _ in range(_DRAWS)]
    for name in MODELS if case.condition == "unshifted" else ["default"]:
        model = fit(SDLKClassifier(estimator=MODELS[name]), case, task)
        with quiet():
            predicted = model.predict_proba(task.X_target)
        for labelled in draws:
            labels = reveal(task.y_target, labelled)
            with quiet():
                found = model.estimate_scores(task.X_target, labels, scoring=SCORERS)
            for score, estimate in found.items():
                true = make_score(SCORERS[score], predicted, np.ones(len(truth)), classes)(truth)
                if not np.isnan(true):
                    where = {"model": name, "score": score, "labels": _LABELS * bool(len(labelled))}
                    rows.append(where | _judge(true, *estimate))
        shares = np.bincount(truth, minlength=len(classes)) / len(truth)
        figures = _judge(shares, model.target_shares_, *model.target_shares_interval_.T)
        # As elsewhere, the shares' error is half of their L1 distance.
        figures["error"] *= len(classes) / 2
        rows.append({"model": name, "score": "class shares", "labels": 0} | figures)
    return rows


def _judge(
    true: np.ndarray, guess: np.ndarray, low: np.ndarray, high: np.ndarray
) -> dict[str, float]:
    is_held = (low - 1e-9 <= true) & (true <= high + 1e-9)
    figures = {"cover": is_held, "width": high - low, "error": np.abs(guess - true)}
    return {name: 100 * np.mean(values) for name, values in figures.items()}
