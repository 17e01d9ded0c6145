"""A fitted model is operators: plain arrays that hold every constant of their answers."""

import dataclasses
import io
import pickle
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, domains, run_python, small
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from recorded_fits import all_fits, predict
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import sdlk
from sdlk import _ops
from sdlk._data.tables import as_table
from sdlk._ensemble import trees
from sdlk._ops import StoredRows, export_boosters, share_rows

FITS = all_fits()
DEFAULTS = [
    *("classifier-table", "classifier-sparse", "classifier-labels", "regressor-table"),
    *("regressor-labels", "corrector-table", "scaler", "TCA", "IGLDA", "SDLKTCA", "PDQKKernel"),
]
pytestmark = pytest.mark.filterwarnings("ignore::sdlk.AdaptationWarning")


@cache
def stored(name):
    return pickle.dumps(FITS[name].run())


def libraries_named(data):
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module.partition(".")[0])
            return super().find_class(module, name)

    Watching(io.BytesIO(data)).load()
    return named - sys.stdlib_module_names


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_pickle_names_no_library_but_numpy(name):
    assert libraries_named(stored(name)) == {"numpy", "sdlk"}


@pytest.mark.torch
@pytest.mark.parametrize("shape", [(16,), (1, 4, 4)], ids=["rows", "images"])
def test_gptkls_own_network_is_stored_as_arrays(shape):
    torch = pytest.importorskip("torch")
    X, y, target, _ = domains(n_features=16)
    X, target = (rows.reshape(-1, *shape) for rows in (X, target))
    model = sdlk.GPTKL(pretrain_steps=3, max_steps=3, device="cpu").fit(X, y, X_target=target)
    data, generator = pickle.dumps(model), torch.get_rng_state()
    assert libraries_named(data) == {"numpy", "sdlk"}
    assert torch.equal(torch.get_rng_state(), generator)
    np.testing.assert_array_equal(pickle.loads(data).transform(target), model.transform(target))


@pytest.mark.parametrize("name", DEFAULTS)
def test_no_constant_in_the_code_changes_a_stored_models_answers(name, monkeypatch):
    def answers():
        model, rows = pickle.loads(data), FITS[name].later
        novelty = [model.novelty(rows)] if hasattr(model, "novelty") else []
        return predict(model, rows), *novelty

    data, changed = stored(name), 0
    before = answers()
    for module in [each for key, each in sys.modules.items() if key.startswith("sdlk.")]:
        for key, value in list(vars(module).items()):
            values = value if isinstance(value, tuple) else (value,)
            is_number = all(type(each) in (int, float) for each in values)
            if key.isupper() and is_number and module is not sdlk._stored:
                other = tuple(each + 1 if type(each) is int else 0.7 * each for each in values)
                monkeypatch.setattr(module, key, other if isinstance(value, tuple) else other[0])
                changed += 1
    assert changed > 100
    for found, expected in zip(answers(), before, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_the_operators_names_and_fields_are_the_formats():
    """A change to this list, after a release, needs a new format."""
    classes = [each for each in vars(_ops).values() if dataclasses.is_dataclass(each)]
    found = [
        f"{cls.__name__}({', '.join(field.name for field in dataclasses.fields(cls))})"
        for cls in sorted(classes, key=lambda cls: cls.__name__)
    ]
    assert found == Path(__file__).with_name("operators.txt").read_text().splitlines()


def test_a_new_model_opens_and_answers_with_no_old_module_and_no_home_folder(tmp_path):
    rows = FITS["classifier-table"].later.assign(ward="a new ward", seen="2024-03-01")
    (tmp_path / "model").write_bytes(pickle.dumps((stored("classifier-table"), rows)))
    code = """
import pathlib, pickle, sys
data, rows = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
print(len(pickle.loads(data).predict(rows)))
print(*(name for name in sys.modules if name.startswith(("sdlk._legacy", "sdlk._sdlk"))))
"""
    home = tmp_path / "home"
    home.mkdir()
    assert run_python("-c", code, tmp_path / "model", HOME=str(home)).stdout.split() == ["120"]
    assert not list(home.iterdir())


@given(st.integers(0, 2**31), st.sampled_from([0, 2, 4]), st.integers(2, 31), st.booleans())
def test_a_forest_answers_as_its_booster(seed, n_classes, n_leaves, has_missing):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4)).round(1)
    y = X[:, 0] * X[:, 1] + rng.normal(size=300)
    # The last rows have missing values, whether or not the fit saw any.
    X[(rng.random(X.shape) < 0.2) & (has_missing | (np.arange(300) > 250))[:, None]] = np.nan
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    y = np.argsort(np.argsort(y)) * n_classes // 300 if n_classes else y
    booster = kind(max_iter=3, max_leaf_nodes=n_leaves, min_samples_leaf=2).fit(X[:200], y[:200])
    expected = booster.predict_proba(X) if n_classes else booster.predict(X)[:, None]
    forest = export_boosters([booster], np.arange(4), n_classes)
    assert_close(forest(as_table(X)), expected, 1e-12)
    assert_close(forest(as_table(X[-1:])), expected[-1:], 1e-12)


def test_trees_that_are_misread_stop_the_fit(monkeypatch):
    def misread(*arguments):
        forest = export_boosters(*arguments)
        return dataclasses.replace(forest, values=forest.values[:, ::-1])

    monkeypatch.setattr(trees, "export_boosters", misread)
    X, y, target, _ = domains(90)
    with pytest.raises(RuntimeError, match="cannot read the trees"):
        small(sdlk.SDLKClassifier).fit(X, y, X_target=target)


_VALUES = st.sampled_from([0, 1, 255, -3, 0.5, 0.1, 7e4, 1e40, np.nan]) | st.floats(width=32)


@given(
    arrays.arrays(float, arrays.array_shapes(min_dims=2, max_dims=2, max_side=40), elements=_VALUES)
)
def test_stored_rows_lose_nothing(X):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(StoredRows(X)))(), X)
    thin = sparse.csr_matrix(np.nan_to_num(X))
    assert (pickle.loads(pickle.dumps(StoredRows(thin)))() != thin).nnz == 0


@given(st.lists(st.lists(st.integers(0, 9), min_size=1), min_size=1, max_size=4))
def test_rows_are_stored_once_however_many_operators_hold_them(choices):
    X = np.random.default_rng(0).normal(size=(10, 3))
    parts = [StoredRows(X[np.unique(rows)]) for rows in choices]
    shared = pickle.loads(pickle.dumps(share_rows(parts)))
    assert sum(len(part.own) for part in shared) == len(set().union(*choices))
    for found, part in zip(shared, parts, strict=True):
        np.testing.assert_array_equal(found(), part())


@pytest.mark.parametrize("cls", [sdlk.SDLKClassifier, sdlk.SDLKRegressor])
def test_rows_are_stored_no_wider_than_they_came(cls):
    X, y, target, _ = domains(100, 100, n_features=200)

    def size(dtype):
        model = small(cls).fit(X.astype(dtype), y, X_target=target.astype(dtype))
        return len(pickle.dumps(model))

    assert size(float) - size(np.float32) > 0.9 * 4 * X.size
