"""Scale each domain, and each of the source's sites, by its own statistics."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.containers import is_dask
from .._data.labels import Labels, indicator
from .._data.matrices import column_moments
from .._data.rows import Rows, as_float, map_rows, stack
from .._data.sample import Sample
from .._data.sites import group_rows, number_sites
from .._ops import Scale
from .._typing import Array, Matrix
from .moments import VARIANCE_FLOOR, Moments, believed_moments, site_moments

# A column with this share of the source's mean variance counts half.
_FAINT = 0.1
# Sparse rows are centred, which makes them dense, if they then take at most 256 MB.
_MAX_DENSE_NUMBERS = 2**25
# Sparse rows of up to this width may be made dense a block at a time.
MAX_DENSE_COLUMNS = 2000

# A ridge on the sites' effects, in their rows. It credits to the labels what either could explain.
_SITE_RIDGE = 0.02


def scale_by_site(
    X: Matrix,
    sites: Array,
    scalings: Sequence[Scale],
    revise: Callable[[Matrix, Array], Array] = lambda _, sites: sites,
) -> Matrix:
    """Return row i under ``scalings[sites[i]]``. float32 and Dask stay so, as do uncentred sparse.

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
    columns = _varying_columns(sample.X)
    centres = can_centre(sample.X)
    # Unlike indexing, take leaves the rows contiguous, which each later pass needs.
    X = sample.X[:, columns] if sparse.issparse(sample.X) else sample.X.take(columns, axis=1)
    X = as_float(X, keep_sparse=not centres)
    missing = None if sample.missing is None else sample.missing[:, columns]
    drifts = measured[columns]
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


def align_source_sites(sample: Sample, *, gains: bool) -> Sample:
    """Give each site the means, and perhaps the variances, that its labels lead one to expect.

    A hospital with sicker patients has other column means for good reason. Centring it on its own
    mean would remove the very signal that the model is to learn.
    """
    if sample.source_sites is None or not sample.has_source_sites:
        return sample
    groups = list(group_rows(sample.source_sites).values())
    X = sample.source
    sites = [Rows(X, rows) for rows in groups]
    observed = [Moments.of(rows) for rows in sites]
    expected = _expected_moments(X, sample.y, sample.source_sites, observed)
    parts = []
    believed = believed_moments(sites, observed, expected)
    for rows, found, goal in zip(groups, believed, expected, strict=True):
        factors, offsets = found.map_to(goal, gains=gains)
        if sparse.issparse(X):
            parts.append(X[rows] @ sparse.diags_array(factors))
        else:
            parts.append(X[rows] * factors + offsets)
    aligned = stack(parts)[np.argsort(np.concatenate(groups))]
    return replace(sample, X=stack([aligned, sample.target]))


def share_explained_by_sites(labels: Labels, sites: Array) -> float:
    """Return the share of the labels' variance that lies between sites, less that of chance."""
    names, codes = number_sites(sites)
    Y = as_float(labels.as_columns(), keep_sparse=False)
    Y -= Y.mean(axis=0)
    sums = indicator(codes, len(names)).T @ Y
    between = np.sum(sums**2 / np.bincount(codes)[:, None]) / (np.sum(Y**2) or 1)
    return float(between - (len(names) - 1) / len(codes))


def _expected_moments(
    X: Matrix, labels: Labels, sites: Array, observed: list[Moments]
) -> list[Moments]:
    """Regress the columns on the labels and the sites, and leave the sites' effects out."""
    codes = number_sites(sites)[1]
    counts = np.bincount(codes)[:, None]
    means = np.array([site.mean for site in observed])
    centre = np.average(means, 0, counts[:, 0])
    Y = as_float(labels.as_columns(), keep_sparse=False)
    Y -= Y.mean(axis=0)
    label_means = indicator(codes, len(counts)).T @ Y / counts
    # With the sites' effects solved for, the labels are centred on nearly their own site's mean.
    within = Y - label_means[codes] / (1 + _SITE_RIDGE)
    slopes = np.linalg.pinv(within.T @ Y, 1e-10) @ (X.T @ within).T
    explained = np.array(
        [
            np.sum(slopes * (np.atleast_2d(np.cov(Y[codes == site].T, ddof=0)) @ slopes), axis=0)
            for site in range(len(counts))
        ]
    )
    total = np.average([site.variances for site in observed], 0, counts[:, 0])
    # Sampling error can make the labels seem to explain more than there is.
    noise = np.maximum(total - np.average(explained, 0, counts[:, 0]), VARIANCE_FLOOR * total)
    return [
        Moments(len(codes), centre + mean @ slopes, noise + variances)
        for mean, variances in zip(label_means, explained, strict=True)
    ]
