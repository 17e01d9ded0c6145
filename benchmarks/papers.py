"""The papers' four benchmarks, and the options and tables of the scripts that use them."""

import argparse
import os
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from common.report import write_csv
from common.runner import check_writable, plain_errors
from common.tasks import DIGITS, OFFICE_CALTECH, REUTERS, Task, load_task

from sdlk.datasets import list_image_folder

SETS = {"SURF": OFFICE_CALTECH, "digits": DIGITS, "Reuters": REUTERS, "Office-31": []}


@dataclass(frozen=True, eq=False)
class PaperCase:
    """A task with what the field benchmark reads of a `Case`."""

    set: str
    task: Task
    kind = "classes"
    condition = "found"
    group = "paper"

    @property
    def name(self) -> str:
        return self.task.name

    def load(self) -> Task:
        return self.task

    def revealed(self, task: Task) -> np.ndarray:
        return np.arange(0)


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


def read_paper_cases(options: argparse.Namespace) -> list[PaperCase]:
    chosen = argparse.Namespace(**vars(options) | {"sets": options.papers})
    return [PaperCase(name, task.with_unit_rows()) for name, task in load_sets(chosen)]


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
