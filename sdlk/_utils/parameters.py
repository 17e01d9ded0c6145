"""Checks of arguments. Each raises a ValueError that names the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be an integer {bounds}, got {value!r}.")


def check_non_negative(name: str, value: Any, high: float = math.inf) -> None:
    if not (_is_finite_number(value) and 0 <= value <= high):
        bounds = "of at least 0" if high == math.inf else f"from 0 to {high:g}"
        raise ValueError(f"{name} must be a finite number {bounds}, got {value!r}.")


def check_positive(name: str, value: Any) -> None:
    if not (_is_finite_number(value) and value > 0):
        raise ValueError(f"{name} must be a finite number above 0, got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")


def read_auto_flag(name: str, value: Any) -> bool | None:
    """Return True or False, or None for "auto"."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    check_choice(name, value, ["auto"], "True or False")
    return None


def check_choice(name: str, value: Any, choices: Collection[str], otherwise: str = "") -> None:
    if not (isinstance(value, str) and value in choices):
        listed = ", ".join(map(repr, choices)) + (f", or {otherwise}" if otherwise else "")
        raise ValueError(f"{name} must be one of {listed}, got {value!r}.")


def check_seed(value: Any) -> None:
    if value is not None and not isinstance(value, np.random.RandomState):
        check_integer("random_state", value, 0, 2**32 - 1)


def check_jobs(value: Any) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not value
    ):
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {value!r}.")


def check_verbose(value: Any) -> None:
    if not isinstance(value, bool):
        check_integer("verbose", value, 0)


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def keep_arguments(arguments: dict[str, Any]) -> None:
    """Given a constructor's ``locals()``, set each argument on ``self`` as it is."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)
