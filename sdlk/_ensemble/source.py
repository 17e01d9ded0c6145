"""Learn from the source alone: how its table is read as numbers, and then the baseline."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.cells import column_medians
from .._data.containers import take_rows
from .._data.domains import Domains, places_of
from .._data.frames import is_frame, split_columns
from .._data.replicates import Replicates
from .._data.rows import Rows, spread_positions, stack
from .._data.sample import Sample, order_by_value
from .._data.tables import Table, as_table
from .._encoding.roles import read_column_roles
from .._encoding.tables import (
    cross_fit,
    encode_measurements,
    label_columns,
    learn_encoding,
    without,
)
from .._kernel.settings import KernelSettings
from .._ops import Encode, Impute
from .._typing import Array, Input
from .._utils.limits import KEPT_ROWS, SAMPLE_ROWS
from .baseline import Baseline
from .learners import choose_learners
from .settings import EnsembleSettings, quick_settings
from .users_model import find_unread_columns, never_looks_at


@dataclass(frozen=True)
class Source:
    """What all targets of a fit have in common."""

    baseline: Baseline
    encoding: Encode
    settings: EnsembleSettings
    # All of the source's rows, of which the baseline may have seen only some.
    n_rows: int
    # Whether the user's estimator reads a column that nothing else can, such as free text.
    reads_more: bool = False
    # The user's columns that no model reads, and which are therefore not stored.
    private: tuple[int, ...] = ()


def read_tables(
    domains: Domains, target_type: str, settings: EnsembleSettings, *, checks_labels: bool = True
) -> tuple[Domains, Encode]:
    """Read the labels, load the rows, and encode them. Return the numbers, and their encoding.

    A column that cannot be read is refused, unless the user's own estimator may read it.
    """
    assert domains.weights is not None
    is_users = settings.estimator is not None
    copies = _count_copies(domains.weights, may_repeat=not is_users)
    if np.any(copies != 1):
        domains = replace(domains, weights=domains.weights / np.maximum(copies, 1))
        domains = domains.with_source_rows(np.repeat(np.arange(len(copies)), copies))
    domains = domains.with_labels(
        target_type, checks=checks_labels, partly=target_type == "continuous"
    )
    domains = domains.load(max(settings.max_rows, KEPT_ROWS), settings.kernel.random_state)
    domains = replace(domains, source_table=domains.X, target_table=domains.target.matrix)

    _, table, Y = _rows_for_encoding(domains)
    roles = read_column_roles(settings.column_roles, domains.columns, table.shape[1])
    encoding = learn_encoding(table, Y, roles, refuses=not is_users)
    if not is_users and len(encoding.set_aside) == table.shape[1]:
        raise ValueError(
            "X has no column to learn from: each is empty or ignored, or has names or one word."
        )
    return _encode(domains, encoding), encoding


def fit_source(
    domains: Domains, encoding: Encode, settings: EnsembleSettings
) -> tuple[Domains, Source]:
    """Fit the baseline. The domains come back without any column that it proves not to read."""
    settings = replace(settings, kernel=settings.kernel.settle(domains))
    if not len(domains.target):
        # With a target, its own sample warns of outliers and the like.
        domains.sample(SAMPLE_ROWS, settings.kernel.random_state)
    baseline = fit_baseline(_training_rows(domains, settings), settings)
    source = Source(baseline, encoding, settings, len(domains.whole.source))
    is_dense = all(isinstance(X, np.ndarray) for X in (domains.X, domains.target.matrix))
    if baseline.is_users and is_dense:
        return _without_unread_columns(domains, source)
    return domains, source


def fit_quick_source(sample: Sample, kernel: KernelSettings) -> Source:
    """Fit a teacher's baseline. Of the pupil's ``kernel``, only the priors and the seed count."""
    settings = quick_settings(sample.y.n_classes, kernel.class_shares, kernel.random_state)
    baseline = fit_baseline(sample.source_rows(np.arange(sample.n_source)), settings)
    return Source(baseline, encode_measurements(sample.X.shape[1]), settings, sample.n_source)


def fit_baseline(training: Sample, settings: EnsembleSettings) -> Baseline:
    learners = choose_learners(training, settings)
    return Baseline.fit(training, learners, is_users=settings.estimator is not None)


def with_given_rows(rows: Rows, table: Input) -> Rows:
    """Let each block of numbers bring the user's own rows along."""
    return Rows(Table(rows.matrix, table), rows.index)


