"""Time, memory and accuracy of the default fits up to ten million rows, and what landmarks cost.

The rows are ten shifted Gaussian classes in 16 features, in memory or on two Dask workers. Half
are the source. Memory is this process's peak, less any input that it holds. Landmarks are
compared on the real tasks.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common.methods import METHODS, with_defaults
from common.report import report, to_frame, write_csv
from common.runner import check_writable, run_jobs
from common.tasks import DIGITS, REUTERS, load_task, score_models
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier
from timing import in_own_process, seconds
from tqdm.auto import tqdm

from sdlk import SDLKTCA, BatchCorrector, SDLKClassifier, SDLKRegressor

MODELS = {each.__name__: each for each in (SDLKTCA, BatchCorrector, SDLKClassifier, SDLKRegressor)}
CENTRES = np.random.default_rng(0).normal(0, 0.8, (10, 16))
CHUNK, SCORED = 100_000, 50_000


def make_rows(n_rows: int, shift: float, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, bool(shift)])
    return CENTRES[np.arange(n_rows) % 10] + rng.normal(shift, size=(n_rows, 16))


def make_domain(n_rows: int, shift: float, on_dask: bool) -> Any:
    size = min(n_rows, CHUNK)
    if on_dask:
        import dask.array

        chunks = (dask.delayed(make_rows)(size, shift, seed) for seed in range(n_rows // size))
        return dask.array.concatenate(
            [dask.array.from_delayed(c, (size, 16), float) for c in chunks]
        )
    X = np.empty((n_rows, 16))
    for seed in range(n_rows // size):
        X[seed * size :][:size] = make_rows(size, shift, seed)
    return X


def score(model: Any) -> float:
    """Give the accuracy on new target rows in percent, or a regressor's R2."""
    source, target = (make_rows(SCORED, shift, 2**20) for shift in (0, 0.5))
    y = np.arange(SCORED) % 10
    if hasattr(model, "transform"):
        marks = {"sample_domain": "source"} if isinstance(model, BatchCorrector) else {}
        source, target = model.transform(source[:5000], **marks), model.transform(target)
        model = KNeighborsClassifier().fit(source, y[:5000])
    return 100 * model.score(target, y)


def measure(name: str, n_rows: int, on_dask: bool) -> dict:
    import resource

    with ExitStack() as stack:
        if on_dask:
            from distributed import Client

            stack.enter_context(Client(n_workers=2, threads_per_worker=1, dashboard_address=None))
        X, X_target = (make_domain(n_rows // 2, shift, on_dask) for shift in (0, 0.5))
        y, model = np.arange(n_rows // 2) % 10, MODELS[name]()
        # This pays for the imports, on the workers too.
        model.fit(X[:300], y[:300], X_target=X_target[:300])
        time = seconds(lambda: model.fit(X, y, X_target=X_target))
    # Linux counts in kilobytes.
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    extra = peak - (0 if on_dask else 2 * X.nbytes)
    found = {"seconds": time, "extra GB": extra / 1e9, "score": score(model)}
    return {"model": name, "rows": n_rows, **found}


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
    runs = [(name, n_rows, options.dask) for name in options.models for n_rows in options.rows]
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
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--dask", action="store_true", help="leave the rows on two workers")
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
