"""Store a run's state, so that a killed run can go on."""

import hashlib
import os
import pickle
import re
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .._stored import FORMAT_VERSION, check_format
from ._inputs import Samples

_PROBED_ITEMS = 64


class Checkpoint:
    """The one file of a run. ``identity`` describes the run's settings and data."""

    def __init__(self, folder: Any, identity: dict[str, str]) -> None:
        self.path = Path(folder).expanduser() / "checkpoint.pt"
        self.identity = identity
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            version = state["format"]
        except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError) as error:
            raise ValueError(f"{self.path} is not a GPTKL checkpoint, or is damaged.") from error
        check_format(version, str(self.path))
        stored = state["identity"]
        if changed := [name for name, value in stored.items() if self.identity.get(name) != value]:
            raise ValueError(
                f"{self.path} is from a run with other settings or data: {', '.join(changed)}. "
                "Delete it, or choose another checkpoint_dir."
            )
        return state

    def save(self, state: dict[str, Any]) -> None:
        partial = self.path.with_suffix(".partial")
        with partial.open("wb") as file:
            torch.save({"format": FORMAT_VERSION, "identity": self.identity, **state}, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path)


def describe(value: Any) -> str:
    """Give a text that is the same for the same setting or data, on any machine."""
    if isinstance(value, Samples):
        read = value.spread(_PROBED_ITEMS) if value.is_lazy else value
        return f"{len(value)} x {value.shape} {_digest(read.batches(_PROBED_ITEMS))}"
    if isinstance(value, nn.Module):
        layers = " ".join(type(layer).__name__ for layer in value.modules())
        return f"{layers} {_digest(value.state_dict().values())}"
    if callable(value):
        return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(value))
    return repr(float(value)) if isinstance(value, Real) else str(value)


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().double().numpy().tobytes())
    return digest.hexdigest()
