"""A 0/1 matrix is multi-label y, and its distinct rows are the classes."""

import pickle

import numpy as np
import pytest
from helpers import assert_close, domains, small
from sklearn.linear_model import LogisticRegression

from sdlk import SDLKTCA, SDLKClassifier

SOURCE, Y, TARGET, Y_TARGET = domains()
TAGS = np.array([[0, 0, 1, 0], [0, 1, 1, 0], [1, 1, 0, 1]])


def fit(y, cls=SDLKClassifier, **params):
    return small(cls, **params).fit(SOURCE, y, X_target=TARGET)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_the_classifier_predicts_a_matrix_of_tags(estimator):
    model, plain = (fit(y, estimator=estimator) for y in (TAGS[Y], Y))
    model = pickle.loads(pickle.dumps(model))
    assert np.array_equal(model.classes_, TAGS)
    assert np.array_equal(model.predict(TARGET), TAGS[plain.predict(TARGET)])
    assert np.array_equal(model.transduction_, TAGS[plain.transduction_])
    assert model.score(TARGET, TAGS[Y_TARGET]) == plain.score(TARGET, Y_TARGET)


def test_dask_rows_get_a_lazy_matrix():
    lazy, model = pytest.importorskip("dask.array").from_array(TARGET, (10, 6)), fit(TAGS[Y])
    assert np.array_equal(model.predict(lazy).compute(), model.predict(TARGET))


def test_adapt_takes_tags_for_some_rows():
    given = np.where(np.arange(36)[:, None] < 9, TAGS[Y_TARGET], np.nan)
    expected = small(SDLKClassifier).fit(SOURCE, TAGS[Y], X_target=TARGET, y_target=given)
    adapted = fit(TAGS[Y]).adapt(TARGET, y_target=given)
    assert np.array_equal(adapted.classes_, TAGS)
    assert_close(adapted.predict_proba(TARGET), expected.predict_proba(TARGET))


def test_a_projection_learns_from_the_combinations():
    assert_close(*(fit(y, SDLKTCA).transform(TARGET) for y in (TAGS[Y], Y)))


def test_one_hot_labels_are_scored():
    model = fit(np.eye(3)[Y])
    assert model.score(TARGET, np.eye(3)[Y_TARGET]) == model.score(TARGET, Y_TARGET)


def test_labels_that_differ_only_in_spaces_are_refused():
    with pytest.raises(ValueError, match="'ill' and 'ill ' differ only in spaces"):
        fit(np.array(["ill", "ill ", "well"])[Y])
