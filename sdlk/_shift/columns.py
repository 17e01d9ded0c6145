"""Test each input column for a shift, and measure how much the predictions depend on that.

A column's values are put into levels: its categories or its deciles, and one for missing values.
So one effect size, a distance between the levels' frequencies, serves every kind of column.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import narwhals as nw
import numpy as np
from scipy import sparse, stats

from .._data.frames import is_frame
from .._data.rows import as_float, blocks, spread_positions
from .._data.tables import Table
from .._typing import Array, Input, Matrix

_BINS = 3, 10
_ROWS_A_BIN = 10
# A column that is encoded in several holds categories, if its rows have at most so many forms.
_MOST_CATEGORIES = 100
# A sparse column with fewer values can show no shift.
_FEWEST_VALUES = 5
# The chance that any of the unchanged columns is found to have moved.
_FALSE_ALARMS = 0.01
# The rows of each domain that are tested: fewest, most, and as many as hold so many numbers.
_TESTED_ROWS = 300, 5000
_TESTED_NUMBERS = 2**20
# The target rows that are predicted again, and the most columns that are each undone alone.
_PREDICTED_ROWS = 200
_UNDONE_COLUMNS = 20
_UNDONE_NUMBERS = 2**21


@dataclass(frozen=True)
class ColumnShifts:
    """Each array has an entry for each input column. NaN is for one that was not measured."""

    effect_sizes: Array
    p_values: Array
    impacts: Array
    # The impact of all columns that have moved, together.
    impact: float


@dataclass(frozen=True)
class PooledRows:
    """Some rows of the source, and then of the target. Each domain's weights add up to 1."""

    table: Table
    weights: Array
    n_source: int

    @classmethod
    def of(cls, source: Table, source_weights: Array, target: Table, weights: Array) -> Self:
        width = source.shape[1]
        if sparse.issparse(source.numbers):
            width = source.numbers.nnz // source.shape[0]
        most = int(np.clip(_TESTED_NUMBERS // max(width, 1), *_TESTED_ROWS))
        ours = spread_positions(source.shape[0], most)
        theirs = spread_positions(target.shape[0], most)
        parts = source_weights[ours], weights[theirs]
        shares = np.concatenate([part / part.sum() for part in parts])
        return cls(source[ours].join(target[theirs]), shares, len(ours))

    def values(self, columns: Array) -> Array:
        """Return these encoded columns, with NaN for a missing value."""
        X = as_float(self.table.numbers[:, columns], keep_sparse=False)
        missing = self.table.missing
        return X if missing is None else np.where(missing[:, columns], np.nan, X)

    def frequencies(self, levels: Array) -> Array:
        """Return each level's share of each domain, of shape (2, n_columns, n_levels)."""
        n_levels = levels.max() + 1
        cells = levels + n_levels * np.arange(levels.shape[1])
        found = []
        for rows in np.s_[: self.n_source, self.n_source :]:
            weights = np.repeat(self.weights[rows], levels.shape[1])
            found.append(np.bincount(cells[rows].ravel(), weights, n_levels * levels.shape[1]))
        return np.reshape(found, (2, -1, n_levels))


def order_by_effect(effect_sizes: Array, p_values: Array, moves: Array) -> Array:
    """Put the significant columns first, by their effect sizes, and then by their ``moves``."""
    return np.lexsort((-moves, -effect_sizes.round(9), ~is_significant(p_values)))


def is_significant(p_values: Array) -> Array:
    return p_values * np.count_nonzero(p_values < 1) < _FALSE_ALARMS


def measure_columns(
    rows: PooledRows,
    origins: Array,
    is_read: Array,
    sizes: tuple[int, int],
    moves: Array,
    predict: Callable[[Table], Array],
) -> ColumnShifts:
    """Measure each input column. ``origins`` has the one that each encoded column is made from.

    ``is_read`` marks the encoded columns that count, and ``sizes`` are the domains' numbers of
    independent rows. ``moves`` break ties in the columns' order. An impact is the mean L1
    distance by which the rows that ``predict`` gives move.
    """
    n_columns = origins.max() + 1
    read = np.flatnonzero(is_read)
    places, firsts, counts = np.unique(origins[read], return_index=True, return_counts=True)
    effect_sizes = np.full(n_columns, np.nan)
    p_values = np.full(n_columns, np.nan)
    effect_sizes[places] = 0
    p_values[places] = 1

    columns = read[firsts]
    if sparse.issparse(rows.table.numbers):
        n_values = np.bincount(rows.table.numbers.nonzero()[1], minlength=len(origins))
        columns = columns[n_values[columns] >= _FEWEST_VALUES]
    n_bins = int(np.clip(min(sizes) // _ROWS_A_BIN, *_BINS))
    for block in blocks(len(columns), len(rows.weights)):
        chosen = origins[columns[block]]
        levels = _into_bins(rows.values(columns[block]), n_bins)
        effect_sizes[chosen], p_values[chosen] = compare_levels(rows.frequencies(levels), sizes)

    categories = {}
    for place in places[counts > 1]:
        values = rows.values(read[origins[read] == place])
        levels = np.unique(np.nan_to_num(values, nan=np.inf), axis=0, return_inverse=True)[1]
        if levels.max() < _MOST_CATEGORIES:
            categories[place] = levels.ravel()
            found = compare_levels(rows.frequencies(levels.reshape(-1, 1)), sizes)
            [effect_sizes[place]], [p_values[place]] = found

    moved = order_by_effect(effect_sizes, p_values, moves)[: is_significant(p_values).sum()]
    impacts = np.where(np.isnan(p_values), np.nan, 0.0)
    if not len(moved):
        return ColumnShifts(effect_sizes, p_values, impacts, 0.0)
    first_columns = read[firsts][np.searchsorted(places, moved)]
    impacts[moved], impact = _measure_impacts(rows, origins, first_columns, categories, predict)
    return ColumnShifts(effect_sizes, p_values, impacts, impact)


def compare_levels(frequencies: Array, sizes: tuple[int, int]) -> tuple[Array, Array]:
    """Return each column's effect size, and the p-value of Pearson's chi-squared test.

    The effect size is Cramér's V for domains of equal size, less what chance gives.
    """
    ours, theirs = frequencies
    pooled = np.average(frequencies, 0, sizes)
    chance = 1 / sizes[0] + 1 / sizes[1]
    freedom = np.count_nonzero(pooled, axis=1) - 1
    squares = (ours - theirs) ** 2
    statistics = np.sum(squares / (pooled + 1e-300), axis=1) / chance
    p_values = np.where(freedom > 0, stats.chi2.sf(statistics, np.maximum(freedom, 1)), 1)
    squared = np.sum(squares / (ours + theirs + 1e-300), axis=1) / 2
    by_chance = np.minimum(freedom * chance / 4, 1 - 1e-9)
    return np.sqrt(np.maximum(squared - by_chance, 0) / (1 - by_chance)), p_values


def _into_bins(X: Array, n_bins: int) -> Array:
    """Number each column's quantile bins. A value at which many rows are tied is a level itself."""
    ordered = np.sort(X, axis=0)
    n_known = np.sum(~np.isnan(X), axis=0)
    columns = np.arange(X.shape[1])
    levels = np.ones(X.shape, int)
    for step in range(1, n_bins):
        above = step * n_known // n_bins
        edges = (ordered[np.maximum(above - 1, 0), columns] + ordered[above, columns]) / 2
        levels += edges < X
        levels += edges <= X
    return np.where(np.isnan(X), 0, levels)


def _measure_impacts(
    rows: PooledRows,
    origins: Array,
    columns: Array,
    categories: dict[int, Array],
    predict: Callable[[Table], Array],
) -> tuple[Array, float]:
    """Undo the shift of the first few ``columns`` one at a time, and then of all together."""
    table = rows.table
    n_target = table.shape[0] - rows.n_source
    n_rows = min(_PREDICTED_ROWS, max(_UNDONE_NUMBERS // table.shape[1], 1))
    target = rows.n_source + spread_positions(n_target, n_rows)
    draws = np.random.RandomState(0).random_sample((3, len(target)))
    donors = {}
    for block in blocks(len(columns), len(rows.weights)):
        for column, values in zip(columns[block], rows.values(columns[block]).T, strict=True):
            place = int(origins[column])
            levels = categories.get(place, 1 * np.isnan(values))
            donors[place] = _find_donors(rows, levels, values, target, draws)

    n_alone = min(_UNDONE_COLUMNS, _UNDONE_NUMBERS // (len(target) * table.shape[1]), len(donors))
    trials = [{place: donors[place]} for place in list(donors)[:n_alone]] + [donors]
    before = predict(table[target])
    afterwards = (predict(_with_donors(table, origins, target, each)) for each in trials)
    by_row = [np.abs(after - before).sum(axis=1) for after in afterwards]
    found = np.average(by_row, 1, rows.weights[target])
    return np.r_[found[:-1], np.full(len(donors) - n_alone, np.nan)], float(found[-1])


def _find_donors(
    rows: PooledRows, levels: Array, values: Array, target: Array, draws: Array
) -> Array:
    """Return a source row for each ``target`` row, whose values give it the source's distribution.

    As few rows as possible change their level, and within one, a value keeps its quantile.
    """
    ours, theirs = rows.frequencies(levels[:, None])[:, 0]
    new = levels[target]
    shortfalls = np.cumsum(np.maximum(ours - theirs, 0))
    moves = draws[0] * theirs[new] >= ours[new]
    new[moves] = np.searchsorted(shortfalls, draws[1, moves] * shortfalls[-1], side="right")

    donors = target.copy()
    values = np.nan_to_num(values)
    for level in np.intersect1d(new, np.flatnonzero(ours)):
        members = np.flatnonzero(levels == level)
        members = members[np.argsort(values[members], kind="stable")]
        source = members[members < rows.n_source]
        own = members[members >= rows.n_source]
        here = new == level
        quantiles = draws[2, here]
        if len(own):
            below = np.r_[0, np.cumsum(rows.weights[own])] / theirs[level]
            low, high = (
                below[np.searchsorted(values[own], values[target[here]], side=side)]
                for side in ("left", "right")
            )
            quantiles = np.where(moves[here], quantiles, low + quantiles * (high - low))
        ranks = np.searchsorted(np.cumsum(rows.weights[source]) / ours[level], quantiles)
        donors[here] = source[np.minimum(ranks, len(source) - 1)]
    return donors


def _with_donors(table: Table, origins: Array, rows: Array, donors: dict[int, Array]) -> Table:
    """Return these rows, with some input columns' cells taken from the ``donors``' rows."""
    cells = np.repeat(rows[:, None], origins.max() + 1, axis=1)
    cells[:, list(donors)] = np.transpose(list(donors.values()))
    numbers = _take_cells(table.numbers, cells[:, origins])
    missing = None if table.missing is None else _take_cells(table.missing, cells[:, origins])
    # Without a user's estimator, the table holds only the encoded columns.
    if table.given is table.numbers or table.given.shape[1] != cells.shape[1]:
        return Table(numbers, numbers, missing)
    return Table(numbers, _take_cells(table.given, cells), missing)


def _take_cells(X: Input, cells: Array) -> Matrix:
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        columns = [nw.maybe_reset_index(frame[:, place][at]) for place, at in enumerate(cells.T)]
        return nw.concat([each.to_frame() for each in columns], how="horizontal").to_native()
    found = X[cells, np.arange(X.shape[1])]
    return sparse.csr_array(found) if sparse.issparse(X) else found
