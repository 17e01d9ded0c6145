"""Open what formats 1 to 4 stored, and convert it to operators.

Their private classes are gone, and open as records of their fields. Each `format_N` gives what
the next format would have held, and the last gives operators. Of sdlk, only those are imported.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from . import format_1, format_2, format_3, format_4, operators
from .record import Record

__all__ = ["RENAMED", "expect_old_trees", "format_1", "operators", "read_record", "upgrade"]

RENAMED = {"ReportWithNoInterval": "Report"}


def read_record(tag: str, values: dict[str, Any], version: int) -> Record:
    for older in [format_2, format_3][max(version - 2, 0) :]:
        values = older.upgrade_fields(tag, values)
    return Record(tag, **values)


def upgrade(cls: type, state: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the state that an object of this class has in format 5."""
    for older in [format_1, format_2, format_3, format_4][version - 1 :]:
        state = older.upgrade(cls, state)
    return state


def expect_old_trees() -> None:
    """Up to 1.8, scikit-learn's boosters pickled their loss under the bare module name "_loss"."""
    if "_loss" not in sys.modules:
        sys.modules["_loss"] = module = ModuleType("_loss")
        vars(module)["__getattr__"] = _find_loss


def _find_loss(name: str) -> Any:
    if "Cy" not in name:
        raise AttributeError(name)
    return getattr(import_module("sklearn._loss._loss"), name)
