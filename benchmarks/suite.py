"""The four data sets that accuracy is measured on."""

import argparse
import os
from itertools import permutations
from pathlib import Path

import harness  # noqa: F401
import pandas as pd

# isort: split
from common.report import write_csv
from common.runner import check_writable, plain_errors
from common.tasks import DIGITS, OFFICE_CALTECH, REUTERS, Task, load_task

from sdlk.datasets import list_image_folder

SETS = {"SURF": OFFICE_CALTECH, "digits": DIGITS, "Reuters": REUTERS, "Office-31": []}


def make_parser(description: str, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    add_office_option(parser)
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--output", type=Path, default=Path("results", name))
    return parser


def add_office_option(parser: argparse.ArgumentParser) -> None:
    office = Path(os.environ.get("SDLK_DATA", "."), "office31")
    parser.add_argument("--office31", type=Path, default=office, help="default: %(default)s")


def load_sets(options: argparse.Namespace) -> list[tuple[str, Task]]:
    check_writable(options.output)
    with plain_errors():
        return [
            (name, task)
            for name in options.sets
            for task in (map(load_task, SETS[name]) if SETS[name] else _office_31(options))
        ]


def summarise(sets: list[str], results: list[list[dict]], path: Path) -> pd.DataFrame:
    """Write all scores, and give each method's mean over each set's tasks."""
    parts = (
        pd.DataFrame(scores).assign(set=name) for name, scores in zip(sets, results, strict=True)
    )
    scores = pd.concat(parts)
    write_csv(scores, path)
    return scores.pivot_table("accuracy", ["block", "method"], "set", sort=False)


def _office_31(options: argparse.Namespace) -> list[Task]:
    from common.images import RESNET_50, frozen_features

    domains = {}
    for name in ("amazon", "dslr", "webcam"):
        paths, y = list_image_folder(options.office31 / name)
        domains[name] = frozen_features(paths, RESNET_50, options.output.parent / "features"), y
    return [Task(f"{a}-{b}", *domains[a], *domains[b]) for a, b in permutations(domains, 2)]
