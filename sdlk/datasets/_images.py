"""Pictures in the user's own folders."""

import glob
import unicodedata
from pathlib import Path

import numpy as np

from .._typing import Array
from ._files import Folder

_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def list_image_folder(folder: Folder) -> tuple[list[Path], Array | None]:
    """List the pictures of one domain, laid out flat, as ``<class>/`` or as ``images/<class>/``.

    Hidden files and files that are not pictures are skipped. So are loose pictures, where others
    are in their classes' folders.

    Parameters
    ----------
    folder : path
        The domain's folder.

    Returns
    -------
    paths : list of Path
        The pictures, sorted.
    y : ndarray of str, of shape (n_samples,), or None
        Their classes' names, which agree between domains even where one lacks a class. A flat
        folder has none.
    """
    folder = Path(folder).expanduser()
    if any(len(path.parts) > 2 and path.parts[0] == "images" for path in find_pictures(folder)):
        folder = folder / "images"
    if not (pictures := find_pictures(folder)):
        raise ValueError(f"{folder} holds no pictures.")
    if not (found := [path for path in pictures if len(path.parts) > 1]):
        return [folder / path for path in pictures], None
    # macOS and Linux can spell one accented name in two ways.
    classes = [unicodedata.normalize("NFC", path.parts[0]) for path in found]
    return [folder / path for path in found], np.array(classes)


def find_pictures(folder: Path) -> list[Path]:
    """Return the relative paths of all pictures at any depth, hidden ones aside."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder.")
    paths = map(Path, glob.iglob("**", root_dir=folder, recursive=True))
    pictures = (path for path in paths if path.suffix.lower() in _SUFFIXES)
    return sorted(path for path in pictures if not (folder / path).is_dir())
