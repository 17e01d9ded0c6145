"""The MMD and its permutation test."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import domains, small
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel, linear_kernel, rbf_kernel

from sdlk import PDQKKernel
from sdlk.metrics import mmd_permutation_test, squared_mmd

SOURCE, Y, TARGET, _ = domains()


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize("name", ["linear", "rbf", "laplacian", "callable", "learned"])
def test_mmd_equals_the_naive_sums(name, unbiased):
    learned = small(PDQKKernel).fit(SOURCE, Y, X_target=TARGET)
    kernel, params, k = {
        "linear": ("linear", None, linear_kernel),
        "rbf": ("rbf", {"gamma": 1 / 6}, rbf_kernel),
        "laplacian": ("laplacian", None, laplacian_kernel),
        "callable": (rbf_kernel, None, rbf_kernel),
        "learned": (learned, None, learned),
    }[name]
    within = [
        k(X, X)[~np.eye(len(X), dtype=bool) | (not unbiased)].mean() for X in (SOURCE, TARGET)
    ]
    with sklearn.config_context(working_memory=0.02):
        found = squared_mmd(SOURCE, TARGET, kernel=kernel, kernel_params=params, unbiased=unbiased)
    assert found == pytest.approx(sum(within) - 2 * k(SOURCE, TARGET).mean())


def test_sparse_rows_and_reordered_columns():
    source, target = (pd.DataFrame(X, columns=list("abcdef")) for X in (SOURCE, TARGET))
    expected = pytest.approx(squared_mmd(SOURCE, TARGET))
    assert squared_mmd(source, target.iloc[:, ::-1]) == expected
    assert squared_mmd(sparse.csr_array(SOURCE), TARGET) == expected


def test_permutation_test_finds_a_shift():
    result = mmd_permutation_test(SOURCE, TARGET + 1, n_permutations=1499, random_state=0)
    assert result.statistic == pytest.approx(squared_mmd(SOURCE, TARGET + 1))
    assert result.pvalue == 1 / 1500


def test_p_values_are_uniform_without_a_shift():
    draws = np.random.default_rng(0).normal(size=(200, 30, 2))
    options = {"n_permutations": 99, "random_state": np.random.RandomState(0)}
    pvalues = np.array([mmd_permutation_test(X[:10], X[10:], **options).pvalue for X in draws])
    assert 0.01 <= np.mean(pvalues <= 0.05) <= 0.09
    assert 0.44 < pvalues.mean() < 0.56


def test_identical_rows_do_not_differ():
    assert mmd_permutation_test(np.ones((7, 2)), np.ones((9, 2)), random_state=0).pvalue == 1


def test_refusals():
    with pytest.raises(ValueError, match="two rows"):
        squared_mmd(SOURCE, TARGET[:1], unbiased=True)
    with pytest.raises(ValueError, match="limit is 50,000"):
        squared_mmd(np.zeros((50_000, 1)), np.zeros((1, 1)))


def test_repeated_sparse_entries_are_summed():
    A = sparse.csr_matrix((np.ones(5), [0, 0, 0, 1, 1], [0, 3, 5]))
    found = squared_mmd(A[:1], A[1:], kernel_params={"gamma": 0.1})
    assert found == pytest.approx(2 - 2 * np.exp(-1.3))
