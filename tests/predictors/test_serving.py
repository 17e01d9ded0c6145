"""A fitted predictor in a server: forked, asked for one row, or given a large batch."""

import sys

import pytest
from helpers import run_python


@pytest.mark.skipif(sys.platform != "linux", reason="forks as Linux does")
def test_a_forked_child_answers_after_a_fit_with_threads():
    code = """
import multiprocessing
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sdlk import SDLKClassifier, SDLKRegressor
X = np.random.default_rng(0).normal(size=(80, 3))
# This starts OpenMP's threads, as a large fit of ours does.
HistGradientBoostingRegressor(max_iter=2).fit(X, X[:, 0])
for cls in (SDLKClassifier, SDLKRegressor):
    model = cls().fit(X, 1 * (X[:, 0] > 0), X_target=X + 1)
    child = multiprocessing.get_context("fork").Process(target=model.predict, args=(X,))
    child.start()
    child.join(60)
    print(child.exitcode)
    child.kill()
"""
    assert run_python("-c", code, OMP_NUM_THREADS="2").stdout.split() == ["0", "0"]
