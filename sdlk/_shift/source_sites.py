"""Remove what sets the source's sites apart, and keep what their labels explain.

A hospital with sicker patients has other column means for good reason. Centring it on its own
mean would remove the very signal that the model is to learn.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._data.labels import Labels, indicator
from .._data.rows import Rows, as_float, stack
from .._data.sample import Sample
from .._data.sites import group_rows, number_sites
from .._typing import Array, Matrix
from .moments import VARIANCE_FLOOR, Moments, believed_moments

# A ridge on the sites' effects, in their rows. It credits to the labels what either could explain.
_SITE_RIDGE = 0.02


def align_source_sites(sample: Sample, *, gains: bool) -> Sample:
    """Give each site the means, and perhaps the variances, that its labels lead one to expect."""
    if sample.source_sites is None or not sample.has_source_sites:
        return sample
    groups = list(group_rows(sample.source_sites).values())
    X = sample.source
    sites = [Rows(X, rows) for rows in groups]
    observed = [Moments.of(rows) for rows in sites]
    expected = _expected_moments(X, sample.y, sample.source_sites, observed)
    parts, believed = [], believed_moments(sites, observed, expected)
    for rows, found, goal in zip(groups, believed, expected, strict=True):
        factors, offsets = found.map_to(goal, gains=gains)
        if sparse.issparse(X):
            parts.append(X[rows] @ sparse.diags_array(factors))
        else:
            parts.append(X[rows] * factors + offsets)
    aligned = stack(parts)[np.argsort(np.concatenate(groups))]
    return replace(sample, X=stack([aligned, sample.target]))


def share_explained_by_sites(labels: Labels, sites: Array) -> float:
    """Give the share of the labels' variance that lies between sites, less that of chance."""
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
    counts, means = np.bincount(codes)[:, None], np.array([site.mean for site in observed])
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
