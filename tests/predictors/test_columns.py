"""Identifiers, codes, missing values and wild cells leave the predictions as the clean table's."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, small
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sdlk import AdaptationWarning, DomainScaler, SDLKClassifier, SDLKRegressor
from sdlk._data.cells import find_wild_values

RNG, N = np.random.default_rng(0), 200
X = pd.DataFrame(RNG.normal(size=(2 * N, 4))).add_prefix("x")
Y = X.to_numpy() @ [3, -2, 1, 0] + 0.3 * RNG.normal(size=2 * N)
IS_TARGET = np.arange(2 * N) >= N
# In the target x0 is really higher, and y with it.
GROWN, Y_GROWN = X.assign(x0=X.x0 + IS_TARGET), Y + 3 * IS_TARGET
DRIFTED = X + 6 * IS_TARGET[:, None]


def fit(table, y=Y, cls=SDLKRegressor, **params):
    return small(cls, **params).fit(table[:N], y[:N], X_target=table[N:])


def score(table, y=Y, cls=SDLKRegressor, **params):
    return fit(table, y, cls, **params).score(table[N:], y[N:])


def roles_of(rows):
    model = SDLKRegressor().fit(rows, np.arange(len(rows)) % 2, X_target=rows)
    return set(model.column_roles_.values())


IDENTIFIERS = {
    "a row number": np.arange(2 * N),
    "a row number in each file": np.tile(np.arange(N), 2),
    "shuffled ids": np.r_[RNG.permutation(N), 10_000 + RNG.permutation(N)],
    "scattered ids": RNG.integers(10**9, size=2 * N) + 10**9 * IS_TARGET,
    "ids of several rows": np.arange(2 * N) // 5,
    "a scaled counter": np.r_[RNG.permutation(N), N + RNG.permutation(N)] / 57.7 - 1.7,
    "seconds": 1.7e9 + np.cumsum(RNG.exponential(60, 2 * N)),
    "times": pd.date_range("2024-01-01", periods=2 * N, freq="min"),
    "hours": pd.date_range("2024-01-01", periods=2 * N, freq="h"),
    "names": [f"p{row}" for row in range(2 * N)],
    "lists": [["a", "b"]] * (2 * N),
    "a site": np.where(IS_TARGET, "B", "A"),
}


@pytest.mark.parametrize("values", IDENTIFIERS.values(), ids=IDENTIFIERS)
def test_an_identifier_is_set_aside_and_named(values):
    table = GROWN.assign(extra=values)
    model = fit(table, Y_GROWN)
    assert_close(model.predict(table[N:]), fit(GROWN, Y_GROWN).predict(GROWN[N:]), 1e-3)
    assert any(note.startswith("Set aside") and "extra" in note for note in model.report().notes)


def test_an_identifier_in_the_first_column_changes_no_probability():
    table = pd.concat([pd.DataFrame({"id": np.arange(2 * N)}), GROWN], axis=1)
    found, expected = (
        fit(each, Y_GROWN > 0, SDLKClassifier).predict_proba(each[N:]) for each in (table, GROWN)
    )
    assert_close(found, expected, 1e-4)


def test_the_hour_of_a_growing_time_is_kept_where_y_follows_it():
    times = pd.date_range("2024-01-01", periods=2 * N, freq="h")
    assert score(X.assign(time=times), Y + 10 * (times.hour > 11)) > 0.9


def test_a_weekday_is_kept_for_a_weekly_pattern_and_not_for_streaks():
    times, rng = pd.date_range("2024-01-01", periods=2000, freq="h"), np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000), "time": times})
    streaks = np.repeat(rng.normal(size=50), 40)
    for y, is_aside in ((streaks, True), (streaks + 4 * (times.day_of_week > 4), False)):
        model = small(SDLKRegressor).fit(table[:1000], y[:1000], X_target=table[1000:])
        notes = model.report().notes
        assert any(note.startswith("Set aside") and "time" in note for note in notes) == is_aside


def test_an_id_in_a_source_that_is_sorted_by_class_decides_nothing():
    y = np.tile(np.repeat([0, 1], N // 2), 2)
    table = X + 1.2 * y[:, None]
    with_ids = table.assign(id=np.r_[:N, N + RNG.permutation(N)])
    with pytest.warns(AdaptationWarning, match="'id' goes on in the target"):
        found = score(with_ids, y, SDLKClassifier)
    assert found > score(table, y, SDLKClassifier) - 0.02


def test_a_counter_that_is_the_only_column_is_learned_from():
    table = pd.DataFrame({"dose": np.tile(np.arange(N), 2)})
    assert score(table, np.sqrt(table.dose)) > 0.99


def test_pixels_counts_and_rounded_values_are_measurements():
    pixels, rng = load_digits().data, np.random.default_rng(0)
    others = np.c_[
        rng.poisson(8, 1797), rng.normal(120, 15, 1797).round(), 5 * rng.normal(20, 4, 1797).round()
    ]
    strengths = -2.0 * rng.integers(20, 50, (1797, 1))
    for rows in (others, pixels, strengths):
        assert roles_of(rows[:900]) == {"measurement"}


def test_whole_numbers_that_are_irregularly_common_are_codes():
    rng = np.random.default_rng(0)
    assert roles_of(1.0 * rng.choice(20, (1500, 1), p=rng.dirichlet(np.ones(20)))) == {"fixed"}


@pytest.mark.parametrize("spell", [int, lambda ward: 1000 + 37 * ward**2, "{:05}".format])
def test_codes_are_not_rescaled_with_the_measurements(spell):
    rng = np.random.default_rng(0)
    ward = np.r_[rng.integers(10, size=N), rng.integers(4, 10, size=N)]
    assert score(DRIFTED.assign(ward=list(map(spell, ward))), ward % 2, SDLKClassifier) > 0.95


def test_a_column_that_the_estimator_drops_plays_no_part():
    own = make_pipeline(
        make_column_transformer(("drop", ["e"]), remainder="passthrough"), LinearRegression()
    )
    table = GROWN.assign(e=RNG.normal(size=2 * N) + 100 * IS_TARGET)
    assert score(table, Y_GROWN, estimator=own) > 0.98


def test_free_text_leaves_the_vote_with_the_estimator():
    y, words = np.arange(2 * N) % 2, [f"w{i}" for i in range(200)]
    table = DRIFTED.assign(text=[" ".join([*RNG.choice(words, 6), ["bad", "good"][k]]) for k in y])
    texts = make_column_transformer((TfidfVectorizer(), "text"), remainder=StandardScaler())
    model = fit(table, y, SDLKClassifier, estimator=make_pipeline(texts, LogisticRegression()))
    assert model.score(table[N:], y[N:]) > 0.97
    assert all(name.startswith(("unadapted", "baseline")) for name in model.report().members)


@pytest.mark.parametrize(("cls", "y"), [(SDLKRegressor, Y), (SDLKClassifier, Y > 0)])
@pytest.mark.parametrize("share", [0.1, 0.4])
def test_missing_values_cost_no_more_in_a_drifted_target(cls, y, share):
    is_missing = (np.random.default_rng(1).random(X.shape) < share) & IS_TARGET[:, None]
    assert score(DRIFTED.mask(is_missing), y, cls) > score(X.mask(is_missing), y, cls) - 0.05


def test_the_trees_get_the_missing_values():
    y = np.arange(2 * N) % 2
    table = X.assign(x0=np.where(y, np.nan, np.arange(2 * N) % 3))
    assert score(table, y, SDLKClassifier) > 0.97


@pytest.mark.filterwarnings("ignore:The .* has outliers")
def test_a_few_wild_cells_do_not_move_the_offset():
    dirty = DRIFTED.copy()
    dirty.iloc[N : N + 3, 0] = -999
    assert fit(dirty).score(DRIFTED[N + 3 :], Y[N + 3 :]) > score(DRIFTED) - 0.01


@pytest.mark.parametrize(
    ("values", "absent"),
    [(X.x3 > 0, np.nan), (np.where(X.x3 > 0, "p", "q"), None), (np.where(X.x3 > 0, "p", "q"), "r")],
)
def test_any_column_that_the_target_lacks_is_left_out(values, absent):
    y, table = Y + 6 * (X.x3 > 0), X[["x0", "x1", "x2"]]
    source, target = table.assign(flag=values)[:N], table[N:].assign(flag=absent)
    with pytest.warns(AdaptationWarning, match=r"\['flag'\].* left out"):
        model = small(SDLKRegressor).fit(source, y[:N], X_target=target)
    assert model.score(target, y[N:]) > score(table, y) - 0.03


def test_a_later_batch_that_lacks_a_column_is_warned_of():
    model = fit(X)
    with pytest.warns(AdaptationWarning, match=r"\['x1'\] have no value"):
        model.predict(X[N:].assign(x1=np.nan))
    assert np.isfinite(model.predict(X[N : N + 1].assign(x1=np.nan)))


def test_the_scaler_passes_missing_values_through():
    table = DRIFTED.mask(np.random.default_rng(1).random(X.shape) < 0.2).to_numpy()
    found = DomainScaler().fit(table[:N], X_target=table[N:]).transform(table[N:])
    np.testing.assert_allclose(found, StandardScaler().fit_transform(table[N:]), atol=1e-10)


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_table_of_counts_gets_the_model_of_its_rows(scale):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.choice(list("xyz"), 900), "b": rng.choice(list("uv"), 900)})
    y = ((rows.a == "x") != (rows.b == "u")) ^ (rng.random(900) < 0.1)
    cells, target = rows.assign(y=y)[:600].value_counts().reset_index(), rows[600:]
    counted = small(SDLKClassifier).fit(
        cells[["a", "b"]], cells.y, X_target=target, sample_weight=scale * cells["count"]
    )
    written = small(SDLKClassifier).fit(rows[:600], y[:600], X_target=target)
    assert_close(
        counted.predict_proba(target), written.predict_proba(target), 1e-6 if scale == 1 else 0.1
    )
    assert counted.score(target, y[600:]) > 0.85


def test_weights_are_copies_under_a_drift():
    counts = np.where(Y[:N] > 0, 5, 1)
    weighted = small(SDLKRegressor).fit(X[:N], Y[:N], X_target=DRIFTED[N:], sample_weight=counts)
    rows = np.repeat(np.arange(N), counts)
    copied = small(SDLKRegressor).fit(X.iloc[rows], Y[rows], X_target=DRIFTED[N:])
    assert_close(weighted.predict(DRIFTED[N:]), copied.predict(DRIFTED[N:]))


def test_many_categories_do_not_hide_a_drift_in_a_few_measurements():
    ward = np.random.default_rng(0).choice(list("abcdefghijkl"), 2 * N)
    assert score((X + 4 * IS_TARGET[:, None]).assign(ward=ward)) > 0.9


def test_a_model_with_codes_and_ids_takes_dask_rows():
    dask = pytest.importorskip("dask.array")
    rows = np.c_[X, np.arange(2 * N), np.random.default_rng(0).integers(12, size=2 * N)]
    for estimator in (None, LinearRegression()):
        model = fit(rows, estimator=estimator)
        assert_close(model.predict(dask.from_array(rows[N:], 50)), model.predict(rows[N:]))


def test_a_few_wild_cells_do_not_move_the_scalers_statistics():
    dirty = DRIFTED.copy()
    dirty.iloc[N : N + 3, 0] = -999
    found = [DomainScaler().fit(rows[:N], X_target=rows[N:]) for rows in (dirty, DRIFTED)]
    assert_close(*(scaler.transform(DRIFTED[N:]) for scaler in found), 0.1)


def test_an_estimator_may_refuse_rows_whose_columns_do_not_fit_together():
    def checked(rows):
        assert (rows.end > rows.start).all()
        return rows

    start = np.arange(2 * N) % 3
    own = make_pipeline(FunctionTransformer(checked), LinearRegression())
    assert score(X.assign(start=start, end=start + 0.5), estimator=own) > 0.98


def test_the_large_values_of_a_mostly_blank_column_are_not_wild():
    column = np.r_[np.zeros(180), np.full(17, 0.01), 1, 2, 3]
    assert find_wild_values(np.c_[column, np.r_[-999, X.x0[:199]]])[1].tolist() == [-999]
