"""Store a network of our own layers as NumPy arrays, so that its pickle does not name torch."""

from typing import Any

import torch
from torch import nn

from ._networks import Network, Standardise

# By name, each layer's class, and the attributes that its constructor takes.
_LAYERS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "Linear": (nn.Linear, ("in_features", "out_features")),
    "Conv2d": (nn.Conv2d, ("in_channels", "out_channels", "kernel_size", "padding", "bias")),
    "BatchNorm1d": (nn.BatchNorm1d, ("num_features", "eps")),
    "BatchNorm2d": (nn.BatchNorm2d, ("num_features", "eps")),
    "MaxPool2d": (nn.MaxPool2d, ("kernel_size", "ceil_mode")),
    "Dropout": (nn.Dropout, ("p",)),
    "ReLU": (nn.ReLU, ()),
}
_PARTS = "prepare", "backbone", "hidden", "classifier"


def to_arrays(network: Network) -> dict[str, Any] | Network:
    """A network that has a pretrained backbone, or a user's, is given back as it is."""
    if not isinstance(network.prepare, Standardise) or type(network.backbone) is not nn.Sequential:
        return network
    parts = {name: _describe(getattr(network, name)) for name in _PARTS}
    return {**parts, "is_double": network.precision == torch.float64}


def from_arrays(stored: dict[str, Any]) -> Network:
    network = Network.__new__(Network)
    nn.Module.__init__(network)
    for name in _PARTS:
        network.add_module(name, _build(*stored[name]))
    network.precision = torch.float64 if stored["is_double"] else torch.float32
    return network.eval()


def _describe(layer: nn.Module) -> tuple[str, Any, dict[str, Any]]:
    """Give a layer's name, its arguments or inner layers, and its arrays."""
    name = type(layer).__name__
    if isinstance(layer, nn.Sequential):
        return name, [_describe(each) for each in layer], {}
    arrays = {key: value.cpu().numpy() for key, value in layer.state_dict().items()}
    if isinstance(layer, Standardise):
        return name, {}, arrays
    arguments = {key: getattr(layer, key) for key in _LAYERS[name][1]}
    if "bias" in arguments:
        arguments["bias"] = "bias" in arrays
    return name, arguments, arrays


def _build(name: str, arguments: Any, arrays: dict[str, Any]) -> nn.Module:
    if name == "Sequential":
        return nn.Sequential(*(_build(*each) for each in arguments))
    tensors = {key: torch.tensor(value, device="cpu") for key, value in arrays.items()}
    if name == "Standardise":
        return Standardise(**tensors)
    # On the meta device no weights are drawn, so the user's random numbers stay as they are.
    with torch.device("meta"):
        layer = _LAYERS[name][0](**arguments)
    layer.load_state_dict(tensors, assign=True)
    return layer.to(memory_format=torch.channels_last)
