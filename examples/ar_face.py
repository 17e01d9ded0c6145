"""Table I, Fig. 2 and Table II of Lu, Ma and Lin, on your own copy of the AR Face set.

The source is one of each person's two neutral pictures, 1.a and 2.a, drawn at random. The target
is one other condition, and all rows of both are anchors. Fig. 2 and Table II are made where
--tasks holds their conditions: 2.c or 1.i, and 2.e. Each is made twice: in the paper's settings,
and with our defaults, in files whose names end in _defaults.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import methods
from common.report import Score, report, to_frame, write_csv
from common.runner import make_parser, plain_errors, run_jobs
from common.tasks import Models, Task, score_models
from matplotlib.figure import Figure

from sdlk import SDLKSSTCA, SSTCA
from sdlk.datasets import load_ar_face
from sdlk.plot import SearchDisplay

TASKS = [f"{session}.{letter}" for session in (1, 2) for letter in "bcdefghij"]
# Each block of Fig. 2 and Table II, its grid, and the ending of its files' names.
BLOCKS = (methods.PAPER, methods.GRID, ""), (methods.DEFAULTS, methods.DEFAULTS_GRID, "_defaults")
HOW_TO_GET = (
    "name your copy of the cropped AR Face set (M-001-01.bmp to W-050-26.bmp) with --data DIR. "
    "It may not be passed on: apply to its makers, Aleix Martinez and Robert Benavente (The AR "
    "Face Database, CVC Technical Report 24, 1998), who give it out for academic use."
)


def draw_task(faces: tuple, name: str, repeat: int, run: int = 0) -> Task:
    X, person, condition = faces
    first, second, target = (np.flatnonzero(condition == each) for each in ("1.a", "2.a", name))
    rng = np.random.default_rng([repeat, TASKS.index(name), run])
    source = np.where(rng.random(len(first)) < 0.5, first, second)
    return Task(name, X[source], person[source], X[target], person[target], repeat)


def score_faces(task: Task, models: Models) -> list[Score]:
    with warnings.catch_warnings():
        # One picture a person is the protocol, and no sign of a regression target.
        warnings.filterwarnings("ignore", "The number of unique classes is greater than 50%")
        return score_models(task, models)


def by_components(settings: methods.PaperSettings, task: Task) -> Models:
    models = {}
    for size, method in product(range(10, 101, 10), methods.METHODS):
        name = f"{method.__name__} {size}"
        models[methods.PAPER, name] = settings.build(method, task, "both", n_components=size)
        models[methods.DEFAULTS, name] = methods.with_defaults(method(size))
    return models


def by_mu_and_eta(settings: methods.PaperSettings, task: Task) -> Models:
    models = methods.grid_models(settings, SDLKSSTCA, task, "both")
    for mu, eta in product(methods.OUR_MUS, methods.OUR_ETAS):
        model = methods.with_defaults(SDLKSSTCA(mu=mu, eta=eta))
        models[methods.DEFAULTS_GRID, f"SDLKSSTCA {mu:g} {eta:g}"] = model
    models[methods.PAPER, "SSTCA"] = settings.build(SSTCA, task, "both")
    models[methods.DEFAULTS, "SSTCA"] = methods.with_defaults(SSTCA())
    return models


def report_figure_2(scores: pd.DataFrame, title: str, path: Path) -> None:
    names = scores.method.str.split(expand=True)
    scores = scores.assign(method=names[0], components=names[1].astype(int))
    cells = scores.groupby(["task", "method", "components"], sort=False).accuracy
    table = cells.agg(["mean", "std"])
    write_csv(table.reset_index(), path.with_suffix(".csv"))
    figure = Figure(figsize=(6 * scores.task.nunique(), 4.5), layout="constrained")
    axes = figure.subplots(1, scores.task.nunique(), squeeze=False)[0]
    for ax, task in zip(axes, scores.task.unique(), strict=True):
        curves = table["mean"].xs(task).unstack("method")
        print(f"\nFig. 2, target {task}. {title}\n{curves.round(1).to_string()}")
        ax.plot(curves, marker="o", label=curves.columns)
        ax.set(title=f"target {task}", xlabel="components", ylabel="target accuracy (%)")
        ax.legend()
    figure.suptitle(title)
    figure.savefig(path.with_suffix(".png"))


def report_table_2(grid: pd.DataFrame, plain: float, title: str, path: Path) -> None:
    names = grid.method.str.split(expand=True)
    grid = grid.assign(mu=names[1].astype(float), eta=names[2].astype(float))
    table = grid.groupby(["mu", "eta"]).accuracy.agg(["mean", "std"])
    write_csv(table.reset_index(), path.with_suffix(".csv"))
    print(f"\nTable II, SDLKSSTCA on 2.e (SSTCA: {plain:.1f}). {title}")
    print(table.unstack().round(1).to_string())
    means, figure = table["mean"].unstack(), Figure(layout="constrained")
    display = SearchDisplay(means, means.index, means.columns, row_name="mu", column_name="eta")
    display.plot(ax=figure.subplots(subplot_kw={"title": title}))
    figure.savefig(path.with_suffix(".png"))


def main() -> None:
    parser = make_parser(__doc__, TASKS)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of pictures")
    methods.add_method_options(parser, whiten=0.5)
    options = parser.parse_args()
    if options.data is None:
        parser.error(HOW_TO_GET)
    names = list(dict.fromkeys(options.tasks))
    with plain_errors():
        faces = load_ar_face(options.data, conditions=["1.a", "2.a", *names])
    settings = methods.PaperSettings(
        1000, 1e-7, False, options.whiten, options.ridge, options.objective
    )

    def run(names: list[str], build: Callable, control: bool = False) -> pd.DataFrame:
        jobs = []
        for name, repeat in product(names, range(options.repeats)):
            task = draw_task(faces, name, repeat)
            jobs.append((task, build(settings, task)))
            if control:
                jobs += methods.control_jobs(settings, partial(draw_task, faces, name, repeat))
        return to_frame(run_jobs(score_faces, jobs, options))

    table_1 = partial(methods.table_models, anchors="both", seed=0, select=options.select)
    scores = run(names, table_1, control=options.select == "oracle")
    title = f"AR Face, Table I, whiten={options.whiten:g}"
    report(methods.pick_by_target_accuracy(scores), options.output, "table_1", title)
    if curves := [name for name in ("2.c", "1.i") if name in names]:
        scores = run(curves, by_components)
        for block, _, suffix in BLOCKS:
            path = options.output / f"figure_2{suffix}"
            report_figure_2(scores[scores.block == block], block, path)
    if "2.e" in names:
        scores = run(["2.e"], by_mu_and_eta)
        for block, grid, suffix in BLOCKS:
            plain, path = (
                scores[scores.block == block].accuracy.mean(),
                options.output / f"table_2{suffix}",
            )
            report_table_2(scores[scores.block == grid], plain, block, path)


if __name__ == "__main__":
    main()
