"""Cache results under the copy of sdlk that computed them."""

import hashlib
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from sklearn.utils.validation import check_memory

from .labels import expected_target_type

T = TypeVar("T")


def cached(memory: Any, function: Callable[..., T]) -> Callable[..., T]:
    """Cache a function of the package in a ``joblib.Memory``."""
    return partial(memory.cache(_call), (build_id(), expected_target_type()), function)


def _call(context: tuple[str, str], function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


def build_id() -> str:
    return f"{sys.modules['sdlk'].__version__}+{_source_digest()}"


@cache
def _source_digest() -> str:
    # The version alone is the same for every commit between two releases.
    paths = sorted(Path(sys.modules["sdlk"].__path__[0]).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def read_memory(value: Any) -> Any:
    return check_memory(os.fspath(value) if isinstance(value, os.PathLike) else value)
