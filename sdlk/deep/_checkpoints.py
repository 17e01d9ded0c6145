"""Store a run's state, with a description of its settings and data, so that it can go on."""

import hashlib
import inspect
import os
import pickle
import re
import uuid
import zipfile
from collections.abc import Iterable
from functools import partial
from numbers import Real
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._stored import FORMAT_VERSION, check_format
from ._inputs import Samples

_DAMAGE = pickle.UnpicklingError, zipfile.BadZipFile, RuntimeError, OSError, EOFError, LookupError

_PROBED_ITEMS = 64
_MAX_DEPTH = 8


class Checkpoint:
    """The one file of a run. ``identity`` describes its settings and data."""

    def __init__(self, folder: Any, identity: dict[str, str]) -> None:
        self.path = Path(folder).expanduser() / "checkpoint.pt"
        self.identity = identity
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state = self._read()
            version = state["format"]
        except _DAMAGE as error:
            raise ValueError(f"{self.path} is not a GPTKL checkpoint, or is damaged.") from error
        check_format(version, str(self.path))
        ours = self.identity
        if version <= 3:
            from .._legacy.checkpoints import upgrade_checkpoint

            state = upgrade_checkpoint(state, ours)
        if changed := [name for name, text in state["identity"].items() if ours.get(name) != text]:
            raise ValueError(
                f"{self.path} is from a run with other settings or data: {', '.join(changed)}. "
                "Delete it, or choose another checkpoint_dir."
            )
        return state

    def save(self, state: dict[str, Any]) -> None:
        # Another process may be saving to the same folder.
        partial = self.path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                torch.save({"format": FORMAT_VERSION, "identity": self.identity, **state}, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def _read(self) -> Any:
        with self.path.open("rb") as file:
            # torch writes a checksum for each tensor, and never reads it.
            with zipfile.ZipFile(file) as archive:
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(f"{damaged} does not match its checksum")
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)


def describe(value: Any) -> str:
    if isinstance(value, Samples):
        read = value.spread(_PROBED_ITEMS) if value.is_lazy else value
        return f"{len(value)} x {value.sample_shape} {_digest(read.batches(_PROBED_ITEMS))}"
    if not callable(value):
        return repr(float(value)) if isinstance(value, Real) else str(value)
    if isinstance(value, nn.Module):
        layers = " ".join(type(layer).__name__ for layer in value.modules())
        outline = f"{layers} {_digest(value.state_dict().values())}"
        parts: Any = list(value.modules())
    else:
        outline = getattr(value, "__qualname__", None) or _repr(value)
        parts = value
    return f"{outline} {_settings(parts, _MAX_DEPTH)}"


def _settings(value: Any, depth: int) -> str:
    """Spell out all that a module or a function was built with."""
    if depth == 0:
        return type(value).__name__
    if isinstance(value, Tensor | np.ndarray):
        return _digest([value]) if isinstance(value, Tensor) else repr(value.tolist())
    if isinstance(value, set | frozenset):
        return repr(sorted(_settings(part, depth - 1) for part in value))
    if isinstance(value, dict):
        parts: Any = list(value.items())
    elif isinstance(value, list | tuple):
        return f"({', '.join(_settings(part, depth - 1) for part in value)})"
    elif isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif isinstance(value, MethodType):
        parts = value.__self__, value.__func__
    elif isinstance(value, FunctionType):
        parts = _function_parts(value)
    elif callable(value) and not isinstance(value, type) and hasattr(value, "__dict__"):
        # What every module holds, such as its hooks and its mode, is no setting.
        shared = vars(nn.Module()) if isinstance(value, nn.Module) else {}
        parts = type(value).__name__, {k: v for k, v in vars(value).items() if k not in shared}
        parts += (list(value.children()), list(value.buffers(False))) if shared else ()
    else:
        return _repr(value)
    return _settings(parts, depth)


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    # A library's own functions change with its version, which should not end a run.
    if (function.__module__ or "").partition(".")[0] in ("torch", "torchvision", "timm", "numpy"):
        return (function.__qualname__,)
    try:
        code: Any = inspect.getsource(function)
    except OSError:
        code = function.__code__.co_code
    variables = inspect.getclosurevars(function)
    # Lists and dicts around a function tend to be logs, which grow as it runs.
    read = {
        name: value
        for name, value in {**variables.globals, **variables.nonlocals}.items()
        if not (isinstance(value, list | dict) or inspect.ismodule(value))
    }
    constants = [each for each in function.__code__.co_consts if not isinstance(each, CodeType)]
    numbers = {each for each in constants if isinstance(each, Real)}
    return code, numbers, function.__defaults__, function.__kwdefaults__, sorted(read.items())


def _repr(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().to(torch.float64).numpy().tobytes())
    return digest.hexdigest()
