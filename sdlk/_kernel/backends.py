"""Import Pymanopt without the frameworks that it would import wherever they are installed.

Torch alone takes seconds and hundreds of megabytes, which joblib's workers take for a leak, and
Pymanopt switches JAX to 64 bits. Its backends for them still work: each loads on first use.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_PACKAGE = "pymanopt.autodiff.backends"
# Each deferred class, and the module of that package that defines it.
_DEFERRED = {"JaxBackend": "_jax", "PyTorchBackend": "_pytorch", "TensorFlowBackend": "_tensorflow"}


def import_pymanopt() -> None:
    """Fall back on a plain import where Pymanopt's private modules are not as expected."""
    if "pymanopt" not in sys.modules:
        try:
            _import_with_stand_ins()
        except (ImportError, AttributeError, LookupError, TypeError):
            for name in [name for name in sys.modules if name.partition(".")[0] == "pymanopt"]:
                del sys.modules[name]
    import_module("pymanopt")


def _import_with_stand_ins() -> None:
    for name, module in _DEFERRED.items():
        stand_in = sys.modules[f"{_PACKAGE}.{module}"] = ModuleType(module)
        setattr(stand_in, name, partial(_build_backend, name))
    try:
        import_module("pymanopt")
    finally:
        for module in _DEFERRED.values():
            del sys.modules[f"{_PACKAGE}.{module}"]
    attributes = vars(sys.modules[_PACKAGE])
    for name in _DEFERRED:
        del attributes[name]
    attributes["__getattr__"] = _load


def _load(name: str) -> Any:
    """Return a deferred module or class, as the package's own attribute would have."""
    if name in _DEFERRED.values():
        return import_module(f"{_PACKAGE}.{name}")
    if name in _DEFERRED:
        return getattr(_load(_DEFERRED[name]), name)
    raise AttributeError(f"module {_PACKAGE!r} has no attribute {name!r}")


def _build_backend(name: str) -> Any:
    return _load(name)()
