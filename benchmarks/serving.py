"""The predictors' stored size, and their time for one row and for a batch, against another sdlk's.

--against names the folder of another checkout, such as an older release's. Each has a process of
its own, and the two take turns. The difference is the largest between their predictions, over the
largest prediction.
"""

import argparse
import multiprocessing
import pickle
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from timing import seconds

# A predictor's name, the source, its y, and the target.
Problem = tuple[str, Any, np.ndarray, Any]
SETS = ["digits", "cancer", "cancer, frame", "table", "diabetes", "MNIST", "MNIST, regression"]
_fitted: dict[str, Any] = {}


def make_table(n_rows: int, shift: float) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(int(shift))
    numbers, wards = rng.normal(size=(n_rows, 6)), rng.integers(8, size=(3, n_rows))
    table = pd.DataFrame(numbers + shift).add_prefix("measure ")
    table = table.assign(**{f"ward {i}": np.char.add("w", wards[i].astype(str)) for i in range(3)})
    table["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        rng.integers(360, size=n_rows), "D"
    )
    return table, numbers[:, 0] * numbers[:, 1] + numbers[:, 2] + wards[0] % 2 > 0.5


def make_problem(name: str, n_rows: int) -> Problem:
    if name == "table":
        return "SDLKClassifier", *make_table(1000, 0), make_table(1000, 1)[0]
    predictor = "SDLKRegressor" if name in ("diabetes", "MNIST, regression") else "SDLKClassifier"
    if name.startswith("MNIST"):
        # It imports sdlk, which the workers must not do before they are told which one.
        from speed import load

        X, y = load(n_rows)
        return predictor, X[: n_rows // 2], y[: n_rows // 2], X[n_rows // 2 :]
    loader = {"digits": load_digits, "diabetes": load_diabetes}.get(name, load_breast_cancer)
    X, y = loader(return_X_y=True, as_frame=name.endswith("frame"))
    # Part of the shift is no drift, so that all members have a weight.
    target = X[1::2] + np.asarray(X).std(axis=0) * (
        0.5 + 0.5 * np.sin(np.asarray(X[1::2])[::-1] ** 2)
    )
    return predictor, X[::2], y[::2], target


def use_checkout(folder: Path) -> None:
    sys.path.insert(0, str(folder))
    warnings.simplefilter("ignore")


def fit(problem: Problem, batch_rows: int) -> tuple[int, np.ndarray]:
    """Give the stored size, and the predictions of the model as it opens."""
    import sdlk

    name, X, y, target = problem
    stored = pickle.dumps(getattr(sdlk, name)().fit(X, y, X_target=target))
    model = pickle.loads(stored)
    positions = np.arange(batch_rows) % len(target)
    batch = target.iloc[positions] if isinstance(target, pd.DataFrame) else target[positions]
    predict = getattr(model, "predict_proba", model.predict)
    _fitted.update({"one row": partial(predict, batch[:1]), "batch": partial(predict, batch)})
    return len(stored), predict(target[:1000])


def time_job(job: str) -> float:
    return seconds(_fitted[job], 50 if job == "one row" else 1)


def compare(problem: Problem, workers: list[ProcessPoolExecutor], options: Any) -> dict[str, float]:
    fits = [worker.submit(fit, problem, options.batch) for worker in workers]
    (size, ours), (other_size, theirs) = (each.result() for each in fits)
    found = {"MB": size / 1e6, "size": size / other_size}
    for job in ("one row", "batch"):
        times = [
            [worker.submit(time_job, job).result() for worker in workers]
            for _ in range(options.repeats)
        ]
        best = np.min(times, axis=0)
        found |= {f"{job}, ms": 1000 * best[0], job: best[0] / best[1]}
    return found | {"difference": np.abs(ours - theirs).max() / np.abs(theirs).max()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, metavar="DIR")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--rows", type=int, default=20_000, help="of MNIST")
    parser.add_argument("--batch", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not (options.against / "sdlk").is_dir():
        raise SystemExit(f"error: {options.against} has no folder sdlk.")
    context, folders = (
        multiprocessing.get_context("spawn"),
        [Path(__file__).parents[1], options.against],
    )
    ours, theirs = (ProcessPoolExecutor(1, context, use_checkout, (each,)) for each in folders)
    with ours, theirs:
        table = {
            name: compare(make_problem(name, options.rows), [ours, theirs], options)
            for name in options.sets
        }
    print(pd.DataFrame(table).T.to_string(float_format="%.3g"))


if __name__ == "__main__":
    main()
