"""A few target labels, through y_target."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import LEARNED, assert_close, domains, small
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from sdlk import (
    GPTKL,
    SDLKTCA,
    TCA,
    PDQKKernel,
    SDLKClassifier,
    SDLKRegressor,
    make_adaptation_pipeline,
)

SOURCE, Y, TARGET, Y_TARGET = domains(60, 48)
KNOWN = np.arange(48) < 9
FEW = np.where(KNOWN, Y_TARGET, np.nan)
ALL = [
    SDLKClassifier,
    SDLKRegressor,
    PDQKKernel,
    *LEARNED,
    pytest.param(GPTKL, marks=pytest.mark.torch),
]


def build(cls):
    if cls is GPTKL:
        pytest.importorskip("torch")
        return GPTKL(pretrain_steps=40, max_steps=10, batch_size=16, random_state=0)
    return small(cls)


def output(cls, y=Y, **arguments):
    model = build(cls).fit(SOURCE, y, X_target=TARGET, **arguments)
    method = next(
        name for name in ("predict_proba", "predict", "transform") if hasattr(model, name)
    )
    return getattr(model, method)(TARGET)


@pytest.mark.parametrize("cls", ALL)
def test_every_way_to_leave_a_row_unlabelled(cls):
    expected, without = output(cls, y_target=FEW), output(cls)
    assert np.abs(expected - without).max() > 1e-4
    for y_target in (
        [label if known else None for label, known in zip(Y_TARGET, KNOWN, strict=True)],
        pd.Series(FEW).astype("Int64"),
        pd.Series(FEW).astype("category"),
        np.ma.masked_array(Y_TARGET, ~KNOWN),
    ):
        assert_close(output(cls, y_target=y_target), expected)
    assert np.array_equal(output(cls, y_target=[None] * 48), without)
    with pytest.raises(ValueError, match=r"y_target has shape \(47,\), but the target has 48"):
        output(cls, y_target=FEW[1:])


@pytest.mark.parametrize("cls", [SDLKClassifier, PDQKKernel, GPTKL])
def test_a_class_that_only_the_target_has(cls):
    y_target = np.where(KNOWN, np.where(Y_TARGET == 2, -1, Y_TARGET), np.nan)
    model = build(cls).fit(SOURCE[Y < 2], Y[Y < 2], X_target=TARGET, y_target=y_target)
    assert model.classes_.tolist() == [-1, 0, 1]
    assert model.classes_.dtype == Y.dtype
    found = model.predict(TARGET) if cls is GPTKL else model.transduction_
    assert np.mean(found[Y_TARGET == 2] == -1) > 0.8


def test_labels_of_another_kind_are_named():
    y_target = np.where(KNOWN, Y_TARGET.astype(str).astype(object), -1)
    with pytest.raises(ValueError, match="y_target holds the label -1"):
        output(SDLKClassifier, Y.astype(str), y_target=y_target)


def test_labels_put_right_a_target_whose_classes_changed_places():
    truth = (Y_TARGET + 1) % 3
    with pytest.warns(UserWarning, match="coded otherwise than y"):
        model = SDLKClassifier().fit(
            SOURCE, Y, X_target=TARGET, y_target=np.where(np.arange(48) < 24, truth, np.nan)
        )
    assert np.mean(model.transduction_[24:] == truth[24:]) > 0.7


def test_beside_sample_domain_y_target_follows_the_target_or_all_rows():
    X, marks = np.vstack([TARGET, SOURCE]), np.repeat([-1, 0], [48, 60])
    for y_target in (FEW, np.r_[FEW, np.full(60, 7)]):
        model = small(SDLKClassifier).fit(
            X, np.r_[0 * FEW, Y], sample_domain=marks, y_target=y_target
        )
        assert_close(model.predict_proba(TARGET), output(SDLKClassifier, y_target=FEW))


def test_through_both_kinds_of_pipeline_and_a_search(routing):
    expected, data = output(SDLKClassifier, y_target=FEW), {"X_target": TARGET, "y_target": FEW}
    prefix = "" if routing else "sdlkclassifier__"
    plain = make_pipeline(small(SDLKClassifier)).fit(
        SOURCE, Y, **{prefix + k: v for k, v in data.items()}
    )
    assert_close(plain.predict_proba(TARGET), expected)
    search = GridSearchCV(
        make_adaptation_pipeline(small(SDLKClassifier)), {}, cv=2, error_score="raise"
    )
    assert_close(search.fit(SOURCE, Y, **data).predict_proba(TARGET), expected)


@pytest.mark.parametrize("cls", [TCA, SDLKTCA])
def test_an_ordinary_last_step_learns_from_the_labelled_rows(cls):
    pipe = make_adaptation_pipeline(StandardScaler(), small(cls), KNeighborsClassifier(1))
    pipe.fit(SOURCE[Y < 2], Y[Y < 2], X_target=TARGET, y_target=FEW)
    assert pipe[-1].n_samples_fit_ == 49
    assert pipe.score(TARGET, Y_TARGET) > 0.85


def test_an_estimator_that_cannot_use_them_says_so():
    with pytest.warns(UserWarning, match="TCA does not read y_target"):
        TCA(3).fit(SOURCE, Y, X_target=TARGET, y_target=FEW)


def test_suggestions_cover_the_classes_and_skip_labelled_rows():
    rare = (Y_TARGET == 0) | (np.arange(48) < 15)
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=TARGET[rare])
    assert set(Y_TARGET[rare][model.suggest_labels(3)]) == {0, 1, 2}
    model.fit(SOURCE, Y, X_target=TARGET, y_target=FEW)
    assert sorted(model.suggest_labels(39)) == list(range(9, 48))
    with pytest.raises(ValueError, match="from 1 to 39"):
        model.suggest_labels(40)


@pytest.mark.parametrize("filler", ["", "nan", "?"])
def test_a_filler_that_would_become_a_class_is_refused(filler):
    with pytest.raises(ValueError, match=f"Most of y_target is {re.escape(repr(filler))}"):
        output(
            SDLKClassifier, Y.astype(str), y_target=np.where(KNOWN, Y_TARGET.astype(str), filler)
        )


def test_one_none_stands_for_several_outputs():
    rows = [
        [label, -label] if known else None for label, known in zip(Y_TARGET, KNOWN, strict=True)
    ]
    expected = output(SDLKRegressor, np.c_[Y, -Y], y_target=np.c_[FEW, -FEW])
    assert_close(output(SDLKRegressor, np.c_[Y, -Y], y_target=rows), expected)


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKTCA, SDLKRegressor])
@pytest.mark.parametrize("n_labelled", [5, 40])
def test_minus_one_as_a_filler_is_refused_however_many_rows_are_labelled(cls, n_labelled):
    with pytest.raises(ValueError, match="of y_target is -1"):
        output(cls, y_target=np.where(np.arange(48) < n_labelled, Y_TARGET, -1))


def test_a_filler_is_refused_ahead_of_an_ordinary_last_step():
    pipe = make_adaptation_pipeline(StandardScaler(), KNeighborsClassifier())
    with pytest.raises(ValueError, match="of y_target is -1"):
        pipe.fit(SOURCE, Y, X_target=TARGET, y_target=np.where(KNOWN, -1, Y_TARGET))


@pytest.mark.parametrize(
    "change",
    [
        {"func": np.log, "inverse_func": np.exp},
        {"transformer": StandardScaler()},
        {"transformer": MinMaxScaler()},
    ],
)
def test_a_wrapper_that_transforms_y_alone_is_refused(change):
    model = TransformedTargetRegressor(small(SDLKRegressor), **change)
    with pytest.raises(ValueError, match=r"another scale than y.*TransformedTargetRegressor"):
        model.fit(SOURCE, SOURCE[:, 0] + 30, X_target=TARGET, y_target=0 * FEW + TARGET[:, 0] + 30)


@pytest.mark.parametrize("seed", range(3))
def test_labelled_controls_remove_an_offset_along_the_classes(seed):
    rng, y, z = np.random.default_rng(seed), np.arange(200) % 2, (np.arange(250) >= 90) * 1
    step, drift = np.full(12, 2.5 / 12**0.5), rng.normal(size=12)
    source, clean = (rng.normal(size=(len(c), 12)) + np.outer(c, step) for c in (y, z))
    target, given = clean + drift - drift.mean() - step / 2, np.where(np.arange(250) < 50, 0, None)
    model = small(SDLKClassifier).fit(source, y, X_target=target, y_target=given)
    undrifted = small(SDLKClassifier).fit(source, y, X_target=clean)
    unadapted = undrifted.score(clean[50:], z[50:], sample_domain="source")
    assert model.score(target[50:], z[50:]) > unadapted - 0.05
    assert any("labels showed an offset" in note for note in model.report().notes)


@pytest.mark.parametrize("seed", range(3))
def test_labels_beyond_the_sources_range_teach_as_source_rows_would(seed):
    rng = np.random.default_rng(seed)
    X = np.r_[rng.uniform(0, 4, 100), rng.uniform(4, 7, 100)][:, None]
    y = (X + np.sin(1.5 * X)).ravel() + 0.2 * rng.normal(size=200)
    given = np.where(np.arange(100) < 10, y[100:], np.nan)
    model = SDLKRegressor().fit(X[:100], y[:100], X_target=X[100:], y_target=given)
    appended = SDLKRegressor().fit(X[:110], y[:110], X_target=X[:110])
    assert model.score(X[110:], y[110:]) > appended.score(X[110:], y[110:]) - 0.1


@pytest.mark.filterwarnings("error::sdlk.AdaptationWarning")
def test_a_class_that_is_really_new_draws_no_warning():
    given = np.where(np.arange(48) < 42, np.where(Y_TARGET > 0, 7, 0), None)
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=TARGET, y_target=given)
    assert model.classes_.tolist() == [0, 1, 2, 7]


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_labels_in_other_units_are_refused(factor):
    given = 0 * FEW + factor * (TARGET[:, 0] + 30)
    with pytest.raises(ValueError, match="another scale than y"):
        output(SDLKRegressor, SOURCE[:, 0] + 30, y_target=given)
