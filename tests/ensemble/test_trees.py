"""The baseline's boosting."""

import numpy as np
from helpers import assert_close, domains
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

from sdlk import SDLKClassifier
from sdlk._ensemble.trees import _weighted_edges


@given(st.lists(st.integers(1, 4), min_size=9, max_size=40), st.sampled_from([2, 4, 8]))
def test_weighted_bins_are_the_quantiles_of_repeated_rows(counts, n_bins):
    values = np.random.default_rng(0).normal(size=len(counts))
    [(_, edges)] = _weighted_edges(values[:, None], counts / np.mean(counts), n_bins)
    levels = np.arange(1, n_bins) / n_bins
    expected = np.quantile(np.repeat(values, counts), levels, method="averaged_inverted_cdf")
    assert_close(edges, np.unique(expected))


def test_a_weighted_booster_has_no_quantile_left_to_find(monkeypatch):
    fit, spare_bins = HistGradientBoostingClassifier.fit, []

    def watch(booster, X, y, weights):
        spare_bins.extend(booster.max_bins - len(np.unique(column)) for column in X.T)
        return fit(booster, X, y, weights)

    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", watch)
    source, y, _, _ = domains(600)
    model = SDLKClassifier().fit(
        source[:300], y[:300], X_target=source[300:], sample_weight=1 + np.arange(300) % 4
    )
    assert min(spare_bins) >= 0
    assert model.score(source[300:], y[300:]) > 0.95
