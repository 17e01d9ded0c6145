"""Seeded searches over shapes, types and scales."""

import numpy as np
import pytest
from helpers import LEARNED, PLAIN, small
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from sdlk import PDQKKernel
from sdlk._data.matrices import column_moments
from sdlk.metrics import squared_mmd

pytestmark = pytest.mark.filterwarnings(
    "ignore:The data's rank",
    "ignore:The target's scale",
    "ignore:.* has outliers",
    "ignore:In columns",
    "ignore:The trust-region solver",
)


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n_source, n_target = draw(st.sampled_from([1, 2, 5, 30, 260])), draw(st.integers(1, 30))
    width, rank = draw(st.integers(1, 12)), draw(st.integers(1, 12))
    X = rng.normal(size=(n_source + n_target, rank)) @ rng.normal(size=(rank, width))
    X = X[rng.integers(draw(st.sampled_from([1, 3, len(X), len(X)])), size=len(X)) % len(X)]
    dtype = draw(st.sampled_from([np.float64, np.float64, np.float32, np.uint8, bool]))
    if dtype in (np.uint8, bool):
        X = np.clip(60 * X, 0, 255)
    else:
        X *= 10.0 ** (draw(st.sampled_from([0, 0, 3, 9])) * rng.uniform(-1, 0, width))
        X = (X + draw(st.sampled_from([0, 0, 1e4]))) * 10.0 ** draw(st.integers(-15, 15))
    X = draw(st.sampled_from([np.asarray, sparse.csr_matrix]))(X.astype(dtype))
    return X[:n_source], rng.integers(draw(st.integers(1, 6)), size=n_source), X[n_source:]


@pytest.mark.parametrize("cls", PLAIN + LEARNED)
@settings(max_examples=120)
@given(problem=problems(), data=st.data())
def test_embedding_is_finite(cls, problem, data):
    choices = {
        "n_components": [1, 3, 8],
        "n_landmarks": [None, None, 1, 10],
        "whiten": [0, 0.5, 1],
        "kernel": ["linear", "rbf", "cosine", "laplacian"],
        "base_kernel": ["linear", "rbf"],
        "beta_kernel": ["rbf", "linear"],
        "objective": ["auto", "marginal", "conditional", "gp", "frobenius"],
        "rescale": [True, True, False],
    }
    known = [name for name in choices if name in cls().get_params()]
    drawn = {name: data.draw(st.sampled_from(choices[name]), label=name) for name in known}
    model = small(cls, **drawn)
    source, y, target = problem
    try:
        embedding = model.fit(source, y, X_target=target).transform(target)
    except np.linalg.LinAlgError:
        raise
    except ValueError as error:
        assert "Scale the features" in str(error)
    else:
        assert embedding.shape == (target.shape[0], model.n_components)
        assert np.isfinite(embedding).all()


@given(problem=problems())
def test_learned_kernel_is_symmetric_and_semi_definite(problem):
    source, y, target = problem
    gram = small(PDQKKernel).fit(source, y, X_target=target)(source)
    slack = 1e-4 * max(np.abs(gram).max(), 1)
    assert np.abs(gram - gram.T).max() <= slack
    assert np.linalg.eigvalsh(gram)[0] >= -slack * len(gram)


@given(problem=problems())
def test_biased_mmd_is_symmetric_and_not_negative(problem):
    source, _, target = problem
    forward = squared_mmd(source, target)
    assert forward >= -1e-5
    assert squared_mmd(target, source) == pytest.approx(forward, abs=1e-5)


@given(st.integers(0, 1000), st.lists(st.sampled_from([0, 3, -50, 1e4, 1e9]), min_size=1))
def test_column_moments_keep_their_digits_at_any_offset(seed, offsets):
    X = np.random.default_rng(seed).normal(size=(37, len(offsets))) + offsets
    X = np.c_[X, np.full(37, 0.1), np.zeros(37)]
    mean, variances = column_moments(X)
    assert np.allclose(mean, X.mean(axis=0), rtol=1e-12)
    assert np.allclose(variances[:-2], (X - X[0]).var(axis=0)[:-2], rtol=1e-12, atol=0)
    assert (mean[-2:].tolist(), variances[-2:].tolist()) == ([0.1, 0], [0, 0])
