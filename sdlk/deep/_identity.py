"""Describe a run's settings and data, by texts that are the same on any machine."""

import hashlib
import inspect
import re
from collections.abc import Iterable
from functools import partial
from numbers import Real
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ._inputs import Samples

_PROBED_ITEMS = 64
_MAX_DEPTH = 8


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
        outline, parts = getattr(value, "__qualname__", None) or _repr(value), value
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
