"""Learn M by the paper's single solve, or by our rounds, which add pseudo-labels to each solve."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from tqdm.auto import tqdm

from .._data.memory import Cache
from .._data.sample import Sample
from .._shift.shares import count_priors, read_prior_rule, weigh_classes
from .._typing import Array
from .features import KernelFeatures
from .objectives import find_recipe
from .objectives.protocol import ClassMoments, ObjectiveData
from .pseudo_labels import PseudoLabeller, PseudoLabels, most_confident
from .settings import KernelSettings
from .solve import Solution, refuse_large_features, solve, warn_unless_converged

# A target row that the user or a teacher labels counts as this many guessed ones.
_LABELLED_COPIES = 5
# Once a round changes no more than this share of the pseudo-labels, three rounds are taken as one.
# On the papers' benchmarks that saves an eighth of the time, and costs no accuracy.
_SETTLED, _SETTLED_STEP = 0.01, 3
# Under a teacher, the kernel forms its own view from this surest share of the teacher's answers.
_FIRST_SHARE = 0.5


@dataclass(frozen=True)
class TeacherLabels:
    """A teacher's probabilities for the target's rows."""

    probabilities: Array
    # The say of the kernel's own scores beside them.
    kernel_weight: float = 0.0
    # The weight of the gap between the domains' means in a projection, against its usual one.
    mean_weight: float = 1.0

    def mixed_with(self, labels: PseudoLabels) -> PseudoLabels:
        scores = self.probabilities + self.kernel_weight * (labels.scores - self.probabilities)
        return replace(labels, scores=scores)


@dataclass(frozen=True)
class Rounds:
    """What the rounds found. There are pseudo-labels only if the objective uses classes."""

    solution: Solution
    pseudo_labels: PseudoLabels | None
    # Each class's weight in the source's mean, which gives it the target's shares.
    class_weights: Array | None


def learn_matrix(
    features: KernelFeatures,
    sample: Sample,
    settings: KernelSettings,
    *,
    first_priors: Array | None = None,
    taught: TeacherLabels | None = None,
) -> Rounds:
    """Minimise the objective from P = I, or recall the result.

    ``first_priors`` starts the estimate of the target's class shares.
    """
    # The features' cache has hashed the rows already.
    cache = features.cache.within(features.cache.digest(vars(sample) | {"X": None}))
    learn = partial(_learn, features, sample, settings, first_priors, taught)
    rounds = cache.recall(learn, "rounds", settings.cache_key(), first_priors, taught)
    warn_unless_converged(rounds.solution, settings)
    return rounds


def _learn(
    features: KernelFeatures,
    sample: Sample,
    settings: KernelSettings,
    priors: Array | None,
    taught: TeacherLabels | None,
) -> Rounds:
    recipe, reduced = find_recipe(settings.objective), features.reduced
    refuse_large_features(reduced, settings)
    given = _given_data(features, sample, recipe.needs_classes)
    rule, n_rounds = read_prior_rule(settings.class_shares, sample.labels), settings.n_rounds
    if taught is not None:
        # A teacher's pseudo-labels do not change, so one round takes them all. Nor do they run
        # away, which is why "auto" believes estimated shares only in part.
        rule, n_rounds = replace(rule, strength=float(rule.strength > 0)), min(n_rounds, 1)
        priors = _count_pseudo_labels(taught.probabilities, sample)
    class_weights = None
    if rule.strength and sample.n_target:
        if priors is None:
            priors = sample.source_shares if recipe.needs_classes else _unadapted_priors(given)
        class_weights = weigh_classes(rule, priors, sample.source_shares, sample.n_target)
    solution = Solution(np.eye(reduced.shape[1]))

    if not (recipe.needs_classes and sample.n_target):
        # The paper's single solve.
        data = replace(given, mean_difference=sample.mean_difference(class_weights) @ reduced)
        return Rounds(solve(data, settings, solution), None, class_weights)

    clusters = recipe.clusters_target or taught is not None
    labeller = PseudoLabeller.of(
        given, settings.labelling_eta, clusters, features.cache, recipe.n_neighbours
    )
    index, labels, data = 0, None, given
    if taught is not None and n_rounds:
        data = _add_pseudo_labels(given, taught.probabilities, _FIRST_SHARE, 1, is_taught=True)
    bar = tqdm(desc="Learning the kernel", total=n_rounds + 1, disable=not settings.verbose)
    while index <= n_rounds:
        difference, step = sample.mean_difference(class_weights), 1
        if labels is not None:
            copies = 1 if taught is None else _LABELLED_COPIES
            data = _add_pseudo_labels(
                given, labels.scores, index / n_rounds, copies, is_taught=taught is not None
            )
            neighbours = given.rows[labels.neighbours[0]], given.n_source + labels.neighbours[1]
            data = replace(data, neighbours=neighbours, is_taught=taught is not None)
        data = replace(data, mean_difference=difference @ reduced)
        solution = solve(data, settings, solution, is_final=index == n_rounds)
        if index < n_rounds or labels is None or settings.labels_last:
            last, labels = labels, labeller(solution.factor, difference, labels)
            labels = labels if taught is None else taught.mixed_with(labels)
            predicted = labels.scores.argmax(axis=1)
            priors = _count_pseudo_labels(labels.scores, sample)
            class_weights = weigh_classes(rule, priors, sample.source_shares, sample.n_target)
            if last is not None and np.mean(predicted != last.scores.argmax(axis=1)) <= _SETTLED:
                step = max(min(_SETTLED_STEP, n_rounds - index), 1)
        index += step
        bar.update(step)
    bar.close()
    return Rounds(solution, labels and labels.without_ties(), class_weights)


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
        kept, predicted = kept[is_clear], predicted[is_clear]
    kept, predicted = np.tile(kept, copies), np.tile(predicted, copies)
    return replace(
        given, rows=np.r_[given.rows, given.n_source + kept], codes=np.r_[given.codes, predicted]
    )


def _given_data(features: KernelFeatures, sample: Sample, needs_classes: bool) -> ObjectiveData:
    reduced, base = features.reduced, features.base_features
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


def _unadapted_priors(given: ObjectiveData) -> Array:
    """Give the mean class scores under the unlearned kernel, with no means matched."""
    labeller, (n_rows, rank) = PseudoLabeller.of(given, 1.0, False, Cache()), given.reduced.shape
    return labeller(np.eye(rank), np.zeros(n_rows), None).scores.mean(axis=0)
