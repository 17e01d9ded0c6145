"""Reweighting the source toward the target's class shares."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, embed, small
from scipy import special
from sklearn.linear_model import LogisticRegression

from sdlk import SDLKTCA, PDQKKernel, SDLKClassifier
from sdlk._data.labels import read_labels
from sdlk._shift.priors import adjusted_count, read_prior_rule, shrink_priors, weigh_classes

SOURCE, Y, TARGET, Y_TARGET = domains(90, 150, n_features=20)
KEPT = (Y_TARGET == 0) | (np.arange(150) % 10 == 1)
TARGET, Y_TARGET = TARGET[KEPT], Y_TARGET[KEPT]
SHARES = np.bincount(Y_TARGET) / len(Y_TARGET)


@pytest.mark.parametrize(("rule", "a"), [("auto", 0.65), ("estimate", 1)])
def test_the_weights(rule, a):
    labels = read_labels([0, 0, 0, 1])
    weights = weigh_classes(
        read_prior_rule(rule, labels),
        np.array([0.3, 0.7]),
        np.bincount(labels.values) / len(labels.values),
        n_rows=100,
    )
    assert_close(weights, 1 - a + a * np.array([0.3 / 0.75, 0.7 / 0.25]))


@pytest.mark.parametrize("n_landmarks", [None, 100])
@pytest.mark.parametrize(
    ("class_shares", "expected"),
    [
        ("same", np.full(3, 1 / 3)),
        ("estimate", 1),
        ("auto", 0.65),
        (pd.Series({2: 1, 1: 1, 0: 2}), [0.5, 0.25, 0.25]),
    ],
)
def test_the_projection_matches_the_reweighted_means(n_landmarks, class_shares, expected):
    model = small(
        SDLKTCA, n_components=2, class_shares=class_shares, n_landmarks=n_landmarks, ridge=1e-9
    )
    model.set_params(whiten=1, teacher=None if str(class_shares) == "auto" else model.teacher)
    source = model.fit_transform(SOURCE, Y, X_target=TARGET)
    if np.isscalar(expected):
        guessed = np.bincount(model.kernel_.transduction_) / len(TARGET)
        assert np.abs(guessed - SHARES).max() < (0.15 if model.teacher else 0.2)
        expected = expected * guessed + (1 - expected) / 3
    means = np.array([source[c == Y].mean(axis=0) for c in range(3)])
    assert np.abs(expected @ means - model.transform(TARGET).mean(axis=0)).max() < 0.02


def test_given_shares_reach_the_objectives_mean_difference():
    # Under shares of 2 to 1 to 1, it is as if the first class's rows were there twice.
    params = {"objective": "marginal", "rescale": False, "anchors": TARGET, "rank": None}
    params |= {"beta_kernel_params": {"gamma": 0.01}, "solver": "closed-form"}
    weighted = PDQKKernel(class_shares={0: 2, 1: 1, 2: 1}, **params).fit(SOURCE, Y, X_target=TARGET)
    repeated = PDQKKernel(**params).fit(np.vstack([SOURCE, SOURCE[Y == 0]]), X_target=TARGET)
    assert_close(weighted.M_, repeated.M_)


@pytest.mark.parametrize(
    ("shares", "y", "message"),
    [
        ({0: 1, 1: 1, 5: 1}, Y, r"Missing: \[2\]. Not in y: \[5\]"),
        ({0: 1, 1: -1, 2: 1}, Y, r"class_shares\[1\]"),
        ({0: 0, 1: 0, 2: 0}, Y, "sum of class_shares"),
        ("estimate", SOURCE[:, 0], "needs class labels"),
    ],
)
def test_bad_shares(shares, y, message):
    with pytest.raises(ValueError, match=message):
        embed(small(SDLKTCA, class_shares=shares), SOURCE, y, TARGET)


@pytest.mark.parametrize("seed", range(3))
def test_a_large_offset_is_not_taken_for_a_change_of_shares(seed):
    rng = np.random.default_rng(seed)
    centres, y = rng.normal(size=(5, 32)), np.arange(300) % 5
    source, target = (centres[y] + rng.normal(shift, size=(300, 32)) for shift in (0, 3))
    assert np.mean(PDQKKernel().fit(source, y, X_target=target).transduction_ == y) > 0.95


def test_shares_that_were_counted_in_few_rows_are_shrunk():
    source = np.full(50, 0.02)
    counted = np.bincount(np.random.default_rng(0).integers(50, size=50), minlength=50) / 50
    assert_close(shrink_priors(counted, source, 50), source)
    assert_close(shrink_priors(counted, source, 5000), counted)
    # No chance puts fifty rows into two classes.
    plain = np.r_[0.5, 0.5, np.zeros(48)]
    assert_close(shrink_priors(plain, source, 50), plain, 0.1)


def thinned(seed, share=0.1):
    """Give a balanced source, and a target that differs in its class shares alone."""
    rng, y, truth = (
        np.random.default_rng(seed),
        np.arange(400) % 2,
        1 * (np.arange(600) < 600 * share),
    )
    X, Z = (rng.normal(size=(len(each), 4)) + each[:, None] for each in (y, truth))
    return X, y, Z, truth


@pytest.mark.parametrize(
    "estimator", [None, LogisticRegression(C=1e-3)], ids=["default", "too unsure"]
)
def test_under_label_shift_bayes_rule_has_most_of_the_weight(estimator):
    X, y, Z, _ = thinned(0)
    model = small(SDLKClassifier, estimator=estimator).fit(X, y, X_target=Z)
    odds = model.predict_proba(Z) / model.predict_proba(Z, sample_domain="source")
    ratios = odds[:, 1] / odds[:, 0]
    assert 0.05 < np.median(ratios) < 0.7
    assert model.report().weights[1] > 0.6


def test_the_adjusted_counts_errors_are_those_of_repeated_samples():
    rng, source, shares = np.random.default_rng(0), np.full(3, 1 / 3), np.array([0.6, 0.3, 0.1])
    codes, truth, scores = np.arange(600) % 3, np.repeat([0, 1, 2], [300, 150, 50]), []
    for _ in range(300):
        # These probabilities are far too unsure, which would mislead EM.
        ours, theirs = (
            special.softmax(0.3 * (2 * np.eye(3)[y] + rng.normal(size=(len(y), 3))), axis=1)
            for y in (codes, truth)
        )
        found, errors = adjusted_count(ours, codes, theirs, source, shares, np.ones(1100))
        scores.append((found - shares) / errors)
    assert np.abs(np.mean(scores, axis=0)).max() < 0.3
    assert_close(np.std(scores, axis=0), np.ones(3), 0.15)
