"""estimate_scores, and the scorers and the posterior under it."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, mixed_table, small
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, get_scorer, log_loss, make_scorer, zero_one_loss
from sklearn.tree import DecisionTreeClassifier

from sdlk import SDLKClassifier
from sdlk._diagnostics import label_draws as truths
from sdlk._diagnostics import scorers
from sdlk._diagnostics.assessment import fingerprint
from sdlk._diagnostics.scorers import FixedPredictions
from sdlk._ops import Miscalibration

rng = np.random.default_rng(0)
SOURCE, CLEAN = rng.normal(size=(2, 400, 4))
Y, TRUTH = (1 * (X[:, 0] + X[:, 1] + rng.normal(size=400) > 0.5) for X in (SOURCE, CLEAN))
TARGET = CLEAN + np.array([0, 0, 2, 2])
FIRST_30 = np.arange(400) < 30


@pytest.fixture(scope="module")
def model():
    return small(SDLKClassifier).fit(SOURCE, Y, X_target=TARGET)


def width(scores):
    return scores["accuracy"][2] - scores["accuracy"][1]


@pytest.mark.parametrize(
    "name",
    ["accuracy", "balanced_accuracy", "f1", "precision", "recall", "roc_auc", "neg_log_loss"],
)
def test_the_interval_holds_the_truth_and_closes_on_it_with_all_labels(model, name):
    true = get_scorer(name)(model, TARGET, TRUTH)
    estimate, low, high = model.estimate_scores(TARGET, scoring=name)[name]
    assert low < min(true, estimate) <= max(true, estimate) < high
    assert_close(model.estimate_scores(TARGET, TRUTH, scoring=[name])[name], [true] * 3)


@given(st.integers(0, 999), st.integers(3, 5))
def test_the_quick_scorers_equal_scikit_learns(seed, n_classes):
    rng, classes = np.random.default_rng(seed), np.arange(n_classes)
    counts = rng.integers(1, 4, (40, n_classes))
    probabilities, weights = counts / counts.sum(axis=1, keepdims=True), rng.random(40)
    truth, known = (
        np.arange(40) % n_classes,
        FixedPredictions(probabilities, probabilities, classes, None),
    )
    for name in ("f1_macro", "recall_weighted", "balanced_accuracy", "roc_auc_ovr"):
        expected = get_scorer(name)(known, probabilities, truth, sample_weight=weights)
        assert scorers.make_score(name, probabilities, weights, classes)(truth) == pytest.approx(
            expected
        )


def test_the_posterior_is_near_that_of_importance_sampling():
    rng = np.random.default_rng(0)
    probabilities, codes = rng.dirichlet(np.ones(3), 25), rng.integers(2, size=25)
    errors = Miscalibration(truths._CASES, floor=1e-3, misfit=0, many_labels=100)
    prior = truths.draw_errors(errors, probabilities[:0], codes[:0], 60_000, rng)
    terms = truths._terms(probabilities, 1e-3)
    logits = terms[0] + np.tensordot(prior[:, :2], terms, 1) + prior[:, None, 2:]
    likelihoods = special.log_softmax(logits, 2)[:, np.arange(25), codes].sum(axis=1)
    expected = special.softmax(likelihoods) @ prior
    assert_close(
        truths.draw_errors(errors, probabilities, codes, 4000, rng).mean(axis=0), expected, 0.15
    )


def test_labels_narrow_the_interval_and_can_overrule_the_model(model):
    blind, few = model.estimate_scores(TARGET), np.where(FIRST_30, TRUTH, np.nan)
    assert width(model.estimate_scores(TARGET, few)) < 0.9 * width(blind)
    assert width(model.estimate_scores(TARGET, level=0.5)) < 0.6 * width(blind)
    assert model.estimate_scores(TARGET, 1 - few)["accuracy"][2] < blind["accuracy"][1]


def test_with_no_shift_the_interval_is_narrower(model):
    unshifted = small(SDLKClassifier).fit(SOURCE, Y, X_target=CLEAN)
    assert width(unshifted.estimate_scores(CLEAN)) < 0.7 * width(model.estimate_scores(TARGET))


def test_the_report_shows_the_same_interval(model):
    report, (estimate, low, high) = model.report(), model.estimate_scores(TARGET)["accuracy"]
    assert_close([report.expected_accuracy, *report.accuracy_interval], [estimate, low, high], 0.01)
    assert f"Expected accuracy: {low:.0%} to {high:.0%}" in str(report)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_rows_that_the_fit_had_labels_for_are_left_out(kind):
    few = np.where(FIRST_30, TRUTH, np.nan)
    model = small(SDLKClassifier).fit(kind(SOURCE), Y, X_target=kind(TARGET), y_target=few)
    assert model.estimate_scores(TARGET[::-1], few[::-1]) == model.estimate_scores(TARGET[30:])
    with pytest.raises(ValueError, match="none is a test"):
        model.estimate_scores(TARGET[:30], TRUTH[:30])


def test_a_fingerprint_follows_the_values_alone():
    X = np.array([[0, 1, 2], [-0.0, 1, 2], [1, 0, 2], [0, 2, 1], [0, -1, -2], [0, 0, 0]])
    prints = fingerprint(X)
    assert prints[0] == prints[1] and len(set(prints)) == 5
    assert np.array_equal(prints, fingerprint(sparse.csr_matrix(X, dtype=np.float32)))


def test_frames_words_and_sites():
    (source, y), (target, z) = mixed_table(150), mixed_table(120, 8, seed=1)
    y, z = (np.where(each > 0, "ill", "well") for each in (y, z))
    sites = np.repeat(["a", "b"], 60)
    model = small(SDLKClassifier).fit(source, y, X_target={"a": target[:60], "b": target[60:]})
    scoring = {"f1": make_scorer(f1_score, pos_label="ill")}
    labels = pd.Series(z).sample(frac=1, random_state=0)
    found = model.estimate_scores(target, labels, scoring=scoring, sample_domain=sites)["f1"][0]
    assert found == f1_score(z, model.predict(target, sample_domain=sites), pos_label="ill")
    with pytest.raises(ValueError, match="pos_label"):
        model.estimate_scores(target, scoring="f1", sample_domain=sites)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.where(FIRST_30, TRUTH, -1)}, r"the labels \[-1\]"),
        ({"y": TRUTH[:30]}, "an entry for each"),
        ({"level": 90}, "level must be between 0 and 1"),
        ({"scoring": []}, "scoring must be"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"sample_domain": "source"}, "takes target rows"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.estimate_scores(TARGET, **arguments)


@pytest.mark.parametrize("method", ["estimate_scores", "novelty"])
def test_a_model_with_no_fit_or_no_target_is_refused(method):
    X, y, _, _ = domains()
    with pytest.raises(NotFittedError):
        getattr(SDLKClassifier(), method)(X)
    with pytest.warns(UserWarning, match="nothing to adapt to"):
        model = small(SDLKClassifier).fit(X, y)
    with pytest.raises(ValueError, match=f"{method} needs a target"):
        getattr(model, method)(X)


def weak(n_rows, seed, share=0.5, gap=0.2):
    rng = np.random.default_rng(seed)
    y = 1 * (rng.random(n_rows) < share)
    return rng.normal(size=(n_rows, 12)) + gap * y[:, None], y


@pytest.mark.parametrize(
    ("estimator", "share"),
    [
        (None, 0.5),
        (DecisionTreeClassifier(), 0.5),
        (LogisticRegression(class_weight="balanced"), 0.2),
    ],
    ids=["default", "one tree", "class weights"],
)
def test_with_no_shift_the_intervals_hold_however_the_model_is_calibrated(estimator, share):
    held = []
    for seed in range(8):
        (X, y), (Z, truth) = weak(120, 2 * seed, share), weak(300, 2 * seed + 1, share)
        model = small(SDLKClassifier, estimator=estimator).fit(X, y, X_target=Z)
        scores = model.estimate_scores(Z, scoring=["accuracy", "roc_auc", "precision"])
        held += [
            low <= get_scorer(name)(model, Z, truth) <= high
            for name, (_, low, high) in scores.items()
        ]
    assert np.mean(held) >= 0.75


def test_the_sources_calibration_finds_a_known_temperature_and_bias():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 3))
    codes = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    given, odds = special.softmax(1.5 * logits + [1, 0, 0], axis=1), np.array([1, 4, 0.1])
    errors = truths.fit_miscalibration(given, codes, 1.0, odds, 0.0)
    found = truths.calibrate(errors, given * odds) - special.softmax(logits + np.log(odds), axis=1)
    assert np.abs(found).mean() < 0.02


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_the_shares_are_not_drawn_toward_the_sources_and_their_intervals_hold(share):
    errors, held = [], []
    for seed in range(8):
        (X, y), (Z, truth) = weak(400, 2 * seed, gap=0.6), weak(600, 2 * seed + 1, share, 0.6)
        model = small(SDLKClassifier).fit(X, y, X_target=Z)
        low, high = model.target_shares_interval_[1]
        errors.append(model.target_shares_[1] - truth.mean())
        held.append(low <= truth.mean() <= high < low + 0.2)
    assert abs(np.mean(errors)) < 0.03 and sum(held) >= 6
    assert f"{low:.0%} to {high:.0%}" in str(model.report())


def test_under_a_shift_the_shares_interval_reaches_past_the_cautious_vote():
    (X, y), (Z, truth) = weak(400, 0, gap=0.6), weak(600, 1, 0.05, 0.6)
    # A column that tells nothing of y has shifted too.
    X, Z = np.c_[X, np.sin(np.arange(400))], np.c_[Z, 1 + np.sin(np.arange(600))]
    low, high = small(SDLKClassifier).fit(X, y, X_target=Z).target_shares_interval_[1]
    assert low - 0.07 < truth.mean() < high


def test_with_every_label_the_shares_are_counted():
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=CLEAN[:40], y_target=TRUTH[:40])
    assert_close(
        np.c_[model.target_shares_, model.target_shares_interval_][1], [TRUTH[:40].mean()] * 3
    )


def test_a_scorer_gets_the_real_rows_in_their_order(model):
    def cost(estimator, rows, truth):
        assert np.array_equal(estimator.predict(rows[:5]), model.predict(TARGET[:5]))
        return np.cumsum((estimator.predict(rows) != truth) * rows[:, 0]).mean()

    found = model.estimate_scores(TARGET, TRUTH, scoring=cost)["score"]
    assert_close(found, [cost(model, TARGET, TRUTH)] * 3)


def test_a_scorer_gets_all_of_many_rows(model):
    scoring = {"errors": make_scorer(zero_one_loss, normalize=False), "accuracy": "accuracy"}
    found = model.estimate_scores(np.tile(TARGET, (170, 1)), scoring=scoring)
    assert found["errors"][0] == pytest.approx(68_000 * (1 - found["accuracy"][0]))


def test_a_class_may_be_absent_from_a_truth():
    X, y, _, _ = domains(90)
    model, rows = small(SDLKClassifier).fit(X, y, X_target=X[y < 2] + 0.1), X[y < 2]
    found = model.estimate_scores(rows, y[y < 2], scoring="neg_log_loss")["neg_log_loss"][0]
    assert -found == pytest.approx(log_loss(y[y < 2], model.predict_proba(rows), labels=[0, 1, 2]))
    with pytest.raises(ValueError, match="classes"):
        model.estimate_scores(rows, y[y < 2], scoring="roc_auc_ovo")
