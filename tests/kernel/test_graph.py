"""The graph objective, against its formula written edge by edge."""

from dataclasses import replace

import autograd.numpy as anp
import numpy as np
import pytest
from helpers import assert_close, domains, small
from sklearn.preprocessing import normalize

from sdlk import PDQKKernel
from sdlk._kernel import objectives
from sdlk._kernel.objectives import AutogradObjective, ClassMoments, ObjectiveData, symmetrise
from sdlk._kernel.pseudo_labels import find_neighbours

SOURCE, Y, TARGET, Y_TARGET = domains(60, 66)
FEATURES = np.vstack([SOURCE, TARGET]) / 10
EMBEDDING = normalize(SOURCE), normalize(TARGET)


def pairs():
    """Give each edge's weight and its two rows."""
    source, target = EMBEDDING
    for row, vector in enumerate(target):
        for other in np.argsort(-source @ vector)[:8]:
            yield 0.3 / (8 * 66), 60 + row, other
        for other in np.argsort(-target @ vector)[1:11]:
            yield 1 / (10 * 66), 60 + row, 60 + other


@pytest.mark.filterwarnings("ignore:Output seems independent")
def test_the_cost_adds_the_edges_squared_lengths_and_has_autograds_derivatives():
    classes = ClassMoments.of(FEATURES[:60], Y, 3)
    difference = FEATURES[:60].mean(axis=0) - FEATURES[60:].mean(axis=0)
    given = ObjectiveData(FEATURES, FEATURES, difference, 60, np.arange(60), Y, 3, classes, None)
    plain = objectives.build_discriminant(given, 50, 1)
    in_source, in_target = find_neighbours(*EMBEDDING, 3, objectives._GRAPH_NEIGHBOURS)
    found = objectives.build_graph(replace(given, neighbours=(in_source, 60 + in_target)), 50, 1)
    weights, first, second = map(np.array, zip(*pairs(), strict=True))
    edges = FEATURES[first] - FEATURES[second]
    scale = 50 * objectives.trust_in_target(given) / 2
    added = AutogradObjective(lambda P: scale * weights @ anp.sum(edges @ P * edges, axis=1))

    rng = np.random.default_rng(0)
    factor, step = np.eye(6) + 0.2 * rng.normal(size=(6, 6)), symmetrise(rng.normal(size=(6, 6)))
    assert found.cost(factor) - plain.cost(factor) == pytest.approx(added.cost(factor))
    ours, base, extra = (each.derivatives(factor) for each in (found, plain, added))
    assert_close(ours[0] - base[0], extra[0])
    assert_close(ours[1](step), base[1](step) + extra[1](step))


def test_the_trust_regions_learn_it():
    kernel, closed, other = (
        small(PDQKKernel, tol=1e-6, **params).fit(SOURCE, Y, X_target=TARGET)
        for params in ({"objective": "graph"}, {"objective": "graph", "solver": "closed-form"}, {})
    )
    assert kernel.n_iter_ > 1
    assert_close(kernel.M_, closed.M_, 1e-4)
    assert np.abs(kernel.M_ - other.M_).max() > 0.01 * np.abs(other.M_).max()
    assert np.mean(kernel.transduction_ == Y_TARGET) > 0.95
