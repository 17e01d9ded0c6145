"""Each default projection's stored size and time for one row, and the cost of a first fit.

The rows are MNIST's, half of them the source. Times are against a logistic regression's.
serving.py measures the predictors.
"""

import argparse
import pickle
import subprocess
import sys
from functools import partial

import pandas as pd
from common.logistic import ScaledLogisticRegression
from speed import load
from timing import seconds

import sdlk

MODELS = {"TCA": sdlk.TCA(), "SDLKTCA": sdlk.SDLKTCA()}
DIGITS = "from sklearn.datasets import load_digits; X, y = load_digits(return_X_y=True); "
FIT = "fit(X[:500] / 16, y[:500]"
FIRST_FITS = {
    "logistic regression": f"from sklearn import linear_model as m; m.LogisticRegression().{FIT})",
    "SDLKTCA": f"import sdlk; sdlk.SDLKTCA().{FIT}, X_target=X[500:1000] / 16)",
    "SDLKClassifier": f"import sdlk; sdlk.SDLKClassifier().{FIT}, X_target=X[500:1000] / 16)",
}


def measure(n_rows: int) -> pd.DataFrame:
    (X, y), half, rows = load(n_rows), n_rows // 2, []
    baseline = seconds(partial(ScaledLogisticRegression().fit(X[:500], y[:500]).predict, X[:1]), 50)
    for name, model in MODELS.items():
        model.fit(X[:half], y[:half], X_target=X[half:])
        one_row = partial(model.transform, X[:1] + 0.01)
        size = len(pickle.dumps(model)) / 1e6
        rows.append(
            {"rows": n_rows, "model": name, "MB": size, "one row": seconds(one_row, 50) / baseline}
        )
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 20_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(pd.concat(map(measure, options.rows)).round(1).to_string(index=False))
    times = {
        name: seconds(
            partial(subprocess.run, [sys.executable, "-c", DIGITS + code], check=True),
            options.repeats,
        )
        for name, code in FIRST_FITS.items()
    }
    for name, time in times.items():
        print(f"A fresh process that fits {name}: {time / times['logistic regression']:.2f}")


if __name__ == "__main__":
    main()
