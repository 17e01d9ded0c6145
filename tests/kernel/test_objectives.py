"""The objectives' derivatives against autograd's, and the solver against closed forms."""

import autograd.numpy as anp
import numpy as np
import pytest
from helpers import assert_close
from pymanopt.manifolds import SymmetricPositiveDefinite

from sdlk._kernel.objectives import (
    AutogradObjective,
    FrobeniusObjective,
    LikelihoodObjective,
    ScatterObjective,
    symmetrise,
)
from sdlk._kernel.trust_regions import FactoredSPD, RiemannianModel, minimise

RANK, ROWS, CLASSES = 6, 15, 3
rng = np.random.default_rng(0)
Q, BASE, Y = (rng.normal(size=(ROWS, width)) for width in (RANK, 4, CLASSES))
A, V, E = np.eye(RANK) + Q.T @ Q, rng.normal(size=RANK), np.linalg.qr(Q.T[:, :2])[0]
C0 = BASE @ BASE.T + 0.3 * np.eye(ROWS)
FACTOR = np.eye(RANK) + 0.2 * rng.normal(size=(RANK, RANK))
XI = symmetrise(rng.normal(size=(RANK, RANK)))


def log_det(matrix):
    return anp.linalg.slogdet(matrix)[1]


def dense_likelihood(C):
    return CLASSES / 2 * log_det(C) + anp.trace(Y.T @ anp.linalg.solve(C, Y)) / 2


CASES = {
    "scatter": (ScatterObjective(A, E[:, :0], 0), lambda P: anp.trace(P @ A) - log_det(P)),
    "discriminant": (
        ScatterObjective(A, E, 4),
        lambda P: anp.trace(P @ A) - log_det(P) - 4 * log_det(E.T @ P @ E),
    ),
    "frobenius": (FrobeniusObjective(V, 3, 2), lambda P: 2 * V @ P @ V + 3 * anp.trace(P @ P)),
    "gp": (
        LikelihoodObjective.from_rows(Q, BASE, Y, noise=0.3, weight=0.7),
        lambda P: (
            dense_likelihood(C0 + Q @ P @ Q.T)
            - dense_likelihood(C0)
            + 0.7 * (anp.trace(P) - log_det(P))
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_cost_gradient_and_hessian_equal_autograds(name):
    objective, formula = CASES[name]
    assert objective.cost(FACTOR) == pytest.approx(formula(FACTOR @ FACTOR.T))
    gradient, hessian = objective.derivatives(FACTOR)
    expected_gradient, expected_hessian = AutogradObjective(formula).derivatives(FACTOR)
    assert_close(gradient, expected_gradient, 1e-10)
    assert_close(hessian(XI), expected_hessian(XI), 1e-10)


def test_factored_geometry_is_pymanopts():
    theirs, ours = SymmetricPositiveDefinite(RANK), FactoredSPD(RANK)
    P, U = FACTOR @ FACTOR.T, FACTOR @ XI @ FACTOR.T
    assert ours.inner_product(FACTOR, XI, XI) == pytest.approx(theirs.inner_product(P, U, U))
    assert ours.norm(FACTOR, XI) == pytest.approx(theirs.norm(P, U))
    moved = ours.retraction(FACTOR, XI)
    assert_close(moved @ moved.T, theirs.retraction(P, U))


def test_riemannian_derivatives_have_their_closed_forms():
    model, P, U = RiemannianModel(CASES["scatter"][0]), FACTOR @ FACTOR.T, FACTOR @ XI @ FACTOR.T
    assert_close(FACTOR @ model.gradient(FACTOR) @ FACTOR.T, P @ A @ P - P)
    assert_close(FACTOR @ model.hessian(FACTOR, XI) @ FACTOR.T, symmetrise(U @ A @ P))


@pytest.mark.parametrize("name", ["scatter", "discriminant"])
def test_trust_regions_reach_the_closed_form(name):
    objective = CASES[name][0]
    solution, closed = minimise(objective, np.eye(RANK), 1e-8, 100), objective.minimum()
    assert solution.converged
    assert np.all(np.diff(solution.costs) <= 1e-12)
    assert_close(solution.factor @ solution.factor.T, closed @ closed.T)
    if name == "scatter":
        assert_close(closed @ closed.T, np.linalg.inv(A))


def test_likelihood_keeps_nothing_as_long_as_the_rows():
    objective = CASES["gp"][0]
    assert (objective.gram.shape, objective.moments.shape) == ((RANK, RANK), (RANK, CLASSES))
