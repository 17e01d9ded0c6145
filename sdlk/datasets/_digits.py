"""Benchmarks of handwritten and photographed digits."""

import gzip

import numpy as np
from scipy.io import loadmat

from .._typing import Array
from .._utils.parameters import check_choice
from ._files import Folder, locate

_SPLITS = ("train", "test")


def fetch_mnist_usps(domain: str, *, data_home: Folder | None = None) -> tuple[Array, Array]:
    """Load the subset of MNIST (2,000 rows) or USPS (1,800) by Long et al. (2013).

    Parameters
    ----------
    domain : {"mnist", "usps"}
        The domain.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray of shape (n_samples, 256)
        The pixels of 16 x 16 images.
    y : ndarray of shape (n_samples,)
        The digits.
    """
    check_choice("domain", domain, ("mnist", "usps"))
    contents = loadmat(locate("mnist_usps_2000", "MNIST_vs_USPS.mat", data_home))
    side = "src" if domain == "mnist" else "tar"
    X = np.ascontiguousarray(contents[f"X_{side}"].T, dtype=np.float64)
    return X, contents[f"Y_{side}"].ravel().astype(int) - 1


def fetch_mnist(split: str = "train", *, data_home: Folder | None = None) -> tuple[Array, Array]:
    """Load MNIST (LeCun, Cortes and Burges).

    Parameters
    ----------
    split : {"train", "test"}, default="train"
        60,000 or 10,000 images.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray of float32, of shape (n_samples, 1, 28, 28)
        Pixels from 0 to 1.
    y : ndarray of shape (n_samples,)
        The digits.
    """
    check_choice("split", split, _SPLITS)

    def read(kind: str, header_bytes: int) -> Array:
        name = f"{'train' if split == 'train' else 't10k'}-{kind}-ubyte.gz"
        contents = gzip.decompress(locate("mnist", name, data_home).read_bytes())
        return np.frombuffer(contents, np.uint8, offset=header_bytes)

    pixels = read("images-idx3", 16).reshape(-1, 1, 28, 28)
    return pixels / np.float32(255), read("labels-idx1", 8).astype(int)


def fetch_usps(split: str = "train", *, data_home: Folder | None = None) -> tuple[Array, Array]:
    """Load USPS (Hull, 1994). Needs h5py, from the ``data`` extra.

    Parameters
    ----------
    split : {"train", "test"}, default="train"
        7,291 or 2,007 images.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray of float32, of shape (n_samples, 1, 16, 16)
        Pixels from 0 to 1.
    y : ndarray of shape (n_samples,)
        The digits.
    """
    import h5py

    check_choice("split", split, _SPLITS)
    with h5py.File(locate("usps", "usps.h5", data_home), "r") as file:
        return file[split]["data"][:].reshape(-1, 1, 16, 16), file[split]["target"][:].astype(int)


def fetch_svhn(split: str = "train", *, data_home: Folder | None = None) -> tuple[Array, Array]:
    """Load the cropped digits of SVHN (Netzer et al., 2011).

    Parameters
    ----------
    split : {"train", "test"}, default="train"
        73,257 or 26,032 images.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray of float32, of shape (n_samples, 3, 32, 32)
        Pixels from 0 to 1.
    y : ndarray of shape (n_samples,)
        The digits.
    """
    check_choice("split", split, _SPLITS)
    contents = loadmat(locate("svhn", f"{split}_32x32.mat", data_home))
    pixels = np.ascontiguousarray(contents["X"].transpose(3, 2, 0, 1))
    return pixels / np.float32(255), contents["y"].ravel().astype(int) % 10
