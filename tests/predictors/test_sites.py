"""Several sources and targets, and testing on labelled sites."""

import datetime

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, small
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from sdlk import (
    TCA,
    DomainScaler,
    SDLKClassifier,
    SDLKRegressor,
    cross_validate_domains,
    make_adaptation_pipeline,
)

SOURCE, Y, TARGET, Y_TARGET = domains(60, 72)
TARGETS = {"north": TARGET[:36], "south": 2 * TARGET[36:] + 8}
BOTH, NAMES = np.vstack(list(TARGETS.values())), np.repeat(list(TARGETS), 36)
BUILDERS = {
    "classifier": (lambda: small(SDLKClassifier), "predict_proba"),
    "regressor": (lambda: small(SDLKRegressor), "predict"),
    "scaler": (DomainScaler, "transform"),
    "pipeline": (
        lambda: make_adaptation_pipeline(
            StandardScaler(), make_pipeline(DomainScaler()), small(SDLKClassifier)
        ),
        "predict_proba",
    ),
}


@pytest.mark.parametrize("kind", BUILDERS)
def test_each_target_gets_its_own_fit(kind, routing):
    build, method = BUILDERS[kind]
    expected = np.concatenate(
        [getattr(build().fit(SOURCE, Y, X_target=rows), method)(rows) for rows in TARGETS.values()]
    )
    call = getattr(build().fit(SOURCE, Y, X_target=TARGETS), method)
    assert_close(call(BOTH, sample_domain=NAMES), expected)
    assert_close(call(BOTH[36:], sample_domain="south"), expected[36:])
    for sample_domain, message in ((None, "is needed"), ("east", r"unknown \['east'\]")):
        with pytest.raises(ValueError, match=rf"{message}.*'north', 'south'"):
            call(BOTH, sample_domain=sample_domain)

    marks, order = np.repeat([3, -1, -2], [60, 36, 36]), np.random.default_rng(0).permutation(132)
    X, y = np.vstack([SOURCE, BOTH]), np.r_[Y, np.full(72, np.nan)]
    model = build().fit(X[order], y[order], sample_domain=marks[order])
    assert_close(getattr(model, method)(BOTH, sample_domain=marks[60:]), expected)


def test_the_fitted_rows_keep_the_users_order_with_labels_by_site():
    y_target = {"south": [0] + [None] * 35}
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=TARGETS, y_target=y_target)
    assert model.label_distributions_[36].tolist() == [1, 0, 0]
    assert np.mean(model.transduction_ == Y_TARGET) > 0.9
    assert model.score(BOTH, Y_TARGET, sample_domain=NAMES) > 0.9
    assert NAMES[model.suggest_labels(4)].tolist() == ["north", "south"] * 2


def test_each_source_is_scaled_by_itself():
    found = DomainScaler().fit_transform(BOTH, X_target=SOURCE, sample_domain=pd.Series(NAMES))
    assert_close(found, np.vstack([scale(rows) for rows in TARGETS.values()]))
    moved, rows = BOTH - 9 * (NAMES == "south")[:, None], []
    for X in (BOTH, moved):
        model = small(SDLKRegressor, remove_offset=True)
        model.fit(X, BOTH[:, 0], X_target=SOURCE, sample_domain=NAMES)
        rows.append(model.predict(SOURCE))
    assert np.corrcoef(rows)[0, 1] > 0.99


def test_the_released_estimators_pool_named_targets():
    assert_close(
        TCA(3).fit_transform(SOURCE, X_target=TARGETS), TCA(3).fit_transform(SOURCE, X_target=BOTH)
    )


