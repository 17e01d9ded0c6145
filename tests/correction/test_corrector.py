"""BatchCorrector, and the offsets under it."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close, domains, mixed_table
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from sdlk import BatchCorrector, make_adaptation_pipeline
from sdlk._correction.batch_effect import fit_class_offsets
from sdlk._ensemble import learners

X, LABELS, _, _ = domains(900)
SOURCE, Y, CLEAN, TRUTH = X[:300], LABELS[:300], X[300:600], LABELS[300:600]
UNSEEN, OFFSET = X[600:], np.array([3, -2, 4, 1, -3, 2])
TARGET = CLEAN + OFFSET


def error(found, expected):
    """In units of the deviation within classes."""
    return np.sqrt(np.mean((np.asarray(found) - expected) ** 2))


@given(st.integers(0, 999))
def test_sure_classes_get_the_sources_means_whatever_their_shares(seed):
    rng = np.random.default_rng(seed)
    codes, theirs = np.arange(900) % 3, np.repeat([0, 1], [2000, 500])
    source, target = rng.normal(size=(900, 4)), 3 * rng.normal(size=(2500, 4))
    source, target = (
        source + rng.normal(size=(3, 4))[codes],
        target + rng.normal(size=(3, 4))[theirs],
    )
    target[::7, 0], sure = np.nan, np.eye(3)[theirs]
    found = target + fit_class_offsets(source, codes, target, sure, np.zeros(4, bool))(target, sure)
    for code in (0, 1):
        assert (
            np.abs(np.nanmean(found[theirs == code], 0) - source[codes == code].mean(0)).max()
            < 0.03
        )
        assert np.nanstd(found[theirs == code], 0).mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("y", [Y, None, SOURCE[:, 0]], ids=["classes", "no y", "continuous y"])
def test_a_drift_is_undone_on_seen_and_unseen_rows_and_the_source_stays(y):
    model = pickle.loads(pickle.dumps(BatchCorrector().fit(SOURCE, y, X_target=TARGET)))
    assert error(model.transform(TARGET), CLEAN) < 0.35
    assert error(model.transform(UNSEEN + OFFSET), UNSEEN) < 0.35
    assert_close(model.transform(TARGET[:1]), model.transform(TARGET)[:1])
    assert np.array_equal(model.transform(SOURCE, sample_domain="source"), SOURCE)
    assert np.mean(model.transform(UNSEEN) == UNSEEN) > 0.85


def test_a_batch_that_lacks_a_class_is_not_forced_on_to_the_source():
    kept = (TRUTH == 0) | ((TRUTH == 1) & (np.arange(300) < 100))
    target = CLEAN[kept] + OFFSET / 3
    centred = target - target.mean(axis=0) + SOURCE.mean(axis=0)
    found = BatchCorrector().fit(SOURCE, Y, X_target=target).transform(target)
    assert error(found, CLEAN[kept]) < 0.3 < error(centred, CLEAN[kept]) / 2


@pytest.mark.parametrize("y", [Y, None], ids=["classes", "no y"])
@pytest.mark.parametrize("target", [CLEAN, CLEAN[TRUTH < 2]], ids=["same", "other shares"])
def test_with_no_drift_nothing_changes(y, target):
    model = BatchCorrector().fit(SOURCE, y, X_target=target)
    assert np.array_equal(model.transform(target), target) and not model.corrected_.any()


@pytest.mark.parametrize("names", [["b", "a", "c"], [2, 0, 1], [0, -1, -2]], ids=str)
def test_batch_names_alone_make_the_largest_the_source(names):
    rows, clean = (
        np.vstack([SOURCE, TARGET[:200], UNSEEN[:250] - OFFSET]),
        np.vstack([SOURCE, CLEAN[:200], UNSEEN[:250]]),
    )
    batches, order = np.repeat(names, [300, 200, 250]), np.random.default_rng(0).permutation(750)
    model = BatchCorrector()
    found = model.fit_transform(rows[order], sample_domain=batches[order])[np.argsort(order)]
    assert model.source_sites_ == names[:1] and np.array_equal(found[:300], SOURCE)
    assert error(found, clean) < 0.3
    other = BatchCorrector(reference=names[1]).fit_transform(rows, sample_domain=batches)
    assert error(other, clean + OFFSET) < 0.3
    with pytest.raises(ValueError, match="sample_domain is needed"):
        model.transform(rows)


def test_labels_under_a_negative_domain_label_are_not_read():
    rows, batches = np.vstack([SOURCE, TARGET[:200]]), np.repeat([1, -1], [300, 200])
    found = [
        BatchCorrector().fit_transform(rows, [*Y, *rest], sample_domain=batches)
        for rest in (TRUTH[:200], TRUTH[:200][::-1], [None] * 200)
    ]
    assert np.array_equal(found[0], found[1]) and np.array_equal(found[0], found[2])


@pytest.mark.parametrize("library", [lambda X: X, pl.from_pandas], ids=["pandas", "polars"])
def test_a_table_keeps_its_words_codes_identifiers_and_missing_values(library):
    (source, y), (clean, _) = mixed_table(300), mixed_table(300, seed=1)
    rng = np.random.default_rng(0)
    source, clean = (
        each.assign(
            id=300 * place + np.arange(300),
            code=rng.choice([10, 20, 35, 40, 70, 90], 300),
            flag=rng.integers(2, size=300),
        )
        for place, each in enumerate((source, clean))
    )
    target = clean.assign(age=clean.age + 40, dose=clean.dose + 4).set_axis(range(600, 300, -1))
    found = (
        BatchCorrector()
        .fit(library(source), y > 0, X_target=library(target))
        .transform(library(target))
    )
    assert type(found) is type(library(target))
    found = found if isinstance(found, pd.DataFrame) else found.to_pandas().set_axis(target.index)
    others = target.columns.drop(["age", "dose"])
    pd.testing.assert_frame_equal(found[others], target[others], check_dtype=False)
    assert found.dose.isna().equals(target.dose.isna())
    assert error(found.age, clean.age.to_numpy()) < 3
    assert error(found.dose.dropna(), clean.dose.dropna().to_numpy()) < 0.3


@pytest.mark.filterwarnings("ignore:The target has outliers")
def test_counts_stay_non_negative_and_a_sentinel_stays_itself():
    source, target = np.maximum(SOURCE, 0), np.maximum(CLEAN, 0) * 2 + 5
    target[3, 2] = -999
    found = (
        BatchCorrector().fit(source, Y, X_target=target).transform(target, sample_domain="target")
    )
    assert found[3, 2] == -999 and np.sum(found < 0) == 1 and np.sum(found == 0) > 20


def test_sparse_float32_and_dask_rows():
    dask = pytest.importorskip("dask.array")
    expected = BatchCorrector().fit(SOURCE, Y, X_target=TARGET).transform(TARGET)
    for kind in (sparse.csr_matrix, np.float32, lambda rows: dask.from_array(rows, 70)):
        found = BatchCorrector().fit(kind(SOURCE), Y, X_target=kind(TARGET)).transform(kind(TARGET))
        assert type(found) is type(kind(TARGET)) and found.dtype == kind(TARGET).dtype
        assert error(found.toarray() if sparse.issparse(found) else found, expected) < 0.02
    assert isinstance(found, dask.Array)


@pytest.mark.parametrize("last", [LogisticRegression(), Ridge()], ids=["classifier", "regressor"])
def test_in_a_pipeline_with_pandas_output(last):
    source, target = (pd.DataFrame(rows).add_prefix("x") for rows in (SOURCE, TARGET))
    pipe = make_adaptation_pipeline(StandardScaler(), BatchCorrector(), last).set_output(
        transform="pandas"
    )
    pipe.fit(source, Y, X_target=target, y_target=[*TRUTH[:6], *[None] * 294])
    assert pipe[-1].feature_names_in_.tolist() == list(source)
    assert pipe.score(target[6:], TRUTH[6:]) > pipe.score(source, Y, sample_domain="source") - 0.05


@pytest.mark.parametrize("y", [Y, None], ids=["classes", "no y"])
def test_adapt_gives_a_new_fits_correction_and_leaves_the_old_one(y):
    july, august = BatchCorrector().fit(SOURCE, y, X_target=TARGET), {"x": UNSEEN - OFFSET}
    before = july.transform(TARGET)
    with mock.patch.object(learners, "fit_logistic", side_effect=AssertionError):
        found = pickle.loads(pickle.dumps(july)).adapt(august).transform(august["x"])
    assert_close(
        found, BatchCorrector().fit(SOURCE, y, X_target=august).transform(august["x"]), 1e-5
    )
    assert np.array_equal(july.transform(TARGET), before)


@pytest.mark.parametrize(
    ("reference", "arguments", "message"),
    [
        ("z", {"sample_domain": np.repeat(["a", "b"], 150)}, r"none of the batches \['a', 'b'\]"),
        ("a", {"X_target": TARGET}, "names a batch in sample_domain"),
        (None, {"X_target": TARGET, "y_target": TRUTH}, "needs the source's classes"),
    ],
)
def test_refusals(reference, arguments, message):
    with pytest.raises(ValueError, match=message):
        BatchCorrector(reference).fit(SOURCE, **arguments)


@pytest.mark.filterwarnings("ignore:In columns", "ignore:The target's scale")
@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_one_column_in_other_units(factor):
    target = CLEAN * [factor, 1, 1, 1, 1, 1]
    assert error(BatchCorrector().fit(SOURCE, Y, X_target=target).transform(target), CLEAN) < 0.3
