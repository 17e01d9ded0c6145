"""TCA, SSTCA and IGLDA against other people's output and a naive dense formula."""

import numpy as np
import pytest
import sklearn
from helpers import PLAIN, assert_close, assert_close_up_to_signs, domains, embed, small
from scipy import linalg
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from sdlk import IGLDA, SDLKIGLDA, SDLKSSTCA, SDLKTCA, SSTCA, TCA, PDQKKernel
from sdlk._kernel.gram import Factor
from sdlk._kernel.kernels import KernelRows
from sdlk._subspace.eigenproblem import Terms
from sdlk._subspace.exact import FactoredGram, hold_gram, solve_thin
from sdlk._subspace.pdqk import fitted_kernel


def naive_embedding(model, X_source, y, X_target):
    X = np.vstack([X_source, X_target])
    n, ns = len(X), len(X_source)
    K, identity = rbf_kernel(X, **model.kernel_params), np.eye(n)
    H = identity - 1 / n
    u = K @ np.r_[np.full(ns, 1 / ns), np.full(n - ns, -1 / (n - ns))]
    ridge = model.ridge
    if ridge == "auto":
        rows = X[np.argsort(np.linalg.norm(X - X.mean(axis=0), axis=1))]
        rows = rows[np.arange(min(n, 256)) * n // min(n, 256)]
        centring = np.eye(len(rows)) - 1 / len(rows)
        variances = linalg.eigvalsh(centring @ rbf_kernel(rows, **model.kernel_params) @ centring)
        variances /= len(rows)
        ridge = 0.3 * variances.sum() ** 2
        u *= variances.sum() / variances[-model.n_components] * np.sqrt(3 / n)
    A, R = K @ H @ K, np.outer(u, u) + ridge * identity
    if isinstance(model, SSTCA):
        Kyy, z = np.zeros((n, n)), (y - y.mean()) / y.std()
        Kyy[:ns, :ns] = np.outer(z, z) if y.dtype == float else y[:, None] == y
        A = K @ H @ (model.label_weight * Kyy + (1 - model.label_weight) * identity) @ H @ K
        d, W = cdist(X, X), np.zeros((n, n))
        for i in range(n):
            near = np.argsort(d[i])[1 : model.n_neighbors + 1]
            W[i, near] = np.exp(-(d[i, near] ** 2) / (2 * pdist(X).mean() ** 2))
        W = np.maximum(W, W.T)
        R += model.graph_weight / n**2 * K @ (np.diag(W.sum(axis=1)) - W) @ K
    if isinstance(model, IGLDA):
        classes = [K[:ns][y == c] for c in np.unique(y) if np.sum(y == c) > 1]
        R += 2 * model.intra_class_weight * np.mean([np.cov(rows.T) for rows in classes], axis=0)
    values, w = linalg.eigh(A, R)
    w = w[:, ::-1][:, : model.n_components]
    assert np.allclose(model.eigenvalues_, values[::-1][: model.n_components], rtol=1e-6)
    Z = H @ K @ (w / np.linalg.norm(w, axis=0))
    return Z / Z.std(axis=0) ** model.whiten


@pytest.mark.parametrize(
    ("name", "model"), [("tca", TCA()), ("sstca", SSTCA(graph_weight=100)), ("iglda", IGLDA())]
)
def test_matches_the_matlab_oracle(real_data, name, model):
    oracle = np.load(real_data("oracle") / "oracle" / "subspace_embeddings.npz")
    model.set_params(n_components=8, kernel="rbf", kernel_params={"gamma": 1 / 800}, whiten=0)
    model.set_params(ridge=0.1)
    model.fit(oracle["X_source"], oracle["y_source"], X_target=oracle["X_target"])
    embedding = model.transform(np.vstack([oracle["X_source"], oracle["X_target"]]))
    assert_close_up_to_signs(embedding, oracle[name] - oracle[name].mean(axis=0), 1e-6)


@pytest.mark.parametrize("n_source", [40, 400], ids=["dense solver", "iterative solver"])
@pytest.mark.parametrize("whiten", [0, 0.5, 1])
@pytest.mark.parametrize(
    "model", [TCA(ridge=0.3), SSTCA(graph_weight=50, label_weight=0.8), IGLDA(intra_class_weight=3)]
)
def test_matches_the_naive_formula(model, whiten, n_source):
    X_source, y, X_target, _ = domains(n_source, n_source - 7)
    y[0] = 9  # A class of one row.
    model.set_params(n_components=4, kernel="rbf", kernel_params={"gamma": 0.05}, whiten=whiten)
    embedding = model.fit(X_source, y, X_target=X_target).transform(np.vstack([X_source, X_target]))
    assert_close_up_to_signs(embedding, naive_embedding(model, X_source, y, X_target), 1e-6)


def test_sstca_on_regression_targets_matches_the_naive_formula():
    X_source, _, X_target, _ = domains()
    y = 5 + 3 * X_source[:, 0]
    model = SSTCA(3, kernel="rbf", kernel_params={"gamma": 0.05}).fit(
        X_source, y, X_target=X_target
    )
    expected = naive_embedding(model, X_source, y, X_target)
    assert_close_up_to_signs(model.transform(np.vstack([X_source, X_target])), expected)


@pytest.mark.parametrize("cls", [IGLDA, SDLKIGLDA])
def test_iglda_refuses_regression_targets(cls):
    X_source, _, X_target, _ = domains()
    with pytest.raises(ValueError, match="needs class labels"):
        small(cls).fit(X_source, X_source[:, 0], X_target=X_target)


def test_iglda_with_one_row_a_class_is_tca():
    X_source, _, X_target, _ = domains()
    data = X_source, np.arange(len(X_source)), X_target
    assert_close(embed(IGLDA(3), *data), embed(TCA(3), *data))


@pytest.mark.parametrize(
    ("learned", "plain"), list(zip([SDLKTCA, SDLKSSTCA, SDLKIGLDA], PLAIN, strict=True))
)
def test_sdlk_estimator_is_its_plain_form_on_the_learned_kernel(learned, plain):
    data, kernel = domains()[:3], small(PDQKKernel, class_shares="same")
    model = small(learned, class_shares="same")
    expected = embed(model, *data)
    assert_close(embed(plain(3, kernel=kernel), *data), expected)
    assert not hasattr(kernel, "anchors_")
    # A function brings no teacher, who would say how far to match the means.
    expected = embed(model.set_params(teacher=None), *data)
    assert_close(embed(plain(3, kernel=lambda X, Z: model.kernel_(X, Z)), *data), expected)


@pytest.mark.parametrize("cls", PLAIN)
def test_a_thin_factor_gives_the_gram_matrixs_result(cls):
    data = domains(300, 200, n_features=40)[:3]
    mean = np.r_[data[0], data[2]].mean(axis=0)
    expected = embed(cls(3, kernel=lambda X, Z: (X - mean) @ (Z - mean).T), *data)
    assert_close(embed(cls(3), *data), expected, 1e-6)


@pytest.mark.parametrize("cls", PLAIN)
def test_columns_far_from_zero_change_nothing(cls):
    X, y, target, _ = domains()
    assert_close(
        embed(small(cls), X + 1000, y, target + 1000), embed(small(cls), X, y, target), 1e-4
    )


def test_named_kernel_equals_the_callable():
    data = domains()[:3]
    named = TCA(3, kernel="poly", kernel_params={"degree": 2})
    function = TCA(3, kernel=lambda X, Z: polynomial_kernel(X, Z, degree=2))
    assert_close(embed(named, *data), embed(function, *data))


def test_rbf_kernel_takes_the_median_non_zero_squared_distance():
    X_source, y, X_target, _ = domains()
    X_source[:20] = X_source[0]
    distances = pdist(np.vstack([X_source, X_target]), "sqeuclidean")
    given = TCA(3, kernel="rbf", kernel_params={"gamma": 1 / np.median(distances[distances > 0])})
    data = X_source, y, X_target
    assert_close(embed(TCA(3, kernel="rbf"), *data), embed(given, *data))


@pytest.mark.parametrize("n_landmarks", [None, 30])
@pytest.mark.parametrize("n_source", [45, 600])
@pytest.mark.parametrize("cls", PLAIN)
def test_columns_past_the_rank_are_zero(cls, n_source, n_landmarks):
    X_source, y, X_target, _ = domains(n_source, n_features=2)
    mixing = np.random.default_rng(0).normal(size=(2, 9))
    with pytest.warns(UserWarning, match="allows only 2 components"):
        embedding = embed(cls(5, n_landmarks=n_landmarks), X_source @ mixing, y, X_target @ mixing)
    assert embedding[:, :2].std(axis=0).min() > 0
    assert not embedding[:, 2:].any()


@pytest.mark.parametrize("n_source", [45, 500])
def test_with_no_target_tca_warns_and_is_kernel_pca(n_source):
    X = domains(n_source)[0]
    X -= X.mean(axis=0)
    with pytest.warns(UserWarning, match="nothing to adapt to"):
        embedding = TCA(3, whiten=1).fit_transform(X)
    assert_close_up_to_signs(embedding, np.linalg.svd(X)[0][:, :3] * np.sqrt(len(X)))


@pytest.mark.parametrize("cls", PLAIN)
@pytest.mark.parametrize("n_landmarks", [None, 40])
@pytest.mark.parametrize("scale", [1e-3, 1e6])
def test_the_default_ridge_does_not_depend_on_units(cls, n_landmarks, scale):
    source, y, target, _ = domains()
    model = cls(3, whiten=1, n_landmarks=n_landmarks)
    assert_close(embed(model, scale * source, y, scale * target), embed(model, source, y, target))


@pytest.mark.parametrize("cls", [TCA, SSTCA])
def test_the_default_ridge_removes_an_offset_from_a_steep_spectrum(cls):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(2, 60, 30)) * 0.4 ** np.arange(30)
    model = cls(10, whiten=1).fit(source, source[:, 3], X_target=target + 0.3)
    gap = model.transform(source).mean(axis=0) - model.transform(target + 0.3).mean(axis=0)
    assert np.abs(gap).max() < 0.5


