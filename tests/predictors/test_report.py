"""The classifier's report, as numbers, text, HTML and a picture."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, small

import sdlk
from sdlk import SDLKClassifier, SDLKRegressor, make_adaptation_pipeline
from sdlk.plot import ReportDisplay

SOURCE, Y, TARGET, Y_TARGET = domains(90, 120)
COLUMNS = ["a", "<b>$x^$", "c", "d", "e", "f"]
NAMES = np.array(["ill\nline", "<i>well", "$\\other$"])


@pytest.fixture(scope="module")
def fitted():
    source, target = (pd.DataFrame(X, columns=COLUMNS) for X in (SOURCE, TARGET[Y_TARGET < 2]))
    target[COLUMNS[1]] += 9
    return small(SDLKClassifier).fit(source, NAMES[Y], X_target=target), source, target


def test_the_figures_are_those_of_the_fit(fitted):
    model, source, target = fitted
    report, name = pickle.loads(pickle.dumps(model.report())), COLUMNS[1]
    assert (report.n_source, report.n_target, report.columns[0]) == (90, 80, name)
    assert report.shifts[0] == pytest.approx(
        (target[name].mean() - source[name].mean()) / source[name].std(ddof=0)
    )
    assert report.spreads[0] == pytest.approx(target[name].std(ddof=0) / source[name].std(ddof=0))
    assert report.accuracy_interval[0] < report.expected_accuracy < report.accuracy_interval[1]
    assert_close(report.target_shares, model.target_shares_)
    scales = ["scaled" in name or "mapped" in name for name in report.members]
    assert report.scaled_weight == pytest.approx(report.weights[scales].sum())
    unadapted = model.predict(target, sample_domain="source")
    assert report.changed == pytest.approx(np.mean(unadapted != model.transduction_))
    assert report.distance > 2.5
    assert str(report).splitlines()[:3] == list(report.verdict)


def test_names_stay_text(fitted):
    report = fitted[0].report()
    assert "'ill\\nline'" in str(report)
    assert "&lt;i&gt;well" in report._repr_html_()
    assert "<b>" not in report._repr_html_()


def test_the_display_draws_the_shares(fitted):
    display = ReportDisplay.from_estimator(make_adaptation_pipeline(fitted[0]))
    display.figure_.canvas.draw()
    widths = [bar.get_width() for bar in display.axes_[1].patches]
    assert_close(widths[3:], 100 * fitted[0].target_shares_)


def test_each_site_has_its_report():
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target={"x": TARGET[:50], "y": TARGET[50:]})
    assert model.report("y").n_target == model.report()["y"].n_target == 70
    assert "of site x" in str(model.report())
    with pytest.raises(ValueError, match=r"one of \['x', 'y'\]"):
        ReportDisplay.from_estimator(model)


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])
def test_long_names_leave_room_for_the_bars(cls):
    names = [f"{index} " + "a very long name " * 12 for index in range(6)]
    source, target = (pd.DataFrame(X, columns=names) for X in (SOURCE, TARGET))
    y = np.array(names)[Y] if cls is SDLKClassifier else source.iloc[:, :2]
    display = ReportDisplay.from_estimator(small(cls).fit(source, y, X_target=target))
    display.figure_.canvas.draw()
    assert min(ax.get_position().width for ax in display.axes_) > 0.1


def test_the_regressors_display_draws_the_means():
    model = small(SDLKRegressor).fit(SOURCE, SOURCE[:, 0], X_target=TARGET)
    report, display = model.report(), ReportDisplay.from_estimator(model)
    drawn = [line.get_xdata()[0] for line in display.axes_[1].lines]
    means = report.source_mean, report.mean_kept, report.mean_removed, report.mean
    assert_close(drawn, np.ravel(means))


@pytest.mark.parametrize(
    ("cls", "kind"),
    [(sdlk.SDLKClassifier, sdlk.Report), (sdlk.SDLKRegressor, sdlk.RegressionReport)],
)
def test_a_reports_dict_is_strict_json_with_every_attribute(cls, kind):
    source, y, target, _ = domains()
    days = pd.date_range("2024-01-01", periods=7)
    # The last column is constant in the source, so its shift is infinite.
    source, target = (
        pd.DataFrame(np.c_[X, np.full(len(X), last)], columns=days)
        for X, last in ((source, 0), (target, 1))
    )
    model = small(cls).fit(source, y, X_target={np.int64(7): target, 8: target + 1})
    report = model.report(7)
    found = report.to_dict()
    assert isinstance(report, kind)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert set(found) == {name for name in dir(report) if name[0] != "_"} - {"to_dict", "to_frame"}
    assert (found["site"], found["columns"][0], found["shifts"][0]) == (7, str(days[-1]), None)
    assert found["weights"] == report.weights.tolist()
    assert model.report().to_dict()["7"] == found


X, LABELS, _, _ = domains(900)
IS_KEPT = (LABELS[450:] == 0) | (np.arange(450) % 7 == 0)


@pytest.mark.parametrize(
    ("target", "kind", "words"),
    [
        (X[450:], "none", ["by chance", "unadapted", "Nothing more"]),
        (X[450:453], "none", ["by chance", "unadapted", "So few rows"]),
        (X[450:][IS_KEPT], "class shares", ["0 went from 33% to about 7", "adapted", "Expect"]),
        (X[450:] + 10 + 20 * np.eye(6)[4], "rows", ["columns 4,", "removing a drift", "label 30"]),
        (X[450:] * (np.arange(6) > 0), "rows", ["column 0.", "model", "nothing in 0"]),
        (
            X[450:] + 30 * IS_KEPT[:, None] * (np.arange(450) < 300)[:, None],
            "mixed",
            ["A part", "", ""],
        ),
    ],
    ids=["none", "three rows", "shares", "drift", "dead column", "mixed"],
)
@pytest.mark.filterwarnings("ignore:The columns")
def test_the_verdict_says_what_shifted_what_was_done_and_what_comes_next(target, kind, words):
    report = small(SDLKClassifier).fit(X[:450], LABELS[:450], X_target=target).report()
    assert report.to_dict()["shift_kind"] == kind
    for line, expected in zip(report.verdict, words, strict=True):
        assert expected in line and line in report._repr_html_()


def test_the_regressors_verdict_asks_for_its_decision():
    model = small(SDLKRegressor).fit(X[:450], X[:450, 0], X_target=X[450:] + 3 * np.eye(6)[0])
    assert "column 0." in model.report().verdict[0]
    assert "remove_offset" in model.report().verdict[2]
