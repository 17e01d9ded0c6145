"""A fit reads a sample of large domains, and answers the other rows when asked."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, small

from sdlk import AdaptationWarning, BatchCorrector, PDQKKernel, SDLKClassifier, SDLKRegressor
from sdlk._data.labels import Labels
from sdlk._data.sample import Sample
from sdlk._ensemble import learners
from sdlk._ops import Encode, run_steps

SOURCE, Y, TARGET, TRUTH = domains(900, 1500)


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    for name in ("domains.PREDICTED_ROWS", "fitted.PREDICTED_ROWS", "domains.SAMPLE_ROWS"):
        monkeypatch.setattr(f"sdlk._data.{name}", 150)


@pytest.mark.filterwarnings("ignore:You must decide")
@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor, BatchCorrector])
def test_a_fit_reads_only_a_sample_of_each_site(cls):
    targets = {"large": TARGET[:1400], "small": TARGET[1400:] + 1}
    with mock.patch.object(Encode, "__call__", autospec=True, side_effect=Encode.__call__) as spy:
        model = small(cls).fit(SOURCE[:200], Y[:200], X_target=targets).adapt(targets)
    assert max(call.args[1].shape[0] for call in spy.call_args_list) == 150 + 100
    if cls is not BatchCorrector:
        assert [each.n_target for each in model.report().values()] == [1400, 100]


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_all_rows_are_answered_in_their_order_and_labels_are_kept(kind):
    X, y = kind(np.vstack([TARGET[:700], SOURCE, TARGET[700:]])), np.r_[[0] * 700, Y, [0] * 800]
    marks, known = np.repeat([-2, 0, -1], [700, 900, 800]), np.full(1500, np.nan)
    known[5::100] = TRUTH[5::100]
    model = small(SDLKClassifier).fit(X, y, sample_domain=marks, y_target=known)
    assert "label_distributions_" not in vars(model)
    expected = model.predict_proba(kind(TARGET), sample_domain=marks[marks < 0])
    expected[5::100] = np.eye(3)[TRUTH[5::100]]
    assert_close(model.label_distributions_, expected)
    assert np.mean(model.transduction_ == TRUTH) > 0.95
    picks = model.suggest_labels(20)
    assert picks.max() > 700 and np.isnan(known[picks]).all()


@pytest.mark.parametrize("cls", [SDLKClassifier, PDQKKernel])
def test_a_pickle_holds_the_answers_only_once_they_were_read(cls):
    model = small(cls).fit(SOURCE, Y, X_target=TARGET)
    with pytest.raises(AttributeError, match="computed when first read"):
        _ = pickle.loads(pickle.dumps(model)).transduction_
    answers = model.transduction_
    assert np.mean(answers == TRUTH) > 0.95
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transduction_, answers)
    assert len(model.fit(SOURCE, Y, X_target=TARGET[:400]).transduction_) == 400


@pytest.mark.parametrize("cls", [SDLKClassifier, PDQKKernel])
def test_a_target_that_was_overwritten_is_not_answered(cls):
    model = small(cls).fit(SOURCE, Y, X_target=(target := TARGET.copy()))
    target *= 2
    with pytest.raises(ValueError, match="changed since the fit"):
        _ = model.transduction_


def test_an_outlier_is_named_by_its_place_among_all_rows():
    target, known = TARGET.copy(), np.full(1500, np.nan)
    target[1234], known[1234] = 1e6, 0
    with pytest.warns(AdaptationWarning, match=r"rows \[1234\]"):
        small(SDLKClassifier).fit(SOURCE, Y, X_target=target, y_target=known)


@pytest.mark.parametrize("skew", [0, 1], ids=["equal weights", "skewed weights"])
def test_the_logistic_regression_answers_alike_from_part_of_a_large_class(skew):
    rng, places = np.random.default_rng(0), np.arange(100_000)
    y = np.repeat([0, 1, 2], [70_000, 29_990, 10])
    X = rng.normal(size=(len(y), 2)) + np.array([[0, 0], [1, 0], [0, 3]])[y]
    weights = np.exp(skew * X[:, 0])
    training = Sample(X, len(y), Labels(y, np.arange(3)), weights, places, places)
    thinned = learners.thin_large_classes(training, 20_000)
    counts = np.bincount(thinned.labels.values)
    assert counts.max() <= 20_000 and counts[2] == 10
    assert_close(np.bincount(thinned.labels.values, thinned.weights), np.bincount(y, weights))
    with mock.patch.object(learners, "fit_logistic", side_effect=learners.fit_logistic) as spy:
        fits = [learners._fit_linear(training, False)]
    assert len(spy.call_args.args[0]) == len(thinned)
    with mock.patch.object(learners, "_AMPLE_ROWS", len(y)):
        fits.append(learners._fit_linear(training, False))
    assert np.abs(np.subtract(*run_steps(fits, X[::100]))).mean() < 0.002
