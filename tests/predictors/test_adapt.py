"""adapt gives the model that a new fit would, without the source."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close, domains, mixed_table, small
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sdlk import SDLKClassifier, SDLKRegressor
from sdlk._ensemble import kept_source, learners

SOURCE, Y, JULY, TRUTH = domains(90, 60)
AUGUST = 1.5 * JULY[::-1] + 2
every_predictor = pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])


def answers(model, X, **sites):
    if hasattr(model, "classes_"):
        return model.predict_proba(X, **sites)
    return np.array(model.predict(X, return_std=True, **sites))


@every_predictor
@pytest.mark.filterwarnings("ignore:The columns")
@pytest.mark.parametrize(
    ("kind", "target", "labels"),
    [
        (np.asarray, AUGUST, None),
        (sparse.csr_matrix, AUGUST, None),
        (np.asarray, AUGUST, np.where(np.arange(60) < 9, TRUTH[::-1], np.nan)),
        (np.asarray, AUGUST * (np.arange(6) > 0), None),
    ],
    ids=["plain", "sparse", "labels", "dead column"],
)
def test_a_stored_model_adapts_as_a_new_fit_would_and_does_not_change(cls, kind, target, labels):
    july = pickle.loads(pickle.dumps(small(cls).fit(kind(SOURCE), Y, X_target=kind(JULY))))
    before = answers(july, kind(JULY))
    august = july.adapt(kind(target), y_target=labels)
    fresh = clone(july).fit(kind(SOURCE), Y, X_target=kind(target), y_target=labels)
    assert_close(answers(august, kind(target)), answers(fresh, kind(target)), 1e-5)
    assert str(august.report()) == str(fresh.report())
    assert np.array_equal(answers(july, kind(JULY)), before)


@every_predictor
def test_the_baseline_is_not_fitted_again_and_the_model_does_not_grow(cls):
    model = small(cls).fit(SOURCE, Y, X_target=JULY).adapt(AUGUST)
    size = len(pickle.dumps(model))
    with mock.patch.object(learners, "fit_trees", side_effect=AssertionError):
        for month in range(11):
            model = model.adapt(AUGUST + 10 - month)
    assert len(pickle.dumps(model)) <= size


@every_predictor
def test_source_sites_weights_and_several_new_sites(cls):
    arguments = {
        "sample_domain": np.repeat(["a", "b"], 45),
        "sample_weight": np.linspace(0.5, 2, 90),
    }
    targets = {"x": AUGUST[:30], "y": JULY + 3}
    model = small(cls).fit(SOURCE, Y, X_target=JULY, **arguments).adapt(targets)
    fresh = small(cls).fit(SOURCE, Y, X_target=targets, **arguments)
    for site in "axy":
        assert_close(*(answers(m, AUGUST, sample_domain=site) for m in (model, fresh)), 1e-5)


def test_labels_teach_a_new_class_which_stays_known():
    known, labels = Y < 2, np.where(np.arange(60) < 15, TRUTH, np.nan)
    model = small(SDLKClassifier).fit(SOURCE[known], Y[known], X_target=JULY[TRUTH < 2])
    taught = model.adapt(JULY, y_target=labels)
    assert model.classes_.tolist() == [0, 1] and taught.classes_.tolist() == [0, 1, 2]
    assert taught.score(JULY[15:], TRUTH[15:]) > 0.85
    assert taught.adapt(JULY[TRUTH < 2]).predict_proba(JULY).shape == (60, 3)


@pytest.mark.parametrize("library", [lambda X: X, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize("kind", ["str", "category"])
@pytest.mark.parametrize(
    ("cls", "last"),
    [(SDLKClassifier, None), (SDLKClassifier, LogisticRegression()), (SDLKRegressor, Ridge())],
)
def test_a_raw_table_adapts_and_its_names_are_not_stored(cls, last, kind, library):
    tables = [mixed_table(90, shift, seed) for seed, shift in enumerate((0, 10, 25))]
    source, july, august = (
        library(
            X.assign(
                name=[f"Person{place}x{i}" for i in range(90)],
                id=987_654_000 + 90 * place + np.arange(90),
            )
            .astype({"name": kind})
            .set_index("name", drop=False)
        )
        for place, (X, _) in enumerate(tables)
    )
    y, truth = (1 * (tables[place][1] > 0) for place in (0, 2))
    named = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["smokes"]))
    model = small(cls, estimator=last and make_pipeline(named, last)).fit(source, y, X_target=july)
    stored, labels = pickle.dumps(model), np.where(np.arange(90) < 8, truth, np.nan)
    assert b"Person0x17" not in stored and np.int64(987_654_017).tobytes() not in stored
    fresh = clone(model).fit(source, y, X_target=august, y_target=labels)
    assert_close(
        answers(pickle.loads(stored).adapt(august, y_target=labels), august),
        answers(fresh, august),
        1e-4,
    )


def test_a_large_source_is_kept_in_part(monkeypatch):
    X, y, target, truth = domains(900, 200)
    whole = small(SDLKClassifier).fit(X, y, X_target=target)
    for name in ("KEPT_ROWS", "SAMPLE_ROWS"):
        monkeypatch.setattr(kept_source, name, 300)
    model = small(SDLKClassifier).fit(X, y, X_target=target).adapt(target)
    assert len(model._source.y) < 310 and model.report().n_source == 900
    assert model.score(target, truth) > whole.score(target, truth) - 0.02


@every_predictor
def test_a_model_with_no_target_can_adapt_and_wrong_input_is_refused(cls):
    with pytest.raises(NotFittedError):
        cls().adapt(JULY)
    with pytest.warns(UserWarning, match="nothing to adapt to"):
        model = small(cls).fit(SOURCE, Y)
    assert_close(
        answers(model.adapt(JULY), JULY),
        answers(small(cls).fit(SOURCE, Y, X_target=JULY), JULY),
        1e-5,
    )
    for rows, labels, message in [
        (JULY[:, :5], None, "5 features"),
        (None, None, "empty"),
        (JULY, Y[:5], "an entry"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.adapt(rows, y_target=labels)


@pytest.mark.filterwarnings("ignore:The columns")
@pytest.mark.parametrize("case", ["wide table", "dead column"])
def test_names_are_not_stored_in_any_part_of_the_model(case):
    X, y, target, _ = domains(90, 60, n_features=210 if case == "wide table" else 6)
    target[:, 0] = 0 if case == "dead column" else target[:, 0]
    source, target = (
        pl.DataFrame(rows).with_columns(name=np.char.add(prefix, np.arange(len(rows)).astype(str)))
        for rows, prefix in ((X, "Person"), (target, "Other"))
    )
    numbers = make_column_transformer(("drop", ["name"]), remainder="passthrough")
    model = small(SDLKClassifier, estimator=make_pipeline(numbers, LogisticRegression()))
    assert b"Person" not in pickle.dumps(model.fit(source, y, X_target=target))
    assert model.predict(target).shape == (60,)


@pytest.mark.parametrize("library", [lambda X: X, pl.from_pandas], ids=["pandas", "polars"])
def test_no_column_that_the_estimator_drops_is_stored(library):
    X, y, target, _ = domains(90, 90)
    rng = np.random.default_rng(0)
    births = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(9000, size=90), "D")
    private = {
        "name": np.repeat([f"Person{i}" for i in range(30)], 3),
        "record": rng.integers(10**8, 10**9, 90),
        "birth": births.as_unit("us"),
        "consents": rng.random(90) < 0.5,
    }

    source, july = (
        library(pd.DataFrame(rows).add_prefix("x").assign(**private)) for rows in (X, target)
    )
    own = make_pipeline(make_column_transformer(("passthrough", [0, 1])), LogisticRegression())
    model = small(SDLKClassifier, estimator=own).fit(source, y, X_target=july)
    data = pickle.dumps(model)
    assert b"Person" not in data and private["record"][5].tobytes() not in data
    assert private["birth"].asi8[5].tobytes() not in data
    assert not any(model._source.given["consents"])
    later = library(pd.DataFrame(target + 1).add_prefix("x").assign(**private))
    labels = np.where(np.arange(90) < 9, y, np.nan)
    assert model.adapt(later, y_target=labels).score(later, y) > 0.6


def test_a_column_that_the_estimator_has_not_used_yet_is_kept_for_its_next_fit():
    X, y, target, _ = domains(90, 60)
    model = small(SDLKClassifier, estimator=DecisionTreeClassifier(max_depth=1, random_state=0))
    assert_close(np.sort(model.fit(X, y, X_target=target)._source.given(), 0), np.sort(X, 0))
