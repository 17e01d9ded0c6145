"""The methods that fields.py compares, each as a function from a task to its target's scores."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import harness  # noqa: F401
import numpy as np

# isort: split
from common.baselines import ScaledLogisticRegression
from common.tasks import Task
from sklearn import config_context
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.utils import check_array

from sdlk import SDLKTCA, SSTCA, SDLKClassifier, SDLKRegressor, make_adaptation_pipeline


def probabilities(task: Task, steps: Callable[[], list[Any]]) -> np.ndarray:
    model = make_adaptation_pipeline(*steps())
    return model.fit(task.X_source, task.y_source, X_target=task.X_target).predict_proba(
        task.X_target
    )


def logistic(source: np.ndarray, task: Task, target: np.ndarray) -> np.ndarray:
    return ScaledLogisticRegression().fit(source, task.y_source).predict_proba(target)


def after_skada(task: Task, name: str, **params: Any) -> np.ndarray:
    X = np.vstack([task.X_source, task.X_target])
    marks = np.repeat([1, -1], [len(task.y_source), len(task.y_target)])
    # Importing skada turns metadata routing on.
    with config_context():
        import skada

        try:
            X = check_array(getattr(skada, name)(**params).fit_transform(X, sample_domain=marks))
        except ValueError:
            print(f"{name} failed on {task.name}, and is scored as no adaptation.", flush=True)
    return logistic(X[marks > 0], task, X[marks < 0])


def nearest() -> KNeighborsClassifier:
    return KNeighborsClassifier(1, metric="cosine")


CLASSIFIERS: dict[str, Callable[[Task], np.ndarray]] = {
    "logistic": lambda t: logistic(t.X_source, t, t.X_target),
    "logistic, each domain scaled": lambda t: logistic(scale(t.X_source), t, scale(t.X_target)),
    "cosine 1-NN": partial(probabilities, steps=lambda: [nearest()]),
    "skada CORAL": partial(after_skada, name="CORALAdapter"),
    "skada subspace alignment": lambda t: after_skada(
        t,
        "SubspaceAlignmentAdapter",
        n_components=min(30, t.X_source.shape[1], len(t.y_target)),
        random_state=0,
    ),
    "skada linear OT": partial(after_skada, name="LinearOTMappingAdapter"),
    "SDLKTCA": partial(probabilities, steps=lambda: [SDLKTCA(), nearest()]),
    "SDLKClassifier": partial(probabilities, steps=lambda: [SDLKClassifier()]),
}


def ridge(source: np.ndarray, task: Task, target: np.ndarray) -> tuple[np.ndarray, None]:
    model = RidgeCV(np.logspace(-4, 4, 17) * source.var(axis=0).mean())
    return model.fit(source, task.y_source).predict(target), None


def ridge_after_sstca(task: Task) -> tuple[np.ndarray, None]:
    step = SSTCA(target_type="continuous").fit(task.X_source, task.y_source, X_target=task.X_target)
    return ridge(step.transform(task.X_source), task, step.transform(task.X_target))


def process(task: Task, y_target: Any = None, **params: Any) -> tuple[np.ndarray, np.ndarray]:
    model = SDLKRegressor(**params)
    model.fit(task.X_source, task.y_source, X_target=task.X_target, y_target=y_target)
    return model.predict(task.X_target, return_std=True)


# Each gives its predictions, and their deviations if it has any.
REGRESSORS: dict[str, Callable[[Task], tuple[np.ndarray, Any]]] = {
    "ridge": lambda t: ridge(t.X_source, t, t.X_target),
    "ridge, each domain centred": lambda t: ridge(
        scale(t.X_source, with_std=False), t, scale(t.X_target, with_std=False)
    ),
    "SSTCA, ridge": ridge_after_sstca,
    "SDLKRegressor": process,
    "SDLKRegressor, M not learned": partial(process, mu=0),
    "SDLKRegressor, mu=1": partial(process, mu=1),
    "SDLKRegressor, offset kept": partial(process, remove_offset=False),
}


def quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function with no warnings, which these harsh shifts would draw by the hundred."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*arguments)
