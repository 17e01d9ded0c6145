"""Small problems and comparisons that many tests share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdlk import IGLDA, SDLKIGLDA, SDLKSSTCA, SDLKTCA, SSTCA, TCA, PDQKKernel

ROOT = Path(__file__).parents[1]
PLAIN = [TCA, SSTCA, IGLDA]
LEARNED = [SDLKTCA, SDLKSSTCA, SDLKIGLDA]

every_subspace = pytest.mark.parametrize("cls", PLAIN + LEARNED)
every_estimator = pytest.mark.parametrize("cls", [*PLAIN, *LEARNED, PDQKKernel])
low_rank_is_expected = pytest.mark.filterwarnings("ignore:The data's rank")


def small(cls, **params):
    """Build an estimator that fits in milliseconds."""
    quick = {"n_components": 3, "rank": 12, "n_rounds": 2}
    known = cls().get_params()
    return cls(**{key: value for key, value in quick.items() if key in known} | params)


def domains(n_source=45, n_target=36, n_features=6, n_classes=3, seed=0):
    """Give X_source, y_source, X_target and y_target: blobs, with the target's shifted."""
    rng = np.random.default_rng(seed)
    centres, shift = 2 * rng.normal(size=(n_classes, n_features)), rng.normal(size=n_features)
    y_source, y_target = np.arange(n_source) % n_classes, np.arange(n_target) % n_classes
    X_source = centres[y_source] + rng.normal(size=(n_source, n_features))
    X_target = centres[y_target] + rng.normal(size=(n_target, n_features)) + shift
    return X_source, y_source, X_target, y_target


def mixed_table(n_rows, shift=0.0, seed=0):
    """Give a frame with a column of each kind, and a number that depends on them all."""
    rng = np.random.default_rng(seed)
    age, dose = rng.normal(size=(2, n_rows))
    ward, days = rng.choice(["east", "west", "north"], n_rows), rng.integers(360, size=n_rows)
    smokes = rng.random(n_rows) < 0.5
    y = age + dose + 2 * (ward == "east") - 2 * (ward == "west") + 2 * smokes + days / 90 - 3
    columns = {
        "age": 50 + 10 * age + shift,
        "dose": np.where(np.arange(n_rows) % 10 == 1, np.nan, dose),
        "ward": np.where(np.arange(n_rows) % 25 == 3, None, ward),
        "smokes": smokes,
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
    }
    return pd.DataFrame(columns), y


def embed(estimator, X_source, y_source, X_target):
    return np.asarray(estimator.fit(X_source, y_source, X_target=X_target).transform(X_target))


def assert_close(actual, expected, tolerance=1e-7):
    """Compare relative to the size of the whole expected array."""
    assert np.abs(expected).max() > 0
    assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_close_up_to_signs(actual, expected, tolerance=1e-7):
    assert_close(actual * np.sign(np.sum(actual * expected, axis=0)), expected, tolerance)


def run_python(*arguments, succeeds=True, **environment):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=600,
    )
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result