def test_cross_validation_equals_the_fits_by_hand(capsys, routing):
    X, y, groups = np.vstack([SOURCE, BOTH]), np.r_[Y, Y_TARGET], np.r_[["west"] * 60, NAMES]
    pipe = make_pipeline(DomainScaler(), LogisticRegression())
    found = cross_validate_domains(pipe, pd.DataFrame(X), y, groups=groups, scoring="neg_log_loss")
    assert (found["group"].tolist(), found["n_samples"].tolist()) == (
        ["north", "south", "west"],
        [36, 36, 60],
    )
    model = LogisticRegression().fit(
        np.vstack([scale(rows) for rows in TARGETS.values()]), Y_TARGET
    )
    assert found["adapted"][2] == pytest.approx(-log_loss(Y, model.predict_proba(scale(SOURCE))))
    plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(BOTH, Y_TARGET)
    assert found["unadapted"][2] == pytest.approx(-log_loss(Y, plain.predict_proba(SOURCE)))
    assert "6/6" in capsys.readouterr().err


def test_cross_validation_in_parallel_with_several_scorers():
    options = {"groups": NAMES, "scoring": ["accuracy", "f1_macro"], "n_jobs": 2, "verbose": 0}
    found = pd.DataFrame(cross_validate_domains(small(SDLKClassifier), BOTH, Y_TARGET, **options))
    assert found.adapted_f1_macro.mean() > found.unadapted_f1_macro.mean() + 0.1


def test_cross_validation_refuses_what_it_cannot_judge():
    with pytest.raises(ValueError, match="does not adapt"):
        cross_validate_domains(LogisticRegression(), BOTH, Y_TARGET, groups=NAMES)
    with pytest.raises(ValueError, match="at least two sites"):
        cross_validate_domains(SDLKClassifier(), BOTH, Y_TARGET, groups=np.zeros(72))


def test_targets_of_different_widths_are_named():
    with pytest.raises(ValueError, match="sites of X_target differ in their features"):
        SDLKClassifier().fit(SOURCE, Y, X_target={"a": TARGET, "b": TARGET[:, :5]})


@pytest.mark.parametrize(
    "names",
    [
        [datetime.date(2024, 3, 1), datetime.date(2024, 4, 1)],
        [pd.Timestamp("2024-03-01"), pd.Timestamp("2024-04-01")],
        [("lab", 1), ("lab", 2)],
        [1, "one"],
        [0.5, frozenset("a")],
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", BUILDERS)
def test_any_hashable_value_names_a_site(kind, names):
    build, method = BUILDERS[kind]
    expected = getattr(build().fit(SOURCE, Y, X_target=TARGETS), method)(BOTH, sample_domain=NAMES)
    model = build().fit(SOURCE, Y, X_target=dict(zip(names, TARGETS.values(), strict=True)))
    call = getattr(model, method)
    assert_close(call(BOTH, sample_domain=[name for name in names for _ in range(36)]), expected)
    assert_close(call(BOTH[36:], sample_domain=names[1]), expected[36:])


def test_a_score_that_a_site_cannot_have_is_nan():
    sites = np.where(Y == 2, np.arange(60) % 2, np.arange(60) // 3 % 3)
    options = {"groups": sites, "scoring": ["accuracy", "neg_log_loss"], "verbose": 0}
    with pytest.warns(UserWarning, match="At site 2, a score cannot be computed"):
        found = cross_validate_domains(small(SDLKClassifier), SOURCE, Y, **options)
    assert np.isnan(found["adapted_neg_log_loss"]).tolist() == [False, False, True]
    assert found["adapted_accuracy"].min() > 0.8


def test_source_sites_that_differ_in_y_keep_their_signal():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(400, 2))
    y = X @ [2, 1] + rng.normal(size=400)
    sites = np.argsort(np.argsort(y[:240])) // 30
    model = SDLKRegressor().fit(X[:240], y[:240], X_target=X[240:] + 6, sample_domain=sites)
    assert model.score(X[240:] + 6, y[240:]) > 0.75


def test_source_sites_of_one_class_each_keep_their_signal():
    y = np.arange(120) % 3
    X, Z = np.random.default_rng(4).normal(size=(2, 120, 6)) + 2 * y[:, None]
    assert SDLKClassifier().fit(X, y, X_target=Z + 12, sample_domain=y).score(Z + 12, y) > 0.93
