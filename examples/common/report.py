"""Print scores as a table, and write it as CSV and as a plot."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

# A score: the keys block, method, task, repeat and accuracy.
Score = dict[str, object]


def to_frame(results: Iterable[list[Score]]) -> pd.DataFrame:
    return pd.DataFrame(chain.from_iterable(results))


def report(scores: pd.DataFrame, output: Path, name: str, title: str) -> None:
    """Show each task's mean and standard deviation over the repeats, and those of their mean."""
    means = scores.groupby(["block", "method", "repeat"], sort=False).accuracy.mean()
    scores = pd.concat([scores, means.reset_index().assign(task="mean")])
    cells = scores.groupby(["block", "method", "task"], sort=False).accuracy
    table = cells.agg(mean="mean", std="std", repeats="size").reset_index()
    print(f"\n{title}\nTarget accuracy in percent: mean +- standard deviation over the repeats")
    for block, rows in table.groupby("block", sort=False):
        spread = rows["std"].map(" +- {:.1f}".format).where(rows.repeats > 1, "")
        rows = rows.assign(text=rows["mean"].map("{:.1f}".format) + spread)
        wide = rows.pivot(index="task", columns="method", values="text")
        wide = wide.loc[rows.task.unique(), rows.method.unique()]
        print(f"\n{block}\n{wide.rename_axis(index=None, columns=None).to_string()}")
    write_csv(table, output / f"{name}.csv")
    _plot_means(table[table.task == "mean"], title).savefig(output / f"{name}.png")
    print(f"\nWrote {output / name}.csv and .png")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A spreadsheet would run a folder name such as "=A" as a formula.
    text = table.map(lambda cell: f"'{cell}" if _looks_like_formula(cell) else cell)
    text.to_csv(path, index=False, float_format="%.6g")


def _looks_like_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))


def _plot_means(means: pd.DataFrame, title: str) -> Figure:
    figure = Figure(figsize=(9, 2 + 0.3 * len(means)), layout="constrained")
    ax = figure.subplots()
    means = means.reset_index()
    for block, rows in means.groupby("block", sort=False):
        bars = ax.barh(rows.index, rows["mean"], xerr=rows["std"].fillna(0), label=block)
        ax.bar_label(bars, fmt="%.1f", padding=3)
    ax.set_yticks(means.index, means.method)
    ax.set(xlabel="target accuracy (%), mean of the tasks", xlim=(0, 108), ylim=(len(means), -1))
    figure.suptitle(title, parse_math=False, wrap=True)
    figure.legend(loc="outside lower center")
    return figure
