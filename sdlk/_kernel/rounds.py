"""Learn P: one solve on the source's labels, and then rounds that add guesses at the target's."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from tqdm.auto import tqdm

from .._data.memory import Cache
from .._data.sample import Sample
from .._shift.distance import class_spread_ratio, drift_evidence, log_distance_ratio
from .._shift.linear import fit_logistic
from .._shift.shares import count_shares, discount_for_drift, read_share_rule, weigh_classes
from .._typing import Array
from .objectives import find_recipe
from .objectives.classes import ClassMoments
from .objectives.protocol import ObjectiveData
from .objectives.scatter import ScatterObjective
from .pseudo_labels import PseudoLabeller, PseudoLabels, most_confident
from .settings import KernelSettings

# A target row that the user or a teacher labels counts as this many guessed ones.
_LABELLED_COPIES = 5
# Once a round changes no more than this share of the pseudo-labels, three rounds are taken as one.
# On the papers' benchmarks that saves an eighth of the time, and costs no accuracy.
_SETTLED, _SETTLED_STEP = 0.01, 3


@dataclass(frozen=True)
class Progress:
    """A factor L of P = LL', and the account of the solves that led to it."""

    factor: Array
    n_iter: int = 0
    costs: tuple[float, ...] = ()
    converged: bool = True


@dataclass(frozen=True)
class Rounds:
    """What the rounds found. There is a labeller only if they guessed the target's classes."""

    progress: Progress
    labeller: PseudoLabels | None
    class_weights: Array | None


def learn_matrix(
    reduced: Array,
    base_features: Array,
    sample: Sample,
    settings: KernelSettings,
    first_shares: Array | None,
    cache: Cache,
) -> Rounds:
    """Minimise the objective from P = I. Only the sample's labels are read, and not its rows.

    ``first_shares`` starts the estimate of the target's class shares, if the caller has one.
    ``cache`` is for these features, and keeps the start that all settings have in common.
    """
    recipe, n_source, labels = find_recipe(settings.objective), sample.n_source, sample.labels
    _refuse_large_features(reduced, settings.mu, recipe.has_prior)
    given = _given_evidence(reduced, base_features, sample, recipe.needs_classes)
    rule, class_weights = read_share_rule(settings.class_shares, labels), None
    if (taught := sample.taught) is not None:
        first_shares = np.average(taught, 0, sample.target_weights)
        # "auto" holds back for fear of runaway pseudo-labels, which a teacher's are not.
        rule = replace(rule, strength=1.0) if rule.strength else rule
    if labels is not None and rule.strength and sample.n_target:
        if (first := first_shares) is None:
            first = cache.recall(partial(_first_shares, given, sample), "first shares", sample)
        class_weights = weigh_classes(rule, first, sample.source_shares, sample.n_target)
    guesses_classes = recipe.needs_classes and sample.n_target > 0
    guesser = None
    if guesses_classes:
        guesser = PseudoLabeller.of(given, settings.labelling_eta, recipe.clusters_target, cache)
    n_rounds = settings.n_rounds if guesses_classes else 0
    # A teacher's pseudo-labels do not change, so one round takes them all.
    n_rounds = n_rounds if taught is None else min(n_rounds, 1)
    progress, guide, evidence = Progress(np.eye(reduced.shape[1])), None, given
    bar = tqdm(desc="Learning the kernel", total=n_rounds + 1, disable=not settings.verbose)
    index = 0
    while index <= n_rounds:
        difference, step = sample.mean_difference(class_weights), 1
        if guide is not None:
            kept, guesses = most_confident(guide.scores, index / n_rounds)
            if taught is not None:
                kept, guesses = (np.tile(each, _LABELLED_COPIES) for each in (kept, guesses))
            rows, codes = np.r_[given.rows, n_source + kept], np.r_[given.codes, guesses]
            embedding = guide.source[:n_source], guide.target
            evidence = replace(given, rows=rows, codes=codes, embedding=embedding)
        evidence = replace(evidence, mean_difference=difference @ reduced)
        progress = _solve(progress, evidence, settings, index == n_rounds)
        is_needed = index < n_rounds or guide is None or settings.labels_last
        if guesser is not None and is_needed:
            last, guide = guide, guesser(progress.factor, difference, guide)
            guide = guide if taught is None else replace(guide, scores=taught)
            guesses, weights = guide.scores.argmax(axis=1), sample.target_weights
            shares = count_shares(guesses, given.n_classes, weights)
            class_weights = weigh_classes(rule, shares, sample.source_shares, sample.n_target)
            if last is not None and np.mean(guesses != last.scores.argmax(axis=1)) <= _SETTLED:
                step = max(min(_SETTLED_STEP, n_rounds - index), 1)
        index += step
        bar.update(step)
    bar.close()
    return Rounds(progress, guide and guide.without_ties(), class_weights)


