"""SDLKRegressor, and the Gaussian process under it."""

import warnings

import autograd.numpy as anp
import numpy as np
import pytest
from helpers import assert_close, small
from hypothesis import given
from scipy import sparse, stats
from test_properties import problems

from sdlk import SDLKRegressor
from sdlk._ensemble import gaussian_process as process
from sdlk._ensemble import target_labels as correction
from sdlk._kernel.objectives import AutogradObjective, LikelihoodObjective, MatchedLikelihood
from sdlk._ops import KernelExpansion, Scale, run_steps

rng = np.random.default_rng(0)
SOURCE, CLEAN = rng.normal(size=(2, 200, 5))
Y, Y_TARGET = (X[:, 0] + np.sin(2 * X[:, 1]) + 0.2 * rng.normal(size=200) for X in (SOURCE, CLEAN))
TARGET = CLEAN + 3


def rmse(predicted, truth=Y_TARGET):
    return np.sqrt(np.mean((predicted - truth) ** 2))


def test_an_offset_is_removed_and_the_intervals_cover():
    model = SDLKRegressor().fit(SOURCE, Y, X_target=TARGET)
    mean, std = model.predict(TARGET, return_std=True)
    # No linear model gets below 0.65.
    assert rmse(mean) < 0.55
    assert np.mean(np.abs(mean - Y_TARGET) < 1.645 * std) > 0.85
    settled = SDLKRegressor(remove_offset=True).fit(SOURCE, Y, X_target=TARGET)
    assert settled.predict(TARGET, return_std=True)[1].mean() < 4 * rmse(mean)


def test_m_is_learned_only_on_request():
    default, learned = (SDLKRegressor(mu=mu).fit(SOURCE, Y, X_target=TARGET) for mu in (0, 0.01))
    assert default.n_iter_ == 1 < learned.n_iter_
    assert np.abs(default.predict(TARGET) - learned.predict(TARGET)).max() > 1e-3


def test_where_y_has_moved_the_offset_can_be_kept_or_labels_given():
    high = CLEAN[:, 0] > 0
    target, truth = CLEAN[high], Y_TARGET[high]
    kept, removed = (
        SDLKRegressor(remove_offset=flag).fit(SOURCE, Y, X_target=target) for flag in (False, True)
    )
    labelled = SDLKRegressor().fit(
        SOURCE, Y, X_target=target, y_target=np.r_[truth[:5], truth[5:] * np.nan]
    )
    errors = [rmse(model.predict(target), truth) for model in (kept, labelled, removed)]
    assert max(errors[:2]) < 0.75 * errors[2]


def test_outputs_units_and_containers():
    model = small(SDLKRegressor)
    expected = model.fit(SOURCE, Y, X_target=TARGET).predict(TARGET)
    assert_close(
        model.fit(1e-6 * SOURCE, 1e6 * Y + 1, X_target=1e-6 * TARGET).predict(1e-6 * TARGET),
        1e6 * expected + 1,
        1e-6,
    )
    assert_close(
        model.fit(sparse.csr_array(SOURCE), Y, X_target=sparse.csr_array(TARGET)).predict(TARGET),
        expected,
        1e-6,
    )
    mean, std = model.fit(SOURCE, np.c_[Y, -100 * Y, 0 * Y + 7], X_target=TARGET).predict(
        TARGET, True
    )
    assert_close(mean[:, 1], -100 * mean[:, 0])
    assert_close(std[:, 1], 100 * std[:, 0])
    assert_close(mean[:, 2], np.full(200, 7))


def test_a_huge_column_does_not_hide_the_signal():
    source, target = (np.c_[X, 1e4 * rng.normal(size=200)] for X in (SOURCE, CLEAN))
    assert (
        rmse(SDLKRegressor().fit(source, Y, X_target=target).predict(target))
        < 0.65 * Y_TARGET.std()
    )


def test_the_process_equals_the_dense_formulas():
    F, y, rows = SOURCE[:30] - SOURCE[:30].mean(axis=0), Y[:30] - Y[:30].mean(), CLEAN[:4]
    posterior, K = process.fit_process(F, y[:, None]), F @ F.T
    signal, noise = posterior.noise[0] / posterior.ratios[0], posterior.noise[0]
    C, cross = signal * K + noise * np.eye(30), signal * rows @ F.T
    identity = KernelExpansion((Scale(None),), (np.eye(F.shape[1]),), np.zeros(F.shape[1]))
    [(mean, variance)] = run_steps([posterior.steps(identity)], rows)
    assert_close(mean[:, 0], cross @ np.linalg.solve(C, y))
    expected = np.diag(signal * rows @ rows.T - cross @ np.linalg.solve(C, cross.T)) + noise
    assert_close(variance[:, 0], expected)
    contrasts = np.linalg.svd(np.ones((1, 30)))[2][1:]

    def likelihood(a, b):
        return stats.multivariate_normal(
            cov=a * contrasts @ K @ contrasts.T + b * np.eye(29)
        ).logpdf(contrasts @ y)

    nearby = [(signal * a, noise * b) for a, b in [(2, 1), (0.5, 1), (1.1, 1.1), (0.9, 0.9)]]
    assert likelihood(signal, noise) > max(likelihood(*each) for each in nearby)


def test_the_matched_objective_has_autograds_derivatives():
    Q, v, factor = SOURCE[:20], CLEAN[0], np.eye(5) + 0.1 * CLEAN[:5]

    def formula(P):
        C = np.eye(20) + Q @ P @ Q.T
        fit = anp.linalg.slogdet(C)[1] + Y[:20] @ anp.linalg.solve(C, Y[:20]) - Y[:20] @ Y[:20]
        return (fit + v @ P @ v) / 2 + anp.trace(P) - anp.linalg.slogdet(P)[1]

    ours = MatchedLikelihood(LikelihoodObjective.from_rows(Q, Q[:, :0], Y[:20, None], 1, 1), v)
    assert ours.cost(factor) == pytest.approx(formula(factor @ factor.T))
    assert_close(ours.derivatives(factor)[0], AutogradObjective(formula).derivatives(factor)[0])


def test_many_labels_give_the_targets_own_offset_and_gain():
    predicted = CLEAN[:, :1]
    found = correction.fit_correction(predicted, np.full((200, 1), 0.01), 1.5 * predicted + 2, 0)
    assert_close(found(predicted)[0], 1.5 * predicted + 2, 1e-3)


def test_every_parameter_is_checked():
    for name in SDLKRegressor().get_params():
        with pytest.raises(ValueError, match=name):
            small(SDLKRegressor, **{name: "nonsense"}).fit(SOURCE, Y, X_target=TARGET)


@given(problem=problems())
def test_predictions_are_finite(problem):
    source, y, target = problem
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = small(SDLKRegressor).fit(source, y, X_target=target)
    assert np.isfinite(model.predict(target, return_std=True)).all()
