"""The papers' benchmarks as further cases, so that the constants serve them too."""

import argparse
from dataclasses import dataclass

import numpy as np
from common.tasks import Task
from suite import load_sets


@dataclass(frozen=True, eq=False)
class PaperCase:
    """It has what the benchmark reads of a `Case`."""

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


def read_paper_cases(options: argparse.Namespace) -> list[PaperCase]:
    chosen = argparse.Namespace(**vars(options) | {"sets": options.papers})
    return [PaperCase(name, task.with_unit_rows()) for name, task in load_sets(chosen)]
