"""Bring into memory as many rows of large domains as can change a fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._typing import Array
from .containers import take_rows
from .frames import read_table
from .limits import BASELINE_DASK_ROWS, PREDICTED_ROWS, SAMPLE_ROWS
from .partitions import Partitions
from .rows import Rows
from .sample import Domains, draw, places_of


def load_domains(domains: Domains, max_source: int, random_state: Any) -> Domains:
    """Give the domains themselves, where they are small and in memory."""
    is_lazy = [isinstance(rows.matrix, Partitions) for rows in (domains.source, domains.target)]
    limit = min(max_source, BASELINE_DASK_ROWS) if is_lazy[0] else max_source
    if not any(is_lazy) and len(domains.source) <= limit and len(domains.target) <= PREDICTED_ROWS:
        return domains
    ours, theirs = domains.draw_source(limit, random_state), _draw_target(domains, random_state)
    source = _load(domains.source, ours, "X")
    target = _load(domains.target, theirs, "X_target") if len(theirs) else source.select(theirs)
    return replace(
        domains,
        X=source.matrix,
        source=source,
        target=target,
        labels=None if domains.labels is None else domains.labels[ours],
        labelled=np.searchsorted(theirs, domains.labelled),
        source_sites=None if domains.source_sites is None else domains.source_sites[ours],
        target_sites=None if domains.target_sites is None else domains.target_sites[theirs],
        source_places=ours,
        target_places=theirs,
    )


def _draw_target(domains: Domains, random_state: Any) -> Array:
    """Choose a sample of each site, and all rows that have labels."""
    if len(domains.target) <= PREDICTED_ROWS:
        return np.arange(len(domains.target))
    drawn = [rows[draw(len(rows), SAMPLE_ROWS, random_state)] for rows in domains.sites.values()]
    return np.union1d(domains.labelled, np.concatenate(drawn))


def _load(rows: Rows, positions: Array, name: str) -> Rows:
    is_whole = rows.index is None and len(positions) == len(rows)
    if is_whole and not isinstance(rows.matrix, Partitions):
        return rows
    return Rows(read_table(take_rows(rows.matrix, places_of(positions, rows.index)), name))
