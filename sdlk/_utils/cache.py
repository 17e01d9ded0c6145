"""Cache results under the copy of sdlk that computed them."""

import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import joblib
from sklearn.utils.validation import check_memory

T = TypeVar("T")


@dataclass(frozen=True)
class Cache:
    """Several results on the same data, which is hashed only once. By default, none is kept."""

    memory: Any = None
    digests: tuple[str, ...] = ()

    @classmethod
    def of(cls, memory: Any) -> Self:
        memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
        return cls(None if getattr(memory, "location", "") is None else memory)

    def digest(self, *data: Any) -> str:
        # Most processors have instructions for SHA-1, and none has them for joblib's usual MD5.
        return "" if self.memory is None else joblib.hash(data, "sha1")

    def within(self, digest: str) -> Self:
        return replace(self, digests=(*self.digests, digest))

    def recall(self, compute: Callable[[], T], *key: Any) -> T:
        """Return what ``compute`` gives, which the key and the digests must determine."""
        if self.memory is None:
            return compute()
        return self.memory.cache(_run)(_Job((build_id(), *self.digests, *key), compute))


@dataclass(frozen=True)
class _Job:
    key: tuple[Any, ...]
    compute: Callable[[], Any] = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        # Only the key is hashed. A user's own memory may lack joblib's `ignore` option.
        return {"key": self.key}


def _run(job: _Job) -> Any:
    return job.compute()


def build_id() -> str:
    return f"{sys.modules['sdlk'].__version__}+{_source_digest()}"


@cache
def _source_digest() -> str:
    # The version alone is the same for every commit between two releases.
    root = Path(sys.modules["sdlk"].__path__[0])
    paths = sorted([*root.rglob("*.py"), *root.rglob("*.json")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
