"""Read pictures that are given as paths or as PIL pictures."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL.Image import Image
from torch.utils.data import Dataset

from .._data.pictures import read_image, to_mode
from .._typing import Array


def is_picture(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | Image)


def as_picture(item: Any) -> Image:
    """Return an upright colour picture."""
    if not is_picture(item):
        raise ValueError(f"X must hold PIL pictures or their paths, but holds {item!r}.")
    return to_mode(item, "RGB") if isinstance(item, Image) else read_image(item)


class Pictures(Dataset[Array]):
    """Pictures that are read on demand, each as bytes of shape (3, height, width)."""

    def __init__(self, items: Sequence[Any], size: tuple[int, int] | None) -> None:
        self.items = items
        # Width and height. None is the first picture's.
        self.size = size or as_picture(items[0]).size

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Array:
        return np.moveaxis(np.array(as_picture(self.items[index]).resize(self.size)), -1, 0)
