"""Generated stand-ins for data that may not be shipped."""

import hashlib

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.io import savemat

from sdlk.datasets import _files


def write_picture(path, mode="RGB", seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(40, 50, 3), dtype=np.uint8)
    Image.fromarray(pixels).convert(mode).save(path)
    return path


def write_faces(folder, n_people, pattern="{sex}-{person}-{number}.bmp", mode="RGB"):
    """Write smooth patterns, one for each person, under 26 conditions, named as AR Face's."""
    rng = np.random.default_rng(0)
    people, conditions = rng.uniform(0, 180, (n_people, 11, 8)), rng.uniform(0, 60, (26, 11, 8))
    for index, face in enumerate(people):
        sex, person = "MW"[index % 2], f"{index // 2 + 1:03}"
        for number, condition in enumerate(conditions, 1):
            pixels = (face + condition + rng.uniform(0, 15, face.shape)).astype(np.uint8)
            name = pattern.format(sex=sex, lower=sex.lower(), person=person, number=f"{number:02}")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).resize((120, 165)).convert(mode).save(folder / name)


def generated_faces(seed=0):
    """Give 100 people in each domain, as 60 x 43 grey values. The target is lit from one side."""
    rng = np.random.default_rng(seed)

    def smooth(count, width, size):
        fields = ndimage.gaussian_filter(rng.normal(size=(count, 60, 43)), (0, width, width))
        return size * fields / fields.std()

    people = 120 + smooth(1, 6, 35) + smooth(100, 3, 16) + smooth(100, 1, 6)
    source, target = (people + smooth(100, 4, 17) + smooth(100, 1, 8) for _ in range(2))
    target = target * np.linspace(0.7, 1.35, 43) + 10
    source, target = (np.clip(X, 0, 255).round().reshape(100, -1) for X in (source, target))
    return source, np.arange(100), target, np.arange(100)


def write_svhn(root, monkeypatch):
    """Write both splits under ``root``, and make the loader accept them from there."""
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3, 40), dtype=np.uint8)
    (root / "svhn").mkdir()
    for name in ("svhn/train_32x32.mat", "svhn/test_32x32.mat"):
        savemat(root / name, {"X": pixels, "y": (np.arange(40, dtype=np.uint8) % 10 + 1)[:, None]})
        digest = hashlib.md5((root / name).read_bytes()).hexdigest()
        monkeypatch.setitem(_files.CHECKSUMS, name, f"md5:{digest}")
    monkeypatch.setenv("SDLK_DATA", str(root))
    return pixels
