"""The format version that pickled estimators and checkpoints carry."""

import inspect
from typing import Any

from sklearn.base import BaseEstimator

from ._cache import build_id

FORMAT_VERSION = 2
# Arguments that older pickles lack, with the values that keep their behaviour.
_ADDED_ARGUMENTS: dict[str, Any] = {
    "target_type": "by-value",
    "n_workers": 0,
    "backbone_learning_rate": "auto",
}


def check_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{what} was stored in format {version} by a newer sdlk. This one reads formats up "
            f"to {FORMAT_VERSION}: upgrade sdlk to open it."
        )


class StoredEstimator(BaseEstimator):
    """An estimator whose pickles say which format they are in."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The version is read before the state, whose classes an older sdlk may lack.
        # The build makes a plain Pipeline's cache miss for another sdlk.
        return _restore, (type(self), FORMAT_VERSION), self.__getstate__() | {"_build": build_id()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        known = inspect.signature(type(self)).parameters
        added = {name: value for name, value in _ADDED_ARGUMENTS.items() if name in known}
        super().__setstate__(added | {key: state[key] for key in state if key != "_build"})


def _restore(cls: type[StoredEstimator], version: int) -> StoredEstimator:
    check_format(version, f"This {cls.__name__}")
    return cls.__new__(cls)
