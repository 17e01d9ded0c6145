"""Choose a device, and run a network on it."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from .._typing import Array
from ._inputs import Samples
from ._networks import Network
from ._workers import load

# Inference reads about this many numbers at a time.
_BATCH_NUMBERS = 2**21
_MAX_BATCH = 256


def choose_device(device: Any, *, or_cpu: bool = False) -> torch.device:
    if device == "auto":
        device, or_cpu = "cuda", True
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda[:n]', got {device!r}.") from error
    # A GPU can be listed where its driver does not work.
    n_gpus = torch.cuda.device_count() if chosen.type == "cuda" and torch.cuda.is_available() else 0
    if chosen.type == "cpu" or (chosen.index or 0) < n_gpus:
        return chosen
    if or_cpu:
        return torch.device("cpu")
    raise ValueError(f"device={device!r} is not available. GPTKL runs on 'cpu' and CUDA devices.")


@contextmanager
def own_modes(device: torch.device, *, learns: bool) -> Iterator[None]:
    """Leave the caller's autocast and inference modes."""
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(learns),
        torch.autocast(device.type, enabled=False),
    ):
        torch.clear_autocast_cache()
        yield


def mixed_precision(device: torch.device) -> torch.autocast:
    # bfloat16 has float32's range, so the loss needs no scaling.
    enabled = False
    if device.type == "cuda":
        # torch answers for the current GPU, which need not be the chosen one.
        with torch.cuda.device(device):
            enabled = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def infer(
    network: Network,
    function: Callable[[Network, Tensor], Tensor],
    samples: Samples,
    device: torch.device,
) -> Array:
    """Apply a function of the network to all samples, a batch at a time, in full precision."""
    if next(network.classifier.parameters()).device.type != device.type:
        network = copy.deepcopy(network).to(device)
    network.eval()
    size = int(np.clip(_BATCH_NUMBERS // np.prod(samples.sample_shape), 1, _MAX_BATCH))
    keys = [slice(start, start + size) for start in range(0, len(samples), size)]
    result = None
    with own_modes(device, learns=False):
        for key, batch in zip(
            keys, load(_Slices(samples), keys, device, samples.n_workers), strict=True
        ):
            values = function(network, batch.to(device, non_blocking=True)).cpu().numpy()
            if result is None:
                result = np.empty((len(samples), values.shape[1]), values.dtype)
            result[key] = values
    assert result is not None
    if not np.isfinite(result).all():
        raise ValueError(f"The network's output on {samples.name} is not finite. Check its scale.")
    return result


class _Slices(Dataset[Tensor]):
    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def __getitem__(self, key: slice) -> Tensor:
        return self.samples.take(key)
