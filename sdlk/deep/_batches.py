"""The batch of each training step, and its augmentation. They depend on the seed and step alone."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset

from .._typing import Array
from ._inputs import TrainingData
from ._randomness import seed_generators

# One labelled sample in this many is a labelled target sample, where there are any.
_KNOWN_SHARE = 4

_MAX_LOG_SCALE = 0.25
_MAX_LOG_ASPECT = 0.1
_MAX_RADIANS = 0.25
# The frame runs from -1 to 1.
_MAX_SHIFT = 0.12


class StepBatches(Dataset[tuple[Tensor, ...]]):
    """Item i is step i's inputs, labelled ones first, and their class codes.

    With a teacher, its probabilities for the step's target rows follow.
    """

    def __init__(self, data: TrainingData, *, size: int, pretrain_steps: int, seed: int) -> None:
        self.data = data
        self.size = size
        self.pretrain_steps = pretrain_steps
        self.seed = seed
        self.parts = [part for part in (data.source, data.target, data.known) if part is not None]

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        data = self.data
        if any(part.is_lazy for part in self.parts):
            seed_generators(self.seed, step, 1)
        n_known = 0 if data.known is None else max(self.size // _KNOWN_SHARE, 1)
        rows = self._draw(len(data.source), self.size - n_known, step, domain=0)
        inputs = [data.source.take(rows)]
        codes = data.codes[rows]
        if data.known is not None:
            rows = self._draw(len(data.known), n_known, step, domain=2)
            inputs = [*inputs, data.known.take(rows)]
            codes = np.r_[codes, data.known_codes[rows]]
        taught = []
        if data.target is not None and step >= self.pretrain_steps:
            rows = self._draw(len(data.target), self.size, step - self.pretrain_steps, domain=1)
            inputs.append(data.target.take(rows))
            taught = [] if data.taught is None else [torch.from_numpy(data.taught[rows])]
        return torch.cat(inputs), torch.from_numpy(codes.astype(np.int64)), *taught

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


def random_affine(images: Tensor) -> Tensor:
    """Scale, stretch, turn and shift each image. No mirroring, which would change a digit."""
    draws = torch.rand(5, len(images), device=images.device, dtype=images.dtype)
    scale, aspect, turn, right, down = draws * 2 - 1
    wide = torch.exp(_MAX_LOG_SCALE * scale + _MAX_LOG_ASPECT * aspect)
    tall = torch.exp(_MAX_LOG_SCALE * scale - _MAX_LOG_ASPECT * aspect)
    cos = torch.cos(_MAX_RADIANS * turn)
    sin = torch.sin(_MAX_RADIANS * turn)
    entries = wide * cos, -wide * sin, _MAX_SHIFT * right, tall * sin, tall * cos, _MAX_SHIFT * down
    maps = torch.stack(entries, dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
