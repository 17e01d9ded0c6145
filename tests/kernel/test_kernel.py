"""PDQKKernel: its formula, what it learns, and how it reports."""

import shutil

import autograd.numpy as anp
import joblib
import numpy as np
import pytest
from helpers import assert_close, domains, embed, small
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from sdlk import SDLKSSTCA, SDLKTCA, TCA, PDQKKernel, make_adaptation_pipeline
from sdlk._kernel import features, learning, objectives, pseudo_labels, solve
from sdlk._kernel.objectives import ClassMoments, ObjectiveData
from sdlk._subspace import eigenproblem as terms
from sdlk._subspace import teacher
from sdlk.metrics import squared_mmd

SOURCE, Y, TARGET, Y_TARGET = domains()
X = np.vstack([SOURCE, TARGET])
OBJECTIVES = ["marginal", "conditional", "discriminant", "frobenius", "gp"]
GAMMA = {"gamma": 0.05}


def fit(**params):
    return small(PDQKKernel, **params).fit(SOURCE, Y, X_target=TARGET)


def learned_term(kernel):
    centred = X - X.mean(axis=0)
    return (kernel(X) - kernel.base_scale_ * centred @ centred.T) / kernel.eta


@pytest.mark.parametrize("rescale", [True, False])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_kernel_equals_the_formula_and_is_positive_semi_definite(objective, rescale):
    kernel = fit(objective=objective, rescale=rescale, beta_kernel_params=GAMMA, eta=1.5)
    rows = np.random.default_rng(1).normal(size=(30, X.shape[1]))
    b = rbf_kernel(rows, kernel.anchors_, **GAMMA) - kernel.beta_mean_
    centred = rows - rescale * X.mean(axis=0)
    expected = kernel.base_scale_ * centred @ centred.T + 1.5 * b @ kernel.M_ @ b.T
    assert_close(kernel(rows, rows), expected, 1e-9)
    for matrix in (kernel(rows), kernel.M_):
        values = np.linalg.eigvalsh(matrix)
        assert values[0] > -1e-10 * values[-1]
    if not rescale:
        assert kernel.base_scale_ == 1
        assert not kernel.beta_mean_.any()


def test_rescaling_gives_each_term_unit_variance():
    kernel = fit(beta_kernel_params=GAMMA)
    assert kernel.base_scale_ * X.var(axis=0).sum() == pytest.approx(1)
    assert np.trace(learned_term(kernel)) / len(X) == pytest.approx(1)
    assert_close(kernel.beta_mean_, rbf_kernel(X, kernel.anchors_, **GAMMA).mean(axis=0))


def test_the_prior_is_beta_centred():
    kernel = fit(objective="marginal", mu=0, rank=None, beta_kernel_params=GAMMA)
    H = np.eye(len(X)) - 1 / len(X)
    centred = H @ rbf_kernel(X, **GAMMA) @ H
    assert_close(learned_term(kernel), centred * len(X) / np.trace(centred))


@pytest.mark.parametrize("objective", ["marginal", "conditional", "discriminant"])
def test_trust_regions_equal_the_closed_form(objective):
    closed = fit(objective=objective, solver="closed-form")
    assert_close(fit(objective=objective, tol=1e-7).M_, closed.M_, 1e-6)


# Under "gp" the prior weighs 3000 / mu against these 81 rows, so it needs a larger mu to move.
@pytest.mark.parametrize(
    ("objective", "mu"), [("conditional", 3e3), ("discriminant", 3e3), ("gp", 3e4)]
)
def test_kernel_differs_from_both_the_base_kernel_and_the_prior(objective, mu):
    kernel, prior = fit(objective=objective, mu=mu), learned_term(fit(objective="marginal", mu=0))
    assert np.linalg.norm(kernel.eta * learned_term(kernel)) > 0.3 * np.linalg.norm(kernel(X))
    # The solver's tolerance accounts for under a hundredth of this.
    assert np.linalg.norm(learned_term(kernel) - prior) > 0.3 * np.linalg.norm(prior)


def test_the_gp_objective_leaves_the_prior_at_the_default_mu_too():
    kernel, prior = fit(objective="gp"), learned_term(fit(objective="marginal", mu=0))
    assert np.linalg.norm(kernel.eta * learned_term(kernel)) > 0.3 * np.linalg.norm(kernel(X))
    assert np.linalg.norm(learned_term(kernel) - prior) > 0.1 * np.linalg.norm(prior)


def test_marginal_mmd_falls_as_mu_grows():
    kernels = [fit(objective="marginal", mu=mu) for mu in (0, 10, 100, 1000)]
    mmds = [squared_mmd(SOURCE, TARGET, kernel=kernel) for kernel in kernels]
    assert np.all(np.diff(mmds) < -1e-3 * mmds[0])


