"""Warn at the user's own line, however deep in a pipeline or a search the cause was found."""

import sys
import traceback
import warnings

_LIBRARIES = {"sdlk", "sklearn", "joblib", "skada", "contextlib", "functools"}


class AdaptationWarning(UserWarning):
    """Something in the data may make the result wrong or poor. The message names it."""

    # So that a pickled filter or record names nothing private.
    __module__ = "sdlk"


def warn(message: str, category: type[Warning] = AdaptationWarning) -> None:
    packages = [module.partition(".")[0] for module in _calling_modules()]
    depth = next((index for index, name in enumerate(packages) if name not in _LIBRARIES), 0)
    warnings.warn(message, category, stacklevel=depth + 1)


def is_called_from(package: str) -> bool:
    """Choose a warning's wording. No result, cache or check may depend on this."""
    return any(module.startswith(package) for module in _calling_modules())


def _calling_modules() -> list[str]:
    frames = traceback.walk_stack(sys._getframe(1))
    return [frame.f_globals.get("__name__", "") for frame, _ in frames]
