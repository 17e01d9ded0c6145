"""Time and memory of the default models up to a million rows, and what landmarks cost.

The rows are ten shifted Gaussian classes in 64 features. Half are the source. Memory is the peak
beyond the input and any embedding. Landmarks are compared on the real tasks.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common.methods import METHODS, with_defaults
from common.report import report, to_frame, write_csv
from common.runner import check_writable, run_jobs
from common.tasks import DIGITS, REUTERS, load_task, score_models
from matplotlib.figure import Figure
from timing import in_own_process, peak_bytes, seconds
from tqdm.auto import tqdm

from sdlk import SDLKTCA, SDLKClassifier, SDLKRegressor

MODELS = {each.__name__: each for each in (SDLKTCA, SDLKClassifier, SDLKRegressor)}


def measure(name: str, n_rows: int) -> dict:
    rng = np.random.default_rng(0)
    y, marks = rng.integers(10, size=n_rows), np.where(np.arange(n_rows) % 2, 1, -1)
    X = rng.normal(size=(n_rows, 64)) + rng.normal(0, 0.5, (10, 64))[y] + 0.3 * marks[:, None]
    model, peaks = MODELS[name](), []
    fit = getattr(model, "fit_transform", model.fit)
    fit(X[:200], y[:200], sample_domain=marks[:200])
    time = seconds(lambda: peaks.append(peak_bytes(lambda: fit(X, y, sample_domain=marks))))
    extra = peaks[0] - 8 * getattr(model, "n_components", 0) * n_rows
    return {"model": name, "rows": n_rows, "seconds": time, "extra GB": extra / 1e9}


def compare_landmarks(options: argparse.Namespace) -> None:
    models = {
        (f"n_landmarks={count}", method.__name__): with_defaults(method(n_landmarks=count))
        for count in (None, 2000)
        for method in METHODS
    }
    jobs = [(load_task(name), models) for name in DIGITS + REUTERS]
    scores = to_frame(run_jobs(score_models, jobs, options))
    report(scores, options.output, "landmarks", "Landmarks against the exact method")


def grow_rows(options: argparse.Namespace) -> None:
    runs = [(name, n_rows) for name in options.models for n_rows in options.rows]
    table = pd.DataFrame(in_own_process(measure, *run) for run in tqdm(runs))
    table["time against the line above"] = table.seconds / table.groupby("model").seconds.shift()
    print(table.round(2).to_string(index=False))
    write_csv(table, options.output / "scale.csv")
    figure = Figure(figsize=(10, 4), layout="constrained")
    for ax, column in zip(figure.subplots(1, 2), ("seconds", "extra GB"), strict=True):
        for name, rows in table.groupby("model"):
            ax.semilogx(rows["rows"], rows[column], marker="o", label=name)
        ax.set(xlabel="rows", ylabel=column, ylim=(0, None))
    ax.legend()
    figure.savefig(options.output / "scale.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--only", choices=["rows", "landmarks"], help="run one of the two parts")
    parser.add_argument("--output", type=Path, default=Path("results", "scale"))
    parser.set_defaults(n_jobs=1)
    options = parser.parse_args()
    check_writable(options.output)
    if options.only != "landmarks":
        grow_rows(options)
    if options.only != "rows":
        compare_landmarks(options)


if __name__ == "__main__":
    main()
