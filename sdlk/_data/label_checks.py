"""Refuse a ``y_target`` that is written otherwise than ``y``.

scikit-learn's wrappers transform or recode y, and pass ``y_target`` on as it is.
"""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._typing import Array
from .._utils.warn import warn

_WRAPPERS = (
    "A wrapper such as TransformedTargetRegressor or VotingClassifier changes y and not y_target: "
    "give y_target the same change, or drop the wrapper."
)
_TEXT_FILLERS = {"", "?", "-", "-1", "na", "n/a", "nan", "none", "null", "<na>"}
_NUMBER_FILLERS = (-1, -9, -99, -999, -9999, 999, 9999)
# Three labels from y's own distribution are so much wider or narrower once in thousands of draws.
_WIDER = 3
_NARROWER = 90
# Offsets in y's standard deviations: from a y that a scaler has made, and with no spread to see.
_OFF_SCALED = 3
_OFF_ALONE = 10
# Another coding must put this share of the labels right, and this many more than the given one.
_RECODED_SHARE = 0.75
_RECODED_ROWS = 6


def refuse_implausible(y: Array, given: Array, n_target: int, are_classes: bool) -> None:
    if (filler := _find_filler(y, given, n_target, are_classes)) is not None:
        count = np.sum(given.reshape(len(given), -1)[:, 0] == filler)
        raise ValueError(
            f"{'Most' if 2 * count > n_target else 'Part'} of y_target is {filler!r}, which y "
            f"{'lacks' if are_classes else 'rarely or never is'}. If it means 'no label', use None "
            "or NaN in its place. If it is real, move some of those rows to the source."
        )
    if not are_classes and _is_on_another_scale(y, given):
        raise ValueError(
            other_scale(
                f"its values run from {given.min():.3g} to {given.max():.3g}, and y's from "
                f"{y.min():.3g} to {y.max():.3g}"
            )
        )


def other_scale(finding: str) -> str:
    return f"y_target seems to be on another scale than y: {finding}. {_WRAPPERS}"


def warn_of_recoding(
    candidates: list[Array], codes: Array, classes: Array, is_known: Array
) -> None:
    """Compare the given codes with each of some predictions for the same rows.

    ``is_known`` marks the source's classes. Beside them, a new class may look like any.
    """
    if is_known[codes].any():
        candidates = [predicted[is_known[codes]] for predicted in candidates]
        codes = codes[is_known[codes]]
    if len(set(codes)) < 2:
        return
    agreeing = max(np.sum(predicted == codes) for predicted in candidates)
    for predicted in candidates:
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (codes, predicted), 1)
        given, meant = linear_sum_assignment(counts, maximize=True)
        matched = counts[given, meant]
        is_clear = matched.sum() >= max(_RECODED_SHARE * len(codes), agreeing + _RECODED_ROWS)
        if is_clear and 2 * agreeing < matched.sum():
            worst = np.argmax(matched * (given != meant))
            names = classes[[given[worst], meant[worst]]].tolist()
            warn(
                f"y_target seems to be coded otherwise than y: the rows that it labels {names[0]!r}"
                f" look like the source's {names[1]!r}. {_WRAPPERS}"
            )
            return


def _find_filler(y: Array, given: Array, n_target: int, are_classes: bool) -> Any:
    y, given = (each.reshape(len(each), -1)[:, 0] for each in (y, given))
    values, counts = np.unique(given, return_counts=True)
    # One who leaves real blanks knows how to, and may have a class -1.
    has_blanks = len(given) < n_target
    known = set(np.unique(y).tolist()) if are_classes else set()
    for value, count in zip(values.tolist(), counts, strict=True):
        if isinstance(value, str):
            is_usual = value.strip().lower() in _TEXT_FILLERS
        else:
            is_usual = value in _NUMBER_FILLERS and (not has_blanks or 2 * count > len(given) > 9)
        if are_classes:
            if value not in known and (is_usual or (2 * count > n_target and not has_blanks)):
                return value
        elif count > 1 and (is_usual or value == 0 or 2 * count > n_target):
            is_common = count > 2 and count / len(given) > max(0.1, 10 * np.mean(y == value))
            if (is_common and not has_blanks) or (is_usual and not y.min() <= value <= y.max()):
                return value
    return None


def _is_on_another_scale(y: Array, given: Array) -> bool:
    y, given = (each.reshape(len(each), -1) for each in (y, given))
    spread = np.where(y.std(axis=0) > 0, y.std(axis=0), np.inf)
    offset = np.abs(given.mean(axis=0) - y.mean(axis=0)) / spread
    # An offset alone may be real, as from Celsius to Kelvin, unless y shows a scaler's marks.
    is_centred = np.isclose(y.mean(axis=0) / spread, 0) | np.isclose(np.median(y, 0) / spread, 0)
    is_scaled = (is_centred & (y.min(axis=0) < 0)) | np.isclose(np.ptp(y, axis=0), 1)
    limit = np.where(is_scaled, _OFF_SCALED, _OFF_ALONE if len(given) == 1 else np.inf)
    ratio = given.std(axis=0) / spread
    is_narrow = (len(given) > 2) & (ratio > 0) & (ratio < 1 / _NARROWER)
    # A heavy tail gives a few far labels, and another scale moves most of them.
    is_outside = np.mean((given < y.min(axis=0)) | (given > y.max(axis=0)), axis=0) >= 0.5
    return bool(np.any(is_outside & ((offset > limit) | (ratio > _WIDER) | is_narrow)))
