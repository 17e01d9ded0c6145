"""Each part of the default method, against a naive statement of it."""

import numpy as np
import pytest
from helpers import assert_close, assert_close_up_to_signs, domains, embed, small
from scipy import linalg, sparse
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from sdlk import SDLKTCA, PDQKKernel
from sdlk._data.arguments import read_domains
from sdlk._kernel import features, objectives, pseudo_labels, self_training
from sdlk._kernel import gram as components
from sdlk._kernel.kernels import fit_kernel, fit_rbf_with_gram
from sdlk._kernel.objectives import ClassMoments, ObjectiveData
from sdlk._subspace.eigenproblem import graph_penalty

SOURCE, Y, TARGET, Y_TARGET = domains(60, 48)
X, CODES = np.vstack([SOURCE, TARGET]), np.r_[Y, Y_TARGET]
G = np.repeat([1 / 60, -1 / 48], [60, 48])
EVIDENCE = ObjectiveData(
    X, X[:, :2] ** 2, G @ X, 60, np.arange(108), CODES, 3, ClassMoments.of(SOURCE, Y, 3)
)
FACTOR = np.eye(6) + 0.1 * np.random.default_rng(0).normal(size=(6, 6))
P = FACTOR @ FACTOR.T


def score_classes(source, codes, target, n_classes, known):
    neighbours = pseudo_labels.find_neighbours(source, target, n_classes)
    log_priors = np.log(np.bincount(codes))
    return pseudo_labels.score_classes(source, codes, target, neighbours, log_priors, known)


def log_det(matrix):
    return np.linalg.slogdet(matrix)[1]


def sample_of(source, y, target, max_rows=10_000):
    return read_domains(source, y, target).with_labels("auto").sample(max_rows, None)


@pytest.fixture
def solves(monkeypatch):
    """Record the data of each solve, and the factor that it led to."""
    seen, solve = [], self_training.solve

    def watched(data, *rest, **options):
        seen.append((data, solve(data, *rest, **options)))
        return seen[-1][1]

    monkeypatch.setattr(self_training, "solve", watched)
    return seen


def test_a_small_target_is_trusted_less():
    S = np.outer(G @ X, G @ X)
    for c in range(3):
        gap = SOURCE[c == Y].mean(axis=0) - TARGET[c == Y_TARGET].mean(axis=0)
        S += np.outer(gap, gap) / 3 + np.cov(X[c == CODES].T, bias=True) / 3
    assert_close(
        objectives.build_discriminant(EVIDENCE, 7, 0).penalty, np.eye(6) + 48 / 548 * 7 * S
    )


def test_separation_rewards_the_differences_between_class_means():
    objective = objectives.build_discriminant(EVIDENCE, 0, 0)
    means = np.array([X[c == CODES].mean(axis=0) for c in range(3)])
    E = linalg.orth((means[1:] - means[0]).T)
    expected = np.trace(P) - log_det(P) - 4 * log_det(E.T @ P @ E)
    assert objective.cost(FACTOR) == pytest.approx(expected)


def test_the_gp_prior_weakens_as_mu_grows():
    targets, C0 = np.eye(3)[CODES] - 1 / 3, EVIDENCE.base @ EVIDENCE.base.T + np.eye(108)

    def likelihood(C):
        return 1.5 * log_det(C) + np.trace(targets.T @ np.linalg.solve(C, targets)) / 2

    expected = likelihood(C0 + X @ P @ X.T) - likelihood(C0) + 10 * (np.trace(P) - log_det(P))
    assert objectives.build_gp(EVIDENCE, 300, 0).cost(FACTOR) == pytest.approx(expected)


def naive_scores(source, codes, target, first=None):
    votes = np.eye(3)[codes][np.argsort(-target @ source.T)[:, :5]].mean(axis=1)
    centres = normalize([source[codes == c].mean(axis=0) for c in range(3)])
    votes += normalize(np.bincount(codes) * np.exp(10 * target @ centres.T), "l1")
    if first is not None:
        votes[0] = first
    graph = np.zeros((len(target),) * 2)
    np.put_along_axis(graph, np.argsort(-target @ target.T)[:, 1:8], 1, axis=1)
    graph = np.maximum(graph, graph.T)
    graph /= np.sqrt(np.outer(graph.sum(axis=0), graph.sum(axis=0)))
    powers = [np.linalg.matrix_power(0.8 * graph, step) for step in range(21)]
    return normalize((0.2 * sum(powers[:20]) + powers[20]) @ votes, "l1")


