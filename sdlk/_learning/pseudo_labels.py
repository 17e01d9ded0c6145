"""Guess the target's classes from the current kernel, and say which guesses to trust."""

import numpy as np
from scipy import sparse, special

from .._blocks.neighbours import adjacency, nearest_by_cosine
from .._input.labels import indicator
from .._typing import Array

_COMPONENTS = 50
_WHITEN = 0.65
_VOTERS = 5
_GRAPH_NEIGHBOURS = 7
_SPREAD = 0.8
_SPREAD_STEPS = 20
_TEMPERATURE = 0.1


def count_components(n_classes: int) -> int:
    return max(_COMPONENTS, n_classes)


def embed(features: Array, mean_difference: Array, n_components: int) -> Array:
    """Give unit rows of TCA on the centred features' linear kernel, in the limit of no ridge."""
    if not features.any():
        return features
    values, vectors = np.linalg.eigh(features.T @ features)
    kept = np.flatnonzero(values > 1e-10 * values[-1])[-3 * n_components :]
    # Column j of features @ axes is K times K's j-th unit eigenvector.
    values, axes = values[kept], vectors[:, kept] * np.sqrt(values[kept])
    difference = mean_difference @ features @ axes
    matched = np.eye(len(kept))
    if len(kept) > 1 and (length := np.linalg.norm(difference)) > 1e-9 * values[-1]:
        matched -= np.outer(difference, difference) / length**2
    gains, directions = np.linalg.eigh((matched * values**2) @ matched)
    leading = np.flatnonzero(gains > 1e-12 * gains[-1])[-n_components:]
    return _unit_rows(features @ (axes @ directions[:, leading] / gains[leading] ** (_WHITEN / 2)))


def score_classes(embedding: Array, codes: Array, n_classes: int) -> Array:
    """Give each target row's score for each class. A row's scores add up to one."""
    source, target = embedding[: len(codes)], embedding[len(codes) :]
    members = indicator(codes, n_classes)
    # Both counts shrink with the classes: a class of one row cannot win five votes.
    n_voters = max(1, min(_VOTERS, len(source) // n_classes // 2))
    n_neighbours = min(_GRAPH_NEIGHBOURS, len(target) // n_classes // 2)

    voters = nearest_by_cosine(target, source, n_voters)[0]
    votes = np.zeros((len(target), n_classes))
    np.add.at(votes, (np.arange(len(target))[:, None], codes[voters]), 1 / n_voters)
    centres = _unit_rows(members.T @ source)
    votes += special.softmax(target @ centres.T / _TEMPERATURE, axis=1)
    scores = _spread(votes, target, n_neighbours) if n_neighbours else votes
    return scores / scores.sum(axis=1, keepdims=True)


def most_confident(scores: Array, share: float) -> tuple[Array, Array]:
    """Give the ``share`` of each guessed class that won by the widest margins, and its class."""
    # The column of zeros is the runner-up where there is only one class.
    second, best = np.partition(np.pad(scores, ((0, 0), (0, 1))), -2, axis=1)[:, -2:].T
    guesses, margins = scores.argmax(axis=1), best - second
    order = np.lexsort((-margins.round(9), guesses))
    counts = np.bincount(guesses)
    place_in_class = np.arange(len(order)) - (np.cumsum(counts) - counts)[guesses[order]]
    kept = np.sort(order[place_in_class < share * counts[guesses[order]]])
    return kept, guesses[kept]


def _spread(votes: Array, target: Array, n_neighbours: int) -> Array:
    neighbours = nearest_by_cosine(target, target, n_neighbours, among_themselves=True)[0]
    graph = adjacency(neighbours, np.ones(neighbours.shape))
    scaling = sparse.diags(np.asarray(graph.sum(axis=1)).ravel() ** -0.5)
    graph = scaling @ graph @ scaling
    scores = votes
    for _ in range(_SPREAD_STEPS):
        scores = _SPREAD * (graph @ scores) + (1 - _SPREAD) * votes
    return scores


def _unit_rows(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 1e-9 * lengths.max(), lengths, np.inf)
