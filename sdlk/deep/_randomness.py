"""Seed the global generators, which layers and data sets draw from, and put them back."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

# Layers draw from the process's one generator, so fits in threads take turns.
_TURN = threading.RLock()


@contextmanager
def borrowed_generators(device: torch.device) -> Iterator[None]:
    with _TURN, torch.random.fork_rng([device] if device.type == "cuda" else []):
        python_state = random.getstate()
        numpy_state = np.random.get_state()
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def seed_generators(*key: int, device: torch.device | None = None) -> None:
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    # torch.manual_seed would reseed every GPU, and only one is borrowed.
    torch.default_generator.manual_seed(seed)
    if device is not None and device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
