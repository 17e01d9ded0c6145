"""Random changes to a batch of images that leave their classes as they are."""

import torch
from torch import Tensor
from torch.nn import functional

_MAX_LOG_SCALE = 0.25
_MAX_LOG_ASPECT = 0.1
_MAX_RADIANS = 0.25
# The frame runs from -1 to 1.
_MAX_SHIFT = 0.12


def random_affine(images: Tensor) -> Tensor:
    """Scale, stretch, turn and shift each image. No mirroring, which would change a digit."""
    draws = torch.rand(5, len(images), device=images.device, dtype=images.dtype)
    scale, aspect, turn, right, down = draws * 2 - 1
    wide = torch.exp(_MAX_LOG_SCALE * scale + _MAX_LOG_ASPECT * aspect)
    tall = torch.exp(_MAX_LOG_SCALE * scale - _MAX_LOG_ASPECT * aspect)
    cos, sin = torch.cos(_MAX_RADIANS * turn), torch.sin(_MAX_RADIANS * turn)
    entries = wide * cos, -wide * sin, _MAX_SHIFT * right, tall * sin, tall * cos, _MAX_SHIFT * down
    maps = torch.stack(entries, dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
