"""Copies of a row, exact or nearly so, count as that row with more weight."""

import numpy as np
import pytest
from helpers import domains
from scipy import sparse
from sklearn.datasets import load_diabetes

from sdlk import SSTCA, PDQKKernel, SDLKClassifier, SDLKRegressor
from sdlk._data.labels import Labels
from sdlk._data.replicates import Replicates
from sdlk.metrics import mmd_permutation_test

RNG = np.random.default_rng(5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3, 0.03])
def test_copies_are_found(noise, container):
    rng = np.random.default_rng(1)
    rows = np.sort(rng.integers(150, size=400))
    X = rng.normal(size=(150, 8))[rows] + noise * rng.normal(size=(400, 8))
    found = Replicates.of(container(X * 10.0 ** np.arange(8) ** 0.3))
    assert np.mean(found.leaders == np.searchsorted(rows, rows)) > 0.98
    assert found.merge().sum() == 400


@pytest.mark.parametrize(
    "X",
    [
        RNG.normal(size=(500, 1)),
        RNG.normal(size=(500, 2)),
        RNG.lognormal(size=(500, 30)),
        RNG.integers(3, size=(500, 4)).astype(float),
        np.eye(5).repeat(12, axis=0) + 0.01 * RNG.normal(size=(60, 5)),
        np.eye(15).repeat(40, axis=0) + 0.01 * RNG.normal(size=(600, 15)),
    ],
    ids=["a line", "a plane", "skewed", "chance ties", "few tight classes", "large tight clusters"],
)
def test_separate_observations_stay_separate(X):
    assert np.all(Replicates.of(X).merge() == 1)


def test_copies_with_other_labels_share_a_group_and_keep_their_labels():
    X = np.random.default_rng(0).normal(size=(30, 5)).repeat(3, axis=0)
    for labels in (
        Labels(np.tile([0, 1, 0], 30), np.arange(2)),
        Labels(np.tile([0, 1, 0.001], 30)[:, None], None),
    ):
        found = Replicates.of(X, labels)
        assert len(set(found.groups)) == 30
        assert found.merge().tolist() == [2, 1, 0] * 30


def with_copies(X, noise, count=3):
    X = X.repeat(count, axis=0)
    return X + noise * X.std(axis=0) * np.random.default_rng(3).normal(size=X.shape)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_regressor_scores_as_on_the_distinct_rows(noise):
    X, y = load_diabetes(return_X_y=True)
    once, thrice = (
        SDLKRegressor().fit(*source, X_target=X[:200]).score(X[:200], y[:200])
        for source in [(X[320:], y[320:]), (with_copies(X[320:], noise), y[320:].repeat(3))]
    )
    assert once > 0.3
    assert thrice == pytest.approx(once, abs=0.03)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_copies_do_not_move_the_reports_distance(noise):
    X, y, Z, _ = domains(90, 60)
    once = SDLKClassifier().fit(X, y, X_target=Z)
    thrice = SDLKClassifier().fit(
        with_copies(X, noise), y.repeat(3), X_target=with_copies(Z, noise)
    )
    assert thrice.report().distance == pytest.approx(once.report().distance, rel=0.05)
    assert (thrice.report().n_source, len(thrice.transduction_)) == (270, 180)
    # Noise reorders the rows, and so deals other folds, which choose the baseline's mix.
    bound = 0.02 if noise else 1e-6
    assert np.abs(thrice.predict_proba(Z) - once.predict_proba(Z)).mean() < bound


def test_a_label_on_any_copy_counts():
    X, y, Z, _ = domains()
    known = np.where(np.arange(108) == 2, 7, np.nan)
    kernel = PDQKKernel().fit(X, y, X_target=with_copies(Z, 0), y_target=known)
    assert kernel.transduction_[:3].tolist() == [7, 7, 7]


def test_copies_do_not_empty_the_neighbour_graph():
    X, y, Z, _ = domains()
    found = [
        SSTCA(2, graph_weight=weight)
        .fit(with_copies(X, 0, 6), y.repeat(6), X_target=with_copies(Z, 0, 6))
        .eigenvalues_[0]
        for weight in (0, 1e3)
    ]
    assert found[1] < 0.9 * found[0]


def test_copies_are_no_evidence_that_domains_differ():
    X = np.random.default_rng(0).normal(size=(80, 4))
    once, often = (
        mmd_permutation_test(
            *(with_copies(part, 0, n) for part in (X[:40], X[40:])), random_state=0
        )
        for n in (1, 8)
    )
    assert often.pvalue == pytest.approx(once.pvalue, abs=0.1)
    assert once.pvalue > 0.15
