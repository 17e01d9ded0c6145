"""The batch of each training step. It depends on the seed and the step alone."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from .._typing import Array
from ._inputs import Samples
from ._randomness import seed_generators


class StepBatches(Dataset[tuple[Tensor, Tensor]]):
    """Item i is step i's inputs, source first, and the source's class codes."""

    def __init__(
        self,
        source: Samples,
        codes: Array,
        target: Samples | None,
        *,
        size: int,
        pretrain_steps: int,
        seed: int,
    ) -> None:
        self.source, self.codes, self.target = source, codes, target
        self.size, self.pretrain_steps, self.seed = size, pretrain_steps, seed

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        if self.source.is_lazy or (self.target is not None and self.target.is_lazy):
            seed_generators(self.seed, step, 1)
        rows = self._draw(len(self.source), step, domain=0)
        inputs = self.source.take(rows)
        if self.target is not None and step >= self.pretrain_steps:
            target_rows = self._draw(len(self.target), step - self.pretrain_steps, domain=1)
            inputs = torch.cat([inputs, self.target.take(target_rows)])
        return inputs, torch.from_numpy(self.codes[rows].astype(np.int64))

    def _draw(self, count: int, step: int, domain: int) -> Array:
        epochs, places = np.divmod(step * self.size + np.arange(self.size), count)
        return np.concatenate(
            [
                _shuffle(count, self.seed, domain, int(epoch))[places[epochs == epoch]]
                for epoch in np.unique(epochs)
            ]
        )


@lru_cache(maxsize=4)
def _shuffle(count: int, *key: int) -> Array:
    return np.random.default_rng(key).permutation(count)
