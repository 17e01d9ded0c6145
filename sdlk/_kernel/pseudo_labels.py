"""Pseudo-label the target under the current kernel, and choose the labels to trust."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from .._data.labels import count_priors, indicator
from .._data.neighbours import TIE_SLOPE, adjacency, count_neighbours, near_by_cosine, unit_rows
from .._ops import KernelExpansion, LabelSpreading, StoredRows
from .._typing import Array
from .._utils.cache import Cache
from .features import FeatureSpace
from .objectives import ObjectiveData

# The numbers here were chosen on the papers' benchmarks; benchmarks/defaults.py varies some.
# A round's weight in the class scores. The rest stays with the earlier rounds.
_NEW_SCORES = 0.4
# The embedding in which rows are compared: its least size, and the power of its whitening.
_COMPONENTS = 50
_WHITEN = 0.65
# The nearest source rows that vote on a target row.
_VOTERS = 5
# Label spreading over the target's own graph: its neighbours, their weight, and the steps taken.
_GRAPH_NEIGHBOURS = 7
_SPREAD = 0.8
_SPREAD_STEPS = 20
# Of the softmax over the cosines to the class centres.
_TEMPERATURE = 0.1
# The steps of k-means from those centres, and the weight that its clusters then have.
_CLUSTER_STEPS = 3
_CLUSTER_WEIGHT = 1 / 3
# The cosine above which two rows are the same.
_SAME = 1 - 1e-10
# How many times as much a labelled target row spreads as any other.
_LABELLED_WEIGHT = 5


@dataclass(frozen=True)
class PseudoLabels:
    """One round's embedding, with both domains in it and the target's class scores."""

    axes: Array
    offset: Array
    source: Array
    codes: Array
    target: Array
    scores: Array
    log_priors: Array
    # Each target row's nearest rows of ``source``, and of ``target``, with the nearest first.
    neighbours: tuple[Array, Array]

    def steps(self, space: FeatureSpace) -> tuple[KernelExpansion, LabelSpreading]:
        """Return the steps that score further target rows, each by itself."""
        return space.times(self.axes).less(self.offset), self.spreading()

    def spreading(self) -> LabelSpreading:
        n_classes = self.scores.shape[1]
        return LabelSpreading(
            source=StoredRows(self.source),
            codes=self.codes,
            target=StoredRows(self.target),
            scores=self.scores,
            n_voters=max(count_neighbours(_VOTERS, len(self.source), n_classes), 1),
            n_neighbours=count_neighbours(_GRAPH_NEIGHBOURS, len(self.target), n_classes),
            temperature=_TEMPERATURE,
            spread=_SPREAD,
            same=_SAME,
            tie_slope=TIE_SLOPE,
            log_priors=self.log_priors,
        )

    def without_ties(self) -> Self:
        """Give equal rows, which a sample keeps side by side, the scores of the first."""
        repeats = np.r_[False, np.einsum("ij,ij->i", self.target[1:], self.target[:-1]) > _SAME]
        first = np.maximum.accumulate(np.where(repeats, 0, np.arange(len(repeats))))
        return replace(self, scores=self.scores[first])


@dataclass(frozen=True)
class PseudoLabeller:
    """A sample's centred base and reduced features F, and a root of F'F, for all rounds."""

    source: ObjectiveData
    features: Array
    mean: Array
    root: Array
    eta: float
    clusters: bool
    # The neighbours in the source and in the target that the objective asks for.
    n_neighbours: tuple[int, int]
    # Of the labelled rows. Without them, the centre of a class of one row draws as many target rows
    # as any other. An estimate of the target's would repeat the errors of the model that made it.
    log_priors: Array

    @classmethod
    def of(
        cls,
        source: ObjectiveData,
        eta: float,
        clusters: bool,
        cache: Cache,
        n_neighbours: tuple[int, int] = (0, 0),
    ) -> Self:
        features = np.hstack([source.base, source.reduced])
        mean = features.mean(axis=0)
        features -= mean
        values, vectors = cache.recall(lambda: np.linalg.eigh(features.T @ features), "spectrum")
        root = (vectors * np.sqrt(np.maximum(values, 0))).T
        log_priors = np.log(count_priors(source.codes, source.n_classes) + 1e-12)
        return cls(source, features, mean, root, eta, clusters, n_neighbours, log_priors)

    def __call__(
        self, factor: Array, mean_difference: Array, last: PseudoLabels | None
    ) -> PseudoLabels:
        """Score the target under the kernel whose P has this factor."""
        source = self.source
        n_base = self.source.base.shape[1]
        learned = self.root[:, n_base:] @ factor
        variance = np.vdot(learned, learned) / len(self.features)
        scale = np.sqrt(self.eta / variance) if variance > 0 else 1.0
        # If R'R = F'F, then (RL)'(RL) = (FL)'(FL).
        root = np.hstack([self.root[:, :n_base], scale * learned])
        difference = mean_difference @ self.features
        difference[n_base:] = scale * difference[n_base:] @ factor
        axes = find_axes(root, difference, source.n_classes)
        axes[n_base:] = scale * factor @ axes[n_base:]
        embedding = unit_rows(self.features @ axes)
        voters = embedding[source.rows]
        target = embedding[source.n_source :]
        known = source.rows[source.n_source :] - source.n_source, source.codes[source.n_source :]
        neighbours = find_neighbours(voters, target, source.n_classes, self.n_neighbours)
        scores = score_classes(
            voters, source.codes, target, neighbours, self.log_priors, known, self.clusters
        )
        if last is not None:
            # Earlier rounds keep a weight, so that one round's mistake does not confirm itself.
            scores = last.scores + _NEW_SCORES * (scores - last.scores)
        return PseudoLabels(
            axes,
            self.mean @ axes,
            voters,
            source.codes,
            target,
            scores,
            self.log_priors,
            neighbours,
        )


def find_axes(root: Array, mean_difference: Array, n_classes: int) -> Array:
    """Return TCA's axes, in the limit of no ridge, for centred features F with F'F = root'root."""
    n_components = max(_COMPONENTS, n_classes)
    if not root.any():
        return np.zeros((root.shape[1], 1))
    # In the coordinates of the root, a weight vector w over the rows keeps its length.
    kernel = root @ root.T
    difference = root @ mean_difference
    if (length := np.linalg.norm(difference)) > 1e-9 * np.trace(kernel):
        difference /= length
        matched = kernel - np.outer(kernel @ difference, difference)
        # A single direction is kept, whatever its means.
        kernel = matched if np.linalg.norm(matched) > 1e-6 * np.linalg.norm(kernel) else kernel
    gains, directions = np.linalg.eigh(kernel.T @ kernel)
    leading = np.flatnonzero(gains > 1e-12 * gains[-1])[-n_components:]
    return root.T @ directions[:, leading] / gains[leading] ** (_WHITEN / 2)


