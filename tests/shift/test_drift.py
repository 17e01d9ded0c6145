"""Drift or class shares, and the moments by which a domain is standardised."""

import numpy as np
import pytest
from helpers import assert_close, domains
from hypothesis import given
from hypothesis import strategies as st

from sdlk._data.arguments import read_domains
from sdlk._data.rows import Rows
from sdlk._shift.drift import certainty_of_drift
from sdlk._shift.moments import site_moments

pytestmark = pytest.mark.filterwarnings("ignore::sdlk.AdaptationWarning")


@pytest.mark.parametrize("n_rows", [120, 6000])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda X, y: X, 0),
        (lambda X, y: X[y == 0], 0),
        (lambda X, y: X + 1e4 * (np.arange(len(X)) % 5 == 0)[:, None], 0),
        (lambda X, y: X + 10 * X.std(axis=0), 1),
        (lambda X, y: X * [1e4, 1, 1, 1, 1, 1], 1),
    ],
    ids=["none", "one class", "wild rows", "an offset", "one column in other units"],
)
def test_drift_is_certain_only_where_no_change_of_shares_could_do_it(change, expected, n_rows):
    X, y = domains(2 * n_rows)[:2]
    found = read_domains(X[:n_rows], y[:n_rows], change(X[n_rows:], y[n_rows:])).with_labels("auto")
    assert certainty_of_drift(found.sample(20_000, None), np.ones(6, bool)) == expected


def test_a_column_that_the_source_hardly_uses_is_no_proof_of_drift():
    X, y = domains(240)[:2]
    X = np.c_[X, np.r_[0.01, np.zeros(119), np.ones(120)]]
    found = read_domains(X[:120], y[:120], X[120:]).with_labels("auto")
    assert certainty_of_drift(found.sample(20_000, None), np.ones(7, bool)) == 0


@given(st.floats(-6, 6), st.floats(-100, 100))
def test_site_moments_undo_any_gain_and_offset(log_gain, offset):
    source = domains()[0]
    target = np.exp(log_gain * np.linspace(-1, 1, 6)) * (source + offset)
    goal, found = site_moments([Rows(source), Rows(target)])
    gains, offsets = found.map_to(goal, gains=True)
    assert_close(gains * target + offsets, source)
