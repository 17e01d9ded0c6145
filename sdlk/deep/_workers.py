"""Read a data set ahead in other processes, none of which shares an open file."""

import multiprocessing
import os
import pickle
from collections.abc import Iterable
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset


class PrivateCopies(Dataset[Any]):
    """A data set that each process, this one too, reads through a copy of its own.

    A file that one opens on first use is then never inherited, with its position, by a worker.
    """

    def __init__(self, data: Any, name: str) -> None:
        import cloudpickle

        try:
            self.stored = cloudpickle.dumps(data)
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(
                f"With n_workers, {name} is copied to each worker, and it cannot be pickled: "
                f"{error}. Let it open its files on first use and pass it unused, or set "
                "n_workers=0."
            ) from error
        self.length = len(data)
        self.copies = dict[int, Any]()

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        if os.getpid() not in self.copies:
            self.copies[os.getpid()] = pickle.loads(self.stored)
        return self.copies[os.getpid()][index]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"copies": {}}


def usable_workers(n_workers: int) -> int:
    # The workers of a parallel search cannot start their own.
    return n_workers if multiprocessing.parent_process() is None else 0


def load(batches: Dataset[Any], keys: Iterable[Any], device: torch.device, n_workers: int) -> Any:
    """Iterate over ready-made batches."""
    return DataLoader(
        batches,
        batch_size=None,
        sampler=keys,
        num_workers=n_workers,
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),
    )
