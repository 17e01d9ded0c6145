"""adapt against a new fit, corrected corn spectra, and how a correction's cost grows.

adapt is measured on the tasks of one field set that share its first source: the model is fitted
with the first target, and adapted to each later one.
"""

import argparse
import pickle
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
from field.command import find_cases, make_parser
from field.protocol import quiet
from timing import peak_bytes, seconds

from sdlk import BatchCorrector, SDLKClassifier
from sdlk.datasets import fetch_corn


def adapt(options: argparse.Namespace) -> pd.DataFrame:
    cases = find_cases(options)
    first, *later = (
        c.load() for c in cases if (c.set, c.source) == (cases[0].set, cases[0].source)
    )
    fit = partial(SDLKClassifier().fit, first.X_source, first.y_source)
    model, rows = pickle.loads(pickle.dumps(fit(X_target=first.X_target))), []
    for task in later:
        jobs = partial(model.adapt, task.X_target), partial(fit, X_target=task.X_target)
        adapted, fresh = (100 * job().score(task.X_target, task.y_target) for job in jobs)
        ours, theirs = (seconds(job, options.repeats) for job in jobs)
        rows.append({"adapted": adapted, "new fit": fresh, "time against a new fit": ours / theirs})
    return pd.DataFrame(rows)


def corn(options: argparse.Namespace) -> pd.DataFrame:
    """Give the distance from the source instrument's spectra, over that after plain centring."""
    rows = []
    for names in permutations(("m5", "mp5", "mp6"), 2):
        ours, theirs = (fetch_corn(name)[0] for name in names)
        rows.append({"instruments": " <- ".join(names)})
        for name, (a, b) in {"same": np.s_[:, :], "other": np.s_[::2, 1::2]}.items():
            source, target = ours[a], theirs[b]
            found = BatchCorrector().fit(source, X_target=target).transform(target)
            centred = target - target.mean(axis=0) + source.mean(axis=0)
            errors = [np.linalg.norm(each - ours[b]) for each in (found, centred)]
            rows[-1][f"{name} samples"] = errors[0] / errors[1]
    return pd.DataFrame(rows)


def growth(options: argparse.Namespace) -> pd.DataFrame:
    rows, rng = [], np.random.default_rng(0)
    for n_rows in options.rows:
        for n_batches in options.batches:
            batches, y = np.arange(n_rows) % n_batches, rng.integers(5, size=n_rows)
            X = rng.normal(size=(n_rows, 30)) + rng.normal(size=(5, 30))[y]
            X += rng.normal(size=(n_batches, 30))[batches]
            job = partial(BatchCorrector().fit_transform, X, sample_domain=batches)
            costs = {"time": seconds(job), "memory": peak_bytes(job)}
            rows.append({"rows": n_rows, "batches": n_batches} | costs)
    table = pd.DataFrame(rows).set_index(["rows", "batches"])
    return (table / table.iloc[0]).reset_index()


PARTS = {each.__name__: each for each in (adapt, corn, growth)}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--batches", type=int, nargs="+", default=[3, 30])
    parser.add_argument("--repeats", type=int, default=3)
    parser.set_defaults(sets=["keystrokes"])
    options = parser.parse_args()
    for name in options.parts:
        with quiet():
            print(f"\n{name}:\n{PARTS[name](options).round(2).to_string(index=False)}")


if __name__ == "__main__":
    main()
