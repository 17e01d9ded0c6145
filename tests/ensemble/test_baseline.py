"""The baseline: the default's trees, the user's estimator, and the rows' weights."""

import numpy as np
import pytest
from helpers import assert_close, domains, mixed_table, small
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from sdlk import SDLKClassifier, SDLKRegressor, make_adaptation_pipeline

SOURCE, Y, TARGET, Y_TARGET = domains(150, 120, seed=4)
NAMES = np.array(["c", "a", "b"])


def test_trees_learn_a_checkerboard():
    X = np.random.default_rng(5).uniform(size=(3000, 4))
    y = (np.floor(3 * X[:, 1]) + np.floor(2 * X[:, 3])) % 2
    model = SDLKClassifier().fit(X[:2000], y[:2000], X_target=X[2000:])
    assert model.score(X[2000:], y[2000:]) > 0.95


def test_with_no_shift_a_rare_class_keeps_its_share():
    y = np.arange(4000) % 100 == 7
    X = np.random.default_rng(3).normal(size=(4000, 6)) + 0.8 * y[:, None]
    model = SDLKClassifier().fit(X[:2000], y[:2000], X_target=X[2000:])
    assert model.predict_proba(X[2000:])[:, 1].mean() == pytest.approx(0.01, rel=0.25)


def test_classes_of_a_few_rows_are_found_about_as_often_as_by_a_logistic_regression():
    rng, y = np.random.default_rng(11), np.repeat(range(12), [70, 50, 40, 30] + [3, 2] * 4)
    centres, rare = 1.2 * rng.normal(size=(12, 15)), np.arange(400) % 8 + 4
    X, target, rows = (centres[v] + rng.normal(size=(len(v), 15)) for v in (y, y, rare))
    plain = LogisticRegression().fit(X, y).score(rows, rare)
    assert small(SDLKClassifier).fit(X, y, X_target=target).score(rows, rare) > plain - 0.05


def test_given_shares_are_the_mean_probabilities():
    y, other = np.arange(160) % 2, np.arange(300) < 45
    X, target = (
        np.random.default_rng(len(v)).normal(0.6 * v[:, None], size=(len(v), 5)) for v in (y, other)
    )
    model = SDLKClassifier(class_shares={0: 85, 1: 15}).fit(X, y, X_target=target)
    assert model.predict_proba(target)[:, 1].mean() == pytest.approx(0.15, abs=0.02)


def test_a_noisy_column_in_large_units_does_not_hide_two_rings():
    rng, y = np.random.default_rng(2), np.arange(500) % 2
    angles = rng.uniform(0, 7, 500)
    X = np.c_[(1 + y) * np.cos(angles), (1 + y) * np.sin(angles), 9 * rng.normal(size=500)]
    assert SDLKClassifier().fit(X[:250], y[:250], X_target=X[250:]).score(X[250:], y[250:]) > 0.95


def test_it_learns_from_more_rows_than_the_kernels_sample(monkeypatch):
    monkeypatch.setattr("sdlk._ensemble.task.SAMPLE_ROWS", 60)
    model = small(SDLKClassifier, estimator=KNeighborsClassifier()).fit(SOURCE, Y, X_target=TARGET)
    assert model.estimator_.n_samples_fit_ == 150


def lightgbm():
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("make", [lightgbm, lambda: RandomForestClassifier(20, random_state=0)])
def test_the_users_model_answers_alone_until_there_is_a_shift(make):
    estimator, rows = make(), domains(300, seed=4)[0][150:]
    plain = clone(estimator).fit(SOURCE, NAMES[Y])
    model = small(SDLKClassifier, estimator=estimator).fit(SOURCE, NAMES[Y], X_target=rows)
    assert_close(model.predict_proba(rows), plain.predict_proba(rows))
    assert not hasattr(estimator, "classes_")
    drifted, truth = 2 * TARGET + 9, NAMES[Y_TARGET]
    model.fit(SOURCE, NAMES[Y], X_target=drifted)
    assert plain.score(drifted, truth) < 0.7 < 0.9 < model.score(drifted, truth)


