"""Choose a device, and run a network on it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from .._typing import Array
from ._copies import copy_to
from ._inputs import Samples
from ._networks import Network
from ._workers import load

# Inference reads about this many numbers at a time.
_BATCH_NUMBERS = 2**21
_MAX_BATCH = 256
_HAS_DEFAULT_DEVICE = ContextVar("has_default_device", default=False)


def choose_device(device: Any, *, or_cpu: bool = False) -> torch.device:
    if device == "auto":
        device = "cuda"
        or_cpu = True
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
def own_modes(device: torch.device) -> Iterator[None]:
    """Leave the caller's autocast, inference mode and default device, for true float32."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast(device.type, enabled=False),
        _in_true_float32(),
        _cpu_by_default(),
    ):
        torch.clear_autocast_cache()
        yield


@contextmanager
def _cpu_by_default() -> Iterator[None]:
    """Samples are read, and weights drawn, on the CPU."""
    with ExitStack() as stack:
        if torch.empty(0).device.type != "cpu":
            stack.enter_context(torch.device("cpu"))
            stack.callback(_HAS_DEFAULT_DEVICE.reset, _HAS_DEFAULT_DEVICE.set(True))
        yield


def users_default(device: torch.device) -> AbstractContextManager[Any]:
    """A user who sets a default device expects a module's new tensors beside its inputs."""
    return device if _HAS_DEFAULT_DEVICE.get() else nullcontext()


@contextmanager
def _in_true_float32() -> Iterator[None]:
    """cuDNN's convolutions, and products after set_float32_matmul_precision, round their inputs."""
    backends: Any = torch.backends
    with ExitStack() as stack:

        def override(owner: Any, name: str, value: Any) -> None:
            if (old := getattr(owner, name)) != value:
                setattr(owner, name, value)
                stack.callback(setattr, owner, name, old)

        if hasattr(backends, "fp32_precision"):
            # From torch 2.9 on, a setting follows its parent's until it is set itself, and the old
            # flags set it. So parents come first, and only what the user has set is touched.
            cudnn = backends.cudnn
            products = backends.cuda.matmul, backends.mkldnn.matmul
            for owner in (backends, cudnn, cudnn.conv, cudnn.rnn, backends.mkldnn, *products):
                override(owner, "fp32_precision", "ieee")
        else:
            override(backends.cudnn, "allow_tf32", False)
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        yield


def infer(
    network: Network,
    function: Callable[[Network, Tensor], Tensor],
    samples: Samples,
    device: torch.device,
) -> Array:
    """Apply a function of the network to all samples, a batch at a time, in `own_modes`."""
    if next(network.classifier.parameters()).device.type != device.type:
        network = copy_to(network, device)
    network.eval()
    size = int(np.clip(_BATCH_NUMBERS // np.prod(samples.sample_shape), 1, _MAX_BATCH))
    keys = [slice(start, start + size) for start in range(0, len(samples), size)]
    result = None
    batches = load(_Slices(samples), keys, device, samples.n_workers)
    for key, batch in zip(keys, batches, strict=True):
        with torch.no_grad(), users_default(device):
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
