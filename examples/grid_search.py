"""Search over mu and eta without target labels, and then see what the labels would have said.

Draws two heat maps: the agreement with the teacher, which the search goes by, and the true target
accuracy. Repeats differ in their anchors.
"""

from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common.methods import with_defaults
from common.report import report, to_frame, write_csv
from common.runner import make_parser, plain_errors, run_jobs
from common.tasks import DIGITS, OFFICE_CALTECH, Task, load_task
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from sdlk import SDLKTCA, make_agreement_scorer
from sdlk.plot import SearchDisplay

GRID = {"sdlktca__mu": [3e1, 3e2, 3e3, 3e4, 3e5], "sdlktca__eta": [0.1, 0.5, 2.0]}


def search(task: Task, pipe: Pipeline, grid: dict[str, list[float]]) -> pd.DataFrame:
    with TemporaryDirectory() as cache:
        pipe = clone(pipe).set_params(sdlktca__memory=cache, sdlktca__random_state=task.repeat)
        # This scorer needs no held-out rows, so each cell is fitted once, on them all.
        folds = [(np.arange(len(task.y_source)),) * 2]
        scorer = make_agreement_scorer(task.X_target)
        found = GridSearchCV(pipe, grid, scoring=scorer, cv=folds, refit=False, error_score="raise")
        results = found.fit(task.X_source, task.y_source, X_target=task.X_target).cv_results_

        # The search is over. Only now are the target's labels read, to judge its choice.
        cells = []
        for params, score in zip(results["params"], results["mean_test_score"], strict=True):
            pipe.set_params(**params).fit(task.X_source, task.y_source, X_target=task.X_target)
            accuracy = pipe.score(task.X_target, task.y_target)
            cells.append((pipe["sdlktca"].mu, pipe["sdlktca"].eta, 100 * score, 100 * accuracy))
    table = pd.DataFrame(cells, columns=["mu", "eta", "score", "accuracy"])
    return table.assign(task=task.name, repeat=task.repeat)


def judge(cells: pd.DataFrame) -> list[dict]:
    defaults = (cells.mu == SDLKTCA().mu) & (cells.eta == SDLKTCA().eta)
    accuracies = {
        "grid's mean": cells.accuracy.mean(),
        "defaults": cells.accuracy[defaults].item(),
        "chosen cell": cells.accuracy[cells.score.idxmax()],
        "best cell (by target labels)": cells.accuracy.max(),
    }
    where = {"block": "SDLKTCA", "task": cells.task[0], "repeat": cells.repeat[0]}
    return [{**where, "method": name, "accuracy": value} for name, value in accuracies.items()]


def heat_maps(cells: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    titles = {"score": "Agreement (no target labels)", "accuracy": "True target accuracy"}
    for ax, (column, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        means = cells.pivot_table(column, "mu", "eta", aggfunc="mean")
        SearchDisplay(means, means.index, means.columns, row_name="mu", column_name="eta").plot(
            ax=ax
        )
        ax.set_title(title)
    return figure


def main() -> None:
    options = make_parser(__doc__, DIGITS + OFFICE_CALTECH, repeats=1).parse_args()
    with plain_errors():
        tasks = [load_task(name) for name in options.tasks]
    # The closed form is the minimum that the trust regions approach, in less time.
    pipe = with_defaults(SDLKTCA(solver="closed-form"))
    jobs = [(replace(t, repeat=r), pipe, GRID) for t in tasks for r in range(options.repeats)]
    results = run_jobs(search, jobs, options)
    report(to_frame(map(judge, results)), options.output, "choices", "A search over mu and eta")
    write_csv(pd.concat(results), options.output / "cells.csv")
    heat_maps(pd.concat(results)).savefig(options.output / "heat_maps.png")


if __name__ == "__main__":
    main()
