"""A table as people have it gives the clean table's answers, or is refused by a column's name."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_close, mixed_table, small

from sdlk import SDLKClassifier, SDLKRegressor
from sdlk._encoding.tables import learn_encoding

TABLE = mixed_table(120)[0].assign(
    age=lambda X: X.age.round(2),
    ward=lambda X: X.ward + " wing",
    seen=lambda X: X.seen + pd.to_timedelta(np.arange(120) % 24, "h"),
)


def encode(source, target):
    # The dates must say something of y, or they are set aside.
    y = TABLE.seen.rank().to_numpy()[:80, None]
    encoding = learn_encoding(source[:80], y, refuses=True)
    return np.vstack([encoding(source[:80], "X"), encoding(target[80:], "X_target")])


def as_text(column, marker):
    return column.astype(str).where(column.notna(), marker)


SAME = {
    "numbers as text": {"age": TABLE.age.astype(str)},
    **{
        f"{marker!r} for a missing value": {"dose": as_text(TABLE.dose, marker)}
        for marker in ("?", " ", "n/a", "NULL", "-")
    },
    "a mark for a missing category": {"ward": as_text(TABLE.ward, "N/A")},
    "ISO dates": {"seen": TABLE.seen.astype(str)},
    "dates as objects": {"seen": TABLE.seen.astype(object)},
    "zoned times": {"seen": TABLE.seen.dt.tz_localize("Asia/Tokyo")},
    "zoned text": {"seen": TABLE.seen.dt.tz_localize("Asia/Tokyo").astype(str)},
    "wide digits": {"age": TABLE.age.astype(str).str.replace("5", "\uff15")},
    "capitals": {"ward": TABLE.ward.str.upper()},
    "other spaces": {"ward": TABLE.ward.str.replace(" ", "\xa0 ") + " "},
    "underscores": {"ward": TABLE.ward.str.replace(" ", "_")},
    "yes and no": {"smokes": np.where(TABLE.smokes, "Yes", "N")},
    "truth as text": {"smokes": TABLE.smokes.astype(str)},
}


@pytest.mark.parametrize("change", SAME.values(), ids=SAME)
def test_other_forms_give_the_clean_tables_numbers(change):
    messy, expected = TABLE.assign(**change), encode(TABLE, TABLE)
    for source, target in ((messy, messy), (TABLE, messy), (messy, TABLE)):
        np.testing.assert_allclose(encode(source, target), expected, atol=1e-12)


@pytest.mark.parametrize("form", [lambda t: t, lambda t: t.astype(object), lambda t: t.astype(str)])
def test_times_are_read_in_the_sources_zone(form):
    source = TABLE.assign(seen=TABLE.seen.dt.tz_localize("Asia/Tokyo"))
    target = source.assign(seen=form(source.seen.dt.tz_convert("Europe/Paris")))
    np.testing.assert_allclose(encode(source, target), encode(TABLE, TABLE))


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%d %b %Y %H:%M"])
def test_day_first_dates_are_read_where_the_source_shows_their_order(form):
    messy = TABLE.assign(seen=TABLE.seen.dt.strftime(form))
    np.testing.assert_allclose(encode(messy, messy), encode(TABLE, TABLE))
    with pytest.raises(ValueError, match=r"'seen' of X_target .* dates in another form"):
        encode(TABLE, messy)


@pytest.mark.parametrize(
    "values",
    [
        TABLE.age.astype(str).str.replace(".", ","),
        (1000 * TABLE.age).map("{:,.0f}".format),
        "(" + TABLE.age.astype(str) + ")",
        "$" + TABLE.age.astype(str),
        TABLE.age.astype(str) + " kg",
        [f"{1 + row % 12:02}/{1 + row % 11:02}/2024" for row in range(120)],
    ],
)
def test_what_only_looks_like_numbers_or_dates_is_refused_by_name(values):
    messy = TABLE.assign(odd=values)
    with pytest.raises(ValueError, match=r"column 'odd' holds .* which look like"):
        encode(messy, messy)


def test_a_stray_word_among_numbers_is_missing():
    messy = TABLE.assign(dose=as_text(TABLE.dose, "error"))
    with pytest.warns(UserWarning, match=r"'dose' .* \['error'\].* read as missing values"):
        np.testing.assert_allclose(encode(messy, messy), encode(TABLE, TABLE), atol=1e-12)


def test_codes_match_without_their_leading_zeros():
    source = TABLE.assign(ward=[f"{row % 3 + 1:02}" for row in range(120)])
    np.testing.assert_array_equal(
        encode(source, source.astype({"ward": int})), encode(source, source)
    )


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, pa.table])
def test_short_durations_and_long_whole_numbers_keep_their_digits(convert):
    table = pd.DataFrame({"wait": pd.to_timedelta([200, 600], "us"), "big": 2**60 + 1, "word": "p"})
    assert_close(
        learn_encoding(convert(table), np.zeros((2, 1)))(convert(table), "X")[:, 0], [0.2, 0.6]
    )


@pytest.mark.parametrize("columns", [["age", "dose"], ["age", "dose", "ward"]])
def test_names_may_be_repeated(columns):
    tables = TABLE[columns], TABLE[columns].rename(columns={"dose": "age"})
    found = [
        small(SDLKClassifier).fit(X[:80], TABLE.smokes[:80], X_target=X[80:]).predict_proba(X)
        for X in tables
    ]
    assert_close(*found)


def test_a_column_that_is_empty_in_the_source_may_hold_anything_in_the_target():
    numbers = TABLE[["age", "dose"]]
    found = encode(numbers.assign(note=np.nan), numbers.assign(note="seen"))
    np.testing.assert_array_equal(found, np.c_[numbers, np.zeros(120)])


def test_a_column_of_many_categories_keeps_its_signal_and_invents_none():
    rng = np.random.default_rng(0)
    shop, other = rng.integers(100, size=1600), rng.integers(400, size=1600)
    y = rng.normal(size=100)[shop] + 0.2 * rng.normal(size=1600)
    X = pd.DataFrame({"shop": shop, "other": other}).map("s{}".format)
    assert (
        small(SDLKRegressor).fit(X[:800], y[:800], X_target=X[800:]).score(X[800:], y[800:]) > 0.9
    )
    X = X[["other"]]
    assert (
        small(SDLKRegressor).fit(X[:800], y[:800], X_target=X[800:]).score(X[800:], y[800:]) > -0.1
    )


@pytest.mark.parametrize("kind", [object, "category"])
def test_none_among_words_is_a_category_and_not_missing(kind):
    table = pd.DataFrame({"pain": ["sharp", "none", "dull", "n/a"] * 10}, dtype=kind)
    numbers = learn_encoding(table, np.zeros((len(table), 1)))(table, "X")
    assert np.isnan(numbers[:4]).any(axis=1).tolist() == [False, False, False, True]
