"""Reverse validation."""

import pickle

import numpy as np
import pytest
from helpers import domains, small
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from sdlk import SDLKTCA, TCA, make_adaptation_pipeline, make_reverse_validation_scorer

SOURCE, Y, TARGET, _ = domains(90, 70, n_classes=6)


@pytest.mark.parametrize(
    ("last", "y"),
    [(KNeighborsClassifier(1), Y), (Ridge(), SOURCE[:, 0])],
    ids=["classes", "values"],
)
def test_score_equals_the_definition(last, y):
    pipe = make_adaptation_pipeline(TCA(2), last).fit(SOURCE[:60], y[:60], X_target=TARGET)
    reverse = clone(pipe).fit(TARGET, pipe.predict(TARGET), X_target=SOURCE[60:])
    target = TARGET.copy()
    scorer = make_reverse_validation_scorer(target)
    target[:] = 0
    assert scorer(pipe, SOURCE[60:], y[60:]) == reverse.score(SOURCE[60:], y[60:]) < 1


@pytest.mark.parametrize("kind", [GridSearchCV, RandomizedSearchCV])
@pytest.mark.filterwarnings("ignore:The total space of parameters")
@pytest.mark.slow
def test_both_kinds_of_pipeline_score_alike_in_a_search(routing, kind):
    pipe = make_adaptation_pipeline(small(SDLKTCA, solver="closed-form"), KNeighborsClassifier(1))
    options = {"scoring": make_reverse_validation_scorer(TARGET), "cv": 2, "error_score": "raise"}
    grid = {"sdlktca__n_components": [1, 5]}
    ours = kind(pipe, grid, n_jobs=2, **options).fit(SOURCE, Y, X_target=TARGET)
    plain = kind(Pipeline(pipe.steps), grid, **options)
    plain.fit(SOURCE, Y, **{"X_target" if routing else "sdlktca__X_target": TARGET})
    assert pickle.loads(pickle.dumps(ours)).best_params_ == {"sdlktca__n_components": 5}
    assert ours.best_score_ == plain.best_score_


@pytest.mark.parametrize(("model", "worst"), [(DummyClassifier(), 0), (DummyRegressor(), -np.inf)])
def test_one_predicted_label_scores_worst(model, worst):
    assert make_reverse_validation_scorer(TARGET)(model.fit(SOURCE, Y), SOURCE, Y) == worst


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_fold_with_unseen_classes_names_the_cause():
    model = KNeighborsClassifier(1).fit(SOURCE[:60], np.arange(60))
    with pytest.raises(ValueError, match="classes that training lacked"):
        make_reverse_validation_scorer(TARGET)(model, SOURCE[60:], np.arange(60, 90))


def test_scoring_chooses_the_measure():
    pipe = make_adaptation_pipeline(TCA(2), KNeighborsClassifier()).fit(SOURCE, Y, X_target=TARGET)
    reverse = clone(pipe).fit(TARGET, pipe.predict(TARGET), X_target=SOURCE)
    scorer = make_reverse_validation_scorer(TARGET, scoring="f1_macro")
    assert scorer(pipe, SOURCE, Y) == f1_score(Y, reverse.predict(SOURCE), average="macro")
    with pytest.raises(ValueError, match="scoring must be"):
        make_reverse_validation_scorer(TARGET, scoring="nonsense")
