from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import LEARNED, assert_close, domains, small
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from sdlk import SDLKTCA, PDQKKernel, SDLKClassifier, make_adaptation_pipeline
from sdlk._ops import NeighbourVote, StoredRows
from sdlk._subspace import teacher

X, y, Z, z = domains()


class Recording(LogisticRegression):
    calls = []  # noqa: RUF012

    def fit(self, X, y, X_target=None, y_target=None):
        self.calls.append((len(X), len(X_target), y_target))
        return super().fit(X, y)


@pytest.fixture
def calls():
    Recording.calls.clear()
    return Recording.calls


@pytest.mark.parametrize("cls", [PDQKKernel, *LEARNED])
def test_the_teachers_probabilities_are_the_pseudo_labels(cls):
    teacher, names = LogisticRegression(tol=1e-10), np.array(["c", "a", "b"])[y]
    model = small(cls, teacher=teacher).fit(X, names, X_target=Z)
    assert not hasattr(teacher, "classes_")
    found = getattr(model, "kernel_", model).label_distributions_
    assert_close(found, teacher.fit(X, names).predict_proba(Z), 1e-4)


def test_the_projection_draws_together_what_the_teacher_says_belongs_together():
    class Wrong(LogisticRegression):
        def predict_proba(self, X):
            return np.roll(super().predict_proba(X), 1, axis=1)

    def score(teacher):
        step = SDLKTCA(2, teacher=teacher, eta=100)
        pipe = make_adaptation_pipeline(step, KNeighborsClassifier(1))
        return pipe.fit(X, y, X_target=Z).score(Z, z)

    assert score(SDLKClassifier()) > 0.9
    assert score(Wrong()) < 0.6


def test_a_teacher_gets_the_target_and_its_labels(calls):
    given = [(z[0] + 1) % 3] + [None] * 35
    kernel = small(PDQKKernel, teacher=Recording()).fit(X, y, X_target=Z, y_target=given)
    ((n_source, n_target, labels),) = calls
    assert (n_source, n_target, set(labels)) == (45, 36, set(given))
    assert kernel.transduction_[0] == given[0]


def test_a_cached_search_fits_the_teacher_once_a_fold(calls, tmp_path):
    step = small(SDLKTCA, teacher=Recording(), memory=tmp_path)
    grid = {"sdlktca__mu": [10, 100], "sdlktca__eta": [1, 2]}
    pipe = make_adaptation_pipeline(step, KNeighborsClassifier(1))
    GridSearchCV(pipe, grid, cv=3, refit=False).fit(X, y, X_target=Z)
    assert len(calls) == 3
    step.set_params(teacher__max_iter=99).fit(X, y, X_target=Z)
    step.set_params(teacher__max_iter=98).fit(X, y, X_target=Z)
    assert len(calls) == 5


def test_a_teacher_may_pick_columns_by_name():
    source, target = (pd.DataFrame(rows, columns=list("abcdef")) for rows in (X, Z))
    picked = make_column_transformer(("passthrough", ["b", "e"]))
    teacher = make_pipeline(picked, LogisticRegression())
    kernel = small(PDQKKernel, teacher=teacher).fit(source, y, X_target=target)
    assert np.array_equal(kernel.transduction_, teacher.fit(source, y).predict(target))


def test_a_teacher_that_cannot_serve_is_refused_by_name():
    with pytest.raises(ValueError, match=r"teacher=LinearSVC.* has no predict_proba"):
        small(SDLKTCA, teacher=LinearSVC()).fit(X, y, X_target=Z)
    with pytest.raises(ValueError, match=r"teacher.*'auto'"):
        small(SDLKTCA, teacher="quick").fit(X, y, X_target=Z)
    with pytest.raises(ValueError, match="A teacher gives classes"):
        small(SDLKTCA, teacher=LogisticRegression()).fit(X, X[:, 0], X_target=Z)


