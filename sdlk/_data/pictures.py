"""Read a picture as 8 bits a channel. Pillow is imported only for that."""

import os
from typing import TYPE_CHECKING

import numpy as np

from .._utils.parameters import check_choice

if TYPE_CHECKING:
    from PIL.Image import Image

_TIFF_SAMPLE_FORMAT = 339


def read_image(path: str | os.PathLike[str], mode: str = "RGB") -> "Image":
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
