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
    frames = traceback.walk_stack(sys._getframe())
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames]
    depth = next((index for index, name in enumerate(packages) if name not in _LIBRARIES), 0)
    warnings.warn(message, category, stacklevel=depth + 1)