def test_frobenius_shrinks_m_as_mu_grows():
    small_mu, large_mu = (fit(objective="frobenius", rescale=False, mu=mu) for mu in (1e2, 1e6))
    assert np.linalg.norm(large_mu.M_) < 0.1 * np.linalg.norm(small_mu.M_)


def test_callable_objective_equals_the_built_in_one():
    def marginal(P, q_source, q_target, y_source):
        assert sorted(y_source) == sorted(Y)
        v = q_source.mean(axis=0) - q_target.mean(axis=0)
        return 50 * v @ P @ v + anp.trace(P) - anp.linalg.slogdet(P)[1]

    assert_close(
        fit(objective=marginal, tol=1e-7).M_, fit(objective="marginal", mu=50, tol=1e-7).M_, 1e-6
    )


@pytest.mark.parametrize("guessed", [Y_TARGET, Y_TARGET % 2 * 3], ids=["shared", "not all shared"])
def test_conditional_scatter_equals_its_definition(guessed):
    codes, v = np.r_[Y, guessed], SOURCE.mean(axis=0) - TARGET.mean(axis=0)
    classes = ClassMoments.of(SOURCE, Y, 5)
    evidence = ObjectiveData(X, X[:, :0], v, len(SOURCE), np.arange(len(X)), codes, 5, classes)
    S = np.outer(v, v)
    for c in np.unique(codes):
        S += np.cov(X[codes == c].T, bias=True) * np.mean(codes == c)
        if c in Y and c in guessed:
            gap = SOURCE[c == Y].mean(axis=0) - TARGET[c == guessed].mean(axis=0)
            S += np.outer(gap, gap) / 5
    assert_close(objectives.build_conditional(evidence, 7, 0).penalty, np.eye(6) + 7 * S)


def test_each_class_keeps_its_share_of_widest_margins():
    first = np.array([0.55, 0.4, 0.95, 0.35, 0.9, 0.75])
    kept, guesses = pseudo_labels.most_confident(np.c_[first, 0 * first, 1 - first], 0.5)
    assert (kept.tolist(), guesses.tolist()) == ([2, 3, 4], [0, 2, 0])


def test_auto_follows_the_kind_of_labels():
    assert_close(fit().M_, fit(objective="discriminant").M_)
    for y in (None, SOURCE[:, 0]):
        assert_close(
            small(PDQKKernel).fit(SOURCE, y, X_target=TARGET).M_, fit(objective="marginal").M_
        )
        with pytest.raises(ValueError, match="needs class labels"):
            PDQKKernel(objective="conditional").fit(SOURCE, y, X_target=TARGET)


@pytest.mark.parametrize(
    ("anchors", "expected"), [("both", X), ("source", SOURCE), ("target", TARGET), (X[::4], X[::4])]
)
def test_anchors_come_from_where_asked(anchors, expected):
    assert sorted(fit(anchors=anchors).anchors_.tolist()) == sorted(expected.tolist())


def test_the_seed_decides_which_anchors_are_drawn():
    first, again, other = (fit(n_anchors=20, random_state=seed).anchors_ for seed in (1, 1, 2))
    assert first.shape == (20, 6)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_transform_feeds_a_precomputed_svc():
    kernel = fit()
    assert_close(kernel.transform(TARGET), kernel(TARGET, SOURCE))
    pipe = make_adaptation_pipeline(small(PDQKKernel), SVC(kernel="precomputed"))
    assert pipe.fit(SOURCE, Y, X_target=TARGET).score(TARGET, Y_TARGET) > 0.9


def test_indefinite_beta_needs_the_raw_formula():
    with pytest.raises(ValueError, match="beta_kernel is not positive semi-definite"):
        fit(beta_kernel=lambda A, B: -rbf_kernel(A, B))
    lopsided = fit(beta_kernel=lambda A, B: np.sin(A[:, :1] - 2 * B[:, 1]), rescale=False)
    assert np.linalg.eigvalsh(lopsided(X))[0] > -1e-8


def test_unconverged_solve_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        kernel = fit(objective="marginal", max_iter=1, tol=1e-12)
    assert kernel.n_iter_ == 1


def test_non_finite_cost_is_an_error():
    with pytest.raises(ValueError, match="cost is not finite"):
        fit(objective=lambda P, *_: anp.trace(P) * np.nan)


def test_verbose_shows_a_progress_bar(capsys):
    fit(verbose=1, teacher=None)
    assert "3/3" in capsys.readouterr().err


