"""GPTKL's two losses, for a training loop of your own. Needs the ``deep`` extra."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "GPTKL and sdlk.deep need torch. Install sdlk's 'deep' extra: in its source folder, "
        'run pip install ".[deep]".'
    ) from error

from .._estimators.gptkl import GPTKL
from ._losses import mutual_information_loss, transfer_kernel_loss

__all__ = ["GPTKL", "mutual_information_loss", "transfer_kernel_loss"]