def naive_axes(F, g):
    """Solve TCA's eigenproblem among the directions in which the means agree exactly."""
    K = F @ F.T
    basis = linalg.orth(F) @ linalg.null_space([g @ K @ linalg.orth(F)])
    gains, directions = np.linalg.eigh(basis.T @ K @ K @ basis)
    return K @ basis @ directions / gains**0.325


def test_votes_are_spread_over_the_targets_graph():
    source, target = normalize(SOURCE), normalize(TARGET)
    found = score_classes(source, Y, target, 3, (Y[:0], Y[:0]))
    assert_close(found, naive_scores(source, Y, target), 1e-5)


def test_the_rounds_match_the_domains_means():
    F = X - X.mean(axis=0)
    embedding = F @ pseudo_labels.find_axes(np.linalg.qr(F)[1], G @ F, 3)
    assert np.abs(G @ embedding).max() < 1e-10
    assert_close_up_to_signs(embedding, naive_axes(F, G))


def test_each_round_labels_a_larger_share(solves, monkeypatch):
    monkeypatch.setattr("sdlk._kernel.self_training._SETTLED", -1)
    small(PDQKKernel, n_rounds=4, teacher=None).fit(SOURCE, Y, X_target=TARGET)
    counts = np.array([len(evidence.rows) - 60 for evidence, _ in solves])
    assert counts[0] == 0
    # Each class's share is rounded up.
    assert np.all(np.isin(counts - [0, 12, 24, 36, 48], [0, 1, 2]))


def test_rounds_are_skipped_once_the_pseudo_labels_have_settled(solves):
    small(PDQKKernel, n_rounds=4, teacher=None).fit(SOURCE, Y, X_target=TARGET)
    assert len(solves) == 3
    assert len(solves[-1][0].rows) == 60 + 48


def test_the_scores_of_the_rounds_are_mixed(solves):
    noisy = TARGET + 2 * np.random.default_rng(0).normal(size=TARGET.shape)
    kernel = small(PDQKKernel, class_shares="same", teacher=None).fit(SOURCE, Y, X_target=noisy)
    scores = []
    for evidence, progress in solves[:2]:
        learned = evidence.reduced @ progress.factor
        F = np.hstack([evidence.base, learned * np.sqrt(2 / learned.var(axis=0).sum())])
        source, target = np.split(normalize(naive_axes(F, G)), [60])
        scores.append(naive_scores(source, evidence.codes[:60], target))
    order = sample_of(SOURCE, Y, noisy).positions[60:] - 60
    assert_close(
        kernel.label_distributions_[order],
        0.6 * scores[0] + 0.4 * scores[1],
        1e-5,
    )


def test_an_unseen_row_mixes_its_votes_with_its_neighbours_scores():
    source, target, rows = normalize(SOURCE), normalize(TARGET), normalize(TARGET[:5] + 0.3)
    scores = score_classes(source, Y, target, 3, (Y[:0], Y[:0]))
    priors = np.array([0.7, 0.2, 0.1])
    embedding = np.eye(6), np.zeros(6), source, Y, target
    labeller = pseudo_labels.PseudoLabels(*embedding, scores, np.log(priors), ()).spreading()
    centres = normalize([source[c == Y].mean(axis=0) for c in range(3)])
    votes = np.eye(3)[Y][np.argsort(-rows @ source.T)[:, :5]].mean(axis=1)
    votes += normalize(priors * np.exp(10 * rows @ centres.T), "l1")
    expected = 0.1 * votes + 0.8 * scores[np.argsort(-rows @ target.T)[:, :7]].mean(axis=1)
    assert_close(labeller(3 * rows), expected, 1e-5)
    assert_close(labeller(TARGET), scores)


def test_a_samples_graph_is_scaled_to_all_rows():
    sample = sample_of(SOURCE, Y, TARGET)
    whole, drawn = (graph_penalty(sample, n_rows, 1, 5).apply(X) for n_rows in (108, 1080))
    # Ten times the rows have ten times the edges, under a weight of a hundredth.
    assert_close(drawn, whole / 10)


def test_a_sample_keeps_every_class():
    source, _, target, _ = domains(2000, 2000)
    y = np.minimum(np.arange(2000), 15)
    sample = sample_of(source, y, target, 40)
    assert (sample.n_source, len(sample), len(set(sample.labels.values))) == (20, 40, 16)


