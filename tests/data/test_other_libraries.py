"""Places where another library promises less than one might assume."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, small
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import RFECV, SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from sdlk import SDLKTCA, DomainScaler, SDLKClassifier, distil

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 6))).add_prefix("x")
Y, MARKS = 1 * (X.x2 + X.x3 > 0), np.repeat([0, -1], 100)


@pytest.mark.parametrize("how", ["merge", "set_index"])
def test_a_dask_shuffle_is_refused_until_it_is_persisted(how):
    lazy = pytest.importorskip("dask.dataframe").from_pandas(
        X.assign(id=RNG.permutation(200), y=Y), npartitions=4
    )
    merged = lazy.drop(columns="y").merge(lazy[["id", "y"]], on="id")
    lazy, model = merged if how == "merge" else lazy.set_index("id"), small(SDLKClassifier)
    with pytest.raises(ValueError, match=r"Dask shuffle.*persist"):
        model.fit(lazy[list(X)], lazy["y"], X_target=X)
    kept = lazy.persist()
    assert model.fit(kept[list(X)], kept["y"], X_target=X).score(X, Y) > 0.95
    with pytest.raises(ValueError, match="Dask shuffle"):
        model.score(lazy[list(X)], lazy["y"])
    for arguments in (
        {"X_target": X, "sample_weight": lazy["id" if how == "merge" else "y"] + 1},
        {"X_target": {"a": lazy[list(X)]}, "y_target": {"a": Y}},
        {"X_target": {"a": X}, "y_target": {"a": lazy["y"]}},
    ):
        with pytest.raises(ValueError, match="Dask shuffle"):
            model.fit(X, Y, **arguments)


@pytest.mark.parametrize(
    "student",
    [
        make_pipeline(SelectKBest(k=2), LogisticRegression()),
        make_pipeline(AdaBoostClassifier(n_estimators=20, random_state=0)),
        GridSearchCV(make_pipeline(LogisticRegression()), {"logisticregression__C": [1, 10]}),
    ],
    ids=["a selector", "AdaBoost", "a search"],
)
def test_a_composed_student_learns(student):
    teacher = small(SDLKClassifier).fit(X[:100], Y[:100], X_target=X[100:])
    assert distil(teacher, student, X[100:]).score(X[100:], Y[100:]) > 0.85


def test_weights_reach_recursive_feature_elimination():
    own = RFECV(LogisticRegression(), cv=2)
    model = small(SDLKClassifier, estimator=own)
    model.fit(X, Y, X_target=X, sample_weight=np.where(Y, 0.01, 1.5))
    assert model.estimator_.predict(X).mean() < 0.2 < Y.mean()


def test_weights_reach_a_pipeline_that_has_a_target_encoder():
    table, weights = X.assign(word=RNG.choice(list("abc"), 200)), np.tile([0.5, 1.5], 100)
    encoder = make_column_transformer((TargetEncoder(), ["word"]), remainder="passthrough")
    own = make_pipeline(encoder, LogisticRegression())
    model = small(SDLKClassifier, estimator=own).fit(
        table, Y, X_target=table, sample_weight=weights
    )
    expected = clone(own).fit(table, Y, logisticregression__sample_weight=weights)
    assert_close(model.estimator_[-1].coef_[:, 1:], expected[-1].coef_[:, 1:], 0.02)


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ((DomainScaler(), LogisticRegression()), "domainscaler"),
        ((SelectKBest(k=4), SDLKTCA()), "sdlktca"),
    ],
)
def test_a_plain_pipeline_trains_no_step_on_the_targets_y(steps, name):
    with pytest.raises(ValueError, match="A plain Pipeline would train its step"):
        make_pipeline(*steps).fit(X, Y, **{f"{name}__sample_domain": MARKS})


def test_one_huge_weight_does_not_drown_the_other_rows():
    rows, weights = X.add(2 * Y, axis=0), np.r_[1e6, np.ones(99)]
    model = small(SDLKClassifier).fit(
        rows[:100], Y[:100], X_target=rows[100:], sample_weight=weights
    )
    assert model.score(rows[100:], Y[100:]) > 0.85
