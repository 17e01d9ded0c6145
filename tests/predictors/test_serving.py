"""A fitted predictor in a server: forked, asked for one row, or given a large batch."""

import sys
import tracemalloc
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, run_python, small

from sdlk import SDLKClassifier, SDLKRegressor
from sdlk._ops import Forest, Kernel, LabelSpreading

FORKED = {
    "defaults": "SDLKClassifier(), SDLKRegressor()",
    "estimator": "SDLKClassifier(estimator=Classifier()), SDLKRegressor(estimator=Regressor())",
    "GPTKL": "GPTKL(pretrain_steps=3, max_steps=3, device='cpu'),",
}


@pytest.mark.torch
@pytest.mark.skipif(sys.platform != "linux", reason="forks as Linux does")
@pytest.mark.parametrize("name", FORKED)
def test_a_forked_child_answers_after_a_fit_with_threads(name):
    if name == "GPTKL":
        pytest.importorskip("torch")
    code = f"""
import multiprocessing
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sdlk import GPTKL, SDLKClassifier, SDLKRegressor
Classifier = lambda: HistGradientBoostingClassifier(max_iter=2)
Regressor = lambda: HistGradientBoostingRegressor(max_iter=2)
X = np.random.default_rng(0).normal(size=(200, 3))
# This starts OpenMP's threads, as a large fit of ours does.
Regressor().fit(X, X[:, 0])
for model in {FORKED[name]}:
    expected = model.fit(X, 1 * (X[:, 0] > 0), X_target=X + 1).predict(X)
    check = lambda: np.testing.assert_allclose(model.predict(X), expected)
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(60)
    print(child.exitcode)
    child.kill()
"""
    found = run_python("-c", code, OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive").stdout
    assert set(found.split()) == {"0"}


def test_one_row_and_the_means_alone_are_as_in_a_batch():
    X, y, target, truth = domains(120, 90, seed=6)
    target, later = np.split(target + 2 * (truth == 0)[:, None] + 1, 2)
    model = small(SDLKClassifier).fit(X, y, X_target=target)
    assert_close([model.predict_proba([row])[0] for row in later], model.predict_proba(later))
    model = small(SDLKRegressor).fit(X, y, X_target=target)
    assert_close(model.predict(later), model.predict(later, return_std=True)[0])


def count_calls(model, rows, *classes):
    with ExitStack() as stack:
        spies = [
            stack.enter_context(
                mock.patch.object(cls, "__call__", autospec=True, side_effect=cls.__call__)
            )
            for cls in classes
        ]
        model.predict(rows)
    return [spy.call_count for spy in spies]


def test_what_members_share_is_evaluated_once_a_call():
    X, y, target, truth = domains(120, 90, seed=6)
    # No one map undoes this, so all members vote.
    target += 2 * (truth == 0)[:, None] + 1
    model = small(SDLKClassifier).fit(X, y, X_target=target)
    assert np.count_nonzero(model.report().weights) == 5
    # The trees see the rows as they are, and mapped.
    assert count_calls(model, target[:1], Forest, Kernel, LabelSpreading) == [2, 2, 2]
    assert_close(model.predict_proba(target), model.label_distributions_)
    assert count_calls(small(SDLKRegressor).fit(X, y, X_target=target), target[:1], Forest) == [2]


def test_a_member_of_no_weight_is_not_asked(monkeypatch):
    monkeypatch.setattr("sdlk._ensemble.pooling._MIN_WEIGHT", 0.2)
    X, y, _, _ = domains(600)
    model = small(SDLKClassifier).fit(X[:300], y[:300], X_target=X[300:][y[300:] < 2])
    assert "baseline, target mapped" in model.report().members
    assert count_calls(model, X[300:301], Forest) == [1]


def test_a_predictions_memory_follows_a_block_and_not_the_batch():
    rng, names = np.random.default_rng(0), [f"c{code}" for code in range(30)]
    X = pd.DataFrame(
        {
            f"w{place}": pd.Categorical.from_codes(rng.integers(30, size=12_000), names)
            for place in range(10)
        }
    )
    model, peaks = small(SDLKClassifier).fit(X[:200], np.arange(200) % 2, X_target=X[200:400]), []
    for size in (1200, 12_000):
        tracemalloc.start()
        model.predict(X[:size])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
