"""Fit on a folder of Parquet files, and write the predictions, on a Dask cluster.

The script writes its own table first: readings from an old and a new plant, with words,
missing values and an ID. With no arguments it starts two workers on this machine. For several
machines, install sdlk on each, choose an --output that all can reach, and run

    dask scheduler                   on one
    dask worker tcp://HOST:8786      on each, where HOST is the scheduler's name
    python dask_cluster.py --scheduler tcp://HOST:8786
"""

import argparse
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client

from sdlk import SDLKClassifier

SENSORS = [f"sensor_{number}" for number in range(8)]
COLUMNS = ["id", "shift", *SENSORS]
STATES = np.array(["sound", "worn", "cracked"])
CENTRES = np.random.default_rng(0).normal(size=(len(STATES), len(SENSORS)))
PARTS = 10


def make_part(part: int, n_rows: int, drift: float) -> pd.DataFrame:
    rng = np.random.default_rng([part, bool(drift)])
    states = rng.integers(len(STATES), size=n_rows)
    readings = CENTRES[states] + rng.normal(drift * CENTRES[0], size=(n_rows, len(SENSORS)))
    table = pd.DataFrame(readings, columns=SENSORS).mask(rng.random(readings.shape) < 0.02)
    ids = (part + PARTS * bool(drift)) * n_rows + np.arange(n_rows)
    return table.assign(id=ids, shift=rng.choice(["day", "night"], n_rows), state=STATES[states])


def write_tables(folder: Path, n_rows: int) -> None:
    for plant, drift in (("old", 0.0), ("new", 2.0)):
        table = dd.from_map(make_part, range(PARTS), n_rows=n_rows // PARTS, drift=drift)
        table.to_parquet(folder / plant, write_index=False)


def predict_part(part: pd.DataFrame, model: SDLKClassifier) -> pd.DataFrame:
    return part[["id"]].assign(predicted=model.predict(part))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scheduler", help="a running scheduler's address")
    parser.add_argument("--rows", type=int, default=200_000, help="in each plant")
    parser.add_argument("--output", type=Path, default=Path("results", "dask_cluster"))
    options = parser.parse_args()
    folder = options.output.resolve()
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}

    with Client(options.scheduler) if options.scheduler else Client(**local) as client:
        write_tables(folder, options.rows)
        old, new = dd.read_parquet(folder / "old"), dd.read_parquet(folder / "new")

        # The fit loads a sample of each plant. It sets the ID aside by itself.
        model = SDLKClassifier().fit(old[COLUMNS], old["state"], X_target=new[COLUMNS])

        # Predictions are lazy. Only these five are brought here.
        print("The first rows are", model.predict(new[COLUMNS])[:5].compute().tolist())

        # Dask may cut the same files otherwise for another query, so each prediction is put
        # beside its ID in the task that computes it.
        meta = {"id": int, "predicted": str}
        predictions = new[COLUMNS].map_partitions(predict_part, client.scatter(model), meta=meta)
        predictions.to_parquet(folder / "predictions", write_index=False)

        # The new plant's states serve only to score.
        scored = dd.read_parquet(folder / "predictions").merge(new[["id", "state"]], on="id")
        accuracy = (scored["predicted"] == scored["state"]).mean().compute()
        print(f"Wrote {len(scored):,} predictions to {folder}. Accuracy: {accuracy:.1%}")


if __name__ == "__main__":
    main()
