"""Parallel fits, under each of joblib's backends."""

import warnings

import joblib
import pytest
from helpers import assert_close, domains, small

from sdlk import SDLKClassifier

SOURCE, Y, TARGET, _ = domains()


def fit(n_jobs):
    return (
        small(SDLKClassifier, n_jobs=n_jobs).fit(SOURCE, Y, X_target=TARGET).predict_proba(TARGET)
    )


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "loky"])
def test_any_backend_gives_the_same_answers(backend):
    with joblib.parallel_config(backend):
        found = fit(2)
    assert_close(found, fit(None))


def test_threads_leave_the_warning_filters_alone():
    fit(2)
    before = list(warnings.filters)
    for _ in range(5):
        fit(4)
    assert warnings.filters == before
