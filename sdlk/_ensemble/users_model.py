"""The user's own estimator, in place of the default baseline."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from .._data.columns import column_labels
from .._data.frames import is_frame
from .._data.rows import spread_rows
from .._data.sample import Sample
from .._data.tables import Table
from .._ops import Steps, UsersEstimator
from .._typing import Array
from .._utils.estimators import each_part, fit_clone, takes_weights

# Each column takes one call of the estimator. Wider rows are one instrument's.
_PROBED_COLUMNS = 200
_PROBED_ROWS = 300


def check_estimator(estimator: Any, method: str = "fit", name: str = "estimator") -> None:
    """Some estimators show ``predict_proba`` only once fitted, so ask for that afterwards."""
    if isinstance(estimator, type):
        raise ValueError(f"{name} must be an instance: write {estimator.__name__}().")
    for needed in ("fit", method):
        if not hasattr(estimator, needed):
            raise ValueError(f"{name}={estimator!r} has no {needed}, which is needed here.")


def fit_users_model(estimator: Any, training: Sample, is_fold: bool) -> Steps:
    classes = training.y.classes
    weights = training.weights
    is_weighted = np.any(weights != 1)
    if is_weighted and not takes_weights(estimator):
        raise ValueError(f"sample_weight was given, but estimator={estimator!r} takes none.")
    y = training.y.decode()
    data = training.table.given, y, weights if is_weighted else None
    is_half_of_source = is_fold and training.positions.min() >= 0
    if is_half_of_source and isinstance(estimator, FrozenEstimator):
        # It may have learned the other half too, and would then seem to make no errors there.
        with suppress(Exception):
            thawed = UsersEstimator(fit_clone(estimator.estimator, *data), classes)
            thawed(training.table[:1])
            return (thawed,)
    fitted = fit_clone(estimator, *data)
    if classes is not None:
        check_estimator(fitted, "predict_proba")
        _refuse_threshold(fitted)
    return (UsersEstimator(fitted, classes),)


def find_unread_columns(model: Callable[[Table], Array], rows: Table, suspects: Array) -> Array:
    """Find the user's columns whose values can change places without changing any prediction.

    Of wide rows, only the ``suspects`` are tried.
    """
    width = rows.given.shape[1]
    places = suspects if width > _PROBED_COLUMNS else np.arange(width)
    if is_frame(rows.given) and len(set(column_labels(rows.given) or ())) < width:
        return np.arange(0)
    chosen = spread_rows(np.arange(rows.shape[0]), _PROBED_ROWS)
    probe = rows[chosen]
    others = rows[np.random.RandomState(0).permutation(chosen)].given
    predictions = model(probe)

    def is_unread(place: int) -> bool:
        if is_frame(probe.given):
            column = nw.from_native(others, eager_only=True)[:, place]
            given = nw.from_native(probe.given, eager_only=True).with_columns(column).to_native()
        else:
            given = np.where(np.arange(width) == place, others, probe.given)
        try:
            return np.allclose(model(replace(probe, given=given)), predictions, 1e-12, 0)
        except Exception:
            # The estimator checks this column against another, and so reads it.
            return False

    return places[list(map(is_unread, places.tolist()))]


def never_looks_at(model: Callable[[Table], Array], rows: Table, place: int) -> bool:
    """Tell whether the model predicts with lists in this column, which no model could read."""
    probe = rows[np.arange(min(rows.shape[0], 2))]
    lists = [[0, 0]] * probe.shape[0]
    if is_frame(probe.given):
        frame = nw.from_native(probe.given, eager_only=True)
        column = nw.new_series(frame.columns[place], lists, backend=frame.implementation)
        given = frame.with_columns(column).to_native()
    else:
        given = probe.given.astype(object)
        given[:, place] = np.fromiter(lists, object)
    try:
        model(replace(probe, given=given))
    except Exception:
        return False
    return True


def _refuse_threshold(estimator: Any) -> None:
    for part in each_part(estimator):
        is_fixed = isinstance(part, FixedThresholdClassifier) and part.threshold != "auto"
        if is_fixed or isinstance(part, TunedThresholdClassifierCV):
            name = type(part).__name__
            raise ValueError(
                f"The threshold of the estimator's {name} would be lost, as only its probabilities "
                f"count. Put the {name} around SDLKClassifier instead."
            )
