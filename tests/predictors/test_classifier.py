"""SDLKClassifier: its answers, its probabilities, and its kinds of input."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from common.logistic import ScaledLogisticRegression
from helpers import assert_close, domains, small
from hypothesis import given, settings
from scipy import sparse, special
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from tasks import task_of
from test_properties import problems

from sdlk import SDLKClassifier, make_adaptation_pipeline, make_reverse_validation_scorer
from sdlk._data.arguments import read_domains
from sdlk._ensemble.ensemble import AdaptiveEnsemble
from sdlk._ensemble.settings import Assumption
from sdlk._ops import Average, run_steps
from sdlk._shift import distance, linear, scaling
from sdlk._shift import priors as shares

SOURCE, Y, TARGET, Y_TARGET = domains(60, 48)


def fit(source=SOURCE, y=Y, target=TARGET, **params):
    return small(SDLKClassifier, **params).fit(source, y, X_target=target)


def test_the_fitted_attributes_are_the_predictions_for_the_target():
    target = np.repeat(TARGET, 2, axis=0)
    model = fit(y=np.array(["c", "a", "b"])[Y], target=target)
    assert_close(model.label_distributions_, model.predict_proba(target))
    assert np.array_equal(model.transduction_, model.predict(target))
    assert np.mean(model.transduction_[::2] == np.array(["c", "a", "b"])[Y_TARGET]) > 0.95
    assert_close(model.target_shares_, np.full(3, 1 / 3), 0.15)
    assert model.n_iter_ >= 4


def test_unseen_rows_are_labelled_each_by_itself():
    model, rows = fit(target=TARGET[:24]), TARGET[24:]
    assert_close(np.vstack([model.predict_proba([row]) for row in rows]), model.predict_proba(rows))
    assert model.score(rows, Y_TARGET[24:]) > 0.9


def test_what_changes_nothing():
    expected, order = fit().predict_proba(TARGET), np.random.default_rng(0).permutation(60)
    for model, rows in [
        (fit(SOURCE[order], Y[order], TARGET[::-1]), TARGET),
        (fit(1e6 * SOURCE + 1e7, Y, 1e6 * TARGET + 1e7), 1e6 * TARGET + 1e7),
        (fit(n_jobs=2), TARGET),
        (pickle.loads(pickle.dumps(fit())), sparse.csr_array(TARGET)),
    ]:
        assert_close(model.predict_proba(rows), expected, 1e-6)
    # A logistic regression on sparse rows stops at a slightly different point.
    found = fit(sparse.csr_matrix(SOURCE), Y, sparse.coo_array(TARGET)).predict_proba(TARGET)
    assert_close(found, expected, 1e-2)


def test_frames_and_dask_arrays():
    expected = fit().predict_proba(TARGET)
    source, target = (pd.DataFrame(X, columns=list("abcdef")) for X in (SOURCE, TARGET))
    assert_close(fit(source, Y, target.iloc[:, ::-1]).predict_proba(target.iloc[:, ::-1]), expected)
    da = pytest.importorskip("dask.array")
    source, target = (da.from_array(X, chunks=20) for X in (SOURCE, TARGET))
    assert_close(fit(source, Y, target).predict_proba(target), expected)


def test_rows_past_the_sample_are_labelled_too(monkeypatch):
    monkeypatch.setattr("sdlk._ensemble.task.SAMPLE_ROWS", 200)
    source, y, target, y_target = domains(3000, 3000)
    model = fit(source, y, target)
    assert_close(model.label_distributions_, model.predict_proba(target))
    assert np.mean(model.transduction_ == y_target) > 0.95
    assert len(model._targets[0].rows) == 100


def test_very_wide_sparse_rows_stay_sparse(monkeypatch):
    monkeypatch.setattr("sdlk._shift.scaling._MAX_DENSE_NUMBERS", 0)
    spread = sparse.csr_matrix((np.ones(6), (np.arange(6), np.arange(6) * 19_999)), (6, 100_000))
    source, target = sparse.csr_matrix(SOURCE) @ spread, sparse.csr_matrix(TARGET) @ spread
    assert fit(source, Y, target).score(target, Y_TARGET) > 0.9


@pytest.mark.parametrize(
    ("params", "drifts", "other_shares"),
    [
        ({}, {False, True}, {False, True}),
        ({"scale_domains": True}, {True}, {False, True}),
        ({"scale_domains": False, "class_shares": "same"}, {False}, {False}),
        ({"scale_domains": True, "class_shares": "estimate"}, {True}, {True}),
        ({"class_shares": {0: 1, 1: 1, 2: 2}}, {False, True}, {True}),
    ],
)
def test_an_argument_that_states_a_fact_binds_every_member(params, drifts, other_shares):
    model = fit(**params)
    voters = AdaptiveEnsemble().fit(task_of(model, SOURCE, Y, TARGET)).members_
    assert tuple(each.name for each in voters) == model.report().members
    assert {Assumption.DRIFT in each.assumes for each in voters} == drifts
    assert {Assumption.LABEL_SHIFT in each.assumes for each in voters} == other_shares
    assert model.score(TARGET, Y_TARGET) > 0.9


def test_a_drift_in_gain_is_undone_and_a_change_in_shares_is_not():
    source, y, target, y_target = domains(300, 300, n_features=8, n_classes=4, seed=3)
    drifted = target * np.linspace(0.3, 3, 8) + 12
    assert LogisticRegression().fit(source, y).score(drifted, y_target) < 0.6
    assert SDLKClassifier().fit(source, y, X_target=drifted).score(drifted, y_target) > 0.9
    one = source[200:][y[200:] == 1]
    model = SDLKClassifier().fit(source[:200], y[:200], X_target=one)
    assert model.target_shares_[1] > 0.9


def test_with_no_target_it_warns_and_classifies():
    with pytest.warns(UserWarning, match="nothing to adapt to"):
        model = SDLKClassifier().fit(SOURCE[:30], Y[:30])
    assert model.score(SOURCE[30:], Y[30:]) > 0.9
    with pytest.raises(ValueError, match="needs a target"):
        model.report()


def test_in_pipelines_and_searches(routing):
    pipe = make_adaptation_pipeline(StandardScaler(), small(SDLKClassifier))
    scorer = make_reverse_validation_scorer(TARGET, scoring="balanced_accuracy")
    grid = {"sdlkclassifier__mu": [10, 3e3], "sdlkclassifier__eta": [0.5]}
    search = GridSearchCV(pipe, grid, scoring=scorer, cv=2, error_score="raise")
    assert search.fit(SOURCE, Y, X_target=TARGET).best_estimator_.score(TARGET, Y_TARGET) > 0.9
    plain = make_pipeline(small(SDLKClassifier))
    plain.fit(SOURCE, Y, **{"X_target" if routing else "sdlkclassifier__X_target": TARGET})
    assert_close(plain.predict_proba(TARGET), fit().predict_proba(TARGET))


def test_every_parameter_is_checked():
    for name in SDLKClassifier().get_params():
        with pytest.raises(ValueError, match=name):
            fit(**{name: ["non", "sense"] if name == "outlier_label" else "nonsense"})


@settings(max_examples=60)
@given(problem=problems())
def test_probabilities_add_up_to_one(problem):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = fit(*problem)
    assert np.allclose(model.predict_proba(problem[2]).sum(axis=1), 1)
    assert "nan" not in str(model.report())


def test_em_finds_the_shares_that_bayes_rule_implies():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000) + np.where(rng.random(20_000) < 0.8, 3, -3)
    probabilities = np.c_[1 / (1 + np.exp(6 * x)), 1 / (1 + np.exp(-6 * x))]
    # A quarter of the way back to the source's.
    assert_close(shares.priors_by_em(probabilities, np.full(2, 0.5)), [0.275, 0.725], 0.01)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_unadapted_model_is_a_logistic_regression(n_classes):
    y = Y % n_classes
    expected = ScaledLogisticRegression().fit(SOURCE, y)
    found = linear.fit_logistic(SOURCE, y, n_classes, tol=1e-9)
    assert_close(found(TARGET), expected.predict_proba(TARGET), 5e-3)


def test_the_distance_ratio_compares_distances_to_the_source():
    within = np.sort(cdist(SOURCE, SOURCE))[:, 1]
    expected = np.median(np.log(cdist(TARGET, SOURCE).min(axis=1))) - np.median(np.log(within))
    found = distance.log_distance_ratio(np.vstack([SOURCE, TARGET]), np.arange(60))
    assert found == pytest.approx(2 * expected, abs=1e-4)


def test_each_domain_is_standardised_and_faint_columns_count_less():
    sample = read_domains(SOURCE, Y, TARGET).with_labels("auto").sample(1000, None)
    scaled, _, of_target = scaling.scale_each_domain(
        sample, np.ones(sample.X.shape[1], bool), gains=True
    )
    weights = SOURCE.var(axis=0) / (SOURCE.var(axis=0) + 0.1 * SOURCE.var(axis=0).mean())
    rows = (TARGET - TARGET.mean(axis=0)) / TARGET.std(axis=0) * np.sqrt(weights)
    squares = np.sum(rows**2, axis=1, keepdims=True)
    expected = rows / np.sqrt(squares + squares.mean())
    assert_close(of_target(TARGET), expected)
    assert_close(scaled.X[60:], expected[sample.target_positions])


def test_the_probabilities_are_a_power_of_the_weighted_mean():
    ensemble = fit()._targets[0].model
    pooling = replace(ensemble.pool, temperature=0.7)
    mean = np.average(run_steps(ensemble.members, TARGET), 0, pooling.weights)
    expected = normalize((mean + 1e-3 / 3) ** (1 / 0.7), "l1")
    assert_close(replace(ensemble, pool=pooling)(TARGET), expected)


def test_columns_that_a_scaler_blew_up_do_no_harm_and_draw_no_warning():
    source, target = (
        np.c_[SOURCE, 1e-4 * np.sin(np.arange(60))],
        np.c_[TARGET, np.sin(np.arange(48))],
    )
    pipe = make_adaptation_pipeline(StandardScaler(), SDLKClassifier()).fit(
        source, Y, X_target=target
    )
    assert pipe.score(target, Y_TARGET) > 0.9
    assert pipe[-1].report().columns[0] == 6


def test_the_ridge_loss_is_that_of_leaving_each_row_out(monkeypatch):
    monkeypatch.setattr(linear, "_PENALTIES", np.array([2.0]))
    monkeypatch.setattr(linear, "_SHARPNESSES", [3.0])
    ridge = Ridge(2 * SOURCE.var(axis=0).sum())
    scores = cross_val_predict(ridge, SOURCE, np.eye(3)[Y], cv=len(Y))
    expected = log_loss(Y, special.softmax(3 * scores, axis=1))
    assert linear.ridge_log_loss(SOURCE, Y, 3) == pytest.approx(expected)


def test_a_sure_member_still_ranks_the_rows_and_has_no_veto():
    tiny = np.logspace(-9, -3, 50)
    unsure = 0.05 + 0.01 * np.random.default_rng(0).random(50)
    members = [np.c_[1 - tiny, tiny], np.c_[1 - unsure, unsure]]
    pool = Average(np.array([0.4, 0.6]), temperature=1.0, smoothing=1e-3, pools_logs=True)
    assert np.corrcoef(pool(members)[:, 1].argsort().argsort(), np.arange(50))[0, 1] > 0.95
    assert pool([members[0], members[1][:, ::-1]]).argmax(axis=1).all()
