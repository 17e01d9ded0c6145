"""What a fitted model keeps of its source, so that it can adapt to a new target without it."""

import warnings
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._data.arguments import with_target
from .._data.containers import without_unused_categories
from .._data.domains import Domains
from .._data.frames import is_frame, read_table
from .._data.labels import BY_VALUE, Labels, count_tags, read_all_labels, tags_of
from .._data.matrices import refuse_empty, zero_columns
from .._data.rows import Rows, as_float, spread_rows
from .._data.sample import Sample
from .._data.tables import Table, as_table
from .._ops import Encode, Impute, KeptSource, StoredRows
from .._typing import Array, Input, Matrix, Names
from .._utils.limits import KEPT_NUMBERS, KEPT_ROWS, SAMPLE_ROWS
from .._utils.warn import AdaptationWarning
from .baseline import Baseline, Fold
from .learners import choose_learners
from .settings import EnsembleSettings
from .source import Source, fit_baseline


def keep_source(domains: Domains, source: Source) -> KeptSource:
    """Return what `adapt` needs: the baseline, and the rows that it learned from, or some."""
    baseline = source.baseline
    sites = domains.source_sites
    encode = source.encoding
    training = baseline.training
    folds = baseline.folds
    halves = baseline.halves
    if len(rows := _choose_rows(baseline)) < len(training):
        training = training.source_rows(rows)
        halves = halves[rows]
        folds = tuple(fold.of_rows(rows) for fold in folds)
    table = training.table
    given = None
    numbers = zero_columns(table.unfilled, encode.ignored)
    from_given = np.zeros(table.shape[1], bool)
    if baseline.is_users:
        given = _without_unread_columns(table.given, source)
        from_given = _find_encoded_columns(numbers, given, encode)
        given = given if is_frame(given) else StoredRows(given)
    return KeptSource(
        encode=encode,
        columns=domains.columns,
        n_rows=source.n_rows,
        numbers=StoredRows(zero_columns(numbers, from_given), standard=encode.standard),
        impute=Impute(table.fill_values * ~encode.ignored),
        given=given,
        from_given=from_given,
        y=training.y.values,
        classes=training.y.classes,
        weights=training.weights,
        groups=training.groups,
        sites=None if sites is None else sites[training.positions],
        model=baseline.model,
        halves=halves,
        folds=tuple((fold.model, fold.rows, fold.predictions, fold.half) for fold in folds),
        reads_more=source.reads_more,
    )


def restore_source(
    kept: KeptSource,
    X_target: Input,
    y_target: Input,
    outputs: Names | None,
    settings: EnsembleSettings,
) -> tuple[Domains, Source]:
    """Return what a fit with this new target would have read and learned."""
    refuse_empty(X_target, "X_target")
    table = _rebuild_rows(kept)
    domains = Domains(
        source=Rows(table.unfilled),
        target=Rows(table.numbers, np.arange(0)),
        columns=kept.columns,
        source_sites=kept.sites,
        weights=kept.weights,
    )
    width = kept.encode.origins.max() + 1
    domains = with_target(domains, X_target, y_target, outputs, read_table, width)
    old_labels = Labels(kept.y, kept.classes)
    labels, labelled, target_labels = _read_labels(old_labels, domains.given_y_target)
    domains = replace(domains, labels=labels, labelled=labelled, target_labels=target_labels)
    domains = domains.load(len(kept.y), settings.kernel.random_state)
    given = domains.target.matrix
    domains = replace(domains, target=Rows(kept.encode(given, "X_target")), target_table=given)

    positions = np.arange(len(kept.y))
    training = Sample(table.numbers, len(kept.y), labels, kept.weights, kept.groups, positions)
    training = training.with_table(table)
    if labels.n_classes > old_labels.n_classes:
        baseline = fit_baseline(training, settings)
    else:
        learners = choose_learners(training, settings)
        folds = tuple(Fold(*each) for each in kept.folds)
        is_users = settings.estimator is not None
        baseline = Baseline(training, learners, kept.model, folds, kept.halves, is_users)
    settings = replace(settings, kernel=settings.kernel.settle(domains))
    return domains, Source(baseline, kept.encode, settings, kept.n_rows, kept.reads_more)


def _rebuild_rows(kept: KeptSource) -> Table:
    numbers = kept.numbers()
    given = kept.given() if isinstance(kept.given, StoredRows) else kept.given
    if kept.from_given.any():
        numbers = np.where(kept.from_given, _encode_again(given, kept.encode), numbers)
    table = kept.impute(as_table(numbers))
    return replace(table, given=table.numbers if given is None else given)


def _find_encoded_columns(numbers: Matrix, given: Input, encode: Encode) -> Array:
    """Mark the columns that need not be kept beside the user's own rows."""
    if sparse.issparse(numbers):
        return np.zeros(numbers.shape[1], bool)
    again = _encode_again(given, encode)
    return np.all((again == numbers) | (np.isnan(again) & np.isnan(numbers)), axis=0)


def _encode_again(given: Input, encode: Encode) -> Array:
    # The fit has told what there is to say of these rows.
    with warnings.catch_warnings(action="ignore", category=AdaptationWarning):
        return as_float(encode(given, "X"), keep_sparse=False)


def _read_labels(old: Labels, y_target: Array | None) -> tuple[Labels, Array, Labels]:
    kind = "continuous" if old.classes is None else BY_VALUE
    y = old.decode()
    if y_target is not None and count_tags(y_target, old):
        y = tags_of(y)
    labels, labelled, known = read_all_labels(y, None, y_target, kind, partly=old.classes is None)
    if old.classes is None or labels.classes is None:
        if old.classes is not None:
            raise ValueError("y_target holds fractions, but the model's y were classes.")
        return labels, labelled, known
    # An earlier target's labels may have taught the model a class that the source lacks.
    classes = np.union1d(old.classes, labels.classes)
    places = np.searchsorted(classes, labels.classes)
    return Labels(places[labels.values], classes), labelled, Labels(places[known.values], classes)


def _choose_rows(baseline: Baseline) -> Array:
    """Keep each class in its share, and at least one row of it."""
    X = baseline.training.X
    y = baseline.training.y.values
    width = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
    count = int(np.clip(KEPT_NUMBERS / max(width, 1), SAMPLE_ROWS, KEPT_ROWS))
    if len(y) <= count:
        return np.arange(len(y))
    firsts = np.unique(y, return_index=True)[1] if y.ndim == 1 else np.arange(0)
    return np.union1d(
        firsts, spread_rows(np.argsort(y.reshape(len(y), -1)[:, 0], kind="stable"), count)
    )


def _without_unread_columns(given: Input, source: Source) -> Any:
    """A stored model must not hold what no model reads, such as names and record numbers."""
    if not is_frame(given):
        return zero_columns(given, np.isin(np.arange(given.shape[1]), source.private))
    if source.private:
        frame = nw.from_native(given, eager_only=True)
        blanks = [_blank(frame[:, place]) for place in source.private]
        given = without_unused_categories(frame.with_columns(blanks).to_native())
    return given.reset_index(drop=True) if nw.dependencies.is_pandas_dataframe(given) else given


def _blank(column: Any) -> Any:
    """Keep the column's kind, by which the user's estimator may choose its columns."""
    dtype = column.dtype
    if dtype.is_numeric():
        return column.abs() * 0
    if dtype.is_temporal():
        return nw.lit(None, dtype).alias(column.name)
    if dtype == nw.Boolean:
        return column & False
    return nw.lit("").cast(dtype if dtype == nw.Categorical else nw.String).alias(column.name)
