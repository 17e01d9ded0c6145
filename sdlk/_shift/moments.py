"""Each site's column means and variances, and how far a small site's can be believed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse, special

from .._data.cells import column_medians, find_missing
from .._data.matrices import column_moments
from .._data.rows import Rows, Sums, as_float
from .._typing import Array, Matrix

# Sites of up to the first size are shrunk in full, and those from the second on not at all.
_SMALL_TO_LARGE = 10, 30
# A difference is believed only by what its square exceeds this many times its sampling variance.
_NOISE_MARGIN = 2
_SAMPLED_ROWS = 500
# Of a column's largest variance at any site.
VARIANCE_FLOOR = 0.003


@dataclass(frozen=True)
class Moments:
    count: int
    mean: Array
    variances: Array

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Read all rows, a block at a time."""
        if sparse.issparse(rows.matrix):
            mean, variances = column_moments(as_float(rows.take(slice(None)), keep_sparse=True))
        else:
            mean, variances = _dense_moments(rows)
        dtype = rows.matrix.dtype if rows.matrix.dtype == np.float32 else np.float64
        is_rounding = variances <= (2 * np.finfo(dtype).eps * mean) ** 2
        return cls(len(rows), mean, np.where(is_rounding, 0, variances))

    def map_to(self, goal: "Moments", *, gains: bool) -> tuple[Array, Array]:
        """Return gains and offsets that give rows the goal's means, and perhaps variances."""
        factors = np.sqrt(goal.variances / self.variances) if gains else np.ones(len(self.mean))
        return factors, goal.mean - factors * self.mean

    def shrunk_toward(self, prior: "Moments") -> "Moments":
        """Pull a small site's moments toward a larger one's, by positive-part James-Stein rules."""
        pull = np.interp(self.count, _SMALL_TO_LARGE, (1, 0)) * max(1 - self.count / prior.count, 0)
        if not pull:
            return self
        variances = np.where(self.variances > 0, self.variances, prior.variances)
        if (known := (self.variances > 0) & (prior.variances > 0)).any():
            # The mean and the variance of the log of a sample variance, for normal rows.
            half = (self.count - 1) / 2
            bias = special.digamma(half) - np.log(self.count / 2)
            noise = special.polygamma(1, half)
            logs = np.log(self.variances[known] / prior.variances[known]) - bias
            # Correlated columns share their noise, so a common gain is no better known than one's.
            common = _believed(np.array([logs.mean() / np.sqrt(noise)])) * logs.mean()
            rest = logs - common
            believed = common + _believed(rest / np.sqrt(noise)) * rest
            variances[known] *= np.exp(pull * (believed - logs - bias))
        differences = self.mean - prior.mean
        errors = np.sqrt(variances * (1 / self.count + 1 / prior.count))
        kept = np.ones(len(differences))
        if (varies := errors > 0).any():
            kept[varies] = _believed(differences[varies] / errors[varies])
        return Moments(self.count, self.mean - pull * (1 - kept) * differences, variances)


def _believed(z: Array) -> Array:
    """Return the share of each z-score to keep: more if all are large, or if it stands out."""
    squares = np.maximum(np.mean(z**2), z**2 / (1 + np.log(len(z))))
    return 1 - _NOISE_MARGIN / np.maximum(squares, _NOISE_MARGIN)


def pool_within(sites: Sequence[Moments]) -> Moments:
    """Return the sites' mean, and their variance about their own means."""
    counts = [site.count for site in sites]
    mean = np.average([site.mean for site in sites], 0, counts)
    return Moments(sum(counts), mean, np.average([site.variances for site in sites], 0, counts))


def site_moments(sites: Sequence[Rows]) -> list[Moments]:
    """Return the moments by which each site is standardised, with the first site's as the prior."""
    observed = [Moments.of(rows) for rows in sites]
    return believed_moments(sites, observed, [observed[0]] * len(sites))


def believed_moments(
    sites: Sequence[Rows],
    observed: Sequence[Moments],
    priors: Sequence[Moments],
    floor: float = VARIANCE_FLOOR,
) -> list[Moments]:
    """Shrink a small site's moments toward its prior, and make every variance positive."""
    found = [each.shrunk_toward(prior) for each, prior in zip(observed, priors, strict=True)]
    variances = _floor_variances(np.array([each.variances for each in found]), sites, floor)
    return [
        replace(each, variances=of_site) for each, of_site in zip(found, variances, strict=True)
    ]


def _floor_variances(variances: Array, sites: Sequence[Rows], floor: float) -> Array:
    """Raise the variance of a column that has all but died at a site. There is a row a site."""
    gains = np.array([[_typical_ratio(of_site, variances[0])] for of_site in variances])
    largest = gains * (variances / gains).max(axis=0)
    if (is_low := (variances > 0) & (variances < floor * largest)).any():
        # A change of units leaves a column as many different values as it had.
        variety = np.array([find_variety(rows) for rows in sites])
        variances = np.where(
            is_low & (2 * variety < variety.max(axis=0)), floor * largest, variances
        )
    # A column that is constant at one site borrows its size from the others.
    return np.where(variances > 0, variances, np.where(largest > 0, largest, 1))


def _typical_ratio(variances: Array, reference: Array) -> float:
    both = (variances > 0) & (reference > 0)
    return float(np.median(variances[both] / reference[both])) if both.any() else 1.0


def find_variety(rows: Rows) -> Array:
    """Return each column's different values for each row, in a sample of the rows."""
    return count_distinct_values(rows) / min(len(rows), _SAMPLED_ROWS)


def count_distinct_values(rows: Rows) -> Array:
    """Count each column's different values, in a sample of the rows."""
    X = rows.spread(_SAMPLED_ROWS)
    if not sparse.issparse(X):
        return 1 + np.count_nonzero(
            np.diff(np.sort(as_float(X, keep_sparse=False), axis=0), axis=0) > 0, axis=0
        )
    X = sparse.coo_array(X)
    columns = np.unique(np.c_[X.col, X.data][X.data != 0], axis=0)[:, 0].astype(int)
    has_zeros = np.bincount(X.col[X.data != 0], minlength=X.shape[1]) < X.shape[0]
    return np.bincount(columns, minlength=X.shape[1]) + has_zeros


def _dense_moments(rows: Rows) -> tuple[Array, Array]:
    """Missing values are left out. A column with no value gets zeros."""
    # Sums about values of the data keep their digits, and are zero for a constant column.
    origin = as_float(rows.take(np.arange(1)), keep_sparse=False)[0]
    if np.isnan(origin).any():
        origin = column_medians(rows.spread(_SAMPLED_ROWS))

    def sums(block: Matrix, _: Matrix) -> Sums:
        values = as_float(block, keep_sparse=False) - origin
        counts = block.shape[0]
        if (missing := find_missing(values)) is not None:
            values[missing] = 0
            counts = counts - missing.sum(axis=0)
        return values.sum(axis=0), np.square(values).sum(axis=0), counts + np.zeros(len(origin))

    total, squares, counts = rows.sum_blocks(sums, np.empty((len(rows), 0)), len(origin))
    offset = total / (counts := np.maximum(counts, 1))
    return origin + offset, np.maximum(squares / counts - offset**2, 0)
