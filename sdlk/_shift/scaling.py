"""Scale each domain by its own statistics."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.containers import is_dask
from .._data.matrices import column_moments
from .._data.rows import as_float, map_rows, stack
from .._data.sample import Sample
from .._data.sites import group_rows
from .._ops import Scale
from .._typing import Array, Matrix
from .moments import Moments, site_moments
from .source_sites import align_source_sites

# A column with this share of the source's mean variance counts half.
_FAINT = 0.1
# Sparse rows are centred, which makes them dense, if they then take at most 256 MB.
_MAX_DENSE_NUMBERS = 2**25
# Sparse rows of up to this width may be made dense a block at a time.
MAX_DENSE_COLUMNS = 2000


def scale_by_site(
    X: Matrix,
    sites: Array,
    scalings: Sequence[Scale],
    revise: Callable[[Matrix, Array], Array] = lambda _, sites: sites,
) -> Matrix:
    """Give row i under ``scalings[sites[i]]``. float32 and Dask stay so, as do uncentred sparse.

    ``revise`` may change a block's sites in view of its rows.
    """
    dtype = np.float32 if X.dtype == np.float32 else np.float64

    def scale(rows: Array) -> Matrix:
        groups = group_rows(revise(block := X[rows], sites[rows]))
        parts = [scalings[site](block[positions]) for site, positions in groups.items()]
        return stack(parts)[np.argsort(np.concatenate(list(groups.values())))]

    def scale_chunk(chunk: Matrix, block_info: Any) -> Matrix:
        of_chunk = sites[slice(*block_info[0]["array-location"][0])]
        return scale_by_site(chunk, of_chunk, scalings, revise)

    if is_dask(X):
        return X.map_blocks(scale_chunk, meta=np.empty((0, 0), dtype))
    if sparse.issparse(X) and all(scaling.centre is None for scaling in scalings):
        return type(X)(scale(np.arange(X.shape[0])), dtype=dtype)
    sizes = {"n_columns": scalings[0].width, "width": X.shape[1]}
    return map_rows(scale, np.arange(X.shape[0]), dtype=dtype, **sizes)


def scale_each_domain(
    sample: Sample, measured: Array, *, gains: bool
) -> tuple[Sample, Scale, Scale]:
    """Centre each domain, and with ``gains`` standardise it. Give their two scalings too.

    A column that is not ``measured`` is scaled as the source's in both.
    """
    columns, centres = _varying_columns(sample.X), can_centre(sample.X)
    X = as_float(sample.X[:, columns], keep_sparse=not centres)
    missing, drifts = (
        None if sample.missing is None else sample.missing[:, columns],
        measured[columns],
    )
    sample = align_source_sites(replace(sample, X=X, missing=missing), gains=gains)
    if centres and not drifts.all():
        sample = replace(sample, X=np.where(drifts, sample.X, X))
    domains = sample.source, sample.target
    ours, theirs = site_moments(sample.unfilled)
    pairs = (theirs.mean, ours.mean), (theirs.variances, ours.variances)
    moments = ours, Moments(theirs.count, *(np.where(drifts, *pair) for pair in pairs))
    # Standardised, a column that is all but constant would count as much as any other.
    weights = moments[0].variances / (moments[0].variances + _FAINT * moments[0].variances.mean())

    def fit(domain: Moments) -> Scale:
        centre = domain.mean if centres else None
        if not gains:
            return Scale(np.ones(len(columns)), centre)
        return Scale(np.sqrt(weights / domain.variances), centre, None, float(weights.sum()))

    scalings = [fit(domain) for domain in moments]
    X = stack([scaling(rows) for scaling, rows in zip(scalings, domains, strict=True)])
    ours_scaled, theirs_scaled = (replace(each, columns=columns) for each in scalings)
    return replace(sample, X=X), ours_scaled, theirs_scaled


def can_centre(X: Matrix) -> bool:
    return not sparse.issparse(X) or X.shape[0] * len(_varying_columns(X)) <= _MAX_DENSE_NUMBERS


def _varying_columns(X: Matrix) -> Array:
    varies = column_moments(X)[1] > 0
    return np.flatnonzero(varies) if varies.any() else np.arange(1)
