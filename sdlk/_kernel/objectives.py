"""The costs that P minimises on the SPD manifold, and the data that they are built from.

A cost works from a factor L of the point P = LL'. A direction U at P is written L xi L', in
which coordinates the manifold's metric is the plain Frobenius product. `derivatives` returns
the Euclidean gradient and Hessian of X -> cost(L X L') at X = I.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from .._data.labels import Labels, class_means, indicator
from .._typing import Array
from .gram import inverse_root

Derivatives = tuple[Array, Callable[[Array], Array]]

# Classes that are far apart confirm any wrong pseudo-label in the next round. A teacher's has no
# next.
_SEPARATION = 4.0
_TAUGHT_SEPARATION = 20.0
# At this many target rows, half of mu is used.
_HALF_TRUST_ROWS = 500

# The graph objective's neighbours of a target row: in the source, and in the target.
_GRAPH_NEIGHBOURS = 8, 10
# Edges between the domains are wrong more often than those within the target, so they count less.
_SOURCE_WEIGHT = 0.3

_NOISE = 1.0
_PRIOR = 3e3


@dataclass(frozen=True)
class ClassMoments:
    """Counts as a column, means that are zero for absent classes, and the sum of squares."""

    counts: Array
    means: Array
    squares: Array

    @classmethod
    def of(cls, values: Array, codes: Array, n_classes: int) -> Self:
        means, counts = class_means(values, codes, n_classes)
        centred = values - means[codes]
        return cls(counts[:, None], means, centred.T @ centred)


class Objective(Protocol):
    def cost(self, factor: Array) -> float: ...

    def derivatives(self, factor: Array) -> Derivatives: ...


@dataclass(frozen=True)
class ObjectiveData:
    """Reduced features of a sample, source first, of which ``rows`` have the classes ``codes``.

    ``source_classes``, which no round changes, are there if the objective needs classes.
    """

    reduced: Array
    base: Array
    mean_difference: Array
    n_source: int
    rows: Array
    codes: Array
    n_classes: int
    source_classes: ClassMoments | None
    labels: Labels | None = None
    # Each target row's nearest labelled rows, and target rows, under the last round's kernel.
    neighbours: tuple[Array, Array] | None = None
    # Whether the target's classes are a teacher's.
    is_taught: bool = False


@dataclass(frozen=True)
class ObjectiveKind:
    """How to build an objective from data, ``mu`` and ``eta``. None leaves P as it is."""

    build: Callable[[ObjectiveData, float, float], Objective | None]
    needs_classes: bool = False
    has_closed_form: bool = False
    has_prior: bool = True
    uses_eta: bool = False
    # Whether the pseudo-labels heed the target's own clusters.
    clusters_target: bool = False
    # The neighbours that it needs of each target row, in the source and in the target.
    n_neighbours: tuple[int, int] = (0, 0)


def symmetrise(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def log_det(factor: Array) -> float:
    return float(2 * np.linalg.slogdet(factor)[1])


@dataclass(frozen=True)
class ScatterObjective:
    """tr(PA) - log det P - separation * log det(E'PE), where A = I + mu S.

    E is an orthonormal basis of the differences between class means, and may be empty.
    """

    penalty: Array
    contrasts: Array
    separation: float

    def cost(self, factor: Array) -> float:
        spread = factor.T @ self.contrasts
        reward = self.separation * np.linalg.slogdet(spread.T @ spread)[1]
        return float(np.vdot(factor, self.penalty @ factor) - log_det(factor) - reward)

    def derivatives(self, factor: Array) -> Derivatives:
        basis = np.linalg.qr(factor.T @ self.contrasts)[0]
        gradient = factor.T @ self.penalty @ factor - np.eye(len(factor))
        gradient -= self.separation * basis @ basis.T

        def hessian(direction: Array) -> Array:
            return direction + self.separation * basis @ (basis.T @ direction @ basis) @ basis.T

        return gradient, hessian

    def minimum(self) -> Array:
        """Return a factor of inv(A), stretched by 1 + separation along the contrasts."""
        factor = inverse_root(self.penalty).T
        basis = np.linalg.qr(factor.T @ self.contrasts)[0]
        return factor + (np.sqrt(1 + self.separation) - 1) * (factor @ basis) @ basis.T


def build_marginal(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    """The MMD, with P held near the identity."""
    return _plain(np.outer(data.mean_difference, data.mean_difference), mu)


def build_conditional(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    """The MMD, each class's MMD, and the spread within classes."""
    return _plain(class_scatter(data)[0], mu)


def _plain(scatter: Array, mu: float) -> ScatterObjective:
    return ScatterObjective(np.eye(len(scatter)) + mu * scatter, np.empty((len(scatter), 0)), 0.0)


def class_scatter(data: ObjectiveData) -> tuple[Array, Array]:
    """Return S = vv' + (1/C) sum of v_c v_c' + S_w, and the class means over both domains."""
    rows = data.rows[data.n_source :]
    codes = data.codes[data.n_source :]
    source = data.source_classes
    assert source is not None
    target = ClassMoments.of(data.reduced[rows], codes, data.n_classes)
    counts = source.counts + target.counts
    present = counts[:, 0] > 0
    pairs = source.counts * target.counts / np.maximum(counts, 1)
    differences = source.means - target.means
    # A class's spread over both domains is that within each, and that between them.
    difference_weights = (pairs > 0) / data.n_classes + pairs / counts.sum()
    scatter = (source.squares + target.squares) / counts.sum() + differences.T @ (
        difference_weights * differences
    )
    scatter += np.outer(data.mean_difference, data.mean_difference)
    sums = source.counts * source.means + target.counts * target.means
    return scatter, sums[present] / counts[present]


def build_discriminant(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    """The conditional objective, with a reward for keeping the classes apart."""
    scatter, class_means = class_scatter(data)
    _, sizes, axes = np.linalg.svd(class_means - class_means.mean(axis=0), full_matrices=False)
    contrasts = axes[sizes > 1e-7 * max(data.reduced.max(), -data.reduced.min())].T
    separation = _TAUGHT_SEPARATION if data.is_taught else _SEPARATION
    penalty = np.eye(len(scatter)) + trust_in_target(data) * mu * scatter
    return ScatterObjective(penalty, contrasts, separation)


def trust_in_target(data: ObjectiveData) -> float:
    """A few target rows give noisy means, and matching those erases what separates the classes."""
    n_target = len(data.reduced) - data.n_source
    return n_target / (n_target + _HALF_TRUST_ROWS) if n_target else 1.0


def build_graph(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    """The discriminant objective, with rows drawn toward their neighbours in the last embedding.

    It follows adaptive graph learning with semantic promotability (AGLSP; IEEE TPAMI, 2024).
    """
    objective = build_discriminant(data, mu, eta)
    if data.neighbours is None:
        return objective
    in_source, in_target = data.neighbours
    # A class of one row has no neighbourhood.
    in_source = in_source[:, : data.n_source // data.n_classes // 2]
    scatter = neighbour_scatter(data.reduced, in_source, in_target)
    return replace(objective, penalty=objective.penalty + trust_in_target(data) * mu * scatter)


def neighbour_scatter(features: Array, in_source: Array, in_target: Array) -> Array:
    """Add up the two graphs' means of (q - q')(q - q')' / 2 over their edges.

    Each graph has a row for each target row, which lists its neighbours' rows of ``features``.
    """
    n_rows = len(features)
    own = features[-len(in_target) :]
    degrees = np.zeros(n_rows)
    sums = np.zeros_like(own)
    for graph, weight in ((in_source, _SOURCE_WEIGHT), (in_target, 1)):
        if not graph.size:
            continue
        found = graph.ravel()
        starts = graph.shape[1] * np.arange(len(own) + 1)
        weights = np.full(found.size, weight / found.size)
        sums += sparse.csr_array((weights, found, starts), (len(own), n_rows)) @ features
        degrees += np.bincount(found, weights, n_rows)
        degrees[-len(own) :] += weight / len(own)
    rooted = np.sqrt(degrees / 2)[:, None] * features
    return rooted.T @ rooted - symmetrise(own.T @ sums)


@dataclass(frozen=True)
class FrobeniusObjective:
    """eta v'Pv + mu tr(PP)."""

    mean_difference: Array
    mu: float
    eta: float

    def cost(self, factor: Array) -> float:
        mmd = np.sum((self.mean_difference @ factor) ** 2)
        return float(self.eta * mmd + self.mu * np.sum((factor.T @ factor) ** 2))

    def derivatives(self, factor: Array) -> Derivatives:
        difference = self.mean_difference @ factor
        inner = factor.T @ factor
        gradient = self.eta * np.outer(difference, difference) + 2 * self.mu * inner @ inner
        return gradient, lambda direction: 2 * self.mu * inner @ direction @ inner


def build_frobenius(data: ObjectiveData, mu: float, eta: float) -> FrobeniusObjective:
    return FrobeniusObjective(data.mean_difference, mu, eta)


@dataclass(frozen=True)
class LikelihoodObjective:
    """(c/2) log det C + tr(Y' inv(C) Y) / 2 + weight D(P), with C = C0 + qPq'.

    By the Woodbury identity it needs only ``gram`` = q' inv(C0) q and ``moments`` =
    q' inv(C0) Y, so that its cost does not depend on the number of rows. The terms in C0
    alone are constant, and left out.
    """

    gram: Array
    moments: Array
    weight: float

    @classmethod
    def from_rows(
        cls, reduced: Array, base: Array, targets: Array, noise: float, weight: float
    ) -> "LikelihoodObjective":
        """Take C0 = base base' + noise I."""
        inner = base.T @ base + noise * np.eye(base.shape[1])
        solved = (reduced - base @ np.linalg.solve(inner, base.T @ reduced)) / noise
        return cls(reduced.T @ solved, solved.T @ targets, weight)

    def cost(self, factor: Array) -> float:
        capacitance, moments = self._woodbury(factor)
        complexity = moments.shape[1] * np.linalg.slogdet(capacitance)[1]
        fit = np.vdot(moments, np.linalg.solve(capacitance, moments))
        prior = np.vdot(factor, factor) - log_det(factor)
        return float((complexity - fit) / 2 + self.weight * prior)

    def derivatives(self, factor: Array) -> Derivatives:
        capacitance, moments = self._woodbury(factor)
        identity = np.eye(len(factor))
        half_classes = moments.shape[1] / 2
        posterior = np.linalg.inv(capacitance)
        explained = identity - posterior
        means = posterior @ moments
        gradient = half_classes * explained - means @ means.T / 2
        gradient += self.weight * (factor.T @ factor - identity)
        right = means @ means.T - half_classes * explained

        def hessian(direction: Array) -> Array:
            return symmetrise(explained @ direction @ right) + self.weight * direction

        return gradient, hessian

    def _woodbury(self, factor: Array) -> tuple[Array, Array]:
        return np.eye(len(factor)) + factor.T @ self.gram @ factor, factor.T @ self.moments


@dataclass(frozen=True)
class MatchedLikelihood:
    """A likelihood plus (v'Pv) / 2, which keeps the domains' means together."""

    likelihood: LikelihoodObjective
    mean_difference: Array

    def cost(self, factor: Array) -> float:
        return (
            self.likelihood.cost(factor) + float(np.sum((self.mean_difference @ factor) ** 2)) / 2
        )

    def derivatives(self, factor: Array) -> Derivatives:
        gradient, hessian = self.likelihood.derivatives(factor)
        difference = self.mean_difference @ factor
        return gradient + np.outer(difference, difference) / 2, hessian


def build_gp(data: ObjectiveData, mu: float, eta: float) -> LikelihoodObjective | None:
    if mu == 0:
        return None
    targets = indicator(data.codes, data.n_classes).toarray()
    targets -= targets.mean(axis=0)
    reduced = data.reduced[data.rows]
    base = data.base[data.rows]
    return LikelihoodObjective.from_rows(reduced, base, targets, _NOISE, _PRIOR / mu)


@dataclass(frozen=True)
class AutogradObjective:
    """Any function of P that is written in ``autograd.numpy``."""

    function: Callable[[Array], float]

    def cost(self, factor: Array) -> float:
        value = self.function(factor @ factor.T)
        if np.ndim(value) != 0:
            raise ValueError(f"objective must return one number, got shape {np.shape(value)}.")
        return float(value)

    def derivatives(self, factor: Array) -> Derivatives:
        from autograd import make_hvp

        product, gradient = make_hvp(self.function)(factor @ factor.T)

        def pull_back(matrix: Array) -> Array:
            return symmetrise(factor.T @ matrix @ factor)

        return pull_back(gradient), lambda xi: pull_back(product(factor @ xi @ factor.T))


def build_custom(
    function: Callable[..., Any], data: ObjectiveData, mu: float, eta: float
) -> Objective:
    source = data.reduced[: data.n_source]
    target = data.reduced[data.n_source :]
    y = None if data.labels is None else data.labels.decode()
    return AutogradObjective(lambda P: function(P, source, target, y))


OBJECTIVES = {
    "marginal": ObjectiveKind(build_marginal, has_closed_form=True),
    "frobenius": ObjectiveKind(build_frobenius, has_prior=False, uses_eta=True),
    "conditional": ObjectiveKind(build_conditional, needs_classes=True, has_closed_form=True),
    "discriminant": ObjectiveKind(build_discriminant, needs_classes=True, has_closed_form=True),
    "graph": ObjectiveKind(
        build_graph,
        needs_classes=True,
        has_closed_form=True,
        clusters_target=True,
        n_neighbours=_GRAPH_NEIGHBOURS,
    ),
    "gp": ObjectiveKind(build_gp, needs_classes=True),
}


def find_objective(objective: str | Callable[..., Any]) -> ObjectiveKind:
    if callable(objective):
        return ObjectiveKind(partial(build_custom, objective), has_prior=False)
    return OBJECTIVES[objective]


def needs_classes(objective: Any) -> bool:
    return (
        isinstance(objective, str)
        and objective in OBJECTIVES
        and OBJECTIVES[objective].needs_classes
    )
