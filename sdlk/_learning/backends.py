"""Import Pymanopt without the frameworks that it would import wherever they are installed.

Torch alone takes seconds and hundreds of megabytes, which joblib's workers take for a leak, and
Pymanopt switches JAX to 64 bits. Its backends for them still work: each loads on first use.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_BACKENDS = {
    "pymanopt.autodiff.backends._jax": "JaxBackend",
    "pymanopt.autodiff.backends._pytorch": "PyTorchBackend",
    "pymanopt.autodiff.backends._tensorflow": "TensorFlowBackend",
}


@contextmanager
def deferred_backends() -> Iterator[None]:
    deferred = {} if "pymanopt" in sys.modules else _BACKENDS
    for path, name in deferred.items():
        sys.modules[path] = ModuleType(path)
        setattr(sys.modules[path], name, partial(_build_backend, path, name))
    try:
        yield
    finally:
        for path in deferred:
            del sys.modules[path]


def _build_backend(path: str, name: str) -> Any:
    return getattr(import_module(path), name)()
