"""The backbones and the head, and their stored form as NumPy arrays."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .._stored import Stored
from .._typing import Array
from ._copies import copy_to
from ._inputs import Samples, TrainingData, check_feature_count

_HIDDEN = 256
# Whatever default the user has set.
_SINGLE: dict[str, Any] = {"dtype": torch.float32}
_MAX_DEVIATIONS = 6
# In deviations. One wild value would act on its whole batch, through batch normalisation.
_BOUND = 30.0
_MAX_SMALL_SIDE = 128
_STATISTICS_IMAGES = 1024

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


class Standardise(Stored, nn.Module):
    """Shift and scale each feature or channel. Grey images broadcast to colour.

    With a ``bound``, the results are clipped to it.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Tensor, deviation: Tensor, bound: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("deviation", deviation)
        if bound is not None:
            self.register_buffer("bound", bound)

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = (inputs - self.mean) / self.deviation
        bound = getattr(self, "bound", None)
        return scaled if bound is None else scaled.clamp(-bound, bound)


class Network(Stored, nn.Module):
    """A backbone under a two-layer head, whose hidden layer gives the deep features."""

    # Whether the backbone gets whole numbers as integers.
    takes_integers = False

    def __init__(
        self,
        prepare: nn.Module,
        backbone: nn.Module,
        probe: Tensor,
        n_classes: int,
        *,
        has_integers: bool = False,
    ) -> None:
        super().__init__()
        self.prepare = prepare
        self.backbone = backbone
        self.precision = torch.float32
        self.takes_integers = has_integers
        with torch.no_grad():
            try:
                width = self.eval().encode(probe).shape[1]
            except RuntimeError:
                if not has_integers:
                    raise
                # Counts are integers too, and torch's layers with weights refuse them.
                self.takes_integers = False
                width = self.encode(probe).shape[1]
        self.hidden = _dense_layer(width)
        self.classifier = nn.Sequential(nn.Dropout(0.25), nn.Linear(_HIDDEN, n_classes, **_SINGLE))

    @property
    def n_features(self) -> int:
        return next(self.hidden.parameters()).shape[0]

    def use_doubles(self) -> None:
        self.double()
        self.precision = torch.float64

    def encode(self, inputs: Tensor) -> Tensor:
        is_whole = self.takes_integers and torch.equal(inputs, inputs.round())
        inputs = self.prepare(inputs).to(torch.int64 if is_whole else self.precision)
        outputs = self.backbone(inputs)
        if not isinstance(outputs, Tensor) or outputs.ndim < 2 or len(outputs) != len(inputs):
            raise ValueError("backbone must return one tensor, with a row of features a sample.")
        return outputs.flatten(1)

    def head(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        features = self.hidden(encoded.to(self.precision))
        return features, self.classifier(features)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the deep features and the logits."""
        return self.head(self.encode(inputs))


def build_network(
    backbone: Any, data: TrainingData, device: torch.device, factors: Array | None = None
) -> Network:
    """With a teacher's ``factors`` for the columns, the small MLP gives them all one scale."""
    prepare: nn.Module = nn.Identity()
    source = data.source
    shape = source.sample_shape
    if isinstance(backbone, nn.Module):
        backbone = copy_to(backbone, device).float()
    elif backbone == "auto":
        backbone = _dense_layer(shape[0]) if len(shape) == 1 else _small_cnn(shape)
        prepare = _standardise_like(source, data.target, factors)
    else:
        prepare, backbone = _pretrained(backbone, shape)
    # A backbone is tried on its own device, as some cannot run on a CPU.
    probe = next(source.batches(2)).to(device)
    parts = prepare.to(device), backbone.to(device)
    return Network(*parts, probe, len(data.classes), has_integers=data.has_integers)


def _dense_layer(n_features: int) -> nn.Module:
    check_feature_count(n_features, "The input of a dense layer")
    return nn.Sequential(
        nn.Linear(n_features, _HIDDEN, **_SINGLE), nn.BatchNorm1d(_HIDDEN, **_SINGLE), nn.ReLU()
    )


def _small_cnn(shape: tuple[int, ...]) -> nn.Module:
    channels = shape[0]
    side = max(shape[1:])
    if side > _MAX_SMALL_SIDE:
        raise ValueError(
            f"backbone='auto' takes images of up to {_MAX_SMALL_SIDE} pixels a side, got {side}. "
            "Resize them, or name a timm backbone such as 'resnet50'."
        )
    layers: list[nn.Module] = []
    width = 32
    while not layers or side > 4:
        size = 3 if layers else 5
        # Pooling first leaves the normalisation a quarter of the work.
        layers += [nn.Conv2d(channels, width, size, padding=size // 2, bias=False, **_SINGLE)]
        layers += [nn.MaxPool2d(2, ceil_mode=True), nn.BatchNorm2d(width, **_SINGLE), nn.ReLU()]
        channels = width
        width = min(2 * width, 128)
        side = (side + 1) // 2
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _pretrained(name: str, shape: tuple[int, ...]) -> tuple[nn.Module, nn.Module]:
    import timm
    from torchvision.transforms import Resize

    if len(shape) != 3 or shape[0] not in (1, 3):
        raise ValueError(f"A timm backbone takes grey or RGB images, got samples of shape {shape}.")
    if "/" in name and ":" not in name:
        name = f"hf-hub:{name}"
    if ":" not in name and not timm.is_model(name):
        raise ValueError(f"backbone must be 'auto', a timm name or an nn.Module, got {name!r}.")
    try:
        backbone: Any = timm.create_model(name, pretrained=True, num_classes=0).float()
    except RuntimeError as error:
        known = timm.list_pretrained(f"{name.partition('.')[0]}.*")
        raise ValueError(f"timm cannot load backbone={name!r}: {error} It has {known}.") from error
    settings = backbone.pretrained_cfg
    moments = (torch.tensor(settings[key], **_SINGLE)[:, None, None] for key in ("mean", "std"))
    prepare = Standardise(*moments)
    size = tuple(settings["input_size"][1:])
    if settings.get("fixed_input_size") and shape[1:] != size:
        return nn.Sequential(prepare, Resize(size)), backbone
    return prepare, backbone


def _standardise_like(
    source: Samples, target: Samples | None, factors: Array | None
) -> Standardise:
    is_image = len(source.sample_shape) == 3
    if is_image or source.is_lazy:
        source = source.spread(_STATISTICS_IMAGES)

    def by_feature(batch: Tensor) -> Tensor:
        return batch.movedim(1, -1).flatten(0, -2).double()

    # Sums about a value of the data keep their digits, and are zero for a constant feature.
    origin = by_feature(next(source.batches(1)))[0]
    count = 0
    total = torch.zeros_like(origin)
    squares = torch.zeros_like(origin)
    for batch in source.batches(128):
        values = by_feature(batch) - origin
        count = count + len(values)
        total = total + values.sum(0)
        squares = squares + values.square().sum(0)
    deviation = (squares / count - (total / count) ** 2).clamp(min=0).sqrt()
    # What never varies in the source cannot be learned from it.
    mean = origin + total / count
    is_constant = deviation == 0
    if factors is not None:
        # Standardising each column would blow up the noise in an embedding's minor components.
        scaling = torch.tensor(factors, dtype=torch.float64)
        is_constant |= scaling == 0
        deviation = (deviation * scaling)[~is_constant].square().mean().sqrt() / scaling
    deviation = deviation.masked_fill(is_constant, torch.inf)
    if target is not None:
        # A feature that hardly varies in the source would blow up the target's values.
        distances = (by_feature(target.probe().take(slice(None))) - mean).abs()
        reach = distances.kthvalue(math.ceil(0.99 * len(distances)), dim=0).values
        deviation = deviation.maximum(reach / _MAX_DEVIATIONS)
    if is_image:
        return Standardise(mean.float()[:, None, None], deviation.float()[:, None, None])
    return Standardise(mean, deviation, None if factors is None else mean.new_tensor(_BOUND))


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
    """Return a layer's name, its arguments or inner layers, and its arrays."""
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
