"""How objects are pickled: as stable tags and plain fields, under a format version.

Pickles name `_restore` and `_rebuild` by this module's path, so those two never move.
The modules `format_N` build the library's own classes, so they are imported by name when needed.
"""

import copyreg
from dataclasses import fields
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from .._data.memory import build_id
from .tags import DATA, HOMES, REPLACED, RETIRED, find_class

FORMAT_VERSION = 4


def check_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{what} was stored in format {version} by a newer sdlk. This one reads formats up "
            f"to {FORMAT_VERSION}: upgrade sdlk to open it."
        )


class Stored:
    """An object whose pickles say which format they are in, and are migrated as they open."""

    def __reduce__(self) -> tuple[Any, ...]:
        cls: Any = type(self)
        # Every sdlk can read a __name__, and so refuse a newer format by name. A user's subclass
        # has no tag, and stands for itself.
        is_ours = cls.__name__ in HOMES and find_class(cls.__name__) is cls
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
        for migration in _migrations(version):
            state = migration.upgrade(type(self), state)
        getattr(super(), "__setstate__", vars(self).update)(state)


def _migrations(version: int) -> list[Any]:
    return [import_module(f".format_{old}", __name__) for old in range(version, FORMAT_VERSION)]


def _restore(kind: Any, version: int) -> Stored:
    check_format(version, f"This {kind.__name__}")
    cls: Any = kind
    if not isinstance(kind, type):
        cls = find_class(REPLACED.get((kind.__name__, version), kind.__name__))
    return cls.__new__(cls)


def _rebuild(tag: str, version: int, values: dict[str, Any]) -> Any:
    check_format(version, f"This {tag}")
    for migration in _migrations(version):
        values = migration.upgrade_fields(tag, values)
    return (SimpleNamespace if tag in RETIRED else find_class(tag))(**values)


def _reduce_data(tag: str, data: Any) -> tuple[Any, ...]:
    values = {field.name: getattr(data, field.name) for field in fields(data)}
    return _rebuild, (tag, FORMAT_VERSION, values)


def register_classes() -> None:
    """Tell pickle how to store each class of plain data, and where to find those that moved."""
    for tag in DATA:
        copyreg.pickle(find_class(tag), partial(_reduce_data, tag))
    import_module(".format_1", __name__).answer_to_old_paths()
