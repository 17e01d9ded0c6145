"""Read a fit's arguments into `Domains`, however the user has passed the source and the target."""

import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._typing import Array, Input, Names
from .._utils.plain_pipeline import refuse_plain_pipeline
from .._utils.searches import refuse_incomparable_candidate, refuse_scored_fillers
from .._utils.warn import warn
from .columns import align_columns, check_width, column_labels
from .containers import count_rows, in_memory, is_pandas, join_rows
from .domains import Domains
from .labels import as_label_array, check_label_count
from .matrices import check_container, read_matrix, refuse_empty, refuse_masked
from .rows import Rows
from .sites import read_sites

# Validates one domain's rows. It gets them, and the argument's name for its messages.
RowReader = Callable[[Input, str], Input]


@dataclass(frozen=True)
class SitedRows:
    """An ``X_target`` with each row's site, as a pipeline hands it to a step."""

    rows: Input
    sites: Array


@dataclass(frozen=True)
class NoTarget:
    """An ``X_target`` that says there is none on purpose, so that the fit need not warn."""


@dataclass(frozen=True)
class OfferedLabels:
    """A ``y_target`` that a pipeline shows to every step, so that one may leave it unread."""

    labels: Array


def read_domains(
    X: Input,
    y: Input = None,
    X_target: Input = None,
    sample_domain: Input = None,
    y_target: Input = None,
    *,
    read: RowReader = read_matrix,
    takes_source_sites: bool = True,
    warns_of_no_target: bool = True,
) -> Domains:
    """Check a fit's arguments against each other, and return the two domains.

    The target is either ``X_target``, or the rows of ``X`` whose domain label in ``sample_domain``
    is negative. With ``takes_source_sites``, a ``sample_domain`` beside ``X_target`` names the
    source's sites. The labels are not yet read: see `Domains.with_labels`.
    """
    expects_target = not isinstance(X_target, NoTarget)
    if not expects_target:
        X_target = None
    if X_target is not None and sample_domain is not None and not takes_source_sites:
        raise ValueError("Pass either X_target or sample_domain, not both.")
    if isinstance(y_target, OfferedLabels):
        y_target = y_target.labels

    rows = read(X, "X")
    y = in_memory(y, "y")
    if y is not None:
        check_label_count(rows, y)
    warn_of_other_order(y, X, "y")
    warn_of_other_order(sample_domain, X, "sample_domain")
    domains = Domains(
        source=Rows(rows),
        target=Rows(rows, np.arange(0)),
        columns=column_labels(X),
        given_y=y,
        expects_target=expects_target,
    )

    if X_target is not None:
        refuse_plain_pipeline(has_X_target=True)
        refuse_incomparable_candidate()
        domains = with_target(domains, X_target, y_target, column_labels(y), read)
        if sample_domain is not None:
            domains = replace(domains, source_sites=_read_source_sites(sample_domain, rows))
    elif sample_domain is not None:
        domains = _split_by_domain_labels(domains, X, sample_domain, y_target)
    else:
        # This refuses labels for a target that is not there.
        _read_target_labels(y_target, None, None, 0)
        if expects_target and warns_of_no_target:
            warn(
                "fit got neither X_target nor sample_domain, so there is nothing to adapt to. "
                "It goes on with the source alone."
            )
    return domains


def with_target(
    domains: Domains,
    X_target: Input,
    y_target: Input,
    outputs: Names | None,
    read: RowReader,
    width: int | None = None,
) -> Domains:
    """Return the source with this target, which may be a dict of sites.

    ``outputs`` names y's columns. ``width`` is the user's count of columns, if the source's rows
    have been encoded since.
    """
    sites = None
    # The frame whose index ``y_target`` may follow.
    indexed = X_target
    if isinstance(X_target, SitedRows):
        sites = X_target.sites
        X_target = X_target.rows
    elif isinstance(X_target, Mapping):
        if X_target and all(map(is_pandas, X_target.values())):
            indexed = sys.modules["pandas"].concat([part.iloc[:, :0] for part in X_target.values()])
        X_target, y_target, sites = _join_sites(X_target, y_target, domains.columns, outputs)
    rows = read(align_columns(X_target, domains.columns, "X_target"), "X_target")
    if all(len(getattr(each, "shape", ())) == 2 for each in (domains.X, rows)):
        check_width(rows, width or domains.X.shape[1], "X_target")
    return replace(
        domains,
        target=Rows(rows),
        target_sites=sites,
        given_y_target=_read_target_labels(y_target, indexed, outputs, count_rows(rows)),
    )


def with_weights(domains: Domains, sample_weight: Input, X: Input) -> Domains:
    """Read ``sample_weight``, which has an entry for each source row, or for each row of ``X``."""
    n_source = len(domains.source)
    if sample_weight is None:
        return replace(domains, weights=np.ones(n_source))
    warn_of_other_order(sample_weight, X, "sample_weight")
    weights = as_label_array(sample_weight)
    if domains.source.index is not None and weights.shape == (count_rows(domains.X),):
        weights = weights[domains.source.index]
    if weights.shape not in {(), (n_source,)}:
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but the source has {n_source} rows."
        )
    refuse_masked(weights, "sample_weight")
    weights = np.broadcast_to(np.asarray(weights, dtype=float), n_source)
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError("sample_weight must hold finite numbers of at least 0.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, which leaves no source row.")
    return replace(domains, weights=weights)


def _read_source_sites(sample_domain: Input, X: Input) -> Array:
    sites = read_sites(sample_domain, count_rows(X))
    if sites.dtype.kind in "if" and sites.min() < 0:
        raise ValueError("Mark the target by X_target or by sample_domain, not both.")
    return sites


