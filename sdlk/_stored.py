"""The format version that pickled estimators and checkpoints carry."""

from typing import Any

from sklearn.base import BaseEstimator

FORMAT_VERSION = 1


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
        return _restore, (type(self), FORMAT_VERSION), self.__getstate__()


def _restore(cls: type[StoredEstimator], version: int) -> StoredEstimator:
    check_format(version, f"This {cls.__name__}")
    return cls.__new__(cls)
