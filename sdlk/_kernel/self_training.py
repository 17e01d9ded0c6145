"""Learn M: by the paper's single `solve`, or by `self_train`, our loop around it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from tqdm.auto import tqdm

from .._data.labels import count_priors
from .._data.sample import Sample
from .._shift.priors import PriorRule, read_prior_rule, weigh_classes
from .._typing import Array
from .._utils.cache import Cache
from .features import KernelFeatures
from .objectives import ClassMoments, ObjectiveData, find_objective, needs_classes
from .pseudo_labels import PseudoLabeller, PseudoLabels, most_confident
from .settings import KernelSettings
from .solve import Solution, refuse_large_features, solve, warn_unless_converged

# A target row that the user or a teacher labels counts as this many pseudo-labelled ones.
_LABELLED_COPIES = 5
# Once a round changes no more than this share of the pseudo-labels, three rounds are taken as one.
# On the papers' benchmarks that saves an eighth of the time, and costs no accuracy.
_SETTLED = 0.01
_SETTLED_STEP = 3
# Under a teacher, the kernel forms its own view from this surest share of the teacher's
# predictions.
_FIRST_SHARE = 0.5


@dataclass(frozen=True)
class TeacherLabels:
    """A teacher's probabilities for the target's rows."""

    probabilities: Array
    # The weight of the kernel's own scores beside them.
    kernel_weight: float = 0.0
    # The weight of the difference between the domains' means in a projection, against its usual
    # one.
    mean_weight: float = 1.0

    def mixed_with(self, labels: PseudoLabels) -> PseudoLabels:
        scores = self.probabilities + self.kernel_weight * (labels.scores - self.probabilities)
        return replace(labels, scores=scores)


@dataclass(frozen=True)
class LearnedMatrix:
    """A factor of M. There are pseudo-labels only if the objective uses classes."""

    solution: Solution
    pseudo_labels: PseudoLabels | None
    # Each class's weight in the source's mean, which gives it the target's priors.
    class_weights: Array | None


def learn_matrix(
    features: KernelFeatures,
    sample: Sample,
    settings: KernelSettings,
    *,
    first_priors: Array | None = None,
    taught: TeacherLabels | None = None,
) -> LearnedMatrix:
    """Minimise the objective from P = I, or recall the result from the features' cache.

    ``first_priors`` starts the estimate of the target's class priors.
    """
    refuse_large_features(features.reduced, settings)
    rule = read_prior_rule(settings.class_shares, sample.labels)
    if taught is not None:
        # A teacher's priors do not run away, which is why "auto" otherwise trusts them in part.
        rule = replace(rule, strength=float(rule.strength > 0))
        first_priors = _count_pseudo_labels(taught.probabilities, sample)
    if needs_classes(settings.objective) and sample.n_target:
        learn = partial(self_train, features, sample, settings, rule, first_priors, taught)
    else:
        learn = partial(_solve_once, features, sample, settings, rule, first_priors)
    # The features' cache has hashed the rows already.
    cache = features.cache.within(features.cache.digest(vars(sample) | {"X": None}))
    learned = cache.recall(learn, "matrix", settings.cache_key(), first_priors, taught)
    warn_unless_converged(learned.solution, settings)
    return learned


def self_train(
    features: KernelFeatures,
    sample: Sample,
    settings: KernelSettings,
    rule: PriorRule,
    priors: Array | None,
    taught: TeacherLabels | None,
) -> LearnedMatrix:
    """Solve for M, label the target under that kernel, and solve again with the surest labels.

    Round k of n takes the surest k/n of each class's pseudo-labels, and estimates the target's
    class priors anew. A teacher's labels do not change, so with one a single round takes them all.
    """
    kind = find_objective(settings.objective)
    given = _labelled_data(features, sample, needs_classes=True)
    is_taught = taught is not None
    n_rounds = min(settings.n_rounds, 1) if is_taught else settings.n_rounds
    clusters = kind.clusters_target or is_taught
    label_target = PseudoLabeller.of(
        given, settings.labelling_eta, clusters, features.cache, kind.n_neighbours
    )

    priors = sample.source_priors if priors is None else priors
    class_weights = weigh_classes(rule, priors, sample.source_priors, sample.n_target)
    solution = Solution(np.eye(features.reduced.shape[1]))
    labels = None
    data = given
    if taught is not None and n_rounds:
        data = _add_pseudo_labels(given, taught.probabilities, _FIRST_SHARE, 1, is_taught=True)

    index = 0
    bar = tqdm(desc="Learning the kernel", total=n_rounds + 1, disable=not settings.verbose)
    while index <= n_rounds:
        if labels is not None:
            copies = _LABELLED_COPIES if is_taught else 1
            share = index / n_rounds
            data = _add_pseudo_labels(given, labels.scores, share, copies, is_taught=is_taught)
            neighbours = given.rows[labels.neighbours[0]], given.n_source + labels.neighbours[1]
            data = replace(data, neighbours=neighbours, is_taught=is_taught)
        difference = sample.mean_difference(class_weights)
        data = replace(data, mean_difference=difference @ features.reduced)
        solution = solve(data, settings, solution, is_final=index == n_rounds)

        step = 1
        if index < n_rounds or labels is None or settings.labels_last:
            last = labels
            labels = label_target(solution.factor, difference, last)
            if taught is not None:
                labels = taught.mixed_with(labels)
            priors = _count_pseudo_labels(labels.scores, sample)
            class_weights = weigh_classes(rule, priors, sample.source_priors, sample.n_target)
            if last is not None and _has_settled(last, labels):
                step = max(min(_SETTLED_STEP, n_rounds - index), 1)
        index += step
        bar.update(step)
    bar.close()
    assert labels is not None
    return LearnedMatrix(solution, labels.without_ties(), class_weights)


def _solve_once(
    features: KernelFeatures,
    sample: Sample,
    settings: KernelSettings,
    rule: PriorRule,
    priors: Array | None,
) -> LearnedMatrix:
    """Solve as the paper does, with no pseudo-labels."""
    data = _labelled_data(features, sample, needs_classes(settings.objective))
    class_weights = None
    if rule.strength and sample.n_target:
        priors = _unadapted_priors(data) if priors is None else priors
        class_weights = weigh_classes(rule, priors, sample.source_priors, sample.n_target)
    data = replace(data, mean_difference=sample.mean_difference(class_weights) @ features.reduced)
    solution = solve(data, settings, Solution(np.eye(features.reduced.shape[1])))
    return LearnedMatrix(solution, None, class_weights)


def _has_settled(last: PseudoLabels, labels: PseudoLabels) -> bool:
    return bool(np.mean(labels.scores.argmax(axis=1) != last.scores.argmax(axis=1)) <= _SETTLED)


def _count_pseudo_labels(scores: Array, sample: Sample) -> Array:
    return count_priors(scores.argmax(axis=1), scores.shape[1], sample.target_weights)


def _add_pseudo_labels(
    given: ObjectiveData, scores: Array, share: float, copies: int, *, is_taught: bool
) -> ObjectiveData:
    """Add the surest ``share`` of the pseudo-labels to the given labels."""
    kept, predicted = most_confident(scores, share)
    if is_taught:
        # A row whose class only its prior decides stays unlabelled. Drawn into the common class,
        # it would be lost to a later model that weighs the classes otherwise.
        less_prior = scores / np.sqrt(scores.mean(axis=0) + 1e-9)
        is_clear = less_prior.argmax(axis=1)[kept] == predicted
        kept = kept[is_clear]
        predicted = predicted[is_clear]
    kept = np.tile(kept, copies)
    predicted = np.tile(predicted, copies)
    return replace(
        given, rows=np.r_[given.rows, given.n_source + kept], codes=np.r_[given.codes, predicted]
    )


def _labelled_data(features: KernelFeatures, sample: Sample, needs_classes: bool) -> ObjectiveData:
    """Gather what an objective is built from, with only the labels that the user gave."""
    reduced = features.reduced
    base = features.base_features
    labels = sample.labels
    known = sample.target_labels
    n_classes = 0
    rows = codes = np.arange(0)
    if labels is not None and (n_classes := labels.n_classes):
        copies = np.tile(np.arange(len(sample.labelled)), _LABELLED_COPIES)
        rows = np.r_[np.arange(sample.n_source), sample.n_source + sample.labelled[copies]]
        codes = labels.values if known is None else np.r_[labels.values, known.values[copies]]
    difference = sample.mean_difference() @ reduced
    n_source = sample.n_source
    classes = None
    if needs_classes:
        classes = ClassMoments.of(reduced[:n_source], codes[:n_source], n_classes)
    return ObjectiveData(
        reduced, base, difference, n_source, rows, codes, n_classes, classes, labels
    )


def _unadapted_priors(given: ObjectiveData) -> Array:
    """Return the mean class scores under the unlearned kernel, with no means matched."""
    labeller = PseudoLabeller.of(given, 1.0, False, Cache())
    (n_rows, rank) = given.reduced.shape
    return labeller(np.eye(rank), np.zeros(n_rows), None).scores.mean(axis=0)
