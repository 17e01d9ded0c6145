"""Make further rows between neighbouring ones, in the user's own columns and types."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._data.containers import take_rows
from .._data.frames import as_floats, is_frame
from .._data.gaps import column_medians
from .._data.labels import Labels
from .._data.neighbours import nearest_by_distance
from .._data.rows import as_float
from .._data.tables import as_table
from .._encoding.tables import label_columns, learn_encoding
from .._kernel.features import principal_components
from .._ops import Impute
from .._typing import Array

_NEIGHBOURS = 30
# How far a value may go past either row, in units of their gap. New rows lie around the seen ones,
# and not only between them.
_OVERSHOOT = 0.7


def can_mix(X: Any) -> bool:
    """Texts and images have no rows between them."""
    is_matrix = (isinstance(X, np.ndarray) or sparse.issparse(X)) and X.ndim == 2
    return is_frame(X) or (is_matrix and X.dtype.kind in "biuf")


def find_partners(X: Any, labels: Labels, rows: Array, rng: np.random.Generator) -> Array:
    """Choose one of the nearest other rows for each of these. ``labels`` are the teacher's."""
    numbers = learn_encoding(X, label_columns(labels))(X, "X")
    numbers = Impute(column_medians(numbers))(as_table(numbers)).numbers
    numbers = as_float(numbers, keep_sparse=sparse.issparse(numbers))
    if not sparse.issparse(numbers):
        numbers = numbers / np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), np.inf)
    features = principal_components(numbers)[1]
    found = nearest_by_distance(features, np.arange(len(features)), _NEIGHBOURS)
    return found[rows, rng.integers(found.shape[1], size=len(rows))] if found.size else rows


def mix_rows(X: Any, rows: Array, partners: Array, rng: np.random.Generator) -> Any:
    """Move each value of a row by its own share of the way to its partner's, within its range.

    Words, dates and whole numbers may be categories, so they take one row's value or the other's.
    """
    shares = rng.random(len(rows))
    if sparse.issparse(X):
        X = X.tocsr()
        own = X[rows].astype(float)
        steps = (X[partners] - own).tocoo()
        moves = shares[steps.row]
        steps.data *= moves if np.any(X.data % 1) else rng.random(len(moves)) < moves
        return (own + steps).astype(X.dtype)

    def pick() -> Array:
        return np.where(rng.random(len(rows)) < shares, partners, rows)

    def blend(values: Array) -> Array:
        if values.dtype.kind != "f" or not np.any(values % 1 > 0):
            return values[pick()]
        steps = rng.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, len(rows))
        between = values[rows] + steps * (values[partners] - values[rows])
        between = np.clip(between, np.nanmin(values), np.nanmax(values))
        return np.where(np.isnan(between), values[rows], between).astype(values.dtype)

    if not is_frame(X):
        return np.column_stack([blend(column) for column in np.asarray(X).T])
    frame = nw.from_native(X, eager_only=True)
    backend = nw.get_native_namespace(frame)
    mixed = nw.maybe_reset_index(nw.from_native(take_rows(X, rows), eager_only=True))
    columns = [
        nw.new_series(each.name, blend(as_floats(each)), backend=backend).cast(each.dtype)
        if each.dtype.is_float() and not each.null_count()
        else nw.maybe_reset_index(each[pick()])
        for each in frame.iter_columns()
    ]
    return mixed.with_columns(columns).to_native()
