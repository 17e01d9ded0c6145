"""Time and memory of fit plus transform on MNIST rows, beside skada's TCA.

All use an RBF kernel and 30 components; the default SDLKTCA has its RBF as beta. Half of the
rows are the source, and the others are blurred, so that a teacher has work to do.
Each runs in its own process, after a small fit that pays for the imports.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common.methods import with_defaults
from common.report import write_csv
from common.runner import check_writable
from matplotlib.figure import Figure
from scipy import ndimage
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from timing import in_own_process, peak_bytes, seconds
from tqdm.auto import tqdm

import sdlk
from sdlk.datasets import fetch_mnist

UNTAUGHT = "SDLKTCA(teacher=None)"
METHODS = [
    "skada TCA",
    "Gram matrix",
    "TCA",
    "SSTCA",
    "IGLDA",
    "SDLKTCA",
    UNTAUGHT,
    "SDLKClassifier",
]
GRID = {"sdlktca__mu": [1e2, 3e2, 1e3, 3e3, 1e4], "sdlktca__eta": [0.5, 1, 2, 4, 8]}


def load(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = fetch_mnist()
    X = X[:n_rows].astype(np.float64)
    X[n_rows // 2 :] = ndimage.gaussian_filter(X[n_rows // 2 :], (0, 0, 1.5, 1.5))
    return X.reshape(n_rows, -1), y[:n_rows]


def make_job(method: str, n_rows: int) -> Callable[[], object]:
    X, y = load(n_rows)
    marks = np.where(np.arange(n_rows) < n_rows // 2, 1, -1)
    if method == "Gram matrix":
        return lambda: rbf_kernel(X)
    if method == "SDLKClassifier":
        return lambda: sdlk.SDLKClassifier().fit(X, y, sample_domain=marks).transduction_
    if method == "skada TCA":
        from skada import TransferComponentAnalysisAdapter

        model = TransferComponentAnalysisAdapter(kernel="rbf", n_components=30)
    elif method in ("SDLKTCA", UNTAUGHT):
        model = sdlk.SDLKTCA(teacher=None if method == UNTAUGHT else "auto")
    else:
        # skada's gamma, so that both solve the same problem.
        model = getattr(sdlk, method)(kernel="rbf", kernel_params={"gamma": 1 / X.shape[1]})
    return lambda: model.fit_transform(X, y, sample_domain=marks)


def measure(method: str, n_rows: int, repeats: int) -> dict:
    make_job(method, 200)()
    job = make_job(method, n_rows)
    # One run of a minute needs no repeat, and its memory is read in the same run.
    if method == "skada TCA" and n_rows > 4000:
        peaks = []
        time, peak = seconds(lambda: peaks.append(peak_bytes(job))), peaks[0]
    else:
        time, peak = seconds(job, repeats), peak_bytes(job)
    return {
        "rows": n_rows,
        "method": method,
        "seconds": time,
        "peak in Grams": peak / (8 * n_rows**2),
    }


def time_search(n_rows: int, cached: bool) -> float:
    X, y = load(n_rows)
    half = n_rows // 2
    make_job("SDLKTCA", 200)()
    with TemporaryDirectory() as folder:
        pipe = with_defaults(sdlk.SDLKTCA(memory=folder if cached else None))
        search = GridSearchCV(pipe, GRID, cv=2, refit=False)
        return seconds(lambda: search.fit(X[:half], y[:half], X_target=X[half + 1 :]))


def plot(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for ax, column in zip(figure.subplots(1, 2), ("seconds", "peak in Grams"), strict=True):
        for method, rows in table.groupby("method", sort=False):
            ax.loglog(rows["rows"], rows[column], marker="o", label=method)
        ax.set(xlabel="rows", ylabel=column)
    ax.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 1000, 2000, 4000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--search-rows", type=int, default=4000, help="0 skips the search")
    parser.add_argument("--output", type=Path, default=Path("results", "speed"))
    options = parser.parse_args()
    check_writable(options.output)
    runs = [(method, n_rows) for n_rows in options.rows for method in METHODS]
    table = pd.DataFrame(in_own_process(measure, *run, options.repeats) for run in tqdm(runs))
    times = table.pivot(index="rows", columns="method", values="seconds")
    table["times as fast as skada"] = table["rows"].map(times["skada TCA"]) / table.seconds
    table["time against TCA"] = table.seconds / table["rows"].map(times["TCA"])
    table["time against SDLKTCA"] = table.seconds / table["rows"].map(times["SDLKTCA"])
    print(table.round(2).to_string(index=False))
    write_csv(table, options.output / "speed.csv")
    plot(table).savefig(options.output / "speed.png")
    if options.search_rows:
        # The two take turns, so that a drift in the machine's speed touches both.
        pairs = [
            [in_own_process(time_search, options.search_rows, each) for each in (True, False)]
            for _ in range(options.repeats)
        ]
        cached, plain = np.min(pairs, axis=0)
        print(f"A 5 x 5 search with memory takes {cached / plain:.2f} of the time without it.")


if __name__ == "__main__":
    main()