def _split_by_domain_labels(
    domains: Domains, X: Input, sample_domain: Input, y_target: Input
) -> Domains:
    """Make the rows with a negative domain label the target. ``X`` is as the user gave it."""
    n_rows = count_rows(domains.X)
    sites = read_sites(sample_domain, n_rows)
    convention = "Mark source rows with integers >= 0, and target rows with integers < 0."
    if sites.dtype.kind not in "iuf":
        kind = {"b": "booleans", "U": "strings"}.get(sites.dtype.kind, f"{sites.dtype} values")
        raise ValueError(f"sample_domain holds {kind}. {convention}")
    if sites.dtype.kind == "f":
        raise ValueError(f"sample_domain holds infinity or fractions. {convention}")
    source = np.flatnonzero(sites >= 0)
    target = np.flatnonzero(sites < 0)
    if not (len(source) and len(target)):
        empty = "target" if len(source) else "source"
        raise ValueError(
            f"sample_domain marks no {empty} row, so that domain is empty. {convention}"
        )
    refuse_plain_pipeline(has_fillers=domains.given_y is not None)
    if domains.given_y is not None:
        refuse_scored_fillers()

    if is_pandas(X) and is_pandas(y_target) and len(y_target) == len(target):
        X = X.iloc[target, :0]
    outputs = column_labels(domains.given_y)
    return replace(
        domains,
        source=Rows(domains.X, source),
        target=Rows(domains.X, target),
        source_sites=sites[source],
        target_sites=sites[target],
        given_y_target=_read_target_labels(y_target, X, outputs, len(target), target, n_rows),
    )


def _read_target_labels(
    y_target: Input,
    indexed: Input,
    outputs: Names | None,
    n_target: int,
    rows: Array | None = None,
    n_rows: int | None = None,
) -> Array | None:
    """Return an entry for each target row. One for each of X's ``n_rows`` is cut to ``rows``."""
    if isinstance(y_target, Mapping):
        raise ValueError("y_target may be a dict only where X_target is one.")
    if y_target is None:
        return None
    labels = as_label_array(align_target_labels(y_target, indexed, outputs))
    if labels.shape[:1] == (n_rows,):
        return labels[rows]
    if labels.shape[:1] != (n_target,):
        raise ValueError(
            f"y_target has shape {labels.shape}, but the target has {n_target} rows. It needs an "
            "entry for each, with None or NaN on those that have no label."
        )
    return labels


def _join_sites(
    targets: Mapping[Hashable, Input], y_target: Input, columns: Names | None, outputs: Names | None
) -> tuple[Input, Input, Array]:
    """Stack a dict of targets. Return the rows, their labels and each row's site."""
    refuse_empty(targets, "X_target")
    names = read_sites(list(targets), len(targets), "X_target's keys")
    parts = [align_columns(rows, columns, f"X_target[{key!r}]") for key, rows in targets.items()]
    for key, part in zip(targets, parts, strict=True):
        check_container(part, f"X_target[{key!r}]")
    widths = {part.shape[1:] for part in parts if hasattr(part, "shape")}
    if len(widths) > 1:
        raise ValueError(f"The sites of X_target differ in their features: {sorted(widths)}.")
    sizes = dict(zip(targets, map(count_rows, parts), strict=True))

    if isinstance(y_target, Mapping):
        if unknown := [key for key in y_target if key not in sizes]:
            raise ValueError(f"y_target has the keys {unknown}, but X_target has {list(sizes)}.")
        given = {}
        for key, y in y_target.items():
            if (labels := _read_target_labels(y, targets[key], outputs, sizes[key])) is not None:
                given[key] = labels
        blank = np.full(next((y.shape[1:] for y in given.values()), ()), None).tolist()
        y_target = []
        for key, size in sizes.items():
            y_target += given[key].tolist() if key in given else [blank] * size
    return join_rows(parts), y_target, np.repeat(names, list(sizes.values()))


def align_target_labels(
    y: Input, X: Input, outputs: Names | None, names: tuple[str, str] = ("y_target", "X_target")
) -> Any:
    """Put a target's labels in the order of its frame's rows, and of the source's outputs."""
    y = align_outputs(y, outputs, names[0])
    if not _is_reordered(y, X):
        return y
    # An index of 0, 1, 2... may name the rows, or may be what pandas gave a bare array.
    if not y.index.is_unique or list(y.index) == list(range(len(y))):
        raise ValueError(
            "{0}'s index is {1}'s in another order. To match them by index, pass "
            "{0}.loc[{1}.index]; to match them by position, {0}.to_numpy().".format(*names)
        )
    return y.loc[X.index]


def align_outputs(y: Input, outputs: Names | None, name: str) -> Any:
    """Match a frame's columns to y's. One that has none of their names is read by position."""
    if outputs is None or set(outputs).isdisjoint(column_labels(y) or ()):
        return y
    return align_columns(y, outputs, name)


def warn_of_other_order(values: Any, X: Input, name: str) -> None:
    """Warn for the arguments that scikit-learn reads by position, as we then must."""
    if _is_reordered(values, X):
        warn(
            f"{name}'s index is X's in another order, and rows are matched by position. Pass "
            f"{name}.loc[X.index] to match them by index, or {name}.to_numpy() if this is meant."
        )


def _is_reordered(values: Any, X: Input) -> bool:
    if not (is_pandas(values) and is_pandas(X)) or values.index.equals(X.index):
        return False
    return len(values) == len(X) and set(values.index) == set(X.index)
