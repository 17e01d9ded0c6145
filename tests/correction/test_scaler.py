"""DomainScaler, alone and in pipelines."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sdlk import TCA, DomainScaler, make_adaptation_pipeline


def scale(X, with_mean=True):
    return (X - with_mean * X.mean(axis=0)) / X.std(axis=0)


SOURCE, Y, TARGET, _ = domains()
UNITS = 10.0 ** np.arange(-6, 12, 3)
SOURCE, TARGET = SOURCE * UNITS, (3 * TARGET + 1e4) * UNITS
X, MARKS = np.vstack([SOURCE, TARGET]), np.repeat([1, -2], [45, 36])
SCALED = np.vstack([scale(SOURCE), scale(TARGET)])


def test_each_domain_is_standardised_by_itself():
    scaler = DomainScaler()
    assert_close(scaler.fit_transform(SOURCE, X_target=TARGET), scale(SOURCE))
    assert_close(scaler.transform(TARGET[:1]), scale(TARGET)[:1])
    assert_close(scaler.transform(X, sample_domain=MARKS), SCALED)
    assert_close(scaler.transform(SOURCE, sample_domain="source"), scale(SOURCE))
    assert_close(scaler.inverse_transform(scale(SOURCE)) / UNITS, SOURCE / UNITS)
    assert_close(scaler.fit_transform(X, sample_domain=MARKS), SCALED)
    assert_close(scaler.transform(TARGET), scale(TARGET))


def test_a_column_that_hardly_varies_in_one_domain_is_not_blown_up():
    source = np.c_[scale(SOURCE), 1e-6 * Y, 0 * Y]
    target = np.c_[scale(TARGET), np.tile(scale(TARGET)[:, :1], 2)]
    assert_close(DomainScaler().fit(source, X_target=target).scale_[0, -2:], [0.003**0.5, 1])


def test_sparse_rows_stay_sparse_and_frames_keep_their_names():
    source, target = sparse.csr_array(SOURCE), sparse.csr_array(TARGET)
    found = DomainScaler().fit(source, X_target=target).transform(target)
    assert_close(found.toarray(), scale(TARGET, with_mean=False), 1e-6)
    assert np.array_equal(target.toarray(), TARGET)
    source, target = (pd.DataFrame(rows, columns=list("abcdef")) for rows in (SOURCE, TARGET))
    scaler = DomainScaler().set_output(transform="pandas").fit(source, X_target=target)
    assert_close(scaler.transform(target.iloc[:, ::-1])["b"], scale(TARGET)[:, 1])


def test_dask_arrays_stay_lazy():
    da = pytest.importorskip("dask.array")
    found = DomainScaler().fit_transform(da.from_array(X, chunks=20), sample_domain=MARKS)
    assert_close(found.compute(), SCALED)


def test_in_both_kinds_of_pipeline(routing):
    expected = LogisticRegression().fit(scale(SOURCE), Y).predict_proba(SCALED)
    plain = make_pipeline(DomainScaler(), LogisticRegression())
    plain.fit(SOURCE, Y, **{"X_target" if routing else "domainscaler__X_target": TARGET})
    assert_close(plain.predict_proba(TARGET), expected[45:], 1e-6)
    ours = make_adaptation_pipeline(DomainScaler(), LogisticRegression())
    ours.fit(X, np.arange(81) % 3, sample_domain=MARKS)
    assert_close(ours.predict_proba(TARGET), expected[45:], 1e-6)
    assert_close(ours.predict_proba(X, sample_domain=MARKS), expected, 1e-6)
    found = make_adaptation_pipeline(DomainScaler(), TCA(3)).fit_transform(X, sample_domain=MARKS)
    assert_close(found, TCA(3).fit_transform(SCALED, sample_domain=MARKS), 1e-6)


def test_a_column_whose_units_changed_is_scaled_in_full():
    target = TARGET * [1, 1, 1e-4, 1, 1, 1]
    assert_close(DomainScaler().fit(SOURCE, X_target=target).transform(target), scale(TARGET))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_is_constant_but_for_rounding_is_not_scaled(dtype):
    column = np.where(Y % 2, dtype(0.7), np.nextafter(dtype(0.7), dtype(1)))[:, None]
    assert DomainScaler().fit(column, X_target=column).scale_.tolist() == [[1], [1]]


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("offset", [0, 30])
def test_a_small_site_is_not_scaled_by_its_own_noise(size, offset):
    rng = np.random.default_rng(0)
    source, sites = rng.normal(size=(300, 8)), rng.normal(size=(30, size, 8))
    scaler = DomainScaler().fit(source, X_target=dict(enumerate(sites + offset)))
    found = [scaler.transform(rows + offset, sample_domain=i) for i, rows in enumerate(sites)]
    # A true offset can be known no better than the site's mean.
    assert np.mean((found - sites) ** 2) < (1.4 / size if offset else 0.1)


def test_source_sites_that_differ_in_y_are_warned_of():
    with pytest.warns(UserWarning, match="sites differ in y"):
        DomainScaler().fit(SOURCE, Y, X_target=TARGET, sample_domain=Y)
    DomainScaler().fit(SOURCE, Y, X_target=TARGET, sample_domain=np.arange(45) // 15)
