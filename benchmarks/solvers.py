"""Our block Davidson solver against SciPy's, on TCA's eigenproblem: alone, and within a whole fit.

All find the 30 leading eigenvectors of SKHKS, where S is the inverse root of uu' + ridge I. Alone,
they get an RBF kernel's Gram matrix for free, and the error is that of the eigenvalues, against the
best found. A fit also pays for SciPy's pool of threads, which competes with NumPy's.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.sparse.linalg import LinearOperator, eigsh, lobpcg
from speed import load, make_job
from timing import seconds

from sdlk._data.arguments import read_domains
from sdlk._data.sample import Sample
from sdlk._kernel.kernels import KernelRows, fit_kernel, mirror_panels
from sdlk._subspace.eigenproblem import Components, Terms
from sdlk._subspace.exact import solve_exact

COMPONENTS, RIDGE = 30, 0.1
# Long enough for the last solver's threads to stop spinning.
PAUSE = 0.3


def by_eigsh(operator: LinearOperator, count: int) -> tuple[np.ndarray, np.ndarray]:
    return eigsh(operator, count, tol=1e-6)


def by_lobpcg(operator: LinearOperator, count: int) -> tuple[np.ndarray, np.ndarray]:
    start = np.random.default_rng(0).normal(size=(operator.shape[0], count + 8))
    return lobpcg(operator, start, tol=1e-4, maxiter=100)


def solve_by_scipy(
    method: Callable, rows: KernelRows, sample: Sample, _: object, terms: Terms, count: int
) -> Components:
    """Stand in for `solve_exact`, on a problem with no term for labels and no penalty."""
    gram, ridge = rows.gram(), terms.ridge
    u = np.sqrt(terms.mean_weight) * (gram @ sample.mean_difference(terms.class_weights))
    share = 1 / (ridge + u @ u + np.sqrt(ridge * (ridge + u @ u)))

    def shrink(vectors: np.ndarray) -> np.ndarray:
        return vectors - np.multiply.outer(u, share * u @ vectors)

    def times(vectors: np.ndarray) -> np.ndarray:
        image = (shrink(vectors).T @ gram).T
        return shrink(((image - image.mean(axis=0)).T @ gram).T) / ridge

    values, vectors = method(LinearOperator(gram.shape, times, matmat=times, dtype=float), count)
    leading = np.argsort(-values)[:count]
    weights = shrink(vectors[:, leading])
    weights /= np.linalg.norm(weights, axis=0)
    return Components.of_all_rows(values[leading], weights, gram @ weights)


SOLVERS = {
    "ours": solve_exact,
    "eigsh": partial(solve_by_scipy, by_eigsh),
    "lobpcg": partial(solve_by_scipy, by_lobpcg),
}


def pose_problem(n_rows: int) -> tuple:
    X, half = load(n_rows)[0], n_rows // 2
    sample = read_domains(X[:half], None, X[half:]).sample(n_rows, None)
    rows = KernelRows(fit_kernel("kernel", "rbf", {"gamma": 1 / X.shape[1]}, sample.X), sample.X)
    panels = list(rows.upper_panels())
    gram = mirror_panels(panels, n_rows)
    vars(rows).update(gram=lambda: gram, upper_panels=lambda: panels)
    return rows, sample, np.empty((half, 0)), Terms(RIDGE), COMPONENTS


def time_against_ours(job: Callable[[Callable], object], repeats: int) -> np.ndarray:
    """Let the solvers take turns, and give the median ratio of their times."""

    def rested(solve: Callable) -> float:
        time.sleep(PAUSE)
        return seconds(partial(job, solve))

    times = np.array([[rested(solve) for solve in SOLVERS.values()] for _ in range(repeats)])
    return np.median(times / times[:, :1], axis=0)


def fit_with(fit: Callable[[], object], solve: Callable) -> None:
    with patch("sdlk._subspace.transformer.solve_exact", solve):
        fit()


def compare(n_rows: int, repeats: int) -> pd.DataFrame:
    problem = pose_problem(n_rows)
    values = np.array([solve(*problem).values for solve in SOLVERS.values()])
    table = pd.DataFrame({"rows": n_rows, "solver": list(SOLVERS)})
    table["error"] = np.max(1 - values / values.max(axis=0), axis=1)
    table["time alone"] = time_against_ours(lambda solve: solve(*problem), repeats)
    for method in ("TCA", "SDLKTCA"):
        job = partial(fit_with, make_job(method, n_rows))
        table[f"{method}'s time"] = time_against_ours(job, repeats)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 1000, 4000])
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    # The error column tells how far lobpcg got.
    warnings.filterwarnings("ignore", "Exited")
    table = pd.concat(compare(n_rows, options.repeats) for n_rows in options.rows)
    print(table.to_string(index=False, float_format="%.2g"))


if __name__ == "__main__":
    main()
