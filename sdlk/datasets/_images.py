"""Pictures in the user's own folders."""

import glob
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._typing import Array
from .._utils.parameters import check_choice
from ._files import Folder

if TYPE_CHECKING:
    from PIL.Image import Image

_TIFF_SAMPLE_FORMAT = 339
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


def read_image(path: Folder, mode: str = "RGB") -> "Image":
    """Read a picture upright, with 8 bits a channel. Needs Pillow, from the ``data`` extra.

    Transparent parts are laid on white. Float, signed and 32-bit pixels are refused.

    Parameters
    ----------
    path : path
        The file. If it is cut off or corrupt, the error names it.
    mode : {"RGB", "L"}, default="RGB"
        Colour or grey, whichever the file holds.

    Returns
    -------
    image : PIL.Image.Image
        The picture.
    """
    from PIL import Image

    check_choice("mode", mode, ("RGB", "L"))
    try:
        with Image.open(path) as file:
            return to_mode(file, mode)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot read the picture {path}: {error}") from error


def to_mode(picture: "Image", mode: str) -> "Image":
    """Return a picture as `read_image` gives its file."""
    from PIL import Image, ImageOps

    _refuse_unknown_range(picture)
    image = ImageOps.exif_transpose(picture)
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit values to white.
        values = np.asarray(image)
        grey = np.where(values == image.info.get("transparency"), 255, values / 257)
        image = Image.fromarray(np.round(grey).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert(mode)


def _refuse_unknown_range(file: "Image") -> None:
    tags = getattr(file, "tag_v2", {})
    is_signed = 2 in tags.get(_TIFF_SAMPLE_FORMAT, ())
    if file.mode == "F" or is_signed or (file.mode == "I" and file.format not in ("PNG", "PPM")):
        raise ValueError(
            "its pixels are float, signed or 32-bit numbers, which do not say what is black and "
            "what is white. Save it with 8 or 16 unsigned bits a channel."
        )


def find_pictures(folder: Path) -> list[Path]:
    """Return the relative paths of all pictures at any depth, hidden ones aside."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder.")
    paths = map(Path, glob.iglob("**", root_dir=folder, recursive=True))
    pictures = (path for path in paths if path.suffix.lower() in _SUFFIXES)
    return sorted(path for path in pictures if not (folder / path).is_dir())
