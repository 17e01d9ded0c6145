"""A regressor whose instrument and y have both moved, and rows with some of their assays."""

import numpy as np
import pytest
from helpers import assert_close, small

from sdlk import AdaptationWarning, SDLKRegressor


def spectra(n_rows, strength, offset, seed):
    """Return rows whose offset is mostly where the source hardly varies, and two outputs."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=(n_rows, 2)) * [0.3 if strength else 1, 1] + [strength, 0]
    bands = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 3)))[0].T
    return y @ bands[:2] + offset * bands[2] + 0.02 * rng.normal(size=(n_rows, 30)), y


(X, Y), (WEAK, TRUTH) = spectra(150, 0, 0, 1), spectra(80, -1.5, 2, 2)


def test_one_reading_truly_keeps_the_offset_and_the_interval_covers_it():
    with pytest.warns(AdaptationWarning, match="You must decide"):
        model = small(SDLKRegressor).fit(X, Y[:, 0], X_target=WEAK)
    report = model.report()
    assert_close([report.mean_kept[0], report.mean_removed[0]], [-1.5, 0], 0.35)
    mean, deviation = model.predict(WEAK, return_std=True)
    assert np.mean(np.abs(mean - TRUTH[:, 0]) < 1.645 * deviation) > 0.9
    kept = small(SDLKRegressor, remove_offset=False).fit(X, Y[:, 0], X_target=WEAK)
    assert abs(kept.predict(WEAK).mean() + 1.5) < 0.35


@pytest.mark.filterwarnings("ignore:You must decide")
def test_a_row_may_have_only_some_of_its_outputs():
    truth = TRUTH + np.array([0, 1])
    assays = np.full(truth.shape, np.nan)
    assays[:4, 0], assays[4:8, 1] = truth[:4, 0], truth[4:8, 1]
    model = small(SDLKRegressor).fit(X, Y, X_target=WEAK, y_target=assays)
    assert_close(model.predict(WEAK).mean(axis=0), truth.mean(axis=0), 0.2)
    assert not model.report().needs_decision
    assert_close(model.adapt(WEAK, y_target=assays).predict(WEAK), model.predict(WEAK), 1e-4)
    assays[:, 0] = np.nan
    assert model.adapt(WEAK, y_target=assays).report().needs_decision


def test_the_sources_mean_is_weighted():
    weights = np.where(Y[:, 0] > 0, 5.5, 1)
    model = small(SDLKRegressor).fit(X, Y[:, 0], X_target=X[:50], sample_weight=weights)
    assert model.report().source_mean[0] == pytest.approx(np.average(Y[:, 0], 0, weights))