@pytest.mark.parametrize(
    ("cls", "last"), [(SDLKClassifier, LogisticRegression()), (SDLKRegressor, Ridge())]
)
def test_a_pipeline_may_pick_columns_by_name(cls, last):
    (source, y), (target, _) = mixed_table(200), mixed_table(150, shift=30, seed=1)
    y = y > 0 if cls is SDLKClassifier else y
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "dose"]),
        (OneHotEncoder(), ["ward", "smokes"]),
    )
    own = make_pipeline(columns, last)
    model = small(cls, estimator=own).fit(source, y, X_target=target)
    assert "baseline, target mapped" in model.report().members
    unadapted = model.predict(target, sample_domain="source")
    assert_close(1.0 * unadapted, 1.0 * own.fit(source, y).predict(target))


def test_a_member_that_cannot_serve_the_users_model_is_named_in_the_report():
    source, target = sparse.csr_matrix(SOURCE), sparse.csr_matrix(TARGET)
    model = small(SDLKClassifier, estimator=LogisticRegression()).fit(source, Y, X_target=target)
    assert any('"baseline, target mapped" was left out' in note for note in model.report().notes)


def test_a_model_with_no_probabilities_is_refused_by_name():
    with pytest.raises(ValueError, match=r"LinearSVC\(\) has no predict_proba"):
        SDLKClassifier(estimator=LinearSVC()).fit(SOURCE, Y, X_target=TARGET)


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])
def test_a_weight_is_a_number_of_copies(cls):
    # The classes overlap, or the weights would hardly matter.
    y = SOURCE[:, 0] ** 2 + SOURCE[::-1, 1]
    y, weights = y > np.median(y) if cls is SDLKClassifier else y, np.arange(150) // 3 % 3
    weighted, repeated, plain = (
        getattr(model, "predict_proba", model.predict)(TARGET)
        for model in (
            small(cls).fit(SOURCE, y, X_target=TARGET, sample_weight=weights),
            small(cls).fit(SOURCE.repeat(weights, axis=0), y.repeat(weights), X_target=TARGET),
            small(cls).fit(SOURCE, y, X_target=TARGET),
        )
    )
    assert np.abs(weighted - repeated).mean() < 0.3 * np.abs(weighted - plain).mean()


def test_weights_are_routed_and_a_weight_of_zero_drops_the_row(routing):
    wrong, weights = np.where(np.arange(150) < 60, (Y + 1) % 3, Y), 1.0 * (np.arange(150) >= 60)
    model = small(SDLKClassifier)
    if routing:
        model.set_fit_request(sample_weight=True)
    given = {"sample_weight" if routing else "sdlkclassifier__sample_weight": weights}
    pipe = make_adaptation_pipeline(model).fit(SOURCE, wrong, X_target=TARGET, **given)
    expected = small(SDLKClassifier).fit(SOURCE[60:], Y[60:], X_target=TARGET)
    assert_close(pipe.predict_proba(TARGET), expected.predict_proba(TARGET))


@pytest.mark.parametrize(
    "weights", [np.ones(3), -np.ones(150), np.zeros(150), np.full(150, np.nan)]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        SDLKClassifier().fit(SOURCE, Y, X_target=TARGET, sample_weight=weights)


def test_weights_that_the_users_model_cannot_take_are_refused():
    model = SDLKClassifier(estimator=KNeighborsClassifier())
    with pytest.raises(ValueError, match="takes none"):
        model.fit(SOURCE, Y, X_target=TARGET, sample_weight=1 + Y)


@pytest.mark.parametrize(
    ("cls", "estimator"), [(SDLKClassifier, LogisticRegression()), (SDLKRegressor, Ridge())]
)
def test_the_fitted_estimator_is_the_one_that_the_user_would_get(cls, estimator):
    source, y, target, _ = domains()
    model = small(cls, estimator=estimator)
    assert not hasattr(model, "estimator_")
    model.fit(source, y, X_target=target + 3)
    assert not hasattr(estimator, "coef_")
    assert_close(model.estimator_.coef_, clone(estimator).fit(source, y).coef_)
    assert not hasattr(
        model.set_params(estimator=None).fit(source, y, X_target=target), "estimator_"
    )
