"""Read each row's site, which any hashable value may name."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._typing import Array, Input
from .containers import in_memory
from .labels import as_label_array, is_missing
from .matrices import refuse_masked

# The place of a row that is marked as the source's, though of no site in particular.
ANY_SOURCE = -1


def read_sites(sample_domain: Input, n_rows: int, name: str = "sample_domain") -> Array:
    """Return each row's site. Names that are not all numbers or all text stay Python objects."""
    sites = in_memory(sample_domain)
    if isinstance(sites, list | tuple) and any(isinstance(each, tuple) for each in sites):
        sites = np.fromiter(sites, object, len(sites))
    sites = as_label_array(sites)
    refuse_masked(sites, name)
    sites = np.asarray(sites[:, 0] if sites.shape == (n_rows, 1) else sites)
    if sites.shape != (n_rows,):
        raise ValueError(f"{name} has shape {sites.shape}, but X has {n_rows} rows.")
    if is_missing(sites).any():
        raise ValueError(f"{name} holds NaN or None. Each row needs a domain.")
    if sites.dtype.kind in "OMm":
        names = [_plain_name(each) for each in sites]
        is_plain = any(all(isinstance(each, kind) for each in names) for kind in (Real, str))
        sites = np.array(names) if is_plain else np.fromiter(names, object, n_rows)
    is_whole = sites.dtype.kind == "f" and np.isfinite(sites).all() and np.all(sites % 1 == 0)
    return sites.astype(int) if is_whole else sites


def read_row_sites(sample_domain: Input, n_rows: int) -> Array:
    """Return each row's site, where one name may stand for all rows."""
    if is_one_name(sample_domain, []):
        return np.repeat(read_sites([sample_domain], 1), n_rows)
    return read_sites(sample_domain, n_rows)


def number_sites(sites: Array) -> tuple[Array, Array]:
    """Return the distinct names, sorted if they have an order, and each row's place among them."""
    if sites.dtype != object:
        return np.unique(sites, return_inverse=True)
    names = list(dict.fromkeys(sites))
    with suppress(TypeError):
        names = sorted(names)
    places = {name: place for place, name in enumerate(names)}
    return np.fromiter(names, object, len(names)), np.array([places[each] for each in sites])


def group_rows(sites: Array) -> dict[Any, Array]:
    names, codes = number_sites(sites)
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(names.tolist(), groups, strict=True))


def assign_sites(
    sample_domain: Input, n_rows: int, sources: Sequence[Any], targets: Sequence[Any]
) -> Array:
    """Return each row's place among the sources and then the targets, or `ANY_SOURCE`.

    One name stands for all rows.
    """
    known = [*sources, *targets]
    if is_one_name(sample_domain, known):
        names = [_plain_name(sample_domain)]
        codes = np.zeros(n_rows, dtype=int)
    else:
        unique, codes = number_sites(read_sites(sample_domain, n_rows))
        names = unique.tolist()
    places = [_find_site(name, list(sources), list(targets)) for name in names]
    if unknown := [name for name, place in zip(names, places, strict=True) if place is None]:
        found = "is needed" if sample_domain is None else f"holds the unknown {unknown[:10]}"
        names = [
            *(sources or ["source"]),
            *("target" if each is None else each for each in targets),
        ]
        raise ValueError(f"sample_domain {found}: say which of {names} each row is from.")
    return np.array(places)[codes]


def _find_site(name: Any, sources: list[Any], targets: list[Any]) -> int | None:
    if name in targets:
        return len(sources) + targets.index(name)
    if name in sources:
        return sources.index(name)
    # Where fit got no ids for a domain, a domain label's sign says which domain is meant.
    is_mark = isinstance(name, Integral) and not isinstance(name, bool)
    has_marks = any(isinstance(each, Integral) and int(each) >= 0 for each in (*sources, *targets))
    if name == "source" or (is_mark and name >= 0 and not has_marks):
        return ANY_SOURCE
    is_unnamed = is_mark and name < 0 and targets in ([None], ["target"])
    return len(sources) if is_unnamed or (len(targets) == 1 and name in (None, "target")) else None


def is_one_name(value: Any, known: list[Any]) -> bool:
    if isinstance(value, tuple):
        return any(isinstance(name, tuple) and name == value for name in known)
    is_array = bool(getattr(value, "shape", ())) or isinstance(value, range)
    return isinstance(value, Hashable) and not is_array


def _plain_name(name: Any) -> Any:
    """Turn NumPy's scalars into Python's, which compare and hash as the user's own keys do."""
    if isinstance(name, np.datetime64 | np.timedelta64) and np.datetime_data(name.dtype)[0] == "ns":
        # In nanoseconds, item() would give an integer.
        name = name.astype(f"{name.dtype.kind}8[us]")
    return name.item() if isinstance(name, np.generic) else name


class KeepsSites:
    """Marks an estimator that treats each site by itself, where the others pool them."""
