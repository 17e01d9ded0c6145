"""Scale each domain by its own statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from .._blocks.moments import typical_ratio
from .._blocks.rows import as_float, column_means, stack
from .._blocks.sample import Sample
from .._input.matrices import column_moments
from .._input.sites import group_rows
from .._typing import Array, Matrix

# Of the mean variance. Without it, columns that are all but constant would count in full.
_FLOOR = 0.1
_MAX_DENSE_NUMBERS = 2**25


@dataclass(frozen=True)
class Scaling:
    """x -> (x[columns] - centre) * factors, perhaps at unit length. None leaves a part out."""

    factors: Array
    centre: Array | None = None
    columns: Array | None = None
    unit_rows: bool = False

    @property
    def width(self) -> int:
        return len(self.factors)

    def __call__(self, X: Matrix) -> Matrix:
        X = X if self.columns is None else X[:, self.columns]
        X = as_float(X, keep_sparse=sparse.issparse(X) and self.centre is None)
        if sparse.issparse(X):
            X = X @ sparse.diags(self.factors)
        else:
            X = (X if self.centre is None else X - self.centre) * self.factors
        return normalize(X, copy=False) if self.unit_rows else X


def scale_each_domain(sample: Sample) -> tuple[Sample, Scaling]:
    """Standardise the target and each source site by itself. Give the target's scaling too."""
    columns, centres = _columns_to_centre(sample.X)
    reference = column_moments(sample.X[: sample.n_source])[1][columns]

    def fit(X: Matrix) -> Scaling:
        mean, variances = (moment[columns] for moment in column_moments(X))
        # The source sets the floor, so that a few wild columns of another domain cannot.
        floor = (
            _FLOOR * typical_ratio(variances, reference) * reference.mean()
            or variances.mean()
            or 1.0
        )
        return Scaling((variances + floor) ** -0.5, mean if centres else None, columns, True)

    return _apply_by_site(sample, fit)


def centre_each_domain(sample: Sample) -> tuple[Sample, Scaling]:
    columns, centres = _columns_to_centre(sample.X)
    ones = np.ones(len(columns))
    return _apply_by_site(
        sample, lambda X: Scaling(ones, column_means(X)[columns] if centres else None, columns)
    )


def _columns_to_centre(X: Matrix) -> tuple[Array, bool]:
    """Give the columns that vary, and whether they are few enough to be made dense."""
    varies = column_moments(X)[1] > 0
    columns = np.flatnonzero(varies) if varies.any() else np.arange(1)
    return columns, not sparse.issparse(X) or X.shape[0] * len(columns) <= _MAX_DENSE_NUMBERS


def _apply_by_site(sample: Sample, fit: Callable[[Matrix], Scaling]) -> tuple[Sample, Scaling]:
    sites = [*group_rows(sample.source_sites).values(), np.arange(sample.n_source, len(sample))]
    scalings = [fit(sample.X[rows]) for rows in sites]
    X = stack([scaling(sample.X[rows]) for scaling, rows in zip(scalings, sites, strict=True)])
    return replace(sample, X=X[np.argsort(np.concatenate(sites))]), scalings[-1]
