"""What stands in for an object of a class that is gone."""

from typing import Any


class Record:
    """The fields of an object, and the tag that its class had in format 4."""

    tag: str
    # Objects that a model shared must stay shared, so each is converted once.
    converted: Any = None

    def __init__(self, tag: str, **fields: Any) -> None:
        vars(self).update(fields, tag=tag)

    def __getattr__(self, name: str) -> Any:
        # It tells a type checker that any field may exist.
        raise AttributeError(name)

    def but(self, **fields: Any) -> "Record":
        return Record(**vars(self) | fields)
