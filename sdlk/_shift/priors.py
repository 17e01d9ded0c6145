"""Label shift: estimate the target's class priors, and reweight the source to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.labels import Labels, count_priors, indicator
from .._typing import Array
from .._utils.parameters import check_choice, check_non_negative, check_positive

# The prior's covariance is a Dirichlet's about the source's priors, with the weight of one row.
_PRIOR = 0.5


@dataclass(frozen=True)
class PriorRule:
    """How far the source is reweighted, toward priors that are estimated unless they are given."""

    strength: float
    given: Array | None = None


# Pseudo-labels err in groups, so their counts vary this many times as much as independent draws.
_OVERDISPERSION = 2
# Target rows a class, between which the shrinkage fades out. With more, it only costs accuracy.
_FEW_TO_ENOUGH = 3, 10
_EM_STEPS = 30
_EXACT_EM_STEPS = 100
# Each EM step goes back this far toward the source's priors, as its probabilities are imperfect.
_EM_PULL = 0.25
# Given priors hold for the population, so a target of this many rows is taken half of the way.
_PSEUDO_ROWS = 10
STRENGTHS = {"auto": 0.65, "same": 0.0, "estimate": 1.0}


def read_prior_rule(class_shares: str | Mapping[Any, float], labels: Labels | None) -> PriorRule:
    if labels is None or labels.classes is None:
        if not isinstance(class_shares, str) or class_shares == "estimate":
            raise ValueError(f"class_shares={class_shares!r} needs class labels in y.")
        return PriorRule(0.0)
    if isinstance(class_shares, str):
        return PriorRule(STRENGTHS[class_shares])
    classes = labels.classes.tolist()
    if set(class_shares) != set(classes):
        raise ValueError(
            f"class_shares must give each class a share. Missing: "
            f"{[name for name in classes if name not in class_shares][:10]}. Not in y: "
            f"{[name for name in class_shares if name not in classes][:10]}."
        )
    priors = np.array([class_shares[name] for name in classes], dtype=float)
    return PriorRule(1.0, priors / priors.sum())


def weigh_classes(rule: PriorRule, estimate: Array, source: Array, n_rows: int) -> Array | None:
    """Return the weight of a source row of each class, or None where all weigh the same."""
    target = shrink_priors(estimate, source, n_rows) if rule.given is None else rule.given
    if rule.strength == 0 or not target[source > 0].any():
        return None
    return 1 - rule.strength + rule.strength * target / np.where(source > 0, source, np.inf)


def shrink_priors(estimate: Array, source: Array, n_rows: int) -> Array:
    """Pull priors that were counted in few rows toward the source's, by a James-Stein rule."""
    known = source > 0
    chi_squared = n_rows * np.sum((estimate - source)[known] ** 2 / source[known])
    dispersion = np.interp(n_rows / known.sum(), _FEW_TO_ENOUGH, (_OVERDISPERSION, 0))
    by_chance = dispersion * (known.sum() - 1)
    return estimate + by_chance / max(chi_squared, by_chance, 1e-12) * (source - estimate)


def priors_by_em(
    probabilities: Array, source: Array, weights: Array | float = 1.0, *, is_exact: bool = False
) -> Array:
    """Estimate the priors as Saerens, Latinne and Decaestecker do, pulled toward the source's.

    With ``is_exact``, there is only label shift, and the pull is that of a row a class.
    """
    priors = source
    pull = len(source) / (len(source) + len(probabilities))
    pull, steps = (pull, _EXACT_EM_STEPS) if is_exact else (max(pull, _EM_PULL), _EM_STEPS)
    for _ in range(steps):
        odds = priors / source
        posterior = (
            odds * (probabilities.T @ (weights / (probabilities @ odds))) / len(probabilities)
        )
        priors = posterior + pull * (source - posterior)
    return priors


def match_priors(probabilities: Array, priors: Array, weights: Array) -> Array:
    """Find the odds by which each class must be multiplied to have these priors on average."""
    found = np.average(probabilities, 0, weights)
    probabilities = probabilities + 1e-12
    goal = priors + (priors > 0) * (found - priors) * _PSEUDO_ROWS / (_PSEUDO_ROWS + len(weights))
    odds = np.ones(len(priors))
    for _ in range(_EM_STEPS):
        odds = goal / (probabilities.T @ (weights / (probabilities @ odds)))
        odds /= odds.max()
    return odds


def estimate_priors(probabilities: Array) -> Array:
    """Average two estimates: the probabilities' is too even, and the predictions' too uneven."""
    predicted = count_priors(probabilities.argmax(axis=1), probabilities.shape[1])
    return (probabilities.mean(axis=0) + predicted) / 2


def check_class_shares(priors: Any) -> None:
    # A pandas Series, as from value_counts, is no Mapping.
    if not hasattr(priors, "items"):
        check_choice("class_shares", priors, STRENGTHS, "a mapping from class to share")
        return
    for name, share in priors.items():
        check_non_negative(f"class_shares[{name!r}]", share)
    check_positive("The sum of class_shares", sum(dict(priors).values()))


def adjusted_count(
    held_out: Array, codes: Array, on_target: Array, source: Array, estimate: Array, weights: Array
) -> tuple[Array, Array]:
    """Return the priors of these very target rows, and their standard errors.

    This is Bella et al.'s probabilistic adjusted count (ICDM 2010), which needs no calibration:
    under label shift, the target's mean prediction is a mix of the classes' mean predictions.
    ``held_out`` are the model's probabilities for source rows of the classes ``codes``. ``weights``
    are those rows', and then the target's. ``estimate`` is a first estimate.
    """
    # Predictions under about the right priors tell most of them.
    predictions = np.vstack([held_out, on_target]) + 1e-12
    predictions *= estimate / source + 0.02
    ours, theirs = np.split(predictions / predictions.sum(axis=1, keepdims=True), [len(codes)])
    weights, target_weights = np.split(weights, [len(codes)])
    within = weights / np.bincount(codes, weights)[codes]
    means = indicator(codes, len(source)).T @ (within[:, None] * ours)
    counts = np.bincount(codes, minlength=len(source))
    # A class with no held-out row is taken to be predicted rightly.
    means += np.diag(counts == 0)
    target_weights = target_weights / target_weights.sum()
    # Each class's scatter counts in its own mean, and again in the target's.
    row_weights = estimate[codes] * within
    chance = np.sum(target_weights**2)
    scatter = ours - means[codes]
    noise = scatter.T * (row_weights * (row_weights + chance)) @ scatter
    # A model that made no error on these rows may still make one in as many.
    noise += np.diag(chance**2 + (estimate / np.maximum(counts, 1)) ** 2) / 2
    prior = _PRIOR * (np.diag(source) - np.outer(source, source))
    gain = np.linalg.solve(means.T @ prior @ means + noise, means.T @ prior).T
    priors = np.maximum(source + gain @ (target_weights @ theirs - source @ means), 0)
    return priors / priors.sum(), np.sqrt(np.maximum(np.diag(prior - gain @ means.T @ prior), 0))
