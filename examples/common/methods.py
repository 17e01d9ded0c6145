"""The three blocks of each table: no adaptation, the paper's settings, and our defaults."""

import argparse
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import Normalizer

from sdlk import IGLDA, SDLKIGLDA, SDLKSSTCA, SDLKTCA, SSTCA, TCA, make_adaptation_pipeline

from .tasks import Models, Task

NONE = "No adaptation"
PAPER = "The paper's settings, Euclidean 1-NN"
DEFAULTS = "Our defaults, unit rows, cosine 1-NN"
GRID = "The paper's settings, for each mu and eta"
ORACLE = "ORACLE: the paper's settings, with mu and eta picked for each task by TARGET accuracy"

METHODS = (TCA, SSTCA, IGLDA, SDLKTCA, SDLKSSTCA, SDLKIGLDA)
# The paper gives the ranges, and that it tried 25 pairs. The first pair is their middle.
MU, ETA = 1e5, 1.0
MUS, ETAS = (1e4, 5e4, 1e5, 1.5e5, 2e5), (0.1, 0.5, 1.0, 1.5, 2.0)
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

    def build(self, method: type, anchors: Any, **changes: Any) -> Any:
        params = {"n_components": 80, "whiten": self.whiten, "ridge": self.ridge}
        if method in (SSTCA, SDLKSSTCA):
            params.update(ridge=10, graph_weight=self.graph_weight, label_weight=0.5)
        if method in (TCA, SSTCA, IGLDA):
            params.update(kernel=POLY[0], kernel_params=POLY[1])
        else:
            base, beta = POLY, ("rbf", {"gamma": 1 / (2 * self.sigma**2)})
            if self.swap_kernels and method is not SDLKTCA:
                base, beta = beta, base
            params.update(base_kernel=base[0], base_kernel_params=base[1], anchors=anchors)
            params.update(beta_kernel=beta[0], beta_kernel_params=beta[1], mu=MU, eta=ETA)
            params.update(objective="frobenius", rescale=False, rank=None, tol=1e-2)
        return make_adaptation_pipeline(method(**params | changes), KNeighborsClassifier(1))


def add_method_options(parser: argparse.ArgumentParser, *, whiten: float) -> None:
    parser.add_argument(
        "--select",
        choices=["fixed", "oracle"],
        default="fixed",
        help="oracle adds the paper's choice of mu and eta by target accuracy, from 25 pairs",
    )
    help = "in the paper's settings (default: %(default)s)"
    parser.add_argument("--whiten", type=float, default=whiten, help=f"of all methods {help}")
    parser.add_argument("--ridge", type=float, default=0.1, help=f"of TCA and IGLDA {help}")


def office_settings(options: argparse.Namespace) -> PaperSettings:
    return PaperSettings(3, 1, swap_kernels=True, whiten=options.whiten, ridge=options.ridge)


def draw_anchors(task: Task, rng: np.random.Generator, *, whole_target: bool = False) -> Any:
    """Take the source, 200 rows at most, and as many target rows or all of them."""
    n_source, n_target = len(task.y_source), len(task.y_target)
    size = min(n_source, ANCHORS_A_DOMAIN)
    source = task.X_source[rng.permutation(n_source)[:size]]
    target = task.X_target[rng.permutation(n_target)[: None if whole_target else size]]
    return (sparse.vstack if sparse.issparse(source) else np.vstack)([source, target])


def with_defaults(*steps: Any) -> Any:
    return make_adaptation_pipeline(Normalizer(), *steps, KNeighborsClassifier(1, metric="cosine"))


def table_models(settings: PaperSettings, anchors: Any, seed: int, select: str) -> Models:
    models = {
        (NONE, "Euclidean 1-NN"): make_adaptation_pipeline(KNeighborsClassifier(1)),
        (NONE, "cosine 1-NN"): with_defaults(),
    }
    models |= {(PAPER, method.__name__): settings.build(method, anchors) for method in METHODS}
    models |= {(DEFAULTS, m.__name__): with_defaults(m(random_state=seed)) for m in METHODS}
    if select == "oracle":
        for method in (SDLKTCA, SDLKSSTCA, SDLKIGLDA):
            models |= grid_models(settings, method, anchors)
    return models


def grid_models(settings: PaperSettings, method: type, anchors: Any) -> Models:
    return {
        (GRID, f"{method.__name__} {mu:g} {eta:g}"): settings.build(method, anchors, mu=mu, eta=eta)
        for mu, eta in product(MUS, ETAS)
    }


def pick_by_target_accuracy(scores: pd.DataFrame) -> pd.DataFrame:
    """Replace the grid's scores, if there are any, by those of each task's best cell."""
    grid = scores[scores.block == GRID].rename(columns={"method": "cell"})
    if grid.empty:
        return scores
    grid["method"] = grid.cell.str.split().str[0]
    means = grid.groupby(["task", "method", "cell"], as_index=False).accuracy.mean()
    best = means.loc[means.groupby(["task", "method"]).accuracy.idxmax(), ["task", "cell"]]
    picked = grid.merge(best).drop(columns="cell").assign(block=ORACLE)
    return pd.concat([scores[scores.block != GRID], picked])
