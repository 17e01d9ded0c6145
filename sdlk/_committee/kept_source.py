"""What a fitted model keeps of its source, so that it can meet a new target without it."""

import warnings
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._data.categories import without_unused_categories
from .._data.columns import check_width
from .._data.domains import split_batch
from .._data.frames import is_frame, read_table
from .._data.labels import BY_VALUE, Labels, count_tags, read_all_labels, tags_of
from .._data.limits import KEPT_NUMBERS, KEPT_ROWS, SAMPLE_ROWS
from .._data.loading import load_domains
from .._data.matrices import zero_columns
from .._data.rows import Rows, as_float, spread_rows
from .._data.sample import Domains
from .._data.tables import Table, as_table
from .._data.warn import AdaptationWarning
from .._ops import Encode, Impute, KeptSource, StoredRows
from .._typing import Array, Matrix
from .baseline.model import Baseline, Fold
from .baseline.training import TrainingSet
from .inputs import PredictorInput
from .recipe import Recipe
from .task import Source


def keep_source(data: PredictorInput, source: Source) -> KeptSource:
    """Keep the baseline, and the rows that it learned from, or some of them."""
    baseline, sites, encode = source.baseline, data.domains.source_sites, source.encoding
    training, folds, halves = baseline.training, baseline.folds, baseline.halves
    if len(rows := _choose_rows(baseline)) < len(training):
        training, halves = training[rows], halves[rows]
        folds = tuple(fold.of_rows(rows) for fold in folds)
    table, given = training.rows, None
    numbers = zero_columns(table.unfilled, encode.ignored)
    from_given = np.zeros(table.shape[1], bool)
    if baseline.is_users:
        given = _without_unread_columns(table.given, source)
        from_given = _find_encoded_columns(numbers, given, encode)
        given = given if is_frame(given) else StoredRows(given)
    return KeptSource(
        encode=encode,
        columns=data.domains.columns,
        n_rows=data.n_source,
        numbers=StoredRows(zero_columns(numbers, from_given), standard=encode.standard),
        impute=Impute(table.fill_values * ~encode.ignored),
        given=given,
        from_given=from_given,
        y=training.labels.values,
        classes=training.labels.classes,
        weights=training.weights,
        groups=training.groups,
        sites=None if sites is None else sites[training.positions],
        model=baseline.model,
        halves=halves,
        folds=tuple((fold.model, fold.rows, fold.predictions, fold.half) for fold in folds),
        reads_more=source.reads_more,
    )


def meet_target(
    kept: KeptSource, X_target: Any, y_target: Any, outputs: list[Any] | None, recipe: Recipe
) -> tuple[PredictorInput, Source]:
    """Give what a fit with this target would have read and learned."""
    given, y_target, sites = split_batch(X_target, y_target, kept.columns, outputs, read_table)
    check_width(given, kept.encode.origins.max() + 1, "X_target")
    old_labels = Labels(kept.y, kept.classes)
    labels, labelled, known = _read_labels(old_labels, y_target)
    positions = np.arange(len(kept.y))
    training = TrainingSet(_rebuild_rows(kept), labels, kept.weights, kept.groups, positions)
    X = training.rows.unfilled
    whole = Domains(
        X, Rows(X), Rows(given), labels, labelled, known, kept.sites, sites, kept.columns
    )
    domains = load_domains(whole, len(training), recipe.settings.random_state)
    given = domains.target.matrix
    domains = replace(domains, target=Rows(kept.encode(given, "X_target")))
    if labels.n_classes > old_labels.n_classes:
        baseline = recipe.learn(training)
    else:
        learners, folds = recipe.learners(training), tuple(Fold(*each) for each in kept.folds)
        baseline = Baseline(training, learners, kept.model, folds, kept.halves, recipe.is_users)
    data = PredictorInput(domains, (None, given), kept.weights, kept.encode, kept.n_rows, whole)
    stated, settings = recipe.user_assumptions, recipe.settings.settle(domains)
    return data, Source(baseline, kept.encode, settings, stated, kept.reads_more)


def _rebuild_rows(kept: KeptSource) -> Table:
    numbers = kept.numbers()
    given = kept.given() if isinstance(kept.given, StoredRows) else kept.given
    if kept.from_given.any():
        numbers = np.where(kept.from_given, _encode_again(given, kept.encode), numbers)
    table = kept.impute(as_table(numbers))
    return replace(table, given=table.numbers if given is None else given)


def _find_encoded_columns(numbers: Matrix, given: Any, encode: Encode) -> Array:
    """Mark the columns that need not be kept beside the user's own rows."""
    if sparse.issparse(numbers):
        return np.zeros(numbers.shape[1], bool)
    again = _encode_again(given, encode)
    return np.all((again == numbers) | (np.isnan(again) & np.isnan(numbers)), axis=0)


def _encode_again(given: Any, encode: Encode) -> Array:
    # The fit has told what there is to say of these rows.
    with warnings.catch_warnings(action="ignore", category=AdaptationWarning):
        return as_float(encode(given, "X"), keep_sparse=False)


def _read_labels(old: Labels, y_target: Array | None) -> tuple[Labels, Array, Labels]:
    kind = "continuous" if old.classes is None else BY_VALUE
    y = old.decode()
    if y_target is not None and count_tags(y_target, old):
        y = tags_of(y)
    labels, labelled, known = read_all_labels(y, None, y_target, kind)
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
    X, y = baseline.training.rows.numbers, baseline.training.labels.values
    width = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
    count = int(np.clip(KEPT_NUMBERS / max(width, 1), SAMPLE_ROWS, KEPT_ROWS))
    if len(y) <= count:
        return np.arange(len(y))
    firsts = np.unique(y, return_index=True)[1] if y.ndim == 1 else np.arange(0)
    return np.union1d(
        firsts, spread_rows(np.argsort(y.reshape(len(y), -1)[:, 0], kind="stable"), count)
    )


def _without_unread_columns(given: Any, source: Source) -> Any:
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
