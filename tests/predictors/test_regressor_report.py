"""The regressor where it cannot know whether y or the instrument has moved, and its neighbours."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, small

from sdlk import AdaptationWarning, SDLKRegressor


def spectra(n_rows, mean=0.0, seed=0):
    """Give spectra of two substances, and the first one's concentration."""
    rng, axis = np.random.default_rng(seed), np.linspace(-3, 3, 20)
    amounts = rng.normal([mean, 0], size=(n_rows, 2))
    peaks = np.exp(-((axis - np.array([[-1], [1]])) ** 2))
    return amounts @ peaks + 0.02 * rng.normal(size=(n_rows, 20)), amounts[:, 0]


SOURCE, Y = spectra(120)
WEAK, Y_WEAK = spectra(80, mean=-1, seed=1)
CLEAN, Y_CLEAN = spectra(80, seed=2)
DRIFTED = CLEAN + np.linspace(1, 0, 20)


def fit(target, y_target=None, **params):
    return small(SDLKRegressor, **params).fit(SOURCE, Y, X_target=target, y_target=y_target)


def test_an_offset_off_the_sources_manifold_is_removed_and_one_along_it_is_kept():
    drifted, weak = fit(DRIFTED), fit(WEAK)
    assert drifted.report().removed_weight > 0.9 > 0.35 > weak.report().removed_weight
    assert min(drifted.score(DRIFTED, Y_CLEAN), weak.score(WEAK, Y_WEAK)) > 0.85


def test_the_report_gives_the_mean_both_ways_and_asks_for_a_decision():
    report = fit(WEAK).report()
    assert report.mean_kept[0] == pytest.approx(Y_WEAK.mean(), abs=0.1)
    assert report.mean_removed[0] == pytest.approx(Y.mean(), abs=0.1)
    assert report.needs_decision
    assert "remove_offset" in str(report)
    assert "<table>" in report._repr_html_()
    for flag, expected in ((True, report.mean_removed), (False, report.mean_kept)):
        model = fit(WEAK, remove_offset=flag)
        assert not model.report().needs_decision
        assert model.predict(WEAK).mean() == pytest.approx(expected[0], abs=0.05)


def test_the_intervals_are_wide_until_the_doubt_is_settled():
    model = fit(WEAK)
    mean, std = model.predict(WEAK, return_std=True)
    assert np.mean(np.abs(mean - Y_WEAK) < 1.645 * std) > 0.85
    known = np.where(np.isin(np.arange(80), model.suggest_labels(4)), Y_WEAK, np.nan)
    labelled = fit(WEAK, known)
    assert labelled.predict(WEAK, return_std=True)[1].mean() < 0.6 * std.mean()
    assert not labelled.report().needs_decision


def test_suggestions_start_at_the_median_and_then_spread():
    ranks = Y_WEAK.argsort().argsort()[fit(WEAK).suggest_labels(3)]
    assert_close(ranks, [40, 20, 60], 0.1)


@pytest.mark.filterwarnings("ignore:y_target")
def test_a_few_labels_correct_an_offset_of_any_size():
    kelvin = Y_CLEAN + 273.15
    model = fit(CLEAN, np.where(np.arange(80) < 3, kelvin, np.nan))
    assert model.score(CLEAN, kelvin) > 0.9


def test_a_target_of_two_rows_is_not_centred_on_its_own_noise():
    found = np.concatenate([fit(pair).predict(pair) for pair in np.split(CLEAN[:20], 10)])
    assert np.mean((found - Y_CLEAN[:20]) ** 2) < 0.1


def test_outputs_have_their_names():
    y = pd.DataFrame({"fat": Y, "water": -Y})
    assert small(SDLKRegressor).fit(SOURCE, y, X_target=WEAK).report().outputs == ("fat", "water")


@pytest.mark.extras
def test_chemotools_steps_work_ahead_of_it():
    pytest.importorskip("chemotools")
    from chemotools.adaptation import DirectStandardization

    standards = spectra(40, seed=3)[0]
    gain = np.linspace(0.3, 3, 20)
    step = DirectStandardization().fit(standards * gain, X_source=standards)
    target = step.transform(CLEAN * gain)
    assert fit(target).score(target, Y_CLEAN) > 0.95


def test_mapie_makes_conformal_intervals_from_labelled_target_rows():
    regression = pytest.importorskip("mapie.regression")
    conformal = regression.SplitConformalRegressor(fit(DRIFTED), confidence_level=0.9, prefit=True)
    conformal.conformalize(DRIFTED[:40], Y_CLEAN[:40])
    low, high = conformal.predict_interval(DRIFTED[40:])[1][:, :, 0].T
    assert np.mean((low <= Y_CLEAN[40:]) & (Y_CLEAN[40:] <= high)) > 0.75


@pytest.mark.parametrize("target", [WEAK, WEAK - np.linspace(1, 0, 20)], ids=["y", "both"])
def test_an_open_decision_warns_with_both_means_and_the_interval_spans_them(target):
    with pytest.warns(AdaptationWarning, match="remove_offset .* y_target") as caught:
        model = fit(target)
    report, (mean, std) = model.report(), model.predict(target, return_std=True)
    for reading in (report.mean_kept[0], report.mean_removed[0]):
        assert f"{reading:.4g}" in str(caught[0].message)
        assert abs(mean.mean() - reading) <= 1.001 * std.min()
    assert np.mean(np.abs(mean - Y_WEAK) < 1.645 * std) > 0.85


@pytest.mark.filterwarnings("error")
def test_an_unshifted_or_settled_fit_is_quiet():
    models = [fit(spectra(80, seed=seed)[0]) for seed in range(4, 10)]
    models += [fit(WEAK, remove_offset=False), fit(WEAK, np.r_[Y_WEAK[:3], [np.nan] * 77])]
    assert not any(model.report().needs_decision for model in models)


def test_copied_target_rows_count_in_all_of_the_reports_means():
    lowest = np.argsort(Y_WEAK)[:20]
    target = np.vstack([WEAK, np.repeat(WEAK[lowest], 4, axis=0)])
    report = fit(target, remove_offset=False).report()
    assert report.mean_kept[0] == pytest.approx(report.mean[0], abs=0.05)
