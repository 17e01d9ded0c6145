"""Marked source rows get the source's treatment, and unmarked ones a warning."""

import numpy as np
import pytest
from helpers import assert_close, domains, small
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV

from sdlk import DomainScaler, SDLKClassifier, SDLKRegressor

SOURCE, Y, TARGET, Y_TARGET = domains(120, 90, seed=2)
TARGET = TARGET + np.array([9, -9] * 3)
NUMBERS = SOURCE @ np.arange(6)


@pytest.mark.parametrize("mark", ["source", "lab", ["lab"] * 120])
@pytest.mark.parametrize(("cls", "y"), [(SDLKClassifier, Y), (SDLKRegressor, NUMBERS)])
def test_marked_rows_get_the_unadapted_answer(cls, y, mark):
    model = small(cls).fit(SOURCE, y, X_target=TARGET, sample_domain=["lab"] * 120)
    assert model.score(SOURCE, y, sample_domain=mark) > 0.95


def test_both_domains_in_one_call():
    X, marks = np.vstack([SOURCE, TARGET]), np.repeat([1, -1], [120, 90])
    y = np.r_[Y, Y_TARGET]
    model = small(SDLKClassifier).fit(X, np.where(marks > 0, y, -1), sample_domain=marks)
    assert model.score(X, y, sample_domain=marks) > 0.95


def test_unmarked_source_rows_are_warned_of_and_still_answered_each_by_itself():
    model = small(SDLKRegressor).fit(SOURCE, NUMBERS, X_target=TARGET)
    with pytest.warns(UserWarning, match="sample_domain='source'"):
        found = model.predict(SOURCE)
    assert_close(found[:2], model.predict(SOURCE[:2]))


@pytest.mark.parametrize(
    "wrapper",
    [
        CalibratedClassifierCV(small(SDLKClassifier), cv=2),
        GridSearchCV(small(SDLKClassifier), {"mu": [10]}, cv=2),
    ],
)
def test_wrappers_that_ask_about_held_out_source_rows_are_warned_of(wrapper):
    with pytest.warns(UserWarning, match="look like the source's"):
        wrapper.fit(SOURCE, Y, X_target=TARGET)


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor, DomainScaler])
def test_a_site_that_the_fit_never_saw_is_refused(cls):
    source, y, target, _ = domains()
    model = small(cls).fit(source, y, X_target=target)
    answer = model.transform if cls is DomainScaler else model.predict
    for name in ("target", -1):
        assert np.array_equal(answer(target, sample_domain=name), answer(target))
    with pytest.raises(ValueError, match=r"unknown \['Source'\]: say which of .*'source'"):
        answer(source, sample_domain="Source")