def test_with_a_teacher_the_estimated_shares_are_believed_in_full():
    target = domains(n_target=150)[2][np.arange(150) % 3 > 0]
    auto, estimate, same = (
        small(PDQKKernel, teacher=LogisticRegression(), class_shares=shares)
        .fit(X, y, X_target=target)
        .M_
        for shares in ("auto", "estimate", "same")
    )
    assert_close(auto, estimate)
    assert not np.array_equal(auto, same)


def overlapping(shares, n_rows, seed):
    rng = np.random.default_rng(seed)
    codes = rng.choice(len(shares), n_rows, p=shares)
    return rng.normal(size=(n_rows, 10)) + 2 * np.eye(10)[codes], codes


@pytest.mark.parametrize("cls", LEARNED)
@pytest.mark.parametrize("shares", [(0.9, 0.1), (1.0, 0.0), (0.1, 0.1, 0.8)])
def test_by_default_other_class_shares_do_no_harm(cls, shares):
    source = overlapping(np.full(len(shares), 1 / len(shares)), 300, 0)
    target = overlapping(shares, 400, 1)
    pipe = make_adaptation_pipeline(cls(), LogisticRegression()).fit(*source, X_target=target[0])
    assert pipe.score(*target) > LogisticRegression().fit(*source).score(*target) - 0.03


@pytest.mark.filterwarnings("ignore:The target's scale")
@pytest.mark.parametrize(("gain", "offset"), [(1, 100), (2, 6), (10, 0)])
def test_by_default_a_large_drift_is_undone(gain, offset):
    source, (target, truth) = (overlapping((0.25,) * 4, 300, seed) for seed in (0, 1))
    drifted = gain * target + offset * np.random.default_rng(0).normal(size=10)
    pipe = make_adaptation_pipeline(SDLKTCA(), KNeighborsClassifier())
    undrifted = KNeighborsClassifier().fit(*source).score(target, truth)
    assert pipe.fit(*source, X_target=drifted).score(drifted, truth) > undrifted - 0.03


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_default_teacher_copes_with_classes_of_one_row():
    rng, codes = np.random.default_rng(0), np.arange(100)
    faces = rng.normal(size=(100, 150))
    target = np.tile(faces, (2, 1)) + rng.normal(size=(200, 150)) + 2 * rng.normal(size=150)
    pipe = make_adaptation_pipeline(SDLKTCA(80, target_type="classes"), KNeighborsClassifier(1))
    assert pipe.fit(faces, codes, X_target=target).score(target, np.tile(codes, 2)) > 0.95


def test_under_the_default_teacher_the_trust_regions_learn_a_matrix_that_mu_moves():
    low, high = (small(PDQKKernel, mu=mu).fit(X, y, X_target=Z) for mu in (1, 1e4))
    assert high.loss_history_[-1] < high.loss_history_[0]
    assert np.linalg.norm(low.M_ - high.M_) > 0.1 * np.linalg.norm(high.M_)


def test_an_objective_without_classes_asks_no_teacher(monkeypatch):
    monkeypatch.delattr("sdlk._subspace.teacher.fit_quick_source")
    kernels = (small(PDQKKernel, objective="marginal", teacher=each) for each in ("auto", None))
    assert np.array_equal(*(kernel.fit(X, y, X_target=Z).M_ for kernel in kernels))


def test_the_default_teacher_keeps_given_labels_among_copies():
    given = [None] * 36 + [(z[0] + 1) % 3] + [None] * 35
    kernel = small(PDQKKernel).fit(X, y, X_target=np.r_[Z, Z], y_target=given)
    assert kernel.transduction_[36] == given[36]
    assert np.mean(kernel.transduction_ == np.r_[z, z]) > 0.8


def test_the_quick_baselines_neighbours_vote_as_scikit_learns_do():
    source, codes = overlapping((0.3, 0.3, 0.4), 90, 0)
    target = overlapping((0.3, 0.3, 0.4), 50, 1)[0]
    expected = KNeighborsClassifier(10).fit(source, codes).predict_proba(target)
    assert_close(
        NeighbourVote(StoredRows(source), codes, np.ones(90), 3, 10, 1e-11)(target), expected
    )


