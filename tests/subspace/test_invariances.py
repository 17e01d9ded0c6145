"""What must not change the result."""

import numpy as np
import pytest
import sklearn
from helpers import (
    LEARNED,
    PLAIN,
    assert_close,
    domains,
    embed,
    every_estimator,
    every_subspace,
    small,
)
from sklearn.neighbors import KNeighborsClassifier

SOURCE, Y, TARGET, Y_TARGET = domains()


@every_subspace
def test_row_order_and_seed(cls):
    rng = np.random.default_rng(0)
    source, target = rng.permutation(len(SOURCE)), rng.permutation(len(TARGET))
    shuffled = small(cls, random_state=5).fit(SOURCE[source], Y[source], X_target=TARGET[target])
    assert_close(shuffled.transform(TARGET), embed(small(cls), SOURCE, Y, TARGET), 1e-10)


@every_estimator
@pytest.mark.parametrize("filler", [0, -1, 77, 0.5, np.nan, None, "?"])
def test_interleaved_domains_with_any_y_on_target_rows(cls, filler):
    marks = np.random.default_rng(0).permutation(np.r_[np.arange(45) % 2, -1 - np.arange(36) % 2])
    X = np.empty((len(marks), 6))
    y = np.full(len(marks), filler, dtype=object if filler == "?" else None)
    X[marks >= 0], X[marks < 0], y[marks >= 0] = SOURCE, TARGET, Y
    named = small(cls).fit(SOURCE, Y, X_target=TARGET, sample_domain=marks[marks >= 0])
    expected = named.transform(X)
    assert_close(small(cls).fit_transform(X, y, sample_domain=marks), expected)


@every_estimator
def test_transforming_rows_one_at_a_time(cls):
    model = small(cls).fit(SOURCE, Y, X_target=TARGET)
    assert_close(np.vstack([model.transform([row]) for row in TARGET]), model.transform(TARGET))


@every_estimator
def test_working_memory(cls):
    expected = embed(small(cls), SOURCE, Y, TARGET)
    with sklearn.config_context(working_memory=0.01):
        assert_close(embed(small(cls), SOURCE, Y, TARGET), expected)


@every_estimator
def test_changing_the_input_after_fit(cls):
    source, target = SOURCE.copy(), TARGET.copy()
    model = small(cls).fit(source, Y, X_target=target)
    assert np.array_equal(source, SOURCE)
    expected = model.transform(TARGET)
    source[:], target[:] = 0, 0
    assert np.array_equal(model.transform(TARGET), expected)


@pytest.mark.parametrize("cls", LEARNED)
@pytest.mark.parametrize(("scale", "offset"), [(1e8, 0), (1e-8, 0), (1, 1e4)])
@pytest.mark.parametrize("n_source", [45, 400])
def test_sdlk_ignores_scale_and_offset(cls, scale, offset, n_source):
    source, y, target, _ = domains(n_source)
    moved = embed(small(cls), scale * source + offset, y, scale * target + offset)
    assert_close(moved, embed(small(cls), source, y, target), 1e-6)


@pytest.mark.parametrize("cls", PLAIN)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("scale", "offset"), [(1e8, 0), (1, 1e4)])
@pytest.mark.parametrize("n_source", [45, 400])
def test_plain_methods_stay_useful_at_any_scale(cls, kernel, scale, offset, n_source):
    source, y, target, y_target = domains(n_source)
    source, target = scale * source + offset, scale * target + offset
    model = cls(3, kernel=kernel).fit(source, y, X_target=target)
    classifier = KNeighborsClassifier().fit(model.transform(source), y)
    assert classifier.score(model.transform(target), y_target) > 0.8
