"""Each row gets its own domain's treatment, marked or not."""

import numpy as np
import pytest
from helpers import assert_close, domains, small
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier

from sdlk import SDLKTCA, DomainScaler, SDLKClassifier, SDLKRegressor, make_adaptation_pipeline
from sdlk._data.rows import Rows
from sdlk._shift.domain_classifier import fit_domain_classifier
from sdlk._shift.linear import LeaveOneOutRidge

SOURCE, Y, TARGET, Y_TARGET = domains(120, 90, seed=2)
TARGET = TARGET + np.array([9, -9] * 3)
NUMBERS = SOURCE @ np.arange(6)


@pytest.mark.parametrize("mark", ["source", "lab", ["lab"] * 120])
@pytest.mark.parametrize(("cls", "y"), [(SDLKClassifier, Y), (SDLKRegressor, NUMBERS)])
def test_marked_rows_get_the_unadapted_answer(cls, y, mark):
    model = small(cls).fit(SOURCE, y, X_target=TARGET, sample_domain=["lab"] * 120)
    assert model.score(SOURCE, y, sample_domain=mark) > 0.95


def test_both_domains_in_one_call():
    X, marks = np.vstack([SOURCE, TARGET]), np.repeat([1, -1], [120, 90])
    y = np.r_[Y, Y_TARGET]
    model = small(SDLKClassifier).fit(X, np.where(marks > 0, y, -1), sample_domain=marks)
    assert model.score(X, y, sample_domain=marks) > 0.95


def answer(model, X, **marks):
    methods = (getattr(model, name, None) for name in ("transform", "predict_proba", "predict"))
    return next(filter(None, methods))(X, **marks)


every_model = pytest.mark.parametrize(
    ("cls", "y"), [(SDLKClassifier, Y), (SDLKRegressor, NUMBERS), (DomainScaler, Y)]
)


@every_model
@pytest.mark.parametrize("drifted", [TARGET, 12 * (SOURCE[::-1] - 0.1)], ids=["offset", "gain"])
@pytest.mark.filterwarnings("ignore:The target's scale")
def test_unseen_unmarked_rows_get_their_own_domains_treatment(cls, y, drifted):
    model = small(cls).fit(SOURCE[:90], y[:90], X_target=drifted[:60])
    rows = np.r_[SOURCE[90:], drifted[60:90]]
    found = answer(model, rows)
    marked = answer(model, rows, sample_domain=np.repeat(["source", "target"], 30))
    assert np.isclose(found, marked).reshape(60, -1).all(axis=1).mean() > 0.9
    assert_close(answer(model, rows[[3, 40]]), found[[3, 40]])


@every_model
def test_a_row_that_was_given_as_the_targets_is_treated_so_however_the_domains_overlap(cls, y):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(120, 6)), rng.normal(size=(400, 6)) + 0.7
    model = small(cls).fit(source, y, X_target=target[:200])
    marked = answer(model, target, sample_domain="target")
    assert_close(answer(model, target[:200] * (1 + 1e-15)), marked[:200])


@pytest.mark.parametrize("offset", [1, 2.5, 5])
def test_at_most_one_new_target_row_in_200_gets_the_sources_treatment(offset):
    source, target, later = np.split(np.random.default_rng(0).normal(size=(6000, 1)), [500, 1000])
    scaler = DomainScaler().fit(source, X_target=target + offset)
    marked = scaler.transform(later + offset, sample_domain="target")
    # The threshold is itself estimated from 500 rows.
    assert np.mean(scaler.transform(later + offset) != marked) < 2 / 200


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CalibratedClassifierCV(model, cv=3),
        lambda model: TunedThresholdClassifierCV(model, cv=3),
        lambda model: GridSearchCV(model, {"mu": [10]}, cv=3),
    ],
)
def test_wrappers_that_ask_about_held_out_source_rows_get_right_answers(wrap):
    with config_context(enable_metadata_routing=True):
        wrapper = wrap(small(SDLKClassifier)).fit(SOURCE, Y == 0, X_target=TARGET)
    assert wrapper.score(TARGET, Y_TARGET == 0) > 0.95
    assert getattr(wrapper, "best_score_", 1) > 0.95


