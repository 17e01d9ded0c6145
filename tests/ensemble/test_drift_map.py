"""A drift in the columns' offsets and gains is undone, and another population is left alone."""

import numpy as np
import pytest
from helpers import domains, small
from scipy import stats

from sdlk import SDLKClassifier
from sdlk._shift.distance import mixing_score

X, Y, _, _ = domains(600)
OFFSET = np.array([3, -2, 4, 1, -3, 2])
IS_KEPT = (Y[300:] == 0) | ((Y[300:] == 1) & (np.arange(300) < 100))


@pytest.mark.parametrize(
    ("gains", "kept"),
    [(1, slice(None)), (1, IS_KEPT), (np.linspace(0.6, 1.6, 6), slice(None))],
    ids=["offset", "and other shares", "and gains"],
)
def test_an_offset_that_lands_one_class_on_another_is_undone(gains, kept):
    target, truth = (gains * X[300:] + OFFSET)[kept], Y[300:][kept]
    model = small(SDLKClassifier).fit(X[:300], Y[:300], X_target=target)
    # One map of all rows is exact only where the shares are the same.
    assert model.score(target, truth) > (0.8 if kept is IS_KEPT else 0.97)
    assert model.report().scaled_weight > (0.2 if kept is IS_KEPT else 0.8)


@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_a_cloud_that_the_classes_only_cut_may_really_have_moved(draw):
    source, target = stats.zscore(getattr(np.random.default_rng(0), draw)(size=(2, 500, 3)), 1)
    target += [0.8, 0, 0]
    model = small(SDLKClassifier).fit(source, source[:, 0] > 0, X_target=target)
    assert model.score(target, target[:, 0] > 0) > 0.9


def test_samples_of_one_domain_match_and_a_moved_one_does_not():
    assert mixing_score(X[:300], X[300:]) == 1
    assert mixing_score(X[:300], X[300:] + 0.6) == 0


@pytest.mark.parametrize("gains", [1, np.linspace(0.7, 1.4, 8)], ids=["offsets", "and gains"])
def test_a_far_target_of_the_sources_shape_is_moved_though_the_classes_overlap(gains):
    rng, y = np.random.default_rng(0), np.arange(1200) % 3
    centres = 0.7 * rng.normal(size=(3, 8))
    source, clean = np.split(centres[y] + rng.normal(size=(1200, 8)), 2)
    target = gains * clean + 1.5 * rng.normal(size=8)
    model = small(SDLKClassifier).fit(source, y[:600], X_target=target)
    without_shift = model.score(clean, y[600:], sample_domain="source")
    assert model.score(target, y[600:], sample_domain="source") < without_shift - 0.1
    assert model.score(target, y[600:]) > without_shift - 0.03


def test_a_population_that_is_far_off_in_one_column_is_not_moved():
    source, target = np.random.default_rng(0).normal(size=(2, 600, 8))
    target[:, 0] += 4
    y, truth = (X[:, 0] + X[:, 1] > 1 for X in (source, target))
    assert small(SDLKClassifier).fit(source, y, X_target=target).score(target, truth) > 0.95
