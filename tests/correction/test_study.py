"""BatchCorrector on a study: covariates, new states, counts, and the tables that hold them."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from sdlk import BatchCorrector


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def study(seed=0, n=(150, 120), n_columns=30):
    """The second batch is older and more often ill. Return X, clean X, batches and covariates."""
    rng = np.random.default_rng(seed)
    is_new = np.repeat([0, 1], n)
    age = rng.normal(40 + 15 * is_new, 10)
    is_ill = rng.random(len(age)) < 0.3 + 0.4 * is_new
    effects = rng.normal(size=(3, n_columns))
    clean = np.c_[age / 10, is_ill] @ effects[:2] + rng.normal(size=(len(age), n_columns))
    known = pd.DataFrame({"age": age, "disease": np.where(is_ill, "ill", "well")})
    X = clean + 2 * is_new[:, None] * effects[2]
    return X, clean, np.where(is_new, "new", "old"), known


def counts(seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(300) % 3
    rates = rng.gamma(0.7, 1.5, size=(3, 40))
    factors = np.exp(rng.normal(0, 0.7, 40))
    return rng.poisson(rates[y]), y, rng.poisson(rates[y] * factors), rng.poisson(rates[y])


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_covariates_are_kept_as_by_a_regression_on_them(seed):
    X, clean, batches, known = study(seed)
    found = BatchCorrector().fit_transform(X, sample_domain=batches, covariates=known)
    design = np.c_[batches == "new", known.age, known.disease == "ill"]
    expected = X - design[:, :1] * LinearRegression().fit(design, X).coef_[:, 0]
    assert np.array_equal(found[:150], X[:150])
    assert rms(found - clean) < 1.5 * rms(expected - clean)


def test_every_way_to_give_covariates_gives_one_result():
    X, _, batches, known = study()
    expected = BatchCorrector().fit_transform(X, sample_domain=batches, covariates=known)
    model = BatchCorrector().fit(X, sample_domain=batches, covariates=known)
    assert np.array_equal(model.transform(X, sample_domain=batches), expected)
    pair = known[:150], known[150:][["disease", "age"]]
    model = BatchCorrector().fit(X[:150], X_target=X[150:], covariates=pair)
    assert_close(model.transform(X[150:], sample_domain="target"), expected[150:], 1e-6)
    for y, rest in (known.age, known[["disease"]]), (known.disease, known[["age"]]):
        found = BatchCorrector().fit_transform(X, y, sample_domain=batches, covariates=rest)
        assert_close(found, expected, 1e-6)
    with sklearn.config_context(enable_metadata_routing=True):
        pipe = make_pipeline(BatchCorrector(), "passthrough")
        assert_close(pipe.fit_transform(X, sample_domain=batches, covariates=known), expected)


def test_a_missing_covariate_changes_little():
    X, clean, batches, known = study()
    known.loc[::20, "age"] = known.loc[5::20, "disease"] = None
    found = BatchCorrector().fit_transform(X, sample_domain=batches, covariates=known)
    assert rms(found - clean) < 0.25


def test_a_confounded_batch_is_refused_by_name():
    X, _, batches, known = study()
    known["kit"] = np.where(batches == "new", "v3", "v2")
    with pytest.raises(ValueError, match="'new' is wholly confounded with 'kit'"):
        BatchCorrector().fit(X, sample_domain=batches, covariates=known)


def test_adapt_does_not_erase_covariates():
    X, _, batches, known = study()
    model = BatchCorrector().fit(X, sample_domain=batches, covariates=known)
    with pytest.raises(ValueError, match="erase the covariates"):
        model.adapt(X[150:])


@pytest.mark.parametrize("argument", ["y", "y_target", "covariates"])
def test_coin_flips_are_not_written_into_the_rows(argument):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 300)), rng.integers(2, size=400)
    X[200:] += rng.normal(size=300)
    batches = np.repeat(["a", "b"], 200)
    if argument == "y_target":
        model = BatchCorrector().fit(X[:200], y[:200], X_target=X[200:], y_target=y[200:])
        found = model.transform(X[200:])
    else:
        given = {argument: y.astype(str)}
        found = BatchCorrector("a").fit_transform(X, sample_domain=batches, **given)[200:]
    scores = LogisticRegression().fit(X[:200], y[:200]).decision_function(found)
    assert abs(roc_auc_score(y[200:], scores) - 0.5) < 0.12


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_state_that_only_the_batch_has_keeps_its_distance(has_labels):
    rng = np.random.default_rng(1)
    y, states = np.arange(300) % 3, np.arange(280) % 4
    centres = 1.5 * rng.normal(size=(3, 20))
    centres = np.r_[centres, centres[:1] + 1.6 * rng.normal(size=20)]
    X, clean = centres[y] + rng.normal(size=(300, 20)), centres[states] + rng.normal(size=(280, 20))
    target = clean + rng.normal(size=20)
    found = BatchCorrector().fit(X, y if has_labels else None, X_target=target).transform(target)
    before, after = (
        np.linalg.norm(rows[states == 3].mean(0) - X[y == 0].mean(0)) for rows in (clean, found)
    )
    assert after / before == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_zeros_stay_zeros_and_the_counts_get_the_references_level(kind):
    X, y, target, clean = counts()
    found = BatchCorrector().fit(kind(X), y, X_target=kind(target)).transform(kind(target))
    assert sparse.issparse(found) == sparse.issparse(kind(X))
    found = sparse.csr_array(found).toarray()
    assert not found[target == 0].any() and found.min() == 0
    assert rms(found.mean(0) - clean.mean(0)) < rms(target.mean(0) - clean.mean(0)) / 4


def test_proportions_still_add_up():
    X, y, target, _ = counts()
    X, target = (100 * rows / rows.sum(axis=1, keepdims=True) for rows in (X, target))
    found = BatchCorrector().fit(X, y, X_target=target).transform(target)
    assert_close(found.sum(axis=1), np.full(300, 100.0))
    assert not found[target == 0].any() and rms(found - target) > 0.5


def test_only_the_columns_that_drifted_change():
    rng = np.random.default_rng(1)
    y = np.arange(600) % 3
    table = pd.DataFrame(rng.normal(size=(600, 8)) + 2 * rng.normal(size=(3, 8))[y])
    table = table.add_prefix("x").assign(id=2**60 + np.arange(600), day=20240101 + y * 100)
    table.loc[300:, ["x0", "x1"]] += 3
    batches = np.repeat(["a", "b"], 300)
    for labels in y, np.where(batches == "a", y, None):
        found = BatchCorrector("a").fit_transform(table, labels, sample_domain=batches)
        assert found.iloc[:, 2:].equals(table.iloc[:, 2:]) and found[:300].equals(table[:300])
        assert_close(found.x0[300:], table.x0[300:] - 3, 0.5)


@pytest.mark.extras
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_an_anndata_gives_a_layer(kind):
    anndata = pytest.importorskip("anndata")
    X, y, target, _ = counts()
    rows = kind(np.vstack([X, target]).astype(np.float32))
    obs = pd.DataFrame({"study": np.repeat(["a", "b"], 300), "type": np.tile(y, 2).astype(str)})
    cells = anndata.AnnData(rows, obs.rename(index=str).astype("category"))
    cells.var_names = [f"gene{place}" for place in range(40)]
    given = {"sample_domain": cells.obs.study, "covariates": cells.obs[["type"]]}
    model = BatchCorrector()
    cells.layers["corrected"] = model.fit_transform(cells, **given)
    assert model.feature_names_in_.tolist() == cells.var_names.tolist()
    assert abs(cells.layers["corrected"] - BatchCorrector().fit_transform(rows, **given)).max() == 0


def test_a_dask_frame_keeps_its_partitions_and_its_first_correction():
    dd = pytest.importorskip("dask.dataframe")
    X, _, _, known = study()
    table = pd.DataFrame(X).add_prefix("x").assign(disease=known.disease)
    source, target = table[:150], table[150:]
    lazy = dd.from_pandas(target, npartitions=3).astype({"disease": "category"})
    model = BatchCorrector().fit(source, X_target=target)
    found, expected = model.transform(lazy), model.transform(target)
    model.fit(source, X_target=source)
    assert found.divisions == lazy.divisions and not found.disease.cat.known
    assert_close(lazy.assign(fixed=found.x0).compute().fixed, expected.x0)
    assert not np.allclose(expected.x0, target.x0)
