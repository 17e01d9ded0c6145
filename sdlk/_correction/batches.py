"""Read a corrector's input: which batch is the source, and what serves as its classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans

from .._data.arguments import NoTarget, read_domains, with_weights
from .._data.containers import count_rows
from .._data.domains import Domains
from .._data.frames import read_table
from .._data.labels import BY_VALUE, Labels, expected_target_type
from .._data.sites import assign_sites, number_sites, read_sites
from .._ensemble.settings import quick_settings
from .._ensemble.source import read_tables
from .._kernel.features import principal_components
from .._ops import Encode
from .._typing import Array, Input
from .._utils.limits import SAMPLE_ROWS

# With no classes, so many clusters serve, of the source's leading components.
_CLUSTERS = 12
_COMPONENTS = 20
# A class or a cluster needs this many rows on average.
_FEWEST_ROWS = 5


def read_batches(
    X: Input,
    y: Input,
    X_target: Input,
    sample_domain: Input,
    y_target: Input,
    reference: Any,
    column_roles: Any,
) -> tuple[Domains, Encode, bool]:
    """Return the encoded batches, their encoding, and whether clusters stand for the classes."""
    if y is None and y_target is not None:
        raise ValueError("y_target needs the source's classes in y.")
    domains = with_weights(_split(X, y, X_target, sample_domain, y_target, reference), None, X)
    if y is None:
        domains = replace(domains, given_y=np.zeros(count_rows(domains.X), int))
    kind = "continuous" if expected_target_type() == "continuous" else BY_VALUE
    settings = replace(quick_settings(0), column_roles=column_roles)
    domains, encoding = read_tables(domains, kind, settings)
    most_classes = max(len(domains.whole.source) // _FEWEST_ROWS, 2)
    has_clusters = not 1 < domains.y.n_classes <= most_classes
    return _with_clusters(domains) if has_clusters else domains, encoding, has_clusters


def find_non_negative(domains: Domains, encoding: Encode) -> Array:
    """Mark the user's columns that are never negative in a sample of the source."""
    X = domains.source.spread(SAMPLE_ROWS)
    lowest = np.ravel(X.min(axis=0).toarray()) if sparse.issparse(X) else np.fmin.reduce(X)
    mean, scale = (0, 1) if encoding.standard is None else encoding.standard
    # Marks of codes follow the standardised columns, and are never corrected.
    lowest = lowest if encoding.standard is None else lowest[: encoding.standard.shape[1]]
    firsts = np.unique(encoding.origins, return_index=True)[1]
    return (lowest * scale + mean >= -1e-9 * np.abs(mean))[firsts]


def _split(
    X: Input, y: Input, X_target: Input, sample_domain: Input, y_target: Input, reference: Any
) -> Domains:
    sites = None
    if X_target is None and sample_domain is not None:
        sites = read_sites(sample_domain, count_rows(read_table(X, "X")))
    if sites is None or (reference is None and sites.dtype.kind == "i" and sites.min() < 0):
        if reference is not None:
            raise ValueError(
                f"reference={reference!r} names a batch in sample_domain. With X_target, or with "
                "no sample_domain, X is the source."
            )
        return read_domains(X, y, X_target, sample_domain, y_target, read=read_table)
    names, codes = number_sites(sites)
    code = np.bincount(codes).argmax()
    if reference is not None:
        if reference not in names.tolist():
            raise ValueError(
                f"reference={reference!r} is none of the batches {names.tolist()[:10]}."
            )
        code = assign_sites(reference, 1, names.tolist(), [])[0]
    if len(names) == 1:
        return replace(read_domains(X, y, NoTarget(), read=read_table), source_sites=sites)
    split = read_domains(X, y, None, np.where(codes == code, 0, -1), y_target, read=read_table)
    return replace(split, source_sites=sites[codes == code], target_sites=sites[codes != code])


def _with_clusters(domains: Domains) -> Domains:
    """Keep as many source rows as the ensemble reads, and give each its cluster."""
    none = np.arange(0)
    alone = replace(
        domains, target=domains.target.select(none), labels=None, labelled=none, target_labels=None
    )
    sample = alone.sample(SAMPLE_ROWS // 2, None)
    features = principal_components(sample.X, _COMPONENTS)[1]
    count = min(_CLUSTERS, len(np.unique(features.round(9), axis=0)) // _FEWEST_ROWS)
    codes = np.zeros(len(sample), int)
    if count > 1:
        codes = KMeans(count, n_init=3, random_state=0).fit_predict(features)
    order = np.argsort(sample.positions)
    rows = np.sort(sample.positions)
    labels = Labels(codes[order], np.arange(max(count, 1)))
    return replace(
        domains.with_source_rows(rows), labels=labels, labelled=none, target_labels=labels[none]
    )
