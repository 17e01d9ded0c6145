"""Keep OpenMP from hanging in a forked process, such as a web server's worker.

GNU OpenMP keeps a pool for each thread. A child inherits the pool of the thread that forked, but
none of its workers, and would wait for them for ever. A new thread starts a pool of its own.
"""

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from sklearn import config_context, get_config

T = TypeVar("T")

_thread = threading.local()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_thread, "has_forked", True))


def call_fork_safely(function: Callable[..., T], *arguments: Any) -> T:
    """Give ``function(*arguments)``, from a new thread if this one came through a fork."""
    if not getattr(_thread, "has_forked", False):
        return function(*arguments)
    config, context = get_config(), contextvars.copy_context()

    def call() -> T:
        with config_context(**config):
            return context.run(function, *arguments)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()
