"""Frames as people have them: words, categories, booleans, dates and missing values."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, mixed_table, small
from scipy import sparse

from sdlk import SDLKClassifier, SDLKRegressor

(SOURCE, Y), (TARGET, Y_TARGET) = mixed_table(300), mixed_table(200, shift=8, seed=1)
both = pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])


def fit(cls, source=SOURCE, target=TARGET):
    return small(cls).fit(source, Y > 0 if cls is SDLKClassifier else Y, X_target=target)


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


def test_every_kind_of_column_is_learned_from():
    assert fit(SDLKRegressor).score(TARGET, Y_TARGET) > 0.6
    model = fit(SDLKClassifier)
    assert model.score(TARGET, Y_TARGET > 0) > 0.8
    assert model.feature_names_in_.tolist() == list(SOURCE)
    assert model.report().columns[0] == "age"
    for column in SOURCE:
        shuffled = TARGET.assign(**{column: TARGET[column].array[::-1]})
        assert np.abs(answers(model, shuffled) - answers(model, TARGET)).mean() > 0.02, column


@both
def test_the_frames_library_and_types_change_nothing(cls):
    pl = pytest.importorskip("polars")
    expected = answers(fit(cls), TARGET)
    for convert in (
        pl.from_pandas,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype({"ward": "category", "smokes": object}),
        lambda frame: frame.assign(seen=frame.seen.dt.date),
    ):
        model = fit(cls, convert(SOURCE), convert(TARGET))
        assert_close(answers(model, convert(TARGET)), expected, 1e-6)
        assert_close(answers(model, TARGET.iloc[:1, ::-1]), expected[:1], 1e-6)


@both
def test_a_category_that_only_the_target_has_is_no_error(cls):
    target = TARGET.assign(ward=TARGET.ward.replace("east", "annex"))
    assert np.isfinite(answers(fit(cls, target=target), target)).all()


@both
def test_the_report_says_when_missing_values_became_more_common(cls):
    target = TARGET.assign(dose=TARGET.dose.where(np.arange(200) % 2 == 0))
    assert any("dose from 10% to" in note for note in fit(cls, target=target).report().notes)
    assert not any("missing values" in note for note in fit(cls).report().notes)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("dose", "high", r"'dose' of X_target holds \['high'\]"),
        ("seen", "May", "Parse it as dates"),
    ],
)
def test_a_column_of_another_kind_in_the_target_is_named(column, values, message):
    with pytest.raises(ValueError, match=message):
        fit(SDLKClassifier, target=TARGET.assign(**{column: values}))


def test_a_column_of_ids_costs_few_columns():
    source, target = (
        X.assign(id=pd.RangeIndex(len(X)).map("p{}".format)) for X in (SOURCE, TARGET)
    )
    model = fit(SDLKClassifier, source, target)
    assert len(model._encoding.origins) < 60
    assert model.score(target, Y_TARGET > 0) > 0.75


def test_codes_that_look_like_numbers_in_the_source_may_have_letters_in_the_target():
    (source, y), (target, z) = mixed_table(150), mixed_table(100, seed=1)
    source["code"] = [str(400 + row % 7) for row in range(150)]
    target["code"] = ["V53", *source.code[:99]]
    with pytest.warns(UserWarning, match=r"'code' .* \['V53'\].* column_roles"):
        assert small(SDLKClassifier).fit(source, y > 0, X_target=target).score(target, z > 0) > 0.75


def test_row_order_changes_nothing_with_many_categories():
    table, y = mixed_table(400)
    table["street"] = [f"s{each}" for each in np.random.default_rng(0).integers(80, size=400)]
    found = [
        small(SDLKClassifier).fit(table.iloc[rows], y[rows] > 0, X_target=table[300:])
        for rows in (np.arange(300), np.arange(300)[::-1])
    ]
    assert_close(*(model.predict_proba(table[300:]) for model in found), 1e-5)


@pytest.mark.parametrize("value", [np.inf, -1e40])
@pytest.mark.parametrize("form", ["words", "numbers", "array", "sparse"])
def test_a_refused_value_is_named_by_its_column(form, value):
    table = pd.DataFrame({"ward": list("abc") * 20, "age": np.arange(60.0) % 7, "dose": 0.5})
    table.loc[5, "dose"] = value
    numbers = table[["age", "dose"]]
    forms = {"words": table, "numbers": numbers, "array": numbers.to_numpy()}
    X = sparse.csr_array(numbers) if form == "sparse" else forms[form]
    with pytest.raises(
        ValueError, match="in the column " + ("'dose'" if hasattr(X, "loc") else "1")
    ):
        SDLKClassifier().fit(X, np.arange(60) % 2, X_target=X)