def find_neighbours(
    source: Array, target: Array, n_classes: int, counts: tuple[int, int] = (0, 0)
) -> tuple[Array, Array]:
    """Return each unit target row's nearest rows in each domain, at least ``counts``."""
    in_source = max(count_neighbours(max(counts[0], _VOTERS), len(source), n_classes), 1)
    in_target = count_neighbours(max(counts[1], _GRAPH_NEIGHBOURS), len(target), n_classes)
    return (
        near_by_cosine(target, source, in_source),
        near_by_cosine(target, target, in_target, among_themselves=True),
    )


def score_classes(
    source: Array,
    codes: Array,
    target: Array,
    neighbours: tuple[Array, Array],
    log_priors: Array,
    known: tuple[Array, Array],
    clusters: bool = False,
) -> Array:
    """Score each unit target row for each class. ``known`` are target rows and their codes."""
    n_classes = len(log_priors)
    centres = _class_centres(source, codes, n_classes)
    votes = _vote(_logits(target, centres, log_priors), codes[neighbours[0][:, :_VOTERS]])
    graph = neighbours[1][:, :_GRAPH_NEIGHBOURS]
    if clusters:
        votes += _CLUSTER_WEIGHT * (_cluster(target, centres, log_priors) - votes)
    certain = indicator(known[1], n_classes).toarray()
    votes[known[0]] = _LABELLED_WEIGHT * certain
    scores = _spread(votes, graph) if graph.size else votes
    scores[known[0]] = certain
    return scores / scores.sum(axis=1, keepdims=True)


def _class_centres(source: Array, codes: Array, n_classes: int) -> Array:
    return unit_rows(indicator(codes, n_classes).T @ source)


def _logits(rows: Array, centres: Array, log_priors: Array) -> Array:
    return rows @ centres.T / _TEMPERATURE + log_priors


def _vote(logits: Array, voters: Array) -> Array:
    """``voters`` has the classes of each row's nearest source rows."""
    votes = special.softmax(logits, axis=1)
    for codes in voters.T:
        votes[np.arange(len(votes)), codes] += 1 / voters.shape[1]
    return votes / 2


def _cluster(target: Array, centres: Array, log_priors: Array) -> Array:
    """Let the class centres follow the target's clusters, as Wang and Breckon's SPL does (2020)."""
    for _ in range(_CLUSTER_STEPS):
        members = indicator(_logits(target, centres, log_priors).argmax(axis=1), len(centres))
        centres = unit_rows(centres + members.T @ target)
    return special.softmax(_logits(target, centres, log_priors), axis=1)


def most_confident(scores: Array, share: float) -> tuple[Array, Array]:
    """Return the ``share`` of each predicted class that won by the widest margins, and its code."""
    # The column of zeros is the runner-up where there is only one class.
    second, best = np.partition(np.pad(scores, ((0, 0), (0, 1))), -2, axis=1)[:, -2:].T
    predicted = scores.argmax(axis=1)
    margins = best - second
    order = np.lexsort((-margins.round(9), predicted))
    counts = np.bincount(predicted)
    place_in_class = np.arange(len(order)) - (np.cumsum(counts) - counts)[predicted[order]]
    kept = np.sort(order[place_in_class < share * counts[predicted[order]]])
    return kept, predicted[kept]


def _spread(votes: Array, neighbours: Array) -> Array:
    graph = adjacency(neighbours, np.ones(neighbours.shape))
    degrees = np.diff(graph.indptr)
    graph.data *= _SPREAD / np.sqrt(np.repeat(degrees, degrees) * degrees[graph.indices])
    scores = votes
    pull = (1 - _SPREAD) * votes
    for _ in range(_SPREAD_STEPS):
        scores = graph @ scores + pull
    return scores
