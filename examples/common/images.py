"""Image folders as torch data sets, and their features under a pretrained network."""

from collections.abc import Callable, Sequence
from pathlib import Path

import joblib
import numpy as np
import timm
import torch
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from tqdm.auto import tqdm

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
    """Compute the backbone's features of these files once, and keep them under ``cache``."""
    return joblib.Memory(cache, verbose=0).cache(_compute_features)(describe_files(paths), backbone)


@torch.inference_mode()
def _compute_features(files: list[tuple[str, int, int]], backbone: str) -> np.ndarray:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = timm.create_model(backbone, pretrained=True, num_classes=0).eval()
    network.to(device, memory_format=torch.channels_last)
    normalise = transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    batches = DataLoader(Pictures([Path(file[0]) for file in files]), batch_size=4)
    features = [network(normalise(batch).to(device)).cpu() for batch in tqdm(batches, backbone)]
    return torch.cat(features).numpy()
