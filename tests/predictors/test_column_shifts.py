"""The report's table of columns, and its one figure to alert on."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import small
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sdlk import SDLKClassifier, SDLKRegressor
from sdlk._shift.columns import compare_levels


def bookings(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["price", "lead", "noise"])
    X = X.assign(meal=rng.choice(list("xyz"), n_rows), room=rng.choice(list("ab"), n_rows))
    X["id"] = 10_000 * seed + np.arange(n_rows)
    return X, 2 * X.price + 2 * X.lead + 3 * (X.meal == "x") + rng.normal(size=n_rows)


(SOURCE, Y), (MONTH, _) = bookings(800, 0), bookings(400, 1)
SOURCE.loc[:1, "room"] = "rare"
IS_HALF = np.arange(400) % 2 == 0
CHANGES = {
    "a mean": {"lead": MONTH.lead + 1},
    "a spread": {"lead": 3 * MONTH.lead},
    "missing values": {"lead": MONTH.lead.mask(IS_HALF)},
    "a category": {"meal": MONTH.meal.mask(IS_HALF, "x")},
    "a new category": {"meal": MONTH.meal.mask(IS_HALF, "new")},
}


def report(target, source=SOURCE, **arguments):
    return small(SDLKClassifier, **arguments).fit(source, Y > 1, X_target=target).report()


@given(st.integers(0, 999))
def test_the_figures_are_pearsons_test_and_cramers_v(seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(5000, rng.dirichlet(np.full(4, 9), 2))
    [effect], [p_value] = compare_levels(counts[:, None] / 5000, (5000, 5000))
    assert p_value == pytest.approx(stats.chi2_contingency(counts).pvalue)
    assert effect**2 == pytest.approx(stats.contingency.association(counts) ** 2, abs=4e-4)


@pytest.mark.parametrize("change", CHANGES)
def test_the_column_that_moved_leads_the_table_and_the_verdict(change):
    [name] = CHANGES[change]
    found = report(MONTH.assign(**CHANGES[change]))
    table = found.to_frame()
    assert sorted(table.index) == sorted(SOURCE) and table.index[0] == found.columns[0] == name
    assert name in found.verdict[0] and "room" not in found.verdict[0]
    assert table.effect_size[name] > 0.25 > 0.15 > table.effect_size.iloc[1:].max()
    assert table.p_value[name] < 1e-9 and table.loc["id"].isna().all()
    assert table.impact[name] == found.impact > 0.05


def test_the_impact_is_low_unless_a_column_that_the_model_uses_has_moved():
    assert report(MONTH).impact == 0
    unused, used = (report(MONTH.assign(**{name: MONTH[name] + 1})) for name in ("noise", "lead"))
    assert unused.columns[0] == "noise" and unused.impact < 0.04 < 0.15 < used.impact


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_linear_models_impact_is_its_slope_times_the_shift(kind):
    source, target = (rows[["price", "lead", "noise"]].to_numpy() for rows in (SOURCE, MONTH))
    model = small(SDLKRegressor, estimator=LinearRegression(), remove_offset=False)
    table = (
        model.fit(kind(source), Y, X_target=kind(target + np.array([0, 2, 1]))).report().to_frame()
    )
    assert table.index.tolist() == [1, 2, 0]
    assert table.impact.tolist() == pytest.approx([4 / Y.std(), 0, 0], abs=0.1)


@pytest.mark.parametrize("library", [lambda X: X, pl.from_pandas], ids=["pandas", "polars"])
def test_a_users_model_is_asked_on_its_own_table(library):
    columns = make_column_transformer((OneHotEncoder(), ["meal"]), (StandardScaler(), ["price"]))
    target = MONTH.assign(**CHANGES["a category"], lead=MONTH.lead + 1)
    estimator = make_pipeline(columns, LogisticRegression())
    table = report(library(target), library(SOURCE), estimator=estimator).to_frame()
    assert table.impact["meal"] > 0.05 and not table.impact["lead"] > 0
