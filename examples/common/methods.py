"""The three blocks of each table: no adaptation, the paper's settings, and our defaults."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import Normalizer

from sdlk import IGLDA, SDLKIGLDA, SDLKSSTCA, SDLKTCA, SSTCA, TCA, make_adaptation_pipeline

from .logistic import ScaledLogisticRegression
from .tasks import Models, Task

NONE = "No adaptation"
PAPER = "The paper's settings, Euclidean 1-NN"
DEFAULTS = "Our defaults, unit rows, cosine 1-NN"
GRID = "The paper's settings, for each mu and eta"
DEFAULTS_GRID = "Our defaults, for each mu and eta"
REDRAWN = "The paper's settings, on newly drawn source rows"
ORACLE = "ORACLE: the paper's settings, with mu and eta picked for each task by TARGET accuracy"
CONTROL = "CONTROL: the plain method's best of 25 draws of the source, picked by TARGET accuracy"

PLAIN, LEARNED = (TCA, SSTCA, IGLDA), (SDLKTCA, SDLKSSTCA, SDLKIGLDA)
METHODS = PLAIN + LEARNED
# The paper gives the ranges, and that it tried 25 pairs. Its prose favours a large mu, and little
# weight on the RBF kernel, whichever term that is.
MUS, ETAS = (1e4, 5e4, 1e5, 1.5e5, 2e5), (0.1, 0.5, 1.0, 1.5, 2.0)
N_CELLS = len(MUS) * len(ETAS)
OUR_MUS, OUR_ETAS = (3e1, 3e2, 3e3, 3e4, 3e5), (0.1, 0.5, 1.0, 2.0, 4.0)
POLY = ("poly", {"gamma": 0.01, "coef0": 0, "degree": 1})
ANCHORS_A_DOMAIN = 200


@dataclass(frozen=True)
class PaperSettings:
    """What differs between the paper's experiments."""

    sigma: float
    graph_weight: float
    swap_kernels: bool
    whiten: float
    ridge: float
    objective: str

    def build(self, method: type, task: Task, anchors: Any, **changes: Any) -> Any:
        params = {"n_components": 80, "whiten": self.whiten, "ridge": self.ridge}
        if method in (SSTCA, SDLKSSTCA):
            params.update(ridge=10, graph_weight=self.graph_weight, label_weight=0.5)
        if method in PLAIN:
            params.update(kernel=POLY[0], kernel_params=POLY[1])
        else:
            base, beta = POLY, ("rbf", {"gamma": 1 / (2 * self.sigma**2)})
            eta = min(ETAS)
            if self.swap_kernels and method is not SDLKTCA:
                base, beta, eta = beta, base, max(ETAS)
            params.update(base_kernel=base[0], base_kernel_params=base[1], anchors=anchors)
            params.update(beta_kernel=beta[0], beta_kernel_params=beta[1], mu=max(MUS), eta=eta)
            params.update(objective=self.objective, rescale=False, rank=None, tol=1e-2)
            if self.objective == "frobenius":
                params.update(mu=1e5, eta=1.0)
            else:
                # Rescaling divides the kernel by its variance, and so its square by that squared.
                params.update(rescale=True, ridge=params["ridge"] / _variance(base, task) ** 2)
        return make_adaptation_pipeline(method(**params | changes), KNeighborsClassifier(1))


def _variance(kernel: tuple[str, dict], task: Task) -> float:
    X = _stack([task.X_source, task.X_target])
    X = X[:: X.shape[0] // 1000 + 1]
    gram = pairwise_kernels(X, metric=kernel[0], **kernel[1])
    return float(f"{gram.diagonal().mean() - gram.mean():.6g}")


def _stack(parts: list[Any]) -> Any:
    return (sparse.vstack if sparse.issparse(parts[0]) else np.vstack)(parts)


def add_method_options(parser: argparse.ArgumentParser, *, whiten: float) -> None:
    parser.add_argument(
        "--select",
        choices=["fixed", "oracle"],
        default="fixed",
        help="oracle adds the paper's choice of mu and eta by target accuracy, from 25 pairs",
    )
    parser.add_argument(
        "--objective",
        choices=["marginal", "frobenius"],
        default="marginal",
        help="how to read the paper's objective; frobenius sends M to 0 (default: %(default)s)",
    )
    help = "in the paper's settings (default: %(default)s)"
    parser.add_argument("--whiten", type=float, default=whiten, help=f"of all methods {help}")
    parser.add_argument("--ridge", type=float, default=0.1, help=f"of TCA and IGLDA {help}")


def office_settings(options: argparse.Namespace) -> PaperSettings:
    return PaperSettings(3, 1, True, options.whiten, options.ridge, options.objective)


def draw_anchors(task: Task, rng: np.random.Generator, *, whole_target: bool = False) -> Any:
    """Take the source, 200 rows at most, and as many target rows or all of them."""
    n_source, n_target = len(task.y_source), len(task.y_target)
    size = min(n_source, ANCHORS_A_DOMAIN)
    source = task.X_source[rng.permutation(n_source)[:size]]
    target = task.X_target[rng.permutation(n_target)[: None if whole_target else size]]
    return _stack([source, target])


def with_defaults(*steps: Any) -> Any:
    return make_adaptation_pipeline(Normalizer(), *steps, KNeighborsClassifier(1, metric="cosine"))


def table_models(
    settings: PaperSettings, task: Task, anchors: Any, seed: int, select: str
) -> Models:
    models = {
        (NONE, "Euclidean 1-NN"): make_adaptation_pipeline(KNeighborsClassifier(1)),
        (NONE, "cosine 1-NN"): with_defaults(),
        (NONE, "logistic regression"): make_adaptation_pipeline(
            Normalizer(), ScaledLogisticRegression()
        ),
    }
    models |= {(PAPER, m.__name__): settings.build(m, task, anchors) for m in METHODS}
    models |= {(DEFAULTS, m.__name__): with_defaults(m(random_state=seed)) for m in METHODS}
    if select == "oracle":
        for method in LEARNED:
            models |= grid_models(settings, method, task, anchors)
    return models


def grid_models(settings: PaperSettings, method: type, task: Task, anchors: Any) -> Models:
    return {
        (GRID, f"{method.__name__} {mu:g} {eta:g}"): settings.build(
            method, task, anchors, mu=mu, eta=eta
        )
        for mu, eta in product(MUS, ETAS)
    }


def control_jobs(settings: PaperSettings, draw_task: Callable[[int], Task]) -> list[tuple]:
    """Run the plain methods as often as the grid has cells, each time on ``draw_task(run)``."""
    jobs = []
    for run in range(1, N_CELLS + 1):
        task = draw_task(run)
        models = {(REDRAWN, f"{m.__name__} {run}"): settings.build(m, task, None) for m in PLAIN}
        jobs.append((task, models))
    return jobs


def pick_by_target_accuracy(scores: pd.DataFrame) -> pd.DataFrame:
    """Replace the scores of the grid, and of the control, by those of each task's best cell."""
    for block, name in ((GRID, ORACLE), (REDRAWN, CONTROL)):
        grid = scores[scores.block == block].rename(columns={"method": "cell"})
        if grid.empty:
            continue
        grid["method"] = grid.cell.str.split().str[0]
        means = grid.groupby(["task", "method", "cell"], as_index=False).accuracy.mean()
        best = means.loc[means.groupby(["task", "method"]).accuracy.idxmax(), ["task", "cell"]]
        picked = grid.merge(best).drop(columns="cell").assign(block=name)
        scores = pd.concat([scores[scores.block != block], picked])
    return scores