def test_a_stack_learns_from_the_unadapted_answers():
    model = small(SDLKClassifier).fit(SOURCE[:60], Y[:60], X_target=TARGET)
    stack = StackingClassifier([("ours", model)], cv="prefit").fit(SOURCE[60:], Y[60:])
    assert stack.score(TARGET, Y_TARGET) > 0.95


def test_cross_validation_scores_a_scaled_source_as_the_source():
    pipe = make_adaptation_pipeline(DomainScaler(), LogisticRegression())
    assert cross_val_score(pipe, SOURCE, Y, cv=3, params={"X_target": TARGET}).mean() > 0.95


@pytest.mark.parametrize("n_old", [20, 60])
@pytest.mark.parametrize("mark", [None, "target"])
@pytest.mark.parametrize(
    "model",
    [
        small(SDLKClassifier),
        small(SDLKRegressor),
        make_adaptation_pipeline(DomainScaler(), LinearRegression()),
        make_adaptation_pipeline(SDLKTCA(5), KNeighborsClassifier()),
    ],
)
def test_a_target_may_hold_rows_from_the_old_instrument(model, mark, n_old):
    X, y = domains(240, seed=2)[:2]
    y = y if is_classifier(model) else X @ np.arange(6)
    target = X[150:] + np.outer(np.arange(90) >= n_old, [9, -9] * 3)
    model = clone(model).fit(X[:150], y[:150], X_target=target)
    assert model.score(target, y[150:], sample_domain=mark) > 0.93
    if hasattr(model, "report"):
        assert f"{n_old / 90:.0%} of the target are like the source's" in str(model.report())


def test_an_offset_that_labels_show_holds_for_unseen_rows_of_an_overlapping_target():
    X = np.random.default_rng(0).normal(size=(600, 4)) + 0.4 * (np.arange(600) >= 200)[:, None]
    y = X.sum(axis=1) + 5 * (np.arange(600) >= 200)
    given = np.where(np.arange(200) < 15, y[200:400], np.nan)
    model = small(SDLKRegressor).fit(X[:200], y[:200], X_target=X[200:400], y_target=given)
    assert np.abs(model.predict(X[400:]) - y[400:]).max() < 2


def test_a_class_that_the_source_has_few_of_is_no_second_instrument():
    X, y = domains(900, seed=2)[:2]
    source = np.flatnonzero((y < 2) | (np.arange(900) < 9))
    assert not fit_domain_classifier(Rows(X[source[source < 600]]), Rows(X[600:])).is_mixed


def test_the_held_out_scores_are_those_of_a_ridge_without_the_row():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    y += X[:, 0]
    slopes, intercept, held_out = LeaveOneOutRidge.of(X).fit(y)
    ridge = RidgeCV(np.logspace(-6, 3, 10)).fit(X, y)
    assert_close(np.r_[slopes, intercept], np.r_[ridge.coef_, ridge.intercept_])
    assert_close(held_out, cross_val_predict(Ridge(ridge.alpha_), X, y, cv=30))


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor, DomainScaler])
def test_a_site_that_the_fit_never_saw_is_refused(cls):
    source, y, target, _ = domains()
    model = small(cls).fit(source, y, X_target=target)
    for name in ("target", -1):
        assert np.array_equal(answer(model, target, sample_domain=name), answer(model, target))
    with pytest.raises(ValueError, match=r"unknown \['Source'\]: say which of .*'source'"):
        answer(model, source, sample_domain="Source")


def test_a_mixed_target_is_found_though_it_lacks_a_column():
    X, y, _, _ = domains(600)
    X[:, 5] += 10 + 2 * y
    target = np.r_[X[200:400], X[400:] + np.array([9, -9, 0, 9, 9, 0])]
    target[:, 5] = np.nan
    with pytest.warns(UserWarning, match="left out"):
        model = small(SDLKClassifier).fit(X[:200], y[:200], X_target=target)
    assert model.report().shift_kind == "mixed"
    assert model.score(target, y[200:]) > 0.95
