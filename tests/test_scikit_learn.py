"""The estimators as citizens of scikit-learn."""

import pickle

import numpy as np
import pytest
from helpers import LEARNED, PLAIN, assert_close, domains, every_estimator, run_python, small
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import parametrize_with_checks

from sdlk import (
    SDLKTCA,
    BatchCorrector,
    DomainScaler,
    PDQKKernel,
    Pooled,
    SDLKClassifier,
    SDLKRegressor,
    make_adaptation_pipeline,
)

SOURCE, Y, TARGET, _ = domains()


@pytest.mark.filterwarnings("ignore:fit got neither", "ignore:The data's rank")
@parametrize_with_checks(
    [cls() for cls in [*PLAIN, *LEARNED, PDQKKernel, SDLKClassifier, SDLKRegressor, DomainScaler]]
    + [Pooled(StandardScaler()), BatchCorrector()]
)
def test_estimator_checks(estimator, check):
    check(estimator)


class WithTarget:
    """The checks know of no target, so this makes one from their rows, and members get fitted."""

    def _drifted(self, X):
        try:
            X = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")
        except (TypeError, ValueError):
            return X
        return 3 * X if sparse.issparse(X) else X + 3 * np.nanstd(X, axis=0)


class ClassifierWithTarget(WithTarget, SDLKClassifier):
    def fit(self, X, y):
        return super().fit(X, y, X_target=self._drifted(X))


class RegressorWithTarget(WithTarget, SDLKRegressor):
    def fit(self, X, y):
        return super().fit(X, y, X_target=self._drifted(X))


class StepWithTarget(WithTarget, SDLKTCA):
    def fit(self, X, y=None):
        return super().fit(X, y, X_target=self._drifted(X))

    def fit_transform(self, X, y=None):
        return super().fit_transform(X, y, X_target=self._drifted(X))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sdlk.AdaptationWarning")
@parametrize_with_checks(
    [small(ClassifierWithTarget), small(RegressorWithTarget), small(StepWithTarget)]
)
def test_estimator_checks_with_a_target(estimator, check):
    check(estimator)


def test_the_checks_target_reaches_the_members():
    source, y, _, _ = domains(150)
    assert len(small(ClassifierWithTarget).fit(source + 10, y).estimators_[0]) > 1


@every_estimator
def test_clone_and_pickle(cls):
    model = small(cls).fit(SOURCE, Y, X_target=TARGET)
    expected = model.transform(TARGET)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transform(TARGET), expected)
    assert_close(clone(model).fit(SOURCE, Y, X_target=TARGET).transform(TARGET), expected)


@every_estimator
def test_pandas_output(cls):
    model = small(cls).set_output(transform="pandas")
    frame = model.fit_transform(SOURCE, Y, X_target=TARGET)
    assert list(frame.columns) == list(model.get_feature_names_out())
    assert frame.columns[0] == f"{cls.__name__.lower()}0"
    assert_close(frame, small(cls).fit_transform(SOURCE, Y, X_target=TARGET))


@pytest.mark.parametrize("plain", [False, True], ids=["adaptation pipeline", "plain pipeline"])
def test_parallel_search_over_mu_and_eta(routing, plain):
    pipe = make_adaptation_pipeline(small(SDLKTCA, solver="closed-form"), KNeighborsClassifier(1))
    key = "sdlktca__X_target" if plain and not routing else "X_target"
    grid = {"sdlktca__mu": [10, 1000], "sdlktca__eta": [0.5, 2]}
    search = GridSearchCV(Pipeline(pipe.steps) if plain else pipe, grid, cv=2, n_jobs=2)
    search.set_params(error_score="raise").fit(SOURCE, Y, **{key: TARGET})
    expected = clone(pipe).set_params(**search.best_params_).fit(SOURCE, Y, X_target=TARGET)
    assert_close(search.best_estimator_[0].transform(TARGET), expected[0].transform(TARGET))


def test_import_is_light_and_changes_no_setting():
    code = """
import sys, sklearn
before = sklearn.get_config()
from sdlk import *
assert sklearn.get_config() == before
print({"torch", "pymanopt", "matplotlib", "dask"} & set(sys.modules))
"""
    assert run_python("-c", code).stdout.strip() == "set()"


@pytest.mark.slow
def test_without_torch_the_core_works_and_gptkl_says_what_to_install():
    code = """
import sys
class NoTorch:
    def find_spec(self, name, *rest):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)
sys.meta_path.insert(0, NoTorch())
import numpy as np, sdlk
X, y = np.random.RandomState(0).randn(30, 4), np.arange(20) % 2
print(sdlk.SDLKTCA(2).fit_transform(X[:20], y, X_target=X[20:]).shape)
sdlk.GPTKL().fit(X[:20], y, X_target=X[20:])
"""
    result = run_python("-c", code, succeeds=False)
    assert result.stdout.strip() == "(20, 2)"
    assert 'pip install ".[deep]"' in result.stderr


@pytest.mark.slow
def test_a_fit_imports_no_framework_and_pymanopt_can_still_use_them(tmp_path):
    # Pymanopt switches JAX to 64 bits as it imports it. These stand in for the frameworks.
    for name in ("jax", "torch", "tensorflow"):
        (tmp_path / f"{name}.py").write_text(f"print('{name}'); raise ImportError")
    code = """
import numpy as np, sdlk
X = np.random.RandomState(0).randn(30, 4)
print(sdlk.PDQKKernel().fit(X[:20], X_target=X[20:]).n_iter_ > 1)
import pymanopt
try:
    pymanopt.function.pytorch(pymanopt.manifolds.Sphere(2))(lambda point: point)
except RuntimeError as error:
    print("not available" in str(error))
"""
    assert run_python("-c", code, PYTHONPATH=str(tmp_path)).stdout.split() == [
        "True",
        "torch",
        "True",
    ]


def test_pymanopts_backend_classes_are_its_own_after_a_fit(tmp_path):
    for name in ("jax", "torch", "tensorflow"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    code = """
import sdlk._kernel.trust_regions
from pymanopt.autodiff import backends
from pymanopt.autodiff.backends import JaxBackend, TensorFlowBackend
print(backends.PyTorchBackend is backends._pytorch.PyTorchBackend)
print(all(issubclass(each, backends._backend.Backend) for each in (JaxBackend, TensorFlowBackend)))
"""
    assert run_python("-c", code, PYTHONPATH=str(tmp_path)).stdout.split() == ["True", "True"]


@pytest.mark.parametrize(
    "change",
    ["_PACKAGE = 'pymanopt.gone'", "_DEFERRED = {'Gone': '_gone'}", "_DEFERRED = {'Gone': '_jax'}"],
)
@pytest.mark.slow
def test_a_pymanopt_with_other_private_modules_is_imported_plainly(change, tmp_path):
    for name in ("jax", "torch", "tensorflow"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    code = f"""
import numpy as np, sdlk._kernel.backends
sdlk._kernel.backends.{change}
X = np.random.RandomState(0).randn(30, 4)
print(sdlk.PDQKKernel().fit(X[:20], X_target=X[20:]).n_iter_ > 1)
from pymanopt.autodiff import backends
print(isinstance(vars(backends)["JaxBackend"], type))
"""
    assert run_python("-c", code, PYTHONPATH=str(tmp_path)).stdout.split() == ["True", "True"]
