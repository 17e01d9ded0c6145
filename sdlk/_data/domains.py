"""Tell the source from the target, however the user passed them."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array
from .alignment import align_target_labels, warn_of_other_order
from .columns import align_columns, check_width, column_labels
from .containers import count_rows, in_memory, is_pandas, join_rows
from .labels import as_label_array, check_label_count
from .matrices import refuse_empty, refuse_masked
from .plain_pipeline import refuse_plain_pipeline
from .sites import read_sites
from .warn import warn


@dataclass(frozen=True)
class Split:
    """A fit's arguments. With ``source_rows``, both domains are rows of ``X``.

    The sites, where they were given, and ``y_target`` have an entry for each row of their domain.
    """

    X: Any
    y: Any
    X_target: Any
    y_target: Array | None
    source_rows: Array | None
    target_rows: Array | None
    source_sites: Array | None
    target_sites: Array | None
    columns: list[Any] | None
    expects_target: bool

    @property
    def has_target(self) -> bool:
        return self.X_target is not None or self.target_rows is not None


@dataclass(frozen=True)
class SitedRows:
    """Target rows and each one's site, as a pipeline hands them to a step."""

    rows: Any
    sites: Array


@dataclass(frozen=True)
class NoTarget:
    """An ``X_target`` that says there is none on purpose, so that the fit need not warn."""


@dataclass(frozen=True)
class OfferedLabels:
    """A ``y_target`` that a pipeline shows to every step, so that one may leave it unread."""

    labels: Array


def split_domains(
    X: Any,
    y: Any,
    X_target: Any,
    sample_domain: Any,
    y_target: Any,
    read: Callable[[Any, str], Any],
    *,
    keeps_sites: bool = False,
) -> Split:
    """Check the arguments against each other. ``read(value, name)`` validates one domain.

    With ``keeps_sites``, a ``sample_domain`` beside ``X_target`` names the source's sites.
    """
    expects_target = not isinstance(X_target, NoTarget)
    X_target = X_target if expects_target else None
    if X_target is not None and sample_domain is not None and not keeps_sites:
        raise ValueError("Pass either X_target or sample_domain, not both.")
    given_X, columns, X = X, column_labels(X), read(X, "X")
    if (y := in_memory(y, "y")) is not None:
        check_label_count(X, y)
    for name, values in (("y", y), ("sample_domain", sample_domain)):
        warn_of_other_order(values, given_X, name)
    source_rows = target_rows = source_sites = target_sites = None
    # The frame whose index ``y_target`` may follow.
    n_target, indexed = 0, X_target
    if isinstance(y_target, OfferedLabels):
        y_target = y_target.labels
    if X_target is not None:
        refuse_plain_pipeline(has_X_target=True)
        X_target, y_target, target_sites, indexed = _join_batch(
            X_target, y_target, columns, column_labels(y)
        )
        X_target = read(X_target, "X_target")
        if all(len(getattr(each, "shape", ())) == 2 for each in (X, X_target)):
            check_width(X_target, X.shape[1], "X_target")
        n_target = count_rows(X_target)
        if sample_domain is not None:
            source_sites = read_sites(sample_domain, count_rows(X))
            if source_sites.dtype.kind in "if" and source_sites.min() < 0:
                raise ValueError("Mark the target by X_target or by sample_domain, not both.")
    elif sample_domain is not None:
        domain_labels = read_sites(sample_domain, count_rows(X))
        source_rows, target_rows = _split_rows(domain_labels)
        refuse_plain_pipeline(has_fillers=y is not None and len(target_rows) > 0)
        source_sites, target_sites = domain_labels[source_rows], domain_labels[target_rows]
        n_target, indexed = len(target_rows), given_X
        if is_pandas(indexed) and is_pandas(y_target) and len(y_target) == n_target:
            indexed = indexed.iloc[target_rows, :0]
    y_target = _read_target_labels(
        y_target, indexed, column_labels(y), n_target, target_rows, count_rows(X)
    )
    rows, sites = (source_rows, target_rows), (source_sites, target_sites)
    return Split(X, y, X_target, y_target, *rows, *sites, columns, expects_target)


def split_batch(
    X_target: Any,
    y_target: Any,
    columns: list[Any] | None,
    outputs: list[Any] | None,
    read: Callable[[Any, str], Any],
) -> tuple[Any, Array | None, Array | None]:
    """Read a later target, or a dict of them. Give its rows, their labels and their sites."""
    refuse_empty(X_target, "X_target")
    X_target, y_target, sites, indexed = _join_batch(X_target, y_target, columns, outputs)
    X_target = read(X_target, "X_target")
    return X_target, _read_target_labels(y_target, indexed, outputs, count_rows(X_target)), sites


