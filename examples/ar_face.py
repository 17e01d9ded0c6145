"""Table I, Fig. 2 and Table II of Lu, Ma and Lin, on your own copy of the AR Face set.

The source is one of each person's two neutral pictures, 1.a and 2.a, drawn at random. The target
is one other condition, and all rows of both are anchors. Fig. 2 and Table II are made where
--tasks holds their conditions: 2.c or 1.i, and 2.e.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from common import methods
from common.report import report, to_frame, write_csv
from common.runner import make_parser, plain_errors, run_jobs
from common.tasks import Models, Task, score_models
from matplotlib.figure import Figure

from sdlk import SDLKSSTCA, SSTCA
from sdlk.datasets import load_ar_face
from sdlk.plot import SearchDisplay

TASKS = [f"{session}.{letter}" for session in (1, 2) for letter in "bcdefghij"]
HOW_TO_GET = (
    "name your copy of the cropped AR Face set (M-001-01.bmp to W-050-26.bmp) with --data DIR. "
    "It may not be passed on: apply to its makers, Aleix Martinez and Robert Benavente (The AR "
    "Face Database, CVC Technical Report 24, 1998), who give it out for academic use."
)


def draw_task(faces: tuple, name: str, repeat: int) -> Task:
    X, person, condition = faces
    first, second, target = (np.flatnonzero(condition == each) for each in ("1.a", "2.a", name))
    rng = np.random.default_rng([repeat, TASKS.index(name)])
    source = np.where(rng.random(len(first)) < 0.5, first, second)
    return Task(name, X[source], person[source], X[target], person[target], repeat)


def by_components(settings: methods.PaperSettings) -> Models:
    return {
        (size, method.__name__): settings.build(method, "both", n_components=size)
        for size in range(10, 101, 10)
        for method in methods.METHODS
    }


def report_figure_2(scores: pd.DataFrame, output: Path) -> None:
    scores = scores.rename(columns={"block": "components"})
    table = scores.groupby(["task", "method", "components"], sort=False).accuracy.agg(
        ["mean", "std"]
    )
    write_csv(table.reset_index(), output / "figure_2.csv")
    figure = Figure(figsize=(6 * scores.task.nunique(), 4.5), layout="constrained")
    axes = figure.subplots(1, scores.task.nunique(), squeeze=False)[0]
    for ax, task in zip(axes, scores.task.unique(), strict=True):
        curves = table["mean"].xs(task).unstack("method")
        print(f"\nFig. 2, target {task}, the paper's settings\n{curves.round(1).to_string()}")
        ax.plot(curves, marker="o", label=curves.columns)
        ax.set(title=f"target {task}", xlabel="components", ylabel="target accuracy (%)")
        ax.legend()
    figure.savefig(output / "figure_2.png")


def report_table_2(scores: pd.DataFrame, output: Path) -> None:
    grid = scores[scores.block == methods.GRID].copy()
    grid[["mu", "eta"]] = grid.method.str.split(expand=True)[[1, 2]].astype(float)
    table = grid.groupby(["mu", "eta"]).accuracy.agg(["mean", "std"])
    write_csv(table.reset_index(), output / "table_2.csv")
    means, plain = table["mean"].unstack(), scores[scores.method == "SSTCA"].accuracy.mean()
    print(
        f"\nTable II, SDLKSSTCA on 2.e (SSTCA: {plain:.1f})\n{table.unstack().round(1).to_string()}"
    )
    figure = Figure(layout="constrained")
    display = SearchDisplay(means, means.index, means.columns, row_name="mu", column_name="eta")
    display.plot(ax=figure.subplots()).figure_.savefig(output / "table_2.png")


def main() -> None:
    parser = make_parser(__doc__, TASKS)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of pictures")
    methods.add_method_options(parser, whiten=1.0)
    options = parser.parse_args()
    if options.data is None:
        parser.error(HOW_TO_GET)
    names = list(dict.fromkeys(options.tasks))
    with plain_errors():
        faces = load_ar_face(options.data, conditions=["1.a", "2.a", *names])
    settings = methods.PaperSettings(
        1000, 1e-7, swap_kernels=False, whiten=options.whiten, ridge=options.ridge
    )

    def run(names: list[str], models: Models) -> pd.DataFrame:
        tasks = [draw_task(faces, name, r) for name in names for r in range(options.repeats)]
        return to_frame(run_jobs(score_models, [(task, models) for task in tasks], options))

    scores = run(names, methods.table_models(settings, "both", 0, options.select))
    title = f"AR Face, Table I, whiten={options.whiten:g}"
    report(methods.pick_by_target_accuracy(scores), options.output, "table_1", title)
    if curves := [name for name in ("2.c", "1.i") if name in names]:
        report_figure_2(run(curves, by_components(settings)), options.output)
    if "2.e" in names:
        models = methods.grid_models(settings, SDLKSSTCA, "both")
        models[methods.PAPER, "SSTCA"] = settings.build(SSTCA, "both")
        report_table_2(run(["2.e"], models), options.output)


if __name__ == "__main__":
    main()
