"""Run jobs under whichever joblib backend the user has chosen."""

import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

T = TypeVar("T")


def run_jobs(
    jobs: Sequence[Callable[[], T]],
    n_jobs: int | None,
    title: str,
    verbose: int,
    *,
    shares_memory: bool = False,
) -> list[T]:
    # The bar follows the jobs as they start, because not every backend can yield results singly.
    started = tqdm(jobs, title, disable=not verbose)
    if effective_n_jobs(n_jobs) == 1:
        return [job() for job in started]
    # scikit-learn's own catch_warnings blocks overlap in threads, and can leave their filters set.
    with warnings.catch_warnings():
        run = Parallel(n_jobs, require="sharedmem" if shares_memory else None)
        return run(delayed(job)() for job in started)
