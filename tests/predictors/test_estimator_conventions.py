"""The user's estimator is asked only what scikit-learn promises, and gets the user's own types."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_close, domains, small
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sdlk import SDLKClassifier, SDLKRegressor, distil
from sdlk._data.containers import join_rows
from sdlk._utils.estimators import fit_clone

X, y, Z, z = domains(150, 90)
FEW = np.where(np.arange(90) < 6, z, None)


def fit(estimator, source=X, target=Z, labels=y, **arguments):
    model = small(SDLKClassifier, estimator=estimator)
    return model.fit(source, labels, X_target=target, **arguments)


def test_a_frozen_estimator_may_know_more_classes():
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    model = fit(frozen, X[y < 2], Z[z < 2], y[y < 2])
    assert model.score(Z[z < 2], z[z < 2]) > 0.9
    assert np.allclose(model.predict_proba(Z).sum(axis=1), 1)


def test_an_estimator_may_show_predict_proba_only_once_fitted():
    assert fit(StackingClassifier([("linear", LogisticRegression())])).score(Z, z) > 0.9


def test_an_estimator_with_listed_folds_goes_without_ours_and_the_report_says_so():
    folds = list(GroupKFold(3).split(X, y, np.arange(150) // 10))
    model = fit(GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=folds))
    assert model.score(Z, z) > 0.9
    assert any("could not be fitted on half" in note for note in model.report().notes)


def test_an_estimator_that_stops_early_learns_a_class_of_one_label():
    boosting = HistGradientBoostingClassifier(max_iter=5, early_stopping=True)
    model = fit(boosting, y_target=np.where(np.arange(90) < 1, 3, None))
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert model.score(Z, z) > 0.8


def test_a_threshold_that_would_be_lost_is_refused_by_name():
    careful = make_pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.1))
    with pytest.raises(ValueError, match="Put the FixedThresholdClassifier around"):
        fit(careful, labels=y == 0)


def test_balanced_class_weights_are_not_read_as_other_class_shares():
    rng = np.random.default_rng(0)
    labels = (rng.random(1200) < 0.1) * 1
    rows = rng.normal(size=(1200, 5)) + 0.7 * labels[:, None]
    rows[600:, 4] += 0.3
    own = LogisticRegression(class_weight="balanced")
    model = fit(own, rows[:600], rows[600:], labels[:600])
    alone = own.fit(rows[:600], labels[:600]).score(rows[600:], labels[600:])
    assert model.score(rows[600:], labels[600:]) > alone - 0.02
    assert model.target_shares_[1] == pytest.approx(labels[600:].mean(), abs=0.05)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: VotingClassifier([("linear", model)], voting="soft"),
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(make_pipeline(StandardScaler(), model), {}, scoring="roc_auc"),
    ],
)
def test_weights_reach_every_part_as_copies_would(wrap, routing):
    model, counts, labels = wrap(LogisticRegression(tol=1e-10)), 1 + 3 * (y == 1), y == 0
    with config_context(enable_metadata_routing=routing):
        weighted = fit_clone(model, X, labels, counts)
    copied = model.fit(X.repeat(counts, axis=0), labels.repeat(counts))
    assert_close(weighted.predict_proba(Z), copied.predict_proba(Z), 1e-4)


def test_a_student_that_is_a_search_is_scored_with_the_weights():
    pipe = make_pipeline(StandardScaler(), LogisticRegression())
    search = GridSearchCV(pipe, {"logisticregression__C": [1e-6, 1]}, cv=2)
    assert distil(fit(None), search, Z).score(Z, z) > 0.9


class Strict(ClassifierMixin, BaseEstimator):
    """Fails unless it always gets the types that it was made for."""

    def __init__(self, types):
        self.types = types

    def fit(self, X, y):
        self.model_ = LogisticRegression(max_iter=1000).fit(self._numbers(X), y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(self._numbers(X))

    def _numbers(self, X):
        assert [type(dtype) for dtype in X.dtypes] == self.types
        return X[["a", "b", "c"]].to_numpy().astype(float)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_mapped_and_joined_rows_keep_the_users_types(library):
    def table(rows, words):
        columns = {
            "a": (10 * rows[:, 0]).astype(np.int32),
            "b": rows[:, 1].astype(np.float32),
            "c": rows[:, 2],
            "wait": (1000 * rows[:, 3]).astype("timedelta64[us]"),
            "ward": np.resize(list(words), len(rows)),
        }
        if library is pd:
            return pd.DataFrame(columns).astype({"ward": "category"})
        return pl.DataFrame(columns).cast({"ward": pl.Enum(list(words))})

    source, target = table(X, "pq"), table(Z + 3, "qr")
    model = fit(Strict([type(dtype) for dtype in source.dtypes]), source, target, y_target=FEW)
    assert "baseline, target mapped" in model.report().members
    assert model.score(target, z) > 0.75


def test_joined_categories_keep_the_sources_codes():
    first, second = (pd.DataFrame({"w": pd.Categorical(each)}) for each in (["q", "r"], ["p", "r"]))
    assert join_rows([first, second]).w.cat.codes.tolist() == [0, 1, 2, 1]


def test_an_arrow_table_may_hold_string_views():
    pytest.importorskip("pyarrow", "18", "older releases cannot cast a string view")
    source, target = (pa.table(pl.DataFrame(rows).with_columns(w=pl.lit("p"))) for rows in (X, Z))
    picked = make_column_transformer(("passthrough", [f"column_{i}" for i in range(6)]))

    class Own(LogisticRegression):
        def fit(self, X, y):
            return super().fit(picked.fit_transform(X.to_pandas()), y)

        def predict_proba(self, X):
            return super().predict_proba(picked.transform(X.to_pandas()))

    assert fit(Own(), source, target).score(target, z) > 0.9


def test_a_student_holds_none_of_the_sources_unused_categories():
    names = [f"Person{i}x" for i in range(240)]
    table = pd.DataFrame(np.r_[X, Z]).add_prefix("x").assign(name=pd.Categorical(names))
    lightgbm = pytest.importorskip("lightgbm")
    student = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    stored = pickle.dumps(distil(fit(None, table[:150], table[150:]), student, table[150:]))
    assert names[200].encode() in stored
    assert not any(name.encode() in stored for name in names[:150])


def test_a_frozen_estimators_intervals_do_not_rest_on_rows_that_it_learned():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(2, 300, 3))
    known, truth = (rows[:, 0] + rng.normal(size=300) for rows in (source, target))
    trees = ExtraTreesRegressor(20, random_state=0).fit(source, known)
    model = SDLKRegressor(estimator=FrozenEstimator(trees)).fit(source, known, X_target=target)
    mean, deviation = model.predict(target, return_std=True)
    assert_close(mean, trees.predict(target))
    assert 0.85 < np.mean(np.abs(mean - truth) < 1.645 * deviation) < 0.97
