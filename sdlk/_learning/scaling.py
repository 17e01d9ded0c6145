"""Scale each domain by its own statistics, and keep single columns from drowning the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from .._blocks.moments import typical_ratio
from .._blocks.rows import as_float, column_means, spread_rows, stack
from .._blocks.sample import Sample
from .._input.domains import group_rows
from .._input.matrices import column_moments
from .._kernels.fixed import fit_kernel
from .._typing import Array, Matrix
from .features import base_components, choose_base_rank
from .process import unexplained_share
from .unadapted import fit_ridge

# Of the mean variance. Without it, columns that are all but constant would count in full.
_FLOOR = 0.1
_MAX_DENSE_NUMBERS = 2**25
_MAX_REACH = 5
_UNEVEN = 10
_FEW_COLUMNS = 100
_CLEARLY_BETTER = 0.9


@dataclass(frozen=True)
class Scaling:
    """x -> (x[columns] - centre) * factors, perhaps at unit length. None leaves a part out."""

    factors: Array
    centre: Array | None = None
    columns: Array | None = None
    unit_rows: bool = False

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


def even_out_columns(sample: Sample) -> tuple[Scaling, bool]:
    """Find one scaling for both domains. Say whether it standardises the columns.

    It does where the source's own labels show that their units hide the signal. Otherwise it
    only shrinks the columns in which the target lies far outside the source.
    """
    mean, variances = column_moments(sample.X[: sample.n_source])
    squares = variances
    if sample.n_target:
        target_mean, target_variances = column_moments(sample.X[sample.n_source :])
        squares = np.maximum(variances, target_variances + (target_mean - mean) ** 2)
    if not (varies := variances > 0).any():
        return Scaling(np.ones(len(mean))), False
    usual = np.median(variances[varies]) if len(mean) > _FEW_COLUMNS else variances[varies].min()
    if variances.max() > _UNEVEN**2 * usual:
        standard = Scaling(np.where(squares > 0, squares, np.inf) ** -0.5)
        losses = [_linear_loss(sample, scaling) for scaling in (standard, lambda X: X)]
        if losses[0] < _CLEARLY_BETTER * losses[1] - 0.01:
            return standard, True
    reach = _MAX_REACH**2 * np.maximum(variances, np.median(squares[varies]))
    return Scaling(np.sqrt(reach / np.maximum(squares, reach))), False


def _linear_loss(sample: Sample, scaling: Callable[[Matrix], Matrix]) -> float:
    assert sample.labels is not None
    rows = spread_rows(np.arange(sample.n_source), 1000)
    X = scaling(sample.X[rows])
    features = base_components(
        fit_kernel("", "linear", None, X, centre_linear=True), X, choose_base_rank(0)
    )[1]
    if sample.labels.classes is None:
        return unexplained_share(features, sample.labels[rows].as_columns())
    return fit_ridge(features, sample.labels.values[rows], sample.labels.n_classes)[1]
