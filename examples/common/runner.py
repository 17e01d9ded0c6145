"""The command line, and the running of jobs so that an interrupted run can go on."""

import argparse
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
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


def run_jobs(function: Callable, jobs: Sequence[tuple], options: argparse.Namespace) -> list[Any]:
    """Give ``function(*job)`` for each job. Results are kept under a hash of all their inputs."""
    folder = options.output / "finished"
    folder.mkdir(parents=True, exist_ok=True)
    code = sdlk.__version__, inspect.getsource(function)
    paths = [folder / f"{joblib.hash((code, job))}.pkl" for job in jobs]
    waiting = {path: job for path, job in zip(paths, jobs, strict=True) if not path.exists()}
    finished = joblib.Parallel(options.n_jobs, return_as="generator_unordered")(
        joblib.delayed(_run_and_store)(function, job, path) for path, job in waiting.items()
    )
    for _ in tqdm(finished, total=len(jobs), initial=len(jobs) - len(waiting), unit="job"):
        pass
    return [joblib.load(path) for path in paths]


def _run_and_store(function: Callable, job: tuple, path: Path) -> None:
    joblib.dump(function(*job), path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)
