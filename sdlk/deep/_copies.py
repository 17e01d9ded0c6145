"""Copy a user's module or callable to a device, with every tensor that it holds."""

import copy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_Value = TypeVar("_Value")


def copy_to(value: _Value, device: torch.device | str) -> _Value:
    """`Module.to` alone would miss modules inside a callable, and tensors that are not registered.

    timm's LeViT and TinyViT cache such tensors.
    """
    copies: dict[int, Any] = {}
    with _MovingCopies(device):
        value = copy.deepcopy(value, copies)
    for each in copies.values():
        if isinstance(each, nn.Module):
            each.to(device)
    return value


class _MovingCopies(TorchFunctionMode):
    def __init__(self, device: torch.device | str) -> None:
        self.device = device

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__:
            return args[0].detach().to(self.device, copy=True)
        return func(*args, **kwargs or {})
