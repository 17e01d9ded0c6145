"""A wrong guess at a column's role costs nothing, and the user can overrule it."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, small
from sklearn.linear_model import LinearRegression

from sdlk import BatchCorrector, SDLKClassifier, SDLKRegressor

RNG, N = np.random.default_rng(0), 120
X = pd.DataFrame(RNG.normal(size=(2 * N, 3))).add_prefix("x")
NOISE = 0.1 * RNG.normal(size=2 * N)
IS_TARGET = np.arange(2 * N) >= N


def fit(table, y, cls=SDLKRegressor, **params):
    return small(cls, **params).fit(table[:N], y[:N], X_target=table[N:])


@pytest.mark.parametrize(
    "values",
    [np.tile(np.arange(1, N + 1), 2), np.tile(np.linspace(20, 80, N), 2)],
    ids=["a dose", "a ramp"],
)
def test_a_measurement_that_looks_like_a_counter_is_kept(values):
    table, y = X.assign(level=values), X.x0 + values / 10 + NOISE
    model = fit(table, y)
    assert model.column_roles_["level"] != "ignore"
    assert model.score(table[N:], y[N:]) > 0.97


def test_a_counter_that_goes_on_and_explains_y_is_refused_until_it_has_a_role():
    table, y = X.assign(day=np.arange(2 * N)), X.x0 + np.arange(2 * N) / 10 + NOISE
    with pytest.raises(ValueError, match=r"'day'.*column_roles"):
        fit(table, y)
    model = fit(table, y, column_roles={"day": "fixed"}, estimator=LinearRegression())
    assert model.score(table[N:], y[N:]) > 0.9


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor, BatchCorrector])
def test_the_users_roles_hold(cls):
    table = X.assign(ward=RNG.integers(4, size=2 * N))
    roles = {"x0": "measurement", "x1": "fixed", "x2": "ignore", "ward": "category"}
    assert fit(table, X.x0 > 0, cls, column_roles=roles).column_roles_ == roles


def test_an_ignored_column_has_no_part_in_the_answers():
    y, rest = X.x0 + X.x1, X.drop(columns="x1")
    found = fit(X, y, column_roles={1: "ignore"}).predict(X[N:])
    assert_close(found, fit(rest, y).predict(rest[N:]), 1e-3)


def test_a_fixed_column_is_not_corrected():
    table = X + 6 * IS_TARGET[:, None]
    found = fit(table, X.x0 > 0, BatchCorrector, column_roles={"x1": "fixed"}).transform(table[N:])
    assert np.array_equal(found.x1, table.x1[N:])
    assert abs(found.x0.mean()) < 1


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"x9": "fixed"}, "'x9', which is no column"),
        ({"x0": "id"}, "must be one of"),
        (["x0"], "dict"),
    ],
)
def test_bad_roles_are_refused(roles, message):
    with pytest.raises(ValueError, match=message):
        fit(X, X.x0, column_roles=roles)


@pytest.mark.parametrize("dtype", ["int64", "Int64", "float32", "uint16", object, str])
def test_drift_is_removed_for_a_users_estimator_whatever_the_dtype(dtype):
    table = (20 * X + 200 + 100 * IS_TARGET[:, None]).round().astype(int).astype(dtype)
    model = fit(table, X.x0 - X.x1, estimator=LinearRegression(), remove_offset=True)
    assert model.score(table[N:], (X.x0 - X.x1)[N:]) > 0.9


def test_free_text_that_predicts_y_is_refused():
    y, words = np.arange(2 * N) % 2, [f"w{i}" for i in range(200)]
    table = X.assign(note=[" ".join([*RNG.choice(words, 6), ["bad", "good"][k]]) for k in y])
    with pytest.raises(ValueError, match=r"'note' is free text.*column_roles"):
        fit(table, y, SDLKClassifier)


def test_two_columns_that_tell_the_same_are_not_both_dropped():
    dose = np.tile(np.arange(1, N + 1), 2)
    table, y = X.assign(grams=dose, milligrams=1000 * dose), X.x0 + dose / 10 + NOISE
    assert fit(table, y).score(table[N:], y[N:]) > 0.97


def test_a_reading_of_few_levels_may_drift():
    y = np.arange(2 * N) % 2
    table = X.assign(level=4 * y + RNG.integers(4, size=2 * N)) + 9 * IS_TARGET[:, None]
    assert fit(table, y, SDLKClassifier).score(table[N:], y[N:]) > 0.9


def test_codes_of_which_some_start_with_a_letter_are_categories():
    codes = RNG.choice([*map(str, range(400, 420)), "V57", "E849"], 2 * N)
    assert fit(X.assign(code=codes), X.x0).column_roles_["code"] == "category"