def _encode(domains: Domains, encoding: Encode) -> Domains:
    X = encoding(domains.source_table, "X")
    if encoding.readers:
        cross_fit(encoding, X, *_rows_for_encoding(domains))
    X_target = X
    if domains.target_table is not domains.source_table or domains.target.index is None:
        X_target = encoding(domains.target_table, "X_target")
    source = Rows(X, domains.source.index)
    return replace(domains, source=source, target=Rows(X_target, domains.target.index))


def _rows_for_encoding(domains: Domains) -> tuple[Array, Input, Array]:
    """Return the places of the source rows that set the encoding, the rows, and y as columns."""
    table = domains.source_table
    count = len(domains.source) if is_frame(table) else SAMPLE_ROWS
    chosen = spread_positions(len(domains.source), count)
    rows = places_of(chosen, domains.source.index)
    if not np.array_equal(rows, np.arange(table.shape[0])):
        table = take_rows(table, rows)
    return rows, table, label_columns(domains.y[chosen])


def _count_copies(weights: Array, *, may_repeat: bool) -> Array:
    """Write a small table of counts out, as leaves, neighbours and folds count rows."""
    room = SAMPLE_ROWS // 2 - len(weights)
    if not may_repeat or room <= 0 or np.any(weights % 1):
        return (weights > 0).astype(int)
    return np.ceil(weights * min(room / weights.sum(), 1)).astype(int)


def _training_rows(domains: Domains, settings: EnsembleSettings) -> Sample:
    """Load the baseline's rows. Ours are sorted and merged, and a user's estimator's are not."""
    assert domains.weights is not None
    rows = domains.draw_source(settings.max_rows, settings.kernel.random_state)
    taken = slice(None) if len(rows) == len(domains.source) else rows
    X = stack([domains.source.take(taken)])
    table = Impute(column_medians(X))(as_table(X))
    training = Sample(
        X=table.numbers,
        n_source=len(rows),
        labels=domains.y[rows],
        weights=domains.weights[rows],
        groups=np.arange(len(rows)),
        positions=rows,
        missing=table.missing,
    )
    if settings.estimator is not None:
        given = with_given_rows(domains.source, domains.source_table).take(taken).given
        return replace(training, given=given, groups=Replicates.of(training.X, training.y).groups)

    training = training.source_rows(order_by_value(training.X, len(rows), training.y))
    copies = Replicates.of(training.X, training.y)
    # Numbered by their first rows, the groups make the same folds for weights as for copies.
    groups = np.unique(copies.groups, return_index=True)[1][copies.groups]
    training = replace(training, weights=copies.merge(training.weights), groups=groups)
    if training.weights.all():
        return training
    return training.source_rows(np.flatnonzero(training.weights))


def _without_unread_columns(domains: Domains, source: Source) -> tuple[Domains, Source]:
    """Keep the other members from a column that the user's estimator leaves out, as an ID."""
    model = source.baseline.model
    table = source.baseline.training.table
    set_aside = source.encoding.set_aside
    unread = find_unread_columns(model, table, set_aside)
    unreadable = _find_unreadable_columns(source.encoding, domains.source_table)
    encoding = source.encoding
    if 0 < len(unread) < len(domains.names):
        encoding = without(encoding, unread)
        domains = _encode(domains, encoding)
    # A new fit of the estimator, in `adapt`, may find a use for a column that it looks at.
    private = tuple(
        place
        for place in np.intersect1d(unread, encoding.set_aside).tolist()
        if place in set_aside or never_looks_at(model, table, place)
    )
    reads_more = bool(set(unreadable) - set(unread))
    return domains, replace(source, encoding=encoding, reads_more=reads_more, private=private)


def _find_unreadable_columns(encoding: Encode, table: Input) -> list[int]:
    """Find those that hold no numbers, and have no reader, such as free text."""
    columns = split_columns(table) if encoding.readers else []
    pairs = enumerate(zip(encoding.readers, columns, strict=True))
    return [place for place, (read, each) in pairs if read is None and not each.dtype.is_numeric()]
