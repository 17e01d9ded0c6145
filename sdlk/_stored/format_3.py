"""Open what format 3 stored."""

from typing import Any


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Give the state that today's class would have had."""
    if "GPTKL" in {base.__name__ for base in cls.__mro__}:
        return {"precision": "float32"} | state
    return state
