"""The batch of each training step. It depends on the seed and the step alone."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from .._typing import Array
from ._inputs import TrainingData
from ._randomness import seed_generators

# One labelled sample in this many is a labelled target sample, where there are any.
_KNOWN_SHARE = 4


class StepBatches(Dataset[tuple[Tensor, Tensor]]):
    """Item i is step i's inputs, labelled ones first, and their class codes."""

    def __init__(self, data: TrainingData, *, size: int, pretrain_steps: int, seed: int) -> None:
        self.data, self.size, self.pretrain_steps, self.seed = data, size, pretrain_steps, seed
        self.parts = [part for part in (data.source, data.target, data.known) if part is not None]

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        data = self.data
        if any(part.is_lazy for part in self.parts):
            seed_generators(self.seed, step, 1)
        n_known = 0 if data.known is None else max(self.size // _KNOWN_SHARE, 1)
        rows = self._draw(len(data.source), self.size - n_known, step, domain=0)
        inputs, codes = [data.source.take(rows)], data.codes[rows]
        if data.known is not None:
            rows = self._draw(len(data.known), n_known, step, domain=2)
            inputs, codes = [*inputs, data.known.take(rows)], np.r_[codes, data.known_codes[rows]]
        if data.target is not None and step >= self.pretrain_steps:
            rows = self._draw(len(data.target), self.size, step - self.pretrain_steps, domain=1)
            inputs.append(data.target.take(rows))
        return torch.cat(inputs), torch.from_numpy(codes.astype(np.int64))

    def _draw(self, count: int, size: int, step: int, domain: int) -> Array:
        epochs, places = np.divmod(step * size + np.arange(size), count)
        return np.concatenate(
            [
                _shuffle(count, self.seed, domain, int(epoch))[places[epochs == epoch]]
                for epoch in np.unique(epochs)
            ]
        )


@lru_cache(maxsize=8)
def _shuffle(count: int, *key: int) -> Array:
    return np.random.default_rng(key).permutation(count)
