"""adapt against a new fit, corrected corn spectra, ComBat, and how a correction's cost grows.

adapt is measured on the tasks of one field set that share its first source: the model is fitted
with the first target, and adapted to each later one.
"""

import argparse
import pickle
from functools import partial
from itertools import permutations, product

import numpy as np
import pandas as pd
from field.command import find_cases, make_parser
from field.corrections import combat
from field.protocol import quiet
from scipy import sparse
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


def sparse_growth(options: argparse.Namespace) -> pd.DataFrame:
    """Correct counts of 2,000 genes, a twentieth of which are not zero."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(0.5, 0.12, size=(5, 2000)) * np.exp(rng.normal(0, 0.5, (2, 1, 2000)))
    rows = []
    for n_rows in options.rows:
        blocks = [rng.poisson(each, (n_rows // 10, 2000)) for each in rates.reshape(10, -1)]
        X = sparse.vstack([sparse.csr_array(block, dtype=np.float32) for block in blocks])
        del blocks
        batches = np.repeat(["a", "b"], X.shape[0] // 2)
        types = np.tile(np.repeat(list("vwxyz"), n_rows // 10), 2)
        for name, covariates in ("none", None), ("types", types):
            job = partial(
                BatchCorrector().fit_transform, X, sample_domain=batches, covariates=covariates
            )
            costs = {"time": seconds(job), "memory": peak_bytes(job)}
            rows.append({"covariates": name, "rows": n_rows} | costs)
    table = pd.DataFrame(rows).set_index(["covariates", "rows"])
    return (table / table.groupby("covariates").transform("first")).reset_index()


def linear_effect(options: argparse.Namespace) -> pd.DataFrame:
    """Give the error on generated batch effects over ComBat's, with age and disease known.

    A gain acts on whole values, as an instrument's does, or on the noise alone, as ComBat assumes.
    """
    rows = []
    for gain, n_rows, seed in product(("none", "values", "noise"), (20, 200), range(5)):
        rng = np.random.default_rng(seed)
        number = np.repeat([0, 1, 2], n_rows)
        age = rng.normal(40 + 8 * number, 10)
        is_ill = rng.random(len(age)) < 0.3 + 0.2 * number
        signal = np.c_[age / 10 - 5, is_ill] @ rng.normal(0, 0.5, (2, 300))
        noise = rng.normal(size=signal.shape)
        offsets = rng.normal(size=(3, 300))
        gains = np.exp(rng.normal(0, 0.3 * (gain != "none"), (3, 300)))
        offsets[0], gains[0] = 0, 1
        X = offsets[number] + gains[number] * noise
        X += signal * (gains[number] if gain == "values" else 1)
        batches = np.array(["a", "b", "c"])[number]
        known = pd.DataFrame({"age": age, "ill": 1.0 * is_ill})
        ours = BatchCorrector("a").fit_transform(X, sample_domain=batches, covariates=known)
        theirs = combat(X, batches, "a", known)
        errors = [np.linalg.norm(each - signal - noise) for each in (ours, theirs)]
        rows.append({"gain on": gain, "rows a batch": n_rows, "ratio": errors[0] / errors[1]})
    return pd.DataFrame(rows).groupby(["gain on", "rows a batch"]).mean().reset_index()


PARTS = {each.__name__: each for each in (adapt, corn, growth, sparse_growth, linear_effect)}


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