def _given_evidence(
    reduced: Array, base: Array, sample: Sample, needs_classes: bool
) -> ObjectiveData:
    labels, known, n_classes = sample.labels, sample.target_labels, 0
    rows = codes = np.arange(0)
    if labels is not None and known is not None and (n_classes := labels.n_classes):
        copies = np.tile(np.arange(len(sample.labelled)), _LABELLED_COPIES)
        rows = np.r_[np.arange(sample.n_source), sample.n_source + sample.labelled[copies]]
        codes = np.r_[labels.values, known.values[copies]]
    difference = sample.mean_difference() @ reduced
    n_source, classes = sample.n_source, None
    if needs_classes:
        classes = ClassMoments.of(reduced[:n_source], codes[:n_source], n_classes)
    return ObjectiveData(
        reduced, base, difference, n_source, rows, codes, n_classes, classes, labels
    )


def _first_shares(given: ObjectiveData, sample: Sample) -> Array:
    """Give the mean probabilities of a model that does not adapt, unless drift has misled it."""
    features = given.base if given.base.shape[1] else np.zeros((len(given.base), 1))
    weights = sample.weights[given.rows]
    model = fit_logistic(features[given.rows], given.codes, given.n_classes, weights, tol=1e-2)
    estimate = np.average(model(features[given.n_source :]), 0, sample.target_weights)
    log_distance = log_distance_ratio(features, sample.groups)
    assert sample.labels is not None
    drift = drift_evidence(log_distance, class_spread_ratio(features, sample.labels))
    return discount_for_drift(estimate, sample.source_shares, drift)


def _solve(
    progress: Progress, evidence: ObjectiveData, settings: KernelSettings, is_last: bool
) -> Progress:
    if len(progress.factor) == 0:
        return progress
    objective = find_recipe(settings.objective).build(evidence, settings.mu, settings.eta)
    if objective is None:
        return progress
    # The earlier solves only guide the guesses, and start the last one near its answer.
    if not is_last and isinstance(objective, ScatterObjective):
        return replace(progress, factor=objective.minimum())
    if settings.solver == "closed-form" and isinstance(objective, ScatterObjective):
        factor = objective.minimum()
        n_iter, costs, converged = 1, [objective.cost(factor)], True
    else:
        from .solver import minimise

        factor, n_iter, costs, converged = minimise(
            objective, progress.factor, settings.tol, settings.max_iter
        )
    return Progress(
        factor,
        progress.n_iter + n_iter,
        (*progress.costs, *costs),
        progress.converged and converged,
    )


def _refuse_large_features(reduced: Array, mu: float, has_prior: bool) -> None:
    """Refuse raw features beside which the prior would be lost in rounding."""
    size = np.linalg.norm(reduced) / np.sqrt(len(reduced))
    if size > (np.sqrt(1e13 / max(mu, 100 * len(reduced))) if has_prior else 1e50):
        raise ValueError(
            f"With rescale=False, beta_kernel's values (of length {size:.1e} a row) are too large "
            "for this objective and mu. Scale the features first, or set rescale=True."
        )
