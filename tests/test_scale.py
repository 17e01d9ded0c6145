"""Landmarks, bounded memory, and the refusals at the size limits."""

import pickle
import sys
import tracemalloc

import joblib
import numpy as np
import pytest
from helpers import (
    LEARNED,
    PLAIN,
    assert_close,
    domains,
    embed,
    every_estimator,
    every_subspace,
    run_python,
    small,
)
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from sdlk import TCA, PDQKKernel
from sdlk._ops import StoredRows
from sdlk._subspace import transformer as subspace
from sdlk._subspace.transformer import count_landmarks
from sdlk._utils import limits


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@every_subspace
def test_landmarks_that_span_the_kernel_give_the_exact_result(cls):
    data = domains(150, 120)[:3]
    assert_close(embed(small(cls, n_landmarks=80), *data), embed(small(cls), *data), 1e-5)


@pytest.mark.parametrize("cls", PLAIN)
def test_landmarks_approach_the_exact_rbf_result(cls):
    data = domains(400, 300, n_features=3)[:3]
    approximate = embed(cls(3, kernel="rbf", n_landmarks=150), *data)
    assert_close(approximate, embed(cls(3, kernel="rbf"), *data), 1e-3)


@every_subspace
def test_rows_past_the_sample_need_no_square_array(cls, monkeypatch):
    monkeypatch.setattr(subspace, "SAMPLE_ROWS", 1000)
    source, y, target, y_target = domains(10_000, 10_000)
    model = small(cls, n_landmarks=100, **{} if cls in PLAIN else {"n_anchors": 100})
    model.fit(source[:50], y[:50], X_target=target[:50])  # Imports are not the fit's memory.
    assert peak_bytes(lambda: model.fit(source, y, X_target=target)) < 40e6
    classifier = KNeighborsClassifier().fit(model.transform(source[:500]), y[:500])
    assert classifier.score(model.transform(target[:500]), y_target[:500]) > 0.9


def test_a_memory_mapped_array_is_not_copied(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (400_000, 64))
    X[:] = np.random.default_rng(0).standard_normal(X.shape, np.float32)
    marks, model = np.arange(len(X)) % 2 - 1, TCA(2, n_landmarks=50)
    assert peak_bytes(lambda: model.fit(X, sample_domain=marks).transform(X)) < X.nbytes / 2


@every_estimator
def test_100_000_sparse_features_stay_sparse(cls):
    source, y, target, _ = domains(200, 150)
    spread = sparse.csr_matrix((np.ones(6), (np.arange(6), np.arange(6) * 19_999)), (6, 100_000))
    wide_source, wide_target = (
        sparse.csr_matrix(source) @ spread,
        sparse.csr_matrix(target) @ spread,
    )
    assert peak_bytes(lambda: embed(small(cls), wide_source, y, wide_target)) < 30e6
    # A teacher's committee cannot map such wide rows, and so votes otherwise.
    model = small(cls, **({"teacher": None} if "teacher" in cls().get_params() else {}))
    expected = embed(model, source, y, target)
    assert_close(embed(model, wide_source, y, wide_target), expected, 1e-6)


def test_auto_changes_to_landmarks_above_its_limit():
    assert count_landmarks("auto", limits.AUTO_EXACT_ROWS) == 0
    assert count_landmarks("auto", limits.AUTO_EXACT_ROWS + 1) == 2000


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.slow
def test_limits_are_refused_under_a_cap_on_memory():
    code = """
import resource
import numpy as np
from sdlk import *
X, y = np.random.RandomState(0).randn(100_000, 2), np.arange(100_000) % 2
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
for attempt in [
    *(lambda cls=cls: cls(n_landmarks=None).fit(X, y, X_target=X) for cls in (TCA, SDLKIGLDA)),
    lambda: TCA(n_landmarks=50_000).fit(X, X_target=X),
    lambda: TCA(10**9).fit(X, X_target=X),
    lambda: SDLKTCA(anchors=X).fit(X, y, X_target=X),
    lambda: SDLKTCA(n_anchors=None, rank=None).fit(X[:4000], y[:4000], X_target=X[:4000]),
    lambda: SDLKTCA(n_anchors=None).fit(X, y, X_target=X),
    lambda: SSTCA().fit(X, np.arange(len(X)), X_target=X),
    lambda: PDQKKernel(n_anchors=5, solver="closed-form").fit(X, X_target=X).transform(X),
]:
    try:
        attempt()
    except ValueError as error:
        print(error)
"""
    expected = [
        *["320.0 GB, and the limit is 20,000 rows. Set n_landmarks"] * 2,
        "n_landmarks must be an integer from 1 to 10,000",
        "n_components must be an integer from 1 to 10,000",
        "100,000 anchors need",
        "rank must be at most 4,000",
        "200,000 anchors need",
        "100,000 classes",
        "limit is 20,000 source rows",
    ]
    messages = run_python("-c", code, OMP_NUM_THREADS="1").stdout.splitlines()
    for part, message in zip(expected, messages, strict=True):
        assert part in message


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
@pytest.mark.slow
def test_no_row_is_stored_twice_and_the_source_can_be_dropped(kind, tmp_path):
    source, y, target, _ = domains(300, 100, n_features=2000)
    source, target = kind(source), kind(target)
    row_bytes = len(pickle.dumps(StoredRows(source))) / 300
    for params, n_rows in [
        ({}, 400),
        ({"n_anchors": 40}, 310),
        ({"n_anchors": 40, "keep_source": False}, 40),
    ]:
        kernel = small(PDQKKernel, **params).fit(source, y, X_target=target)
        joblib.dump(kernel, tmp_path / "kernel")
        for size in (len(pickle.dumps(kernel)), (tmp_path / "kernel").stat().st_size):
            assert size / row_bytes == pytest.approx(n_rows, abs=15)
        if kernel.keep_source:
            assert_close(kernel.transform(target), kernel(target, source))
    with pytest.raises(ValueError, match="keep_source=True"):
        kernel.transform(target)


@pytest.mark.parametrize("cls", LEARNED)
def test_a_projection_keeps_no_source_rows_but_its_anchors(cls):
    source, y, target, _ = domains(600, 100, n_features=50)
    kept, default = (
        small(cls, n_anchors=20, n_landmarks=20, **each).fit(source, y, X_target=target)
        for each in ({"keep_source": True}, {})
    )
    assert np.array_equal(kept.transform(target), default.transform(target))
    assert len(pickle.dumps(default)) < source.nbytes / 4 < source.nbytes < len(pickle.dumps(kept))
