"""The command line, and the running of jobs so that an interrupted run can go on."""

import argparse
import inspect
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import joblib
from tqdm.auto import tqdm

import sdlk


def make_parser(
    description: str, tasks: Sequence[str] | None, *, repeats: int = 10, n_jobs: int = -1
) -> argparse.ArgumentParser:
    """Build the options that all scripts take. ``tasks`` is None where the data decides them."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    output = Path("results", Path(sys.argv[0]).stem)
    default = "default: %(default)s"
    parser.add_argument("--repeats", type=positive, default=repeats, help=default)
    parser.add_argument(
        "--tasks", nargs="+", choices=tasks, default=tasks, metavar="TASK", help=default
    )
    parser.add_argument("--n-jobs", type=int, default=n_jobs, help=f"-1 is all cores; {default}")
    parser.add_argument("--output", type=Path, default=output, metavar="DIR", help=default)
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show a fault in the data as its message, without a traceback."""
    try:
        yield
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


def check_writable(folder: Path) -> None:
    """Fail before the work, and not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        sys.exit(f"error: cannot write to {folder} ({error.strerror}). Choose another --output.")


def run_jobs(
    function: Callable, jobs: Sequence[tuple], options: argparse.Namespace, version: Any = None
) -> list[Any]:
    """Give ``function(*job)`` for each job. Results are kept under a hash of all their inputs.

    ``version`` stands for the code that the function calls. By default that is all of sdlk.
    """
    check_writable(options.output)
    run = joblib.Memory(options.output / "finished", verbose=0).cache(_run, ignore=["call"])
    # The hash of an sdlk estimator changes with sdlk's code.
    code = version or sdlk.TCA(), inspect.getsource(function)
    calls = [(joblib.hash((code, job)), partial(function, *job)) for job in jobs]
    waiting = {key: call for key, call in calls if not run.check_call_in_cache(key, call)}
    finished = joblib.Parallel(options.n_jobs, return_as="generator_unordered")(
        joblib.delayed(run.call_and_shelve)(*each) for each in waiting.items()
    )
    done = len(jobs) - len(waiting)
    for _ in tqdm(finished, function.__name__, total=len(jobs), initial=done, unit="job"):
        pass
    # joblib redoes a result that was cut off, and would log its traceback.
    logging.disable(logging.WARNING)
    try:
        return [run(*each) for each in calls]
    finally:
        logging.disable(logging.NOTSET)


def _run(key: str, call: Callable[[], Any]) -> Any:
    return call()
