"""Real shifts from other fields: sensors, hospitals, cells, spectra and more.

Each task's preparation is fitted on the source. All rows are fitted, and the target is scored; the
tasks of a set are averaged, and then the sets. field_tasks.py describes the folder.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import field_parts as parts
import pandas as pd
from field_methods import CLASSIFIERS, REGRESSORS, quietly
from field_tasks import build_task, load_tasks, read_table

# isort: split
from common.report import write_csv
from common.runner import plain_errors, run_jobs
from matplotlib.figure import Figure

PARTS = [
    "found",
    "thinned",
    "unseen",
    "labels",
    "suggestions",
    "sites",
    "regression",
    "regression-labels",
]
MOST_SITES = 4
EACH_TASK = {
    "unseen": parts.unseen_rows,
    "labels": parts.few_labels,
    "suggestions": parts.suggestions,
}


def make_jobs(part: str, options: argparse.Namespace) -> Iterator[tuple]:
    if part == "sites":
        yield from site_jobs(options)
        return
    kind = "regression" if part.startswith("regression") else "classes"
    for task in load_tasks(options.data, kind, options.sets, thinned=part == "thinned"):
        if part in ("found", "thinned"):
            yield from ((parts.classify, task, method) for method in options.methods)
        elif part == "regression":
            yield from ((parts.regress, task, method) for method in REGRESSORS)
        else:
            yield EACH_TASK.get(part, parts.regress_with_labels), task


def site_jobs(options: argparse.Namespace) -> Iterator[tuple]:
    """Take the first domain as the source of up to four others, and each as the others' target."""
    for kind in ("classes", "regression"):
        for name, rows in read_table(options.data, kind, options.sets).groupby("set", sort=False):
            # Only a source that several tasks share surely has the same y as all their targets.
            domains = list(dict.fromkeys([*rows.source, *rows.target]))[: MOST_SITES + 1]
            if len(domains) < 3 or (kind == "regression" and rows.source.nunique() > 1):
                continue
            splits = [(domains[:1], domains[1:])]
            splits += [([each for each in domains if each != one], [one]) for one in domains]
            for split in splits:
                task, *sites = build_task(options.data, name, rows.prepare.iloc[0], *split)
                yield parts.sites, task, kind, *sites


def run(experiment: Callable, task: object, *arguments: object) -> list[dict]:
    return [{"set": task.name, **row} for row in quietly(experiment, task, *arguments)]


def show(part: str, scores: pd.DataFrame) -> pd.DataFrame:
    means = scores.groupby(["method", "set"], sort=False).mean()
    for measure in means:
        table = means[measure].unstack("set").loc[scores.method.unique(), scores.set.unique()]
        table = table.dropna(how="all").dropna(how="all", axis=1)
        summary = table.abs() if measure == "confidence less accuracy" else table
        table = table.assign(mean=summary.mean(axis=1)).rename_axis(index=None, columns=None)
        digits = 2 if measure in ("log loss", "RMSE") else 1
        print(f"\n{part}: {measure}\n{table.round(digits).to_string()}")
    return means


def draw_curve(means: pd.DataFrame) -> Figure:
    accuracy, figure = means.accuracy.groupby("method").mean(), Figure(layout="constrained")
    ax = figure.subplots(
        subplot_kw={"xlabel": "labelled target rows a class", "ylabel": "accuracy (%)"}
    )
    for name in ("SDLKClassifier", "logistic"):
        values = [accuracy[f"{name}, {count}"] for count in parts.LABELS_A_CLASS]
        ax.plot(parts.LABELS_A_CLASS, values, marker="o", label=name)
    ax.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sets", nargs="+", help="default: all")
    parser.add_argument("--methods", nargs="+", choices=CLASSIFIERS, default=list(CLASSIFIERS))
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--output", type=Path, default=Path("results", "fields"))
    options = parser.parse_args()
    for part in options.parts:
        with plain_errors():
            jobs = list(make_jobs(part, options))
        if not jobs:
            print(f"\n{part}: no such task in these sets")
            continue
        scores = pd.DataFrame(row for rows in run_jobs(run, jobs, options) for row in rows)
        write_csv(scores, options.output / f"{part}.csv")
        means = show(part, scores)
        if part == "labels":
            draw_curve(means).savefig(options.output / "labels.png")


if __name__ == "__main__":
    main()
