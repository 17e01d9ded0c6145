"""What all operators share: how they are pickled, and how one is found inside another."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, TypeVar

from .._stored import reduce_operator

T = TypeVar("T")

# Functions that are applied to rows in turn.
Steps = tuple[Callable[[Any], Any], ...]


@dataclass(frozen=True, eq=False)
class Operator:
    """A part of a fitted model. Only its fields are stored, and never what it caches."""

    # Whether it is called with a `Table`, and not with the table's numbers alone.
    takes_table: ClassVar[bool] = False
    # Whether `rewrite` leaves the operators in its fields alone.
    is_sealed: ClassVar[bool] = False

    @property
    def width(self) -> int:
        """The most numbers that it makes of one row, which sets the size of a block of rows."""
        return 1

    def to_arrays(self) -> dict[str, Any]:
        """Return what a pickle holds."""
        return self.__getstate__()

    @classmethod
    def from_arrays(cls, values: dict[str, Any]) -> Self:
        return cls(**values)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_operator(type(self).__name__, self.to_arrays())


def rewrite(model: T, change: Callable[[Any], Operator]) -> T:
    """Apply ``change`` to each operator in a model, inner ones first.

    An operator that stood in several places still does, and one that is unchanged is not copied.
    """
    done: dict[int, Operator] = {}

    def visit(value: Any) -> Any:
        if type(value) in (tuple, list):
            items = [visit(item) for item in value]
            is_same = all(new is old for new, old in zip(items, value, strict=True))
            return value if is_same else type(value)(items)
        if not isinstance(value, Operator):
            return value
        if id(value) not in done:
            old = {} if value.is_sealed else value.__getstate__()
            changed = {name: new for name in old if (new := visit(old[name])) is not old[name]}
            done[id(value)] = change(replace(value, **changed) if changed else value)
        return done[id(value)]

    return visit(model)
