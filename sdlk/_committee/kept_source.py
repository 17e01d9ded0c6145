"""What a fitted model keeps of its source, so that it can meet a new target without it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy import sparse

from .._data.categories import without_unused_categories
from .._data.columns import check_width
from .._data.domains import split_batch
from .._data.encoding import Encoding
from .._data.fitted import zero_columns
from .._data.frames import is_frame, read_table
from .._data.labels import BY_VALUE, Labels, read_all_labels
from .._data.limits import KEPT_NUMBERS, KEPT_ROWS, SAMPLE_ROWS
from .._data.loading import load_domains
from .._data.roles import Role
from .._data.rows import Rows, spread_rows
from .._data.sample import Domains
from .._data.tables import Table
from .._typing import Array
from .baseline.model import Baseline, Fold
from .baseline.training import TrainingSet
from .inputs import PredictorInput
from .recipe import Recipe
from .steps import Mixture
from .task import Source


@dataclass(frozen=True)
class KeptSource:
    """The baseline, and the rows that it learned from, or some of them."""

    training: TrainingSet
    sites: Array | None
    model: Mixture
    folds: tuple[Fold, ...]
    halves: Array
    encoding: Encoding
    columns: list[Any] | None
    n_rows: int
    reads_more: bool

    @classmethod
    def of(cls, data: PredictorInput, source: Source) -> Self:
        baseline, sites = source.baseline, data.domains.source_sites
        training, folds, halves = baseline.training, baseline.folds, baseline.halves
        if len(rows := _choose_rows(baseline)) < len(training):
            training, halves = training[rows], halves[rows]
            folds = tuple(_cut_fold(fold, rows) for fold in folds)
        sites = None if sites is None else sites[training.positions]
        table = _without_names(training.rows, source, is_users=baseline.is_users)
        training = replace(training, rows=table, positions=np.arange(len(training)))
        rest = source.encoding, data.domains.columns, data.n_source, source.reads_more
        return cls(training, sites, baseline.model, folds, halves, *rest)

    def meet(
        self, X_target: Any, y_target: Any, outputs: list[Any] | None, recipe: Recipe
    ) -> tuple[PredictorInput, Source]:
        """Give what a fit with this target would have read and learned."""
        given, y_target, sites = split_batch(X_target, y_target, self.columns, outputs, read_table)
        check_width(given, self.encoding.origins.max() + 1, "X_target")
        labels, labelled, known = self._read_labels(y_target)
        training, X = replace(self.training, labels=labels), self.training.rows.unfilled
        whole = Domains(
            X, Rows(X), Rows(given), labels, labelled, known, self.sites, sites, self.columns
        )
        domains = load_domains(whole, len(training), recipe.settings.random_state)
        given = domains.target.matrix
        domains = replace(domains, target=Rows(self.encoding(given, "X_target")))
        if labels.n_classes > self.training.labels.n_classes:
            baseline = recipe.learn(training)
        else:
            parts = self.model, self.folds, self.halves, recipe.is_users
            baseline = Baseline(training, recipe.learners(training), *parts)
        data = PredictorInput(
            domains, (None, given), training.weights, self.encoding, self.n_rows, whole
        )
        stated, settings = recipe.user_assumptions, recipe.settings.settle(domains)
        return data, Source(baseline, self.encoding, settings, stated, self.reads_more)

    def _read_labels(self, y_target: Array | None) -> tuple[Labels, Array, Labels]:
        old = self.training.labels
        kind = "continuous" if old.classes is None else BY_VALUE
        labels, labelled, known = read_all_labels(old.decode(), None, y_target, kind)
        if old.classes is None or labels.classes is None:
            if old.classes is not None:
                raise ValueError("y_target holds fractions, but the model's y were classes.")
            return labels, labelled, known
        # An earlier target's labels may have taught the model a class that the source lacks.
        classes = np.union1d(old.classes, labels.classes)
        places = np.searchsorted(classes, labels.classes)
        return (
            Labels(places[labels.values], classes),
            labelled,
            Labels(places[known.values], classes),
        )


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


def _cut_fold(fold: Fold, rows: Array) -> Fold:
    _, held, places = np.intersect1d(fold.rows, rows, return_indices=True)
    return replace(fold, rows=places, predictions=fold.predictions[held])


def _without_names(table: Table, source: Source, *, is_users: bool) -> Table:
    """A stored model must not hold the names and identifiers that nothing reads."""
    numbers = zero_columns(table.numbers, source.encoding.roles == Role.SET_ASIDE)
    if not is_users:
        return Table(numbers, numbers, table.gaps)
    if not is_frame(given := table.given):
        given = zero_columns(given, np.isin(np.arange(given.shape[1]), source.private))
    elif source.private:
        frame = nw.from_native(given, eager_only=True)
        blanks = [_blank(frame[:, place]) for place in source.private]
        given = without_unused_categories(frame.with_columns(blanks).to_native())
    if nw.dependencies.is_pandas_dataframe(given):
        given = given.reset_index(drop=True)
    return Table(numbers, given, table.gaps)


def _blank(column: Any) -> Any:
    if column.dtype.is_numeric():
        return column * 0
    if column.dtype.is_temporal() or column.dtype == nw.Boolean:
        return column
    return (
        nw.lit("")
        .cast(nw.String if column.dtype != nw.Categorical else nw.Categorical)
        .alias(column.name)
    )
