import numpy as np
import pandas as pd
import pytest
from helpers import LEARNED, assert_close, domains, small
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from sdlk import SDLKTCA, PDQKKernel, SDLKClassifier, make_adaptation_pipeline

X, y, Z, z = domains()


class Recording(LogisticRegression):
    calls = []  # noqa: RUF012

    def fit(self, X, y, X_target=None, y_target=None):
        self.calls.append((len(X), len(X_target), y_target))
        return super().fit(X, y)


@pytest.fixture
def calls():
    Recording.calls.clear()
    return Recording.calls


@pytest.mark.parametrize("cls", [PDQKKernel, *LEARNED])
def test_the_teachers_probabilities_are_the_pseudo_labels(cls):
    teacher, names = LogisticRegression(tol=1e-10), np.array(["c", "a", "b"])[y]
    model = small(cls, teacher=teacher).fit(X, names, X_target=Z)
    assert not hasattr(teacher, "classes_")
    found = getattr(model, "kernel_", model).label_distributions_
    assert_close(found, teacher.fit(X, names).predict_proba(Z), 1e-4)


def test_the_projection_draws_together_what_the_teacher_says_belongs_together():
    class Wrong(LogisticRegression):
        def predict_proba(self, X):
            return np.roll(super().predict_proba(X), 1, axis=1)

    def score(teacher):
        step = SDLKTCA(2, teacher=teacher, eta=100)
        pipe = make_adaptation_pipeline(step, KNeighborsClassifier(1))
        return pipe.fit(X, y, X_target=Z).score(Z, z)

    assert score(SDLKClassifier()) > 0.9
    assert score(Wrong()) < 0.6


def test_a_teacher_gets_the_target_and_its_labels(calls):
    given = [(z[0] + 1) % 3] + [None] * 35
    kernel = small(PDQKKernel, teacher=Recording()).fit(X, y, X_target=Z, y_target=given)
    ((n_source, n_target, labels),) = calls
    assert (n_source, n_target, set(labels)) == (45, 36, set(given))
    assert kernel.transduction_[0] == given[0]


def test_a_cached_search_fits_the_teacher_once_a_fold(calls, tmp_path):
    step = small(SDLKTCA, teacher=Recording(), memory=tmp_path)
    grid = {"sdlktca__mu": [10, 100], "sdlktca__eta": [1, 2]}
    pipe = make_adaptation_pipeline(step, KNeighborsClassifier(1))
    GridSearchCV(pipe, grid, cv=3, refit=False).fit(X, y, X_target=Z)
    assert len(calls) == 3
    step.set_params(teacher__max_iter=99).fit(X, y, X_target=Z)
    step.set_params(teacher__max_iter=98).fit(X, y, X_target=Z)
    assert len(calls) == 5


def test_a_teacher_may_pick_columns_by_name():
    source, target = (pd.DataFrame(rows, columns=list("abcdef")) for rows in (X, Z))
    picked = make_column_transformer(("passthrough", ["b", "e"]))
    teacher = make_pipeline(picked, LogisticRegression())
    kernel = small(PDQKKernel, teacher=teacher).fit(source, y, X_target=target)
    assert np.array_equal(kernel.transduction_, teacher.fit(source, y).predict(target))


def test_a_teacher_that_cannot_serve_is_refused_by_name():
    with pytest.raises(ValueError, match=r"teacher=LinearSVC.* has no predict_proba"):
        small(SDLKTCA, teacher=LinearSVC()).fit(X, y, X_target=Z)
    with pytest.raises(ValueError, match="A teacher gives classes"):
        small(SDLKTCA, teacher=LogisticRegression()).fit(X, X[:, 0], X_target=Z)


def test_with_a_teacher_the_estimated_shares_are_believed_in_full():
    target = domains(n_target=150)[2][np.arange(150) % 3 > 0]
    auto, estimate, same = (
        small(PDQKKernel, teacher=LogisticRegression(), class_shares=shares)
        .fit(X, y, X_target=target)
        .M_
        for shares in ("auto", "estimate", "same")
    )
    assert_close(auto, estimate)
    assert not np.array_equal(auto, same)


def unchanged(rows):
    return rows


@pytest.mark.parametrize("function", [unchanged, lambda rows: rows])
def test_a_teacher_that_hides_a_function_is_asked_at_each_fit(function, tmp_path, monkeypatch):
    source, y, target, _ = domains()
    inner = make_pipeline(FunctionTransformer(function), LogisticRegression()).fit(source, y)
    asked, predict = [], LogisticRegression.predict_proba
    monkeypatch.setattr(
        LogisticRegression, "predict_proba", lambda *a: asked.append(1) or predict(*a)
    )
    for _ in range(2):
        small(SDLKTCA, teacher=FrozenEstimator(inner), memory=tmp_path).fit(
            source, y, X_target=target
        )
    assert len(asked) == 2
