"""GPTKL's two losses, for a training loop of your own. Needs the ``deep`` extra."""

import sys

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "GPTKL and sdlk.deep need torch. Install sdlk's 'deep' extra: in its source folder, "
        'run pip install ".[deep]".'
    ) from error

from ._losses import mutual_information_loss, transfer_kernel_loss

__all__ = ["GPTKL", "mutual_information_loss", "transfer_kernel_loss"]


def __getattr__(name: str) -> type:
    # sdlk.deep.GPTKL is a released name for sdlk.GPTKL, which is built on this package.
    if name == "GPTKL":
        return sys.modules["sdlk"].GPTKL
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
