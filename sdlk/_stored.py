"""How objects are pickled: as stable names and plain fields, under a format version.

Pickles name `_restore` and `_rebuild` by this module's path, so those two never move. Classes are
found by name, and `_legacy` is imported only for a file that needs it.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from ._utils.cache import build_id

FORMAT_VERSION = 5
# The last format whose files `_legacy` converts.
_LAST_LEGACY = 4

# Subclasses of `Stored`, by name, and their modules. To move one, change its entry here.
_HOMES = {
    **dict.fromkeys(["TCA", "SSTCA", "IGLDA", "SDLKTCA", "SDLKSSTCA", "SDLKIGLDA"], "sdlk"),
    **dict.fromkeys(["PDQKKernel", "GPTKL", "SDLKClassifier", "DomainScaler", "Pooled"], "sdlk"),
    **dict.fromkeys(["SDLKRegressor", "BatchCorrector", "AdaptationPipeline"], "sdlk"),
    **dict.fromkeys(["Report", "RegressionReport", "Embedder"], "sdlk"),
    "Agreement": "sdlk._compose.scorers",
    "ReverseValidation": "sdlk._compose.scorers",
    "Reports": "sdlk._diagnostics.report",
    "Network": "sdlk.deep._networks",
    "Standardise": "sdlk.deep._networks",
}
# Format 1 named its classes by these modules, which are gone. No new file may take such a name.
_OLD_MODULES = {
    *(f"sdlk.{name}" for name in ("_gptkl", "_sdlk", "_subspace", "_kernels")),
    *(f"sdlk.{name}" for name in ("_pipeline", "_selection")),
    *(f"sdlk._subspace.{name}" for name in ("estimators", "projection")),
    *(f"sdlk._kernels.{name}" for name in ("pdqk", "fixed", "base", "basis", "learned")),
}


def check_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{what} was stored in format {version} by a newer sdlk. This one reads formats up "
            f"to {FORMAT_VERSION}: upgrade sdlk to open it."
        )


class Stored:
    """An object whose pickles say which format they are in, and are converted as they open."""

    def __reduce__(self) -> tuple[Any, ...]:
        cls: Any = type(self)
        # Every sdlk can read a __name__, and so refuse a newer format by name. A user's subclass
        # stands for itself.
        is_ours = cls.__name__ in _HOMES and _find_class(cls.__name__) is cls
        kind = SimpleNamespace(__name__=cls.__name__) if is_ours else cls
        # A user's own __getstate__ may not call ours.
        state = {**self.__getstate__(), "_stored_by": (FORMAT_VERSION, build_id())}
        return _restore, (kind, FORMAT_VERSION), state

    def __getstate__(self) -> dict[str, Any]:
        # The version is in the state too, because skops stores that alone. The build makes a plain
        # Pipeline's cache miss for another sdlk.
        state: Any = super().__getstate__()
        return {**state, "_stored_by": (FORMAT_VERSION, build_id())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version, _ = state.pop("_stored_by", (1, None))
        check_format(version, f"This {type(self).__name__}")
        if version <= _LAST_LEGACY:
            state = _legacy().upgrade(type(self), state, version)
        getattr(super(), "__setstate__", vars(self).update)(state)


def reduce_operator(name: str, values: dict[str, Any]) -> tuple[Any, ...]:
    return _rebuild, (name, FORMAT_VERSION, values)


def _restore(kind: Any, version: int) -> Stored:
    check_format(version, f"This {kind.__name__}")
    cls: Any = kind
    name = kind.__name__
    if version <= _LAST_LEGACY:
        _legacy().expect_old_trees()
        name = _legacy().RENAMED.get(name, name)
    if not isinstance(kind, type):
        cls = _find_class(name)
    return cls.__new__(cls)


def _rebuild(name: str, version: int, values: dict[str, Any]) -> Any:
    check_format(version, f"This {name}")
    if version <= _LAST_LEGACY:
        return _legacy().read_record(name, values, version)
    cls = getattr(import_module("sdlk._ops"), name, None) or getattr(_legacy().operators, name)
    return cls.from_arrays(values)


def _find_class(name: str) -> type:
    return getattr(import_module(_HOMES[name]), name)


def _legacy() -> Any:
    return import_module("sdlk._legacy")


class _OldModules:
    """An import hook that stands in for format 1's modules, once a pickle asks for one."""

    @classmethod
    def find_spec(cls, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        loader: Any = cls
        return ModuleSpec(name, loader, is_package=True) if name in _OLD_MODULES else None

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        def find(name: str) -> type:
            return _find_class(name) if name in _HOMES else _legacy().format_1.find_record(name)

        vars(module)["__getattr__"] = find


sys.meta_path.append(_OldModules)