def test_memory_reuses_what_mu_and_eta_leave_unchanged(tmp_path, monkeypatch):
    settings = [{"mu": mu, "eta": eta} for mu in (10, 1000) for eta in (0.5, 2)]
    expected = [embed(small(SDLKTCA, **each), SOURCE, Y, TARGET) for each in settings]
    calls = []
    watched = (learning, "reduce_rows"), (teacher, "fit_quick_source"), (solve, "by_trust_regions")
    for owner, name in watched:
        real = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a, f=real, n=name, **k: calls.append(n) or f(*a, **k)
        )
    for each, embedding in zip(settings, expected, strict=True):
        assert_close(embed(small(SDLKTCA, memory=tmp_path, **each), SOURCE, Y, TARGET), embedding)
    # The teacher reduces the scaled rows for itself.
    assert [calls.count(name) for _, name in watched] == [2, 1, 2]
    other = SOURCE, np.roll(Y, 1) % 2, TARGET
    assert_close(embed(small(SDLKTCA, memory=tmp_path), *other), embed(small(SDLKTCA), *other))


@pytest.mark.parametrize("sample_rows", [10_000, 60], ids=["all rows", "a sample"])
@pytest.mark.parametrize("n_rounds", [0, 2])
def test_the_guesses_come_in_the_users_order(sample_rows, n_rounds, monkeypatch):
    monkeypatch.setattr("sdlk._subspace.pdqk.SAMPLE_ROWS", sample_rows)
    names = np.array(["c", "a", "b"])
    kernel = small(PDQKKernel, n_rounds=n_rounds).fit(SOURCE, names[Y], X_target=TARGET)
    assert kernel.classes_.tolist() == ["a", "b", "c"]
    assert np.mean(kernel.transduction_ == names[Y_TARGET]) > 0.9
    assert np.allclose(kernel.label_distributions_.sum(axis=1), 1)
    kernel.set_params(objective="marginal").fit(SOURCE, X_target=TARGET)
    assert not hasattr(kernel, "transduction_")


@pytest.mark.parametrize("mmap_mode", [None, "r", "r+"])
@pytest.mark.parametrize("anchors", ["both", TARGET[:20]], ids=["own anchors", "given anchors"])
def test_a_cache_is_read_and_never_changed(tmp_path, mmap_mode, anchors):
    memory = joblib.Memory(tmp_path, mmap_mode=mmap_mode, verbose=0)
    for changes in ({}, {"eta": 5}, {"mu": 7}, {}, {"anchors": TARGET[1:21]}):
        model = small(SDLKTCA, anchors=anchors).set_params(**changes)
        expected = embed(model, SOURCE, Y, TARGET)
        assert_close(embed(model.set_params(memory=memory), SOURCE, Y, TARGET), expected, 1e-10)


def test_a_cached_matrix_is_not_used_on_features_that_came_out_otherwise(tmp_path, monkeypatch):
    model = small(SDLKTCA, memory=tmp_path)
    expected = embed(model, SOURCE, Y, TARGET)
    # As after a cache was trimmed, and then filled by a machine that rounds otherwise.
    (path,) = (p for p in tmp_path.rglob("metadata.json") if "'features'" in p.read_text())
    shutil.rmtree(path.parent)
    real = features.principal_weights
    monkeypatch.setattr(features, "principal_weights", lambda *a, **k: real(*a, **k)[:, ::-1])
    assert_close(embed(model, SOURCE, Y, TARGET), expected, 1e-4)


def test_a_huge_mu_on_dependent_features_projects_as_the_callable_does():
    data = domains(150, 150, n_features=2)[:3]
    anchors = 8 * np.random.default_rng(0).normal(size=(120, 2))
    model = SDLKTCA(2, mu=1e12, anchors=anchors, rank=100, n_rounds=1, class_shares="same")
    found = embed(model.set_params(teacher=None), *data)
    assert_close(found, embed(TCA(2, kernel=lambda X, Z: model.kernel_(X, Z)), *data), 1e-4)


def test_memory_keeps_a_neighbour_graph_for_its_own_rows_and_count(tmp_path, monkeypatch):
    cases = [({}, TARGET), ({"mu": 7}, TARGET), ({"n_neighbors": 2}, TARGET), ({}, TARGET + 1)]
    model, calls, real = small(SDLKSSTCA, graph_weight=1e3), [], terms._heat_graph
    expected = [embed(clone(model).set_params(**each), SOURCE, Y, rows) for each, rows in cases]
    monkeypatch.setattr(terms, "_heat_graph", lambda *a: calls.append(a) or real(*a))
    for (each, rows), embedding in zip(cases, expected, strict=True):
        cached = clone(model).set_params(memory=tmp_path, **each)
        assert_close(embed(cached, SOURCE, Y, rows), embedding)
    assert len(calls) == 3


def test_without_labels_a_large_mu_has_only_one_direction_to_remove():
    source, _, target, _ = domains()
    unlearned, large, larger = (
        small(PDQKKernel, objective="marginal", mu=mu).fit(source, X_target=target)(target)
        for mu in (0, 1e4, 2e5)
    )
    assert np.linalg.norm(larger - large) < 0.01 * np.linalg.norm(large - unlearned)