def _join_batch(
    X_target: Any, y_target: Any, columns: list[Any] | None, outputs: list[Any] | None
) -> tuple[Any, Any, Array | None, Any]:
    """Give one table, its labels, its sites, and the frame whose index the labels may follow."""
    indexed, sites = X_target, None
    if isinstance(X_target, SitedRows):
        X_target, sites = X_target.rows, X_target.sites
    elif isinstance(X_target, Mapping):
        if all(map(is_pandas, X_target.values())) and X_target:
            indexed = sys.modules["pandas"].concat([each.iloc[:, :0] for each in X_target.values()])
        X_target, y_target, sites = _join_targets(X_target, y_target, columns, outputs)
    return align_columns(X_target, columns, "X_target"), y_target, sites, indexed


def _read_target_labels(
    y: Any,
    indexed: Any,
    outputs: list[Any] | None,
    n_target: int,
    rows: Array | None = None,
    n_rows: int = 0,
) -> Array | None:
    if isinstance(y, Mapping):
        raise ValueError("y_target may be a dict only where X_target is one.")
    if y is None:
        return None
    return _fit_to_target(
        as_label_array(align_target_labels(y, indexed, outputs)), n_target, rows, n_rows
    )


def _join_targets(
    targets: Mapping[Any, Any], y_target: Any, columns: list[Any] | None, outputs: list[Any] | None
) -> tuple[Any, Any, Array]:
    refuse_empty(targets, "X_target")
    names = read_sites(list(targets), len(targets), "X_target's keys")
    parts = [align_columns(rows, columns, f"X_target[{key!r}]") for key, rows in targets.items()]
    for key, part in zip(targets, parts, strict=True):
        refuse_masked(part, f"X_target[{key!r}]")
        refuse_empty(part, f"X_target[{key!r}]")
    if len(widths := {part.shape[1:] for part in parts if hasattr(part, "shape")}) > 1:
        raise ValueError(f"The sites of X_target differ in their features: {sorted(widths)}.")
    sizes = dict(zip(targets, map(count_rows, parts), strict=True))
    if isinstance(y_target, Mapping):
        if unknown := [key for key in y_target if key not in sizes]:
            raise ValueError(f"y_target has the keys {unknown}, but X_target has {list(sizes)}.")
        given = {
            key: _fit_to_target(
                as_label_array(align_target_labels(y, targets[key], outputs)), sizes[key]
            )
            for key, y in y_target.items()
        }
        blank = np.full(next((y.shape[1:] for y in given.values()), ()), None).tolist()
        y_target = [
            label
            for key, n in sizes.items()
            for label in (given[key].tolist() if key in given else [blank] * n)
        ]
    return join_rows(parts), y_target, np.repeat(names, list(sizes.values()))


def _fit_to_target(y: Array, n_target: int, rows: Array | None = None, n_rows: int = 0) -> Array:
    if rows is not None and y.shape[:1] == (n_rows,):
        return y[rows]
    if y.shape[:1] != (n_target,):
        raise ValueError(
            f"y_target has shape {y.shape}, but the target has {n_target} rows. It needs an entry "
            "for each, with None or NaN on those that have no label."
        )
    return y


def warn_of_lost_target(split: Split) -> None:
    if split.expects_target and not split.has_target:
        warn(
            "fit got neither X_target nor sample_domain, so there is nothing to adapt to. "
            "It goes on with the source alone."
        )


def _split_rows(domain_labels: Array) -> tuple[Array, Array]:
    """Give the positions of the source rows and of the target rows."""
    convention = "Mark source rows with integers >= 0, and target rows with integers < 0."
    if domain_labels.dtype.kind not in "iuf":
        kind = {"b": "booleans", "U": "strings"}.get(
            domain_labels.dtype.kind, f"{domain_labels.dtype} values"
        )
        raise ValueError(f"sample_domain holds {kind}. {convention}")
    if domain_labels.dtype.kind == "f":
        raise ValueError(f"sample_domain holds infinity or fractions. {convention}")
    source, target = np.flatnonzero(domain_labels >= 0), np.flatnonzero(domain_labels < 0)
    if not (len(source) and len(target)):
        empty = "target" if len(source) else "source"
        raise ValueError(
            f"sample_domain marks no {empty} row, so that domain is empty. {convention}"
        )
    return source, target
