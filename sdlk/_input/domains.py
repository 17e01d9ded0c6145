"""Tell the source from the target, however the user passed them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array
from .columns import align_columns, check_width, column_labels
from .labels import as_label_array, check_label_count, is_missing
from .matrices import count_rows, in_memory, join_rows, refuse_empty, refuse_masked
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

    @property
    def has_target(self) -> bool:
        return self.X_target is not None or self.target_rows is not None


@dataclass(frozen=True)
class SitedRows:
    """Target rows and each one's site, as a pipeline hands them to a step."""

    rows: Any
    sites: Array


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
    if X_target is not None and sample_domain is not None and not keeps_sites:
        raise ValueError("Pass either X_target or sample_domain, not both.")
    columns, X = column_labels(X), read(X, "X")
    if (y := in_memory(y)) is not None:
        check_label_count(X, y)
    source_rows = target_rows = source_sites = target_sites = None
    n_target = 0
    if isinstance(y_target, OfferedLabels):
        y_target = y_target.labels
    if X_target is not None:
        if isinstance(X_target, SitedRows):
            X_target, target_sites = X_target.rows, X_target.sites
        elif isinstance(X_target, Mapping):
            X_target, y_target, target_sites = _join_targets(X_target, y_target, columns)
        X_target = read(align_columns(X_target, columns, "X_target"), "X_target")
        if all(len(getattr(each, "shape", ())) == 2 for each in (X, X_target)):
            check_width(X_target, X.shape[1], "X_target")
        n_target = count_rows(X_target)
        if sample_domain is not None:
            source_sites = read_sites(sample_domain, count_rows(X))
            if source_sites.dtype.kind in "if" and source_sites.min() < 0:
                raise ValueError("Mark the target by X_target or by sample_domain, not both.")
    elif sample_domain is not None:
        marks = read_sites(sample_domain, count_rows(X))
        source_rows, target_rows = _split_rows(marks)
        source_sites, target_sites, n_target = (
            marks[source_rows],
            marks[target_rows],
            len(target_rows),
        )
    if isinstance(y_target, Mapping):
        raise ValueError("y_target may be a dict only where X_target is one.")
    if y_target is not None:
        y_target = _fit_to_target(as_label_array(y_target), n_target, target_rows, count_rows(X))
    rows, sites = (source_rows, target_rows), (source_sites, target_sites)
    return Split(X, y, X_target, y_target, *rows, *sites, columns)


def read_sites(sample_domain: Any, n_rows: int, name: str = "sample_domain") -> Array:
    """Give each row's site: a number or a name."""
    sites = as_label_array(sample_domain)
    refuse_masked(sites, name)
    sites = np.asarray(sites[:, 0] if sites.shape == (n_rows, 1) else sites)
    if sites.shape != (n_rows,):
        raise ValueError(f"{name} has shape {sites.shape}, but X has {n_rows} rows.")
    if is_missing(sites).any():
        raise ValueError(f"{name} holds NaN or None. Each row needs a domain.")
    sites = np.array(sites.tolist()) if sites.dtype == object else sites
    is_whole = sites.dtype.kind == "f" and np.isfinite(sites).all() and np.all(sites % 1 == 0)
    return sites.astype(int) if is_whole else sites


def group_rows(sites: Array) -> dict[Any, Array]:
    names, codes = np.unique(sites, return_inverse=True)
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(names.tolist(), groups, strict=True))


def assign_sites(sample_domain: Any, n_rows: int, known: Sequence[Any]) -> Array:
    """Give each row's place among the known sites. One name stands for all rows."""
    if sample_domain is None or np.isscalar(sample_domain):
        names, codes = [sample_domain], np.zeros(n_rows, dtype=int)
    else:
        unique, codes = np.unique(read_sites(sample_domain, n_rows), return_inverse=True)
        names = unique.tolist()
    if unknown := [name for name in names if name not in known]:
        found = "is needed" if sample_domain is None else f"holds the unknown {unknown[:10]}"
        raise ValueError(f"sample_domain {found}: say which of {list(known)} each row is from.")
    return np.array([known.index(name) for name in names])[codes]


def _join_targets(
    targets: Mapping[Any, Any], y_target: Any, columns: list[Any] | None
) -> tuple[Any, Any, Array]:
    refuse_empty(targets, "X_target")
    if len({isinstance(name, str) for name in targets}) > 1:
        raise ValueError(f"X_target's keys must be all names or all numbers, got {list(targets)}.")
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
        given = {key: _fit_to_target(as_label_array(y), sizes[key]) for key, y in y_target.items()}
        blank = np.full(next((y.shape[1:] for y in given.values()), ()), None).tolist()
        y_target = [
            label
            for key, n in sizes.items()
            for label in (given[key].tolist() if key in given else [blank] * n)
        ]
    return join_rows(parts), y_target, np.repeat(list(sizes), list(sizes.values()))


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
    if not split.has_target:
        warn(
            "fit got neither X_target nor sample_domain, so there is nothing to adapt to. "
            "It goes on with the source alone."
        )


def _split_rows(marks: Array) -> tuple[Array, Array]:
    """Give the positions of the source rows and of the target rows."""
    convention = "Mark source rows with integers >= 0, and target rows with integers < 0."
    if marks.dtype.kind not in "iuf":
        kind = {"b": "booleans", "U": "strings"}.get(marks.dtype.kind, f"{marks.dtype} values")
        raise ValueError(f"sample_domain holds {kind}. {convention}")
    if marks.dtype.kind == "f":
        raise ValueError(f"sample_domain holds infinity or fractions. {convention}")
    source, target = np.flatnonzero(marks >= 0), np.flatnonzero(marks < 0)
    if not (len(source) and len(target)):
        empty = "target" if len(source) else "source"
        raise ValueError(
            f"sample_domain marks no {empty} row, so that domain is empty. {convention}"
        )
    return source, target