def test_the_fit_shows_its_rows_and_its_gamma():
    source, _, target, _ = domains()
    X, marks = np.vstack([target, source]), np.repeat([-1, 1], [36, 45])
    model = TCA(3, kernel="rbf", n_landmarks=10).fit(X, sample_domain=marks)
    assert model.kernel_params_ == {"gamma": pytest.approx(1 / np.median(pdist(X) ** 2))}
    columns = np.c_[rbf_kernel(X, X[model.support_], **model.kernel_params_), np.ones(81)]
    assert columns.shape == (81, 11)
    assert_close(columns @ linalg.lstsq(columns, model.transform(X))[0], model.transform(X))


@pytest.mark.parametrize("working_memory", [0.05, 1024])
@pytest.mark.parametrize("base", ["linear", "rbf"])
def test_each_form_of_the_gram_matrix_multiplies_as_it_does(base, working_memory):
    source, y, target, _ = domains()
    kernel = small(PDQKKernel, base_kernel=base).fit(source, y, X_target=target)
    vectors, expected = np.random.default_rng(0).normal(size=(45, 4)), kernel(source)
    with sklearn.config_context(working_memory=working_memory):
        gram = hold_gram(KernelRows(fitted_kernel(kernel), source))
    assert isinstance(gram, FactoredGram) == (base == "linear")
    assert_close(gram.times(vectors), expected @ vectors)
    assert_close(gram.dense(), expected)


