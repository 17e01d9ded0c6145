"""Row order, column order, units and the spelling of labels change no estimator's answers."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, small
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import sdlk

TAKE_TABLES = [sdlk.SDLKClassifier, sdlk.SDLKRegressor, sdlk.BatchCorrector]
LEARNED = [sdlk.SDLKTCA, sdlk.SDLKSSTCA, sdlk.SDLKIGLDA, sdlk.PDQKKernel]
ALL = [*TAKE_TABLES, *LEARNED, sdlk.TCA, sdlk.SSTCA, sdlk.IGLDA, sdlk.DomainScaler]
seeds = given(seed=st.integers(0, 10**6))
few = settings(max_examples=2, derandomize=True, deadline=None, phases=[Phase.generate])


def make(cls, seed, has_words=True):
    """Give a source, its y and a target: with an ID, a code and words where ``cls`` reads them."""
    source, y, target, _ = domains(60, 45, seed=seed)
    table, rng = (
        pd.DataFrame(np.vstack([source, target])).add_prefix("x"),
        np.random.default_rng(seed),
    )
    if cls in TAKE_TABLES and has_words:
        towns = [f"t{town}" for town in rng.permutation(np.arange(105) % 26)]
        table = table.assign(id=np.arange(105), ward=rng.integers(3, size=105), town=towns)
    return table[:60], y, table[60:]


def answers(model, rows):
    method = next(
        name for name in ("predict_proba", "transform", "predict") if hasattr(model, name)
    )
    found = getattr(model, method)(rows)
    if isinstance(model, sdlk.PDQKKernel):
        # It has a column for each source row, in their order.
        return np.sort(found, axis=1)
    if isinstance(found, pd.DataFrame):
        return found.filter(like="x").sort_index(axis=1).to_numpy()
    return found


def fit(cls, source, y, target):
    return small(cls).fit(source, y, X_target=target)


@pytest.mark.parametrize("cls", ALL)
@few
@seeds
def test_the_order_of_the_rows(cls, seed):
    (source, y, target), rng = make(cls, seed), np.random.default_rng(seed)
    ours, theirs = rng.permutation(60), rng.permutation(45)
    models = fit(cls, source, y, target), fit(cls, source.iloc[ours], y[ours], target.iloc[theirs])
    assert_close(*(answers(model, target) for model in models))
    if cls in TAKE_TABLES:
        assert models[0].column_roles_ == models[1].column_roles_


@pytest.mark.parametrize("cls", ALL)
@few
@seeds
def test_the_order_of_the_targets_columns(cls, seed):
    source, y, target = make(cls, seed)
    shuffled = target.sample(frac=1, axis=1, random_state=seed)
    assert_close(*(answers(fit(cls, source, y, rows), rows) for rows in (target, shuffled)))


@pytest.mark.parametrize("cls", ALL)
@few
@seeds
def test_the_order_of_the_sources_columns(cls, seed):
    source, y, target = make(cls, seed)
    shuffled = source.sample(frac=1, axis=1, random_state=seed)
    models = [fit(cls, rows, y, target) for rows in (source, shuffled)]
    if cls in TAKE_TABLES:
        # Trees draw columns at random, so only the roles are the very same.
        assert models[0].column_roles_ == models[1].column_roles_
    elif cls in (sdlk.TCA, sdlk.SSTCA, sdlk.IGLDA):
        assert_close(*(answers(model, target) for model in models), 1e-4)
    elif cls is sdlk.DomainScaler:
        found, expected = (answers(model, target) for model in models)
        assert_close(found[:, source.columns.get_indexer(shuffled.columns)], expected)
    else:
        found, expected = (answers(model, target) for model in models)
        assert np.corrcoef(pdist(found), pdist(expected))[0, 1] > 0.99


@pytest.mark.parametrize("cls", [sdlk.SDLKClassifier, sdlk.SDLKRegressor, *LEARNED[:3]])
@few
@seeds
def test_the_units_of_the_measurements(cls, seed):
    source, y, target = make(cls, seed, has_words=False)
    found = answers(fit(cls, 1024 * source, y, 1024 * target), 1024 * target)
    assert_close(found, answers(fit(cls, source, y, target), target), 1e-4)


@pytest.mark.parametrize("cls", [cls for cls in ALL if cls is not sdlk.SDLKRegressor])
@few
@seeds
def test_the_spelling_of_the_labels(cls, seed):
    source, y, target = make(cls, seed)
    names = np.array(["ant", "bee", "cat"])
    assert_close(*(answers(fit(cls, source, each, target), target) for each in (y, names[y])))


@pytest.mark.parametrize("cls", [cls for cls in ALL if hasattr(cls, "adapt")])
@few
@seeds
def test_adapt_gives_a_new_fit(cls, seed):
    source, y, target = make(cls, seed)
    adapted = fit(cls, source, y, source[::2]).adapt(target)
    assert_close(answers(adapted, target), answers(fit(cls, source, y, target), target), 1e-6)


@pytest.mark.torch
@few
@seeds
def test_gptkl_under_other_units_spellings_and_orders_of_the_targets_columns(seed):
    pytest.importorskip("torch")
    source, y, target = make(sdlk.GPTKL, seed)
    model = sdlk.GPTKL(pretrain_steps=10, max_steps=10, random_state=0)
    expected = model.fit(source, y, X_target=target).predict_proba(target)
    target = 1024 * target.sample(frac=1, axis=1, random_state=seed)
    model.fit(1024 * source, np.array(["ant", "bee", "cat"])[y], X_target=target)
    assert_close(model.predict_proba(target), expected, 1e-4)
