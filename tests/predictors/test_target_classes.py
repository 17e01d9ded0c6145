"""The user says which classes a target holds."""

import pickle

import numpy as np
import pytest
from helpers import assert_close, domains, small
from sklearn.linear_model import LogisticRegression

from sdlk import SDLKClassifier, make_adaptation_pipeline

NAMES = np.array(list("abcdef"))
X, CODES, _, _ = domains(720, n_features=4, n_classes=6, seed=3)
SOURCE, Y = X[:360], NAMES[CODES[:360]]
IS_HELD = np.isin(CODES[360:], [1, 4])
# The offset lands these two classes among the others.
TARGET, TRUTH = X[360:][IS_HELD] + [2, -2, 2, 1], NAMES[CODES[360:]][IS_HELD]


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_the_other_classes_get_nothing_and_the_drift_can_be_undone(estimator):
    model = small(SDLKClassifier, estimator=estimator).fit(SOURCE, Y, X_target=TARGET)
    told = pickle.loads(pickle.dumps(model.adapt(TARGET, target_classes={"e", "b"})))
    assert told.score(TARGET, TRUTH) > 0.95 > 0.8 > model.score(TARGET, TRUTH)
    others = [0, 2, 3, 5]
    assert not told.predict_proba(np.r_[TARGET, SOURCE])[:, others].any()
    assert not told.target_shares_interval_[others].any()
    assert told.target_shares_[[1, 4]] == pytest.approx(0.5, abs=0.06)
    assert told.report().source_shares == pytest.approx(1 / 6)
    assert_close(*(each.predict_proba(SOURCE, sample_domain="source") for each in (told, model)))
    assert set(told.adapt(X[360:]).predict(X[360:])) == set(NAMES)


def test_adapt_gives_what_a_fit_does_and_all_classes_are_as_none():
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=TARGET, target_classes=["b", "e"])
    plain = small(SDLKClassifier).fit(SOURCE, Y, X_target=TARGET)
    for classes, expected in ((["b", "e"], model), (NAMES, plain)):
        found = plain.adapt(TARGET, target_classes=classes)
        assert_close(found.predict_proba(TARGET), expected.predict_proba(TARGET))


def test_their_shares_are_estimated():
    rows = np.r_[X[360:][CODES[360:] == 1], X[360:][CODES[360:] == 4][:6]]
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=rows, target_classes=["b", "e"])
    assert model.target_shares_[4] == pytest.approx(6 / 66, abs=0.03)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("y_target", [None, ["b"] * 3 + [None] * 117])
def test_one_class(estimator, y_target):
    model = small(SDLKClassifier, estimator=estimator)
    model.fit(SOURCE, Y, X_target=TARGET, y_target=y_target, target_classes=["b"])
    assert set(model.predict(TARGET)) == {"b"}


def test_each_site_has_its_own():
    targets = {"north": TARGET, "south": X[360:480]}
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=targets, target_classes={"north": ["b"]})
    assert set(model.predict(TARGET, sample_domain="north")) == {"b"}
    assert set(model.predict(X[360:480], sample_domain="south")) == set(NAMES)


def test_a_pipeline_hands_them_on(routing):
    name = "target_classes" if routing else "sdlkclassifier__target_classes"
    pipe = make_adaptation_pipeline(small(SDLKClassifier))
    assert set(pipe.fit(SOURCE, Y, X_target=TARGET, **{name: ["b", "e"]}).predict(X)) == {"b", "e"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target_classes": ["b", "z"]}, r"holds \['z'\]"),
        ({"target_classes": "be"}, "must be a list"),
        ({"target_classes": []}, "at least one"),
        ({"target_classes": {"b": 0.5}}, "names the sites"),
        ({"target_classes": ["b"], "y_target": ["e"] + [None] * 119}, r"y_target holds \['e'\]"),
    ],
)
def test_what_cannot_be_meant_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        small(SDLKClassifier).fit(SOURCE, Y, X_target=TARGET, **arguments)


def test_they_must_agree_with_given_shares():
    model = small(SDLKClassifier, class_shares=dict.fromkeys(NAMES, 1))
    with pytest.raises(ValueError, match="class_shares has"):
        model.fit(SOURCE, Y, X_target=TARGET, target_classes=["b", "e"])