def test_randomised_eigenpairs_equal_the_exact_ones():
    rows = domains(800, n_features=3)[0]
    gram = rbf_kernel(rows, gamma=0.1)
    values, vectors = components._leading_eigenpairs(gram.copy(), 40)
    exact_values, exact_vectors = np.linalg.eigh(gram)
    assert len(values) < 100
    assert np.allclose(values[:40], exact_values[::-1][:40], rtol=1e-2)
    assert_close_up_to_signs(vectors[:, :10], exact_vectors[:, ::-1][:, :10], 1e-4)
    assert_close(vectors.T @ gram @ vectors, np.diag(values), 1e-5)


def test_the_default_beta_is_sharper_than_the_median():
    kernel = small(PDQKKernel).fit(SOURCE, Y, X_target=TARGET)
    assert kernel.beta_kernel_params_["gamma"] == pytest.approx(2.5 / np.median(pdist(X) ** 2))


def test_the_base_features_are_principal_components_of_unit_variance(solves):
    small(PDQKKernel).fit(SOURCE, Y, X_target=TARGET)
    centred = sample_of(SOURCE, Y, TARGET).X - X.mean(axis=0)
    base = solves[0][0].base
    assert_close(base @ base.T, centred @ centred.T / X.var(axis=0).sum())


def test_components_from_a_thin_factor_equal_those_from_the_gram_matrix():
    F = np.random.default_rng(0).normal(size=(700, 150)) * 0.93 ** np.arange(150)
    F -= F.mean(axis=0)
    expected = components.principal_weights(F @ F.T, 20, is_psd=False)
    assert_close_up_to_signs(components.weights_from_factor(F, 20), expected, 1e-4)
    F = F[:500] - F[:500].mean(axis=0)
    exact = components.principal_weights(F @ F.T, 20, is_psd=False)
    assert_close_up_to_signs(components.singular_weights(F, 20), exact, 1e-5)


def test_a_margin_and_not_a_score_makes_a_guess_sure():
    kept, _ = pseudo_labels.most_confident(np.array([[0.5, 0.49, 0.01], [0.45, 0.3, 0.25]]), 0.5)
    assert kept.tolist() == [1]


def test_a_class_of_one_row_has_one_voter():
    scores = score_classes(np.eye(6), np.arange(6), np.eye(6)[:2], 6, (Y[:0], Y[:0]))
    assert_close(scores, np.eye(6)[:2], 1e-3)


def test_a_labelled_row_spreads_five_times_as_much():
    source, target = normalize(SOURCE), normalize(TARGET)
    found = score_classes(source, Y, target, 3, (np.array([0]), np.array([2])))
    assert found[0].tolist() == [0, 0, 1]
    assert_close(found[1:], naive_scores(source, Y, target, first=[0, 0, 10])[1:], 1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n_rows", [50, 1300])
def test_one_matrix_of_distances_gives_both_gamma_and_the_gram_matrix(container, n_rows):
    rows = container(domains(n_rows)[0][np.arange(n_rows) % (n_rows - 5)])
    kernel, gram = fit_rbf_with_gram(rows, 2.5)
    gamma = kernel.function.gamma
    assert gamma == pytest.approx(fit_kernel("", "rbf", None, rows, sharpness=2.5).function.gamma)
    assert_close(gram, rbf_kernel(rows, gamma=gamma), 1e-12)


@pytest.mark.parametrize("base", ["linear", "poly"])
def test_reusing_the_base_kernels_gram_matrix_changes_nothing(base, monkeypatch):
    data, model = domains(n_features=70)[:3], small(SDLKTCA, base_kernel=base)
    assert features._reusable_gram(fit_kernel("", base, None, data[0]), data[0]) is not None
    reused = embed(model, *data)
    monkeypatch.setattr(features, "_reusable_gram", lambda *_: None)
    assert_close(reused, embed(model, *data), 1e-9)


@pytest.mark.parametrize(
    ("width", "count", "rank"), [(20, 512, 64), (90, 720, 90), (300, 1000, 125)]
)
def test_the_rank_and_the_anchors_follow_the_columns_that_vary(width, count, rank):
    source, y, target, _ = domains(500, 500, n_features=width)
    source, target = (np.pad(X, ((0, 0), (0, 30))) for X in (source, target))
    kernel = PDQKKernel(teacher=None, n_rounds=0).fit(source, y, X_target=target)
    assert kernel.anchors_.shape[0] == count and kernel._factor.shape[1] == rank
    assert len(kernel.set_params(n_anchors=800).fit(source, y, X_target=target).anchors_) == 800
