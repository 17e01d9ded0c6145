"""Build each named objective from the reduced features and the rows that have a class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._labels import indicator
from .._typing import Array
from .objectives import LikelihoodObjective, Objective, ScatterObjective

_SEPARATION = 4.0
# At this many target rows, "discriminant" uses half of mu.
_HALF_TRUST_ROWS = 500
_GP_NOISE = 1.0
_GP_PRIOR = 3e3


@dataclass(frozen=True)
class Evidence:
    """Reduced features of a sample, source first, of which ``rows`` have the classes ``codes``."""

    reduced: Array
    base: Array
    mean_difference: Array
    n_source: int
    rows: Array
    codes: Array
    n_classes: int


def marginal(mean_difference: Array, mu: float) -> ScatterObjective:
    return _plain_scatter(np.outer(mean_difference, mean_difference), mu)


def conditional(evidence: Evidence, mu: float) -> ScatterObjective:
    return _plain_scatter(_class_scatter(evidence)[0], mu)


def discriminant(evidence: Evidence, mu: float) -> ScatterObjective:
    scatter, class_means = _class_scatter(evidence)
    # A few target rows give noisy means, and matching those erases what separates the classes.
    n_target = len(evidence.reduced) - evidence.n_source
    trust = n_target / (n_target + _HALF_TRUST_ROWS) if n_target else 1.0
    _, sizes, axes = np.linalg.svd(class_means - class_means.mean(axis=0), full_matrices=False)
    contrasts = axes[sizes > 1e-7 * np.abs(evidence.reduced).max()].T
    return ScatterObjective(np.eye(len(scatter)) + trust * mu * scatter, contrasts, _SEPARATION)


def likelihood(evidence: Evidence, mu: float) -> LikelihoodObjective:
    targets = indicator(evidence.codes, evidence.n_classes).toarray()
    targets -= targets.mean(axis=0)
    reduced, base = evidence.reduced[evidence.rows], evidence.base[evidence.rows]
    return LikelihoodObjective.from_rows(reduced, base, targets, _GP_NOISE, _GP_PRIOR / mu)


SUPERVISED: dict[str, Callable[[Evidence, float], Objective]] = {
    "conditional": conditional,
    "discriminant": discriminant,
    "gp": likelihood,
}


def _plain_scatter(scatter: Array, mu: float) -> ScatterObjective:
    return ScatterObjective(np.eye(len(scatter)) + mu * scatter, np.empty((len(scatter), 0)), 0.0)


def _class_scatter(evidence: Evidence) -> tuple[Array, Array]:
    """Give S = vv' + (1/C) sum of v_c v_c' + S_w, and the class means over both domains."""
    values, codes, n_source = evidence.reduced[evidence.rows], evidence.codes, evidence.n_source
    source_sums, source_counts = _class_sums(values[:n_source], codes[:n_source], evidence)
    target_sums, target_counts = _class_sums(values[n_source:], codes[n_source:], evidence)
    shared = target_counts[:, 0] > 0
    gaps = source_sums[shared] / source_counts[shared] - target_sums[shared] / target_counts[shared]
    means = (source_sums + target_sums) / (source_counts + target_counts)
    values -= means[codes]
    scatter = np.outer(evidence.mean_difference, evidence.mean_difference)
    scatter += gaps.T @ gaps / evidence.n_classes + values.T @ values / len(values)
    return scatter, means


def _class_sums(values: Array, codes: Array, evidence: Evidence) -> tuple[Array, Array]:
    counts = np.bincount(codes, minlength=evidence.n_classes)
    return indicator(codes, evidence.n_classes).T @ values, counts[:, None]
