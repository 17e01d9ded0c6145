"""Our block Davidson solver against SciPy's, on the eigenproblem of TCA with an RBF kernel.

All get the Gram matrix for free, and the same problem: the 30 leading eigenvectors of SKHKS, where
S is the inverse root of uu' + ridge I. Error is that of the eigenvalues, against the best found.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from harness import seconds
from scipy.sparse.linalg import LinearOperator, eigsh, lobpcg
from speed import load

from sdlk._blocks.sample import read_domains
from sdlk._eigen.exact import solve_exact
from sdlk._eigen.terms import Terms
from sdlk._kernels.fixed import fit_kernel
from sdlk._kernels.protocol import KernelRows

COMPONENTS, RIDGE = 30, 0.1


def compare(n_rows: int) -> pd.DataFrame:
    X, half = load(n_rows)[0], n_rows // 2
    sample = read_domains(X[:half], None, X[half:], None, None).sample(n_rows, None)
    rows = KernelRows(fit_kernel("kernel", "rbf", {"gamma": 1 / X.shape[1]}, sample.X), sample.X)
    gram = rows.gram()
    vars(rows)["gram"] = lambda: gram
    u = gram @ sample.mean_difference()
    shrink = (1 - np.sqrt(RIDGE / (RIDGE + u @ u))) / (u @ u)

    def times(vectors: np.ndarray) -> np.ndarray:
        image = (vectors - np.multiply.outer(u, shrink * u @ vectors)).T @ gram
        back = ((image.T - image.T.mean(axis=0)).T @ gram).T
        return (back - np.multiply.outer(u, shrink * u @ back)) / RIDGE

    operator = LinearOperator(gram.shape, times, matmat=times, dtype=float)
    start = np.random.default_rng(0).normal(size=(n_rows, COMPONENTS + 8))
    solvers = {
        "ours": lambda: (
            solve_exact(rows, sample, np.empty((half, 0)), Terms(RIDGE), COMPONENTS).values
        ),
        "eigsh": lambda: eigsh(operator, COMPONENTS, tol=1e-6)[0],
        "lobpcg": lambda: lobpcg(operator, start, tol=1e-4, maxiter=100)[0],
    }
    values = {name: np.sort(solve())[-COMPONENTS:] for name, solve in solvers.items()}
    best = np.max(list(values.values()), axis=0)
    table = pd.DataFrame(
        {
            "rows": n_rows,
            "solver": name,
            "seconds": seconds(solve, 3),
            "error": np.max(1 - values[name] / best),
        }
        for name, solve in solvers.items()
    )
    return table.assign(**{"time against ours": table.seconds / table.seconds[0]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 4000])
    # The error column tells how far lobpcg got.
    warnings.filterwarnings("ignore", "Exited")
    print(
        pd.concat(map(compare, parser.parse_args().rows)).to_string(
            index=False, float_format="%.2g"
        )
    )


if __name__ == "__main__":
    main()
