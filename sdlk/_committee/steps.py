"""Build the steps that change both a row's numbers and the user's own table."""

import narwhals as nw
import numpy as np

from .._data.containers import take_rows
from .._data.frames import is_frame
from .._data.tables import Table
from .._ops import Affine, Blank, Encode
from .._typing import Array


def affine_in_both_units(encoding: Encode, columns: Array, gains: Array, offsets: Array) -> Affine:
    mean, scale = (0, 1) if encoding.standard is None else encoding.standard[:, columns]
    given_offsets = scale * offsets + (1 - gains) * mean
    return Affine(columns, gains, offsets, encoding.origins[columns], given_offsets, True)


def blank_as_in(source: Table, encoding: Encode, columns: Array) -> Blank:
    """In a data frame, the columns get the values of the source's fullest row."""
    fullest = 0 if source.missing is None else source.missing[:, columns].sum(axis=1).argmin()
    # A date whose day is left out still has its hour.
    others = np.delete(np.where(encoding.ignored, -1, encoding.origins), columns)
    places, row = np.setdiff1d(encoding.origins[columns], others), None
    if is_frame(source.given) and len(places):
        whole = nw.from_native(take_rows(source.given, np.array([fullest])), eager_only=True)
        row = nw.maybe_reset_index(whole[:, places.tolist()]).to_native()
    return Blank(columns, places, row)
