"""A class of one row, as a mistyped label makes, changes little."""

import numpy as np
import pytest
from helpers import small

from sdlk import PDQKKernel, SDLKClassifier


def drifted(seed):
    rng = np.random.default_rng(seed)
    y, truth = rng.integers(0, 2, (2, 200))
    source, target = (rng.normal(size=(200, 10)) + 0.9 * codes[:, None] for codes in (y, truth))
    return source, y, target + 2 * rng.normal(size=10), truth


@pytest.mark.parametrize("seed", range(3))
def test_it_draws_few_pseudo_labels(seed):
    source, y, target, _ = drifted(seed)
    y[0] = 2
    kernel = PDQKKernel(objective="graph", teacher=None, rank=12)
    assert np.mean(kernel.fit(source, y, X_target=target).transduction_ == 2) < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_it_hardly_moves_the_members_weights(seed):
    source, y, target, _ = drifted(seed)
    clean, mistyped = (
        small(SDLKClassifier).fit(source, labels, X_target=target).weights_[0]["unadapted"]
        for labels in (y, np.r_[2, y[1:]])
    )
    assert abs(mistyped - clean) < 0.2
