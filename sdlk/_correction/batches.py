"""Read a corrector's input: the reference, the labels, and what is no measurement."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans

from .._data.arguments import NoTarget, read_domains, warn_of_other_order, with_weights
from .._data.cells import column_medians
from .._data.containers import count_rows
from .._data.domains import Domains
from .._data.frames import read_table
from .._data.label_checks import refuse_implausible
from .._data.labels import (
    BY_VALUE,
    Labels,
    as_label_array,
    expected_target_type,
    find_labelled,
    join_labels,
    look_measured,
    read_labels,
)
from .._data.sites import assign_sites, number_sites, read_sites
from .._ensemble.settings import quick_settings
from .._ensemble.source import read_tables
from .._kernel.features import principal_components
from .._ops import Encode
from .._typing import Array, Input
from .._utils.limits import SAMPLE_ROWS
from .design import Design

# With no classes, so many clusters serve, of the source's leading components.
_CLUSTERS = 12
_COMPONENTS = 20
# A class or a cluster needs this many rows on average.
_FEWEST_ROWS = 5
# Years, dates, postal codes and record numbers are above this.
_LARGE = 1000


@dataclass(frozen=True)
class Study:
    """A corrector's encoded batches, and what is known of their rows."""

    domains: Domains
    encoding: Encode
    design: Design | None
    # Whether clusters of the reference stand for the classes, as y has none that would serve.
    has_clusters: bool


def read_study(
    domains: Domains, design: Design | None, column_roles: Mapping[Hashable, str] | None
) -> Study:
    """Read y as classes, as one more covariate, or as nothing, and encode the rows."""
    if domains.given_y is None and domains.given_y_target is not None:
        raise ValueError("y_target needs the source's classes in y.")
    y_target = domains.given_y_target
    has_labels = y_target is not None and len(find_labelled(y_target)) > 0
    labels = None
    if domains.given_y is not None:
        kind = "continuous" if expected_target_type() == "continuous" else BY_VALUE
        labels = read_labels(domains.given_y, domains.source.index, kind)
    is_number = labels is not None and _is_number(labels)
    if labels is not None and is_number and has_labels:
        design = _with_continuous_y(domains, labels, design)
    most_classes = max(len(domains.source) // _FEWEST_ROWS, 2)
    has_classes = labels is not None and (has_labels or 1 < labels.n_classes <= most_classes)
    has_clusters = is_number or not has_classes

    if has_clusters:
        y = np.zeros(count_rows(domains.X), int) if labels is None else domains.given_y
        domains = replace(domains, given_y=y, given_y_target=None)
    kind = "continuous" if is_number else BY_VALUE
    settings = replace(quick_settings(0), column_roles=column_roles)
    domains = with_weights(domains, None, None)
    domains, encoding = read_tables(domains, kind, settings, checks_labels=False)
    encoding = _without_codes(domains, encoding)
    return Study(
        _with_clusters(domains) if has_clusters else domains, encoding, design, has_clusters
    )


def find_non_negative(domains: Domains, encoding: Encode) -> Array:
    """Mark the user's columns that are never negative in a sample of the source."""
    X = domains.source.spread(SAMPLE_ROWS)
    lowest = np.ravel(X.min(axis=0).toarray()) if sparse.issparse(X) else np.fmin.reduce(X)
    mean, scale = (0, 1) if encoding.standard is None else encoding.standard
    # Marks of codes follow the standardised columns, and are never corrected.
    lowest = lowest if encoding.standard is None else lowest[: encoding.standard.shape[1]]
    firsts = np.unique(encoding.origins, return_index=True)[1]
    return (lowest * scale + mean >= -1e-9 * np.abs(mean))[firsts]


def split_batches(
    X: Input, y: Input, X_target: Input, sample_domain: Input, y_target: Input, reference: Hashable
) -> Domains:
    """Return the reference as the source. With batch names, y is read wherever it has a label."""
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

    warn_of_other_order(sample_domain, X, "sample_domain")
    names, codes = number_sites(sites)
    code = np.bincount(codes).argmax()
    if reference is not None:
        if reference not in names.tolist():
            raise ValueError(
                f"reference={reference!r} is none of the batches {names.tolist()[:10]}."
            )
        code = assign_sites(reference, 1, names.tolist(), [])[0]
    is_reference = codes == code
    if len(names) == 1:
        domains = read_domains(X, y, NoTarget(), read=read_table)
    else:
        domains = read_domains(X, y, None, np.where(is_reference, 0, -1), y_target, read=read_table)
        domains = replace(domains, target_sites=sites[~is_reference])
    domains = replace(domains, source_sites=sites[is_reference])
    if y is None:
        return domains

    labels = as_label_array(domains.given_y)
    # Negative whole numbers mark rows whose y is a filler, also beside a reference.
    has_fillers = sites.dtype.kind == "i" and sites.min() < 0
    if y_target is None and len(names) > 1 and not has_fillers:
        domains = replace(domains, given_y_target=labels[~is_reference])
    labelled = find_labelled(labels[is_reference])
    if not len(labelled):
        raise ValueError(
            f"The reference, {names.tolist()[code]!r}, has no label in y. Choose another reference."
        )
    if len(labelled) == is_reference.sum():
        return domains
    return replace(domains.with_source_rows(labelled), source_places=None)


def _is_number(labels: Labels) -> bool:
    """Tell measurements, such as ages in whole years, from classes."""
    return labels.classes is None or look_measured(labels.classes, np.bincount(labels.values))


def _with_continuous_y(domains: Domains, labels: Labels, design: Design | None) -> Design | None:
    """Add y to the design. A target row that has none takes no part in the estimate."""
    assert domains.given_y_target is not None
    labelled = find_labelled(domains.given_y_target)
    ours = labels.decode().astype(float).reshape(len(labels.values), -1)
    given = join_labels(ours, domains.given_y_target[labelled])[len(ours) :].astype(float)
    refuse_implausible(ours, given, len(domains.target), are_classes=False)
    if 2 * len(labelled) < len(domains.target) and design is None:
        return None
    theirs = np.full((len(domains.target), ours.shape[1]), np.nan)
    theirs[labelled] = given
    mean = ours.mean(axis=0)
    deviation = np.where(ours.std(axis=0) > 0, ours.std(axis=0), 1)
    source = sparse.csr_array((ours - mean) / deviation)
    target = sparse.csr_array((theirs - mean) / deviation)
    names = ("y",) * len(mean)
    if design is None:
        return Design(source, target, names)
    source = sparse.hstack([design.source, source], format="csr")
    return Design(
        source, sparse.hstack([design.target, target], format="csr"), design.names + names
    )


def _without_codes(domains: Domains, encoding: Encode) -> Encode:
    """Fix the codes, and a few columns of large whole numbers: record numbers, or dates.

    Those differ between batches as a drifted column does, and only `column_roles` can tell.
    """
    assert encoding.is_declared is not None
    X = domains.source.spread(SAMPLE_ROWS)
    if not isinstance(X, np.ndarray):
        return encoding
    columns = np.flatnonzero(encoding.measured & ~encoding.is_declared)
    X = X[:, columns].astype(float)
    if encoding.standard is not None:
        X = X * encoding.standard[1, columns] + encoding.standard[0, columns]
    is_whole = ~np.any(np.abs(X - X.round()) > 1e-6 + 1e-15 * np.abs(X), axis=0)
    measured = encoding.measured.copy()
    if 2 * is_whole.sum() <= len(columns):
        measured[columns] = ~(is_whole & (column_medians(X) > _LARGE))
    return replace(encoding, measured=measured, is_code=np.zeros(len(measured), bool))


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
