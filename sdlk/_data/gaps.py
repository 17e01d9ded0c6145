"""Stand-ins for the cells that would mislead a smooth model: gaps, and a few wild values."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._typing import Array, Matrix
from .limits import SAMPLE_ROWS
from .rows import Rows, as_float, spread_rows
from .tables import Table

_QUANTILE_ROWS = 1000
# A wild value lies this many times the width of the middle nine tenths outside them.
_WILD = 10


def find_gaps(X: Matrix) -> Array | None:
    """Only dense floats in memory can have any."""
    has_gaps = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isnan(X.sum(dtype=float))
    return np.isnan(X) if has_gaps else None


def count_gaps(rows: Rows) -> Array:
    """Give each column's share of gaps, in a sample of the rows."""
    if isinstance(rows.matrix, np.ndarray):
        gaps = find_gaps(rows.spread(SAMPLE_ROWS))
        if gaps is not None:
            return gaps.mean(axis=0)
    return np.zeros(rows.matrix.shape[1])


@dataclass(frozen=True)
class Fill:
    """Gives a gap its own domain's median, which a drift that is removed takes to the source's."""

    medians: Array
    takes_table = True

    @classmethod
    def of(cls, X: Matrix, otherwise: Array | float = 0.0) -> Self:
        """``otherwise`` serves a column that has no value."""
        medians = _quantiles(X, [0.5])[0] if isinstance(X, np.ndarray) else np.zeros(X.shape[1])
        return cls(np.where(np.isnan(medians), otherwise, medians))

    def __call__(self, rows: Table) -> Table:
        if (gaps := find_gaps(rows.numbers)) is None:
            return rows
        return replace(rows, numbers=np.where(gaps, self.medians, rows.numbers), gaps=gaps)


@dataclass(frozen=True)
class Tame:
    """Brings the wild values that a fit has seen, such as -999, to the edge of the others."""

    bounds: Array
    wild: Array

    @classmethod
    def of(cls, X: Matrix) -> Self:
        if not isinstance(X, np.ndarray) or len(X) < 20:
            return cls(np.empty((2, 0)), np.empty(0))
        low, lower, upper, high = _quantiles(X, [0.05, 0.25, 0.75, 0.95])
        # In a column that is mostly blank, as a rare word's is, the large values are the signal.
        reach = np.where(lower < upper, _WILD * (high - low), np.inf)
        is_wild = (low - reach > X) | (high + reach < X)
        if not is_wild.any():
            return cls(np.empty((2, 0)), np.empty(0))
        tame = np.where(is_wild, np.nan, X)
        ends = np.fmin.reduce(tame), np.fmax.reduce(tame)
        return cls(np.array(ends), np.unique(X[is_wild]))

    def __call__(self, X: Matrix) -> Matrix:
        if not len(self.wild):
            return X
        X = as_float(X, keep_sparse=False)
        tame = np.clip(X, *self.bounds)
        rows, columns = np.nonzero(tame != X)
        # An earlier step may round a row otherwise in another batch.
        values = X[rows, columns]
        below, above = (np.searchsorted(self.wild, values + s * abs(values)) for s in (-1e-9, 1e-9))
        tame[rows, columns] = np.where(above > below, tame[rows, columns], values)
        return tame


def _quantiles(X: Array, levels: list[float]) -> Array:
    """Give values from each column. One sort is much quicker than NumPy's nanquantile."""
    ranked = np.sort(X if find_gaps(X) is not None else spread_rows(X, _QUANTILE_ROWS), axis=0)
    ranked = ranked.astype(float)
    places = np.outer(levels, np.maximum(np.count_nonzero(~np.isnan(ranked), axis=0) - 1, 0))
    ends = (np.take_along_axis(ranked, f(places).astype(int), 0) for f in (np.floor, np.ceil))
    return np.mean(list(ends), axis=0)
