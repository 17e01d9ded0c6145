"""GPTKL's two losses, for a training loop of your own. Needs the ``deep`` extra."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError(
        "GPTKL and sdlk.deep need torch. Install sdlk's 'deep' extra: in its source folder, "
        'run pip install ".[deep]".'
    )

from .._gptkl import GPTKL
from ._losses import mutual_information_loss, transfer_kernel_loss

__all__ = ["GPTKL", "mutual_information_loss", "transfer_kernel_loss"]
