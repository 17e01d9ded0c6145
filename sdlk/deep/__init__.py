"""GPTKL's two losses, for a training loop of your own. Needs the ``deep`` extra."""

from typing import TYPE_CHECKING, Any

from ._extra import require_torch

if TYPE_CHECKING:
    from ._losses import mutual_information_loss, transfer_kernel_loss

__all__ = ["mutual_information_loss", "transfer_kernel_loss"]


def __getattr__(name: str) -> Any:
    # sdlk imports this package for its estimator, and must not import torch with it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_torch()
    from . import _losses

    return getattr(_losses, name)


def __dir__() -> list[str]:
    return __all__