def unchanged(rows):
    return rows


@pytest.mark.parametrize("function", [unchanged, lambda rows: rows])
def test_a_teacher_that_hides_a_function_is_asked_at_each_fit(function, tmp_path, monkeypatch):
    source, y, target, _ = domains()
    inner = make_pipeline(FunctionTransformer(function), LogisticRegression()).fit(source, y)
    asked, predict = [], LogisticRegression.predict_proba
    monkeypatch.setattr(
        LogisticRegression, "predict_proba", lambda *a: asked.append(1) or predict(*a)
    )
    for _ in range(2):
        small(SDLKTCA, teacher=FrozenEstimator(inner), memory=tmp_path).fit(
            source, y, X_target=target
        )
    assert len(asked) == 2


@pytest.mark.parametrize("cls", [PDQKKernel, *LEARNED])
def test_by_default_a_kernel_ignores_a_column_of_ids(cls):
    source, target = np.c_[X, np.arange(45)], np.c_[Z, 100 + np.arange(36)]
    found = small(cls).fit(source, y, X_target=target)
    expected = small(cls).fit(source * (np.arange(7) < 6), y, X_target=np.c_[Z, np.zeros(36)])
    assert_close(found.transform(target), expected.transform(np.c_[Z, np.zeros(36)]))
    assert_close(found.fit_transform(source, y, X_target=target), found.transform(source))


def test_a_mixed_targets_old_rows_keep_a_column_that_its_new_rows_lack():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    source, target = rng.normal(size=(2, 300, 4)) + np.outer(y, [5, 0, 0, 0]) + [3, 0, 0, 0]
    target[200:] = target[200:] * [0, 1, 1, 1] + [0, 9, 9, 9]
    pipe = make_adaptation_pipeline(small(SDLKTCA), KNeighborsClassifier())
    with mock.patch.object(teacher, "TeacherLabels", wraps=teacher.TeacherLabels) as taught:
        pipe.fit(source, y, X_target=target)
    assert np.mean(taught.call_args.args[0].max(axis=1) > 0.9) > 0.6


@pytest.mark.parametrize("beside_X_target", [False, True])
def test_named_source_batches_are_aligned(beside_X_target):
    rng, batches, truth = np.random.default_rng(2), np.repeat([0, 1, 2], 120), np.arange(200) % 4
    centres, offsets = 0.7 * rng.normal(size=(4, 20)), 1.5 * rng.normal(size=(4, 20))
    y = np.concatenate([rng.choice(4, 120, p=np.roll([0.4, 0.4, 0.1, 0.1], k)) for k in range(3)])
    source = centres[y] + rng.normal(size=(360, 20)) + offsets[batches]
    target = centres[truth] + rng.normal(size=(200, 20)) + offsets[3]
    pipe = make_adaptation_pipeline(SDLKTCA(), KNeighborsClassifier())
    if beside_X_target:
        pipe.fit(source, y, X_target=target, sample_domain=batches)
    else:
        pipe.fit(
            np.r_[source, target], np.r_[y, 0 * truth], sample_domain=np.r_[batches, [-1] * 200]
        )
    assert pipe.score(target, truth) > 0.9


def test_a_balanced_model_after_the_step_finds_the_rare_class():
    rng, y = np.random.default_rng(0), 1 * (np.arange(500) % 10 == 0)
    source, clean = (rng.normal(size=(500, 8)) + 0.88 * y[:, None] for _ in range(2))
    target, model = clean + rng.normal(size=8), LogisticRegression(class_weight="balanced")
    found = (
        make_adaptation_pipeline(SDLKTCA(), model).fit(source, y, X_target=target).predict(target)
    )
    assert balanced_accuracy_score(y, found) > 0.8
