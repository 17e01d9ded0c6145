"""Fit on Dask arrays, and run a search, on a cluster.

With no arguments this starts two workers on this machine. For several machines, install sdlk
on each, and run

    dask scheduler                   on one
    dask worker tcp://HOST:8786      on each, where HOST is the scheduler's name
    python dask_cluster.py --scheduler tcp://HOST:8786
"""

import argparse

import dask.array as da
import joblib
import numpy as np
from dask.distributed import Client
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from sdlk import SDLKTCA, make_adaptation_pipeline, make_reverse_validation_scorer

CENTRES = np.random.default_rng(0).normal(size=(5, 32))


def make_domain(n_rows: int, shift: float, seed: int) -> tuple[da.Array, np.ndarray]:
    """Give rows that exist only on the workers. In real use, this is da.from_zarr or the like."""
    rng = da.random.default_rng(seed)
    y = rng.integers(len(CENTRES), size=n_rows, chunks=20_000)
    centres = y.map_blocks(CENTRES.take, axis=0, new_axis=1, chunks=(y.chunks[0], 32), dtype=float)
    return centres + rng.normal(shift, size=centres.shape, chunks=centres.chunks), y.compute()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scheduler", help="a running scheduler's address")
    parser.add_argument("--rows", type=int, default=100_000, help="in each domain")
    options = parser.parse_args()
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}

    with Client(options.scheduler) if options.scheduler else Client(**local):
        X_source, y_source = make_domain(options.rows, shift=0, seed=1)
        X_target, y_target = make_domain(options.rows, shift=3, seed=2)
        step = SDLKTCA(10, n_landmarks=500).fit(X_source, y_source, X_target=X_target)

        # transform is lazy. A sample of its result trains a classifier on this machine.
        source, target = (step.transform(X)[:2000].compute() for X in (X_source, X_target))
        accuracy = (
            KNeighborsClassifier().fit(source, y_source[:2000]).score(target, y_target[:2000])
        )
        print(f"Target accuracy after a fit on {2 * options.rows:,} rows: {accuracy:.1%}")

        source, target = X_source[:300].compute(), X_target[:400].compute()
        pipe = make_adaptation_pipeline(SDLKTCA(10, rank=64), KNeighborsClassifier())
        scorer = make_reverse_validation_scorer(target)
        search = GridSearchCV(pipe, {"sdlktca__mu": [1e2, 1e4]}, scoring=scorer, cv=2, n_jobs=-1)
        with joblib.parallel_config(backend="dask"):
            search.fit(source, y_source[:300], X_target=target)
        print(f"A search on the workers chose {search.best_params_}")


if __name__ == "__main__":
    main()