def thin_problem(width, decay, offset=0.0):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(700, width)) * np.arange(1.0, width + 1) ** -decay + offset
    rows[400:] += 0.1 * rng.normal(size=width) * rows.std(axis=0)
    return rows, np.repeat([1 / 400, -1 / 300], [400, 300])


@pytest.mark.parametrize("width", [30, 300], ids=["all columns", "iterative"])
@pytest.mark.parametrize(("decay", "offset"), [(0, 0), (0.7, 0), (0.3, 0.5)])
@pytest.mark.parametrize("mean_weight", [1, 1e4])
def test_the_columns_products_give_the_naive_solution(width, decay, offset, mean_weight):
    rows, g = thin_problem(width, decay, offset)
    # The repeated columns make their products singular.
    factor = Factor((rows, rows[:, :9]), (0.5, 2.0))
    K = 0.25 * rows @ rows.T + 4 * rows[:, :9] @ rows[:, :9].T
    R = mean_weight * np.outer(K @ g, K @ g) + 3 * np.eye(700)
    values, w = linalg.eigh(K @ (K - K.mean(axis=0)), R, subset_by_index=(688, 699))
    w = w[:, ::-1] / np.linalg.norm(w[:, ::-1], axis=0)
    found = solve_thin(factor, g, Terms(3, mean_weight=mean_weight), 12)
    assert np.allclose(found.values, values[::-1], rtol=1e-6)
    assert_close_up_to_signs(found.weights, w, 1e-3)
    assert_close_up_to_signs(found.embedding, K @ w, 1e-4)
    assert_close(found.embedding, K @ found.weights, 1e-10)


@pytest.mark.parametrize(("decay", "offset"), [(4, 0), (0.5, 1e5)])
def test_faint_components_are_left_to_the_solver_on_rows(decay, offset):
    rows, g = thin_problem(30, decay, offset)
    assert solve_thin(Factor((rows,), (1.0,)), g, Terms(), 12) is None


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_eigenvalue_that_all_components_share_is_found_each_time(kernel):
    X = np.tile(np.eye(150), (4, 1))
    model = TCA(10, kernel=kernel).fit(X[:300], X_target=X[300:])
    assert np.allclose(model.eigenvalues_, model.eigenvalues_[0], rtol=1e-6)
    assert_close(np.cov(model.transform(X).T), model.transform(X)[:, 0].var(ddof=1) * np.eye(10))


@pytest.mark.parametrize("cls", [TCA, SSTCA, IGLDA])
@pytest.mark.parametrize("ridge", ["auto", 1e4])
def test_a_sample_stands_for_many_rows_in_the_landmarks_sums(cls, ridge, monkeypatch):
    source, y, target, _ = domains(9000, 4500)
    model = cls(2, kernel="rbf", ridge=ridge, n_landmarks=40)
    expected, eigenvalues = embed(model, source, y, target), model.eigenvalues_
    monkeypatch.setattr("sdlk._subspace.landmarks.SUMMED_ROWS", 3000)
    found = embed(model, source, y, target)
    assert not np.array_equal(found, expected)
    assert_close(pdist(found[:200]), pdist(expected[:200]), 0.05)
    assert_close(model.eigenvalues_, eigenvalues, 0.05)
