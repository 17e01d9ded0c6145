"""Run jobs under the user's joblib backend, and keep OpenMP from hanging after a fork."""

import contextvars
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from joblib import effective_n_jobs
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

T = TypeVar("T")


_thread = threading.local()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_thread, "has_forked", True))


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


def call_fork_safely(function: Callable[..., T], *arguments: Any) -> T:
    """Return ``function(*arguments)``, from a new thread if this one came through a fork.

    GNU OpenMP keeps a pool for each thread. A child inherits the pool of the thread that forked,
    but none of its workers, and would wait for them for ever. A new thread starts a pool of its
    own.
    """
    if not getattr(_thread, "has_forked", False):
        return function(*arguments)
    config = get_config()
    context = contextvars.copy_context()

    def call() -> T:
        with config_context(**config):
            return context.run(function, *arguments)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()
