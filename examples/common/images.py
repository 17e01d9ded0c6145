"""Image folders as torch data sets, and their features under a pretrained network."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from torch.utils.data import Dataset
from torchvision import transforms

from sdlk import Embedder
from sdlk.datasets import read_image

RESNET_50 = "resnet50.a1_in1k"
_RESIZE = transforms.Resize((256, 256))
CENTRE = transforms.Compose([_RESIZE, transforms.CenterCrop(224), transforms.ToTensor()])
RANDOM = transforms.Compose(
    [_RESIZE, transforms.RandomCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
)


class Pictures(Dataset):
    """Pictures that are read on demand, with pixels from 0 to 1."""

    def __init__(self, paths: Sequence[Path], transform: Callable = CENTRE) -> None:
        self.paths, self.transform = paths, transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return self.transform(read_image(self.paths[index]))


def describe_files(paths: Sequence[Path]) -> list[tuple[str, int, int]]:
    """Give what changes when a file does, without reading it."""
    return [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def frozen_features(paths: Sequence[Path], backbone: str, cache: Path) -> np.ndarray:
    """Embed these files once, and keep the rows under ``cache``. timm's short names serve too."""
    if "/" not in backbone and timm.is_model(backbone):
        backbone = timm.get_pretrained_cfg(backbone).hf_hub_id
    return Embedder(backbone, batch_size=4, memory=cache).fit_transform(paths)
