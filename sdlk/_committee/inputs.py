"""Read a predictor's input once, and make each target's task from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._data.containers import take_rows
from .._data.domains import Split
from .._data.frames import is_frame, split_columns
from .._data.gaps import column_medians
from .._data.limits import KEPT_ROWS, SAMPLE_ROWS
from .._data.loading import load_domains
from .._data.replicates import Replicates
from .._data.rows import Rows, spread_positions, spread_rows, stack
from .._data.sample import Domains, gather_domains, order_by_value, places_of
from .._data.tables import Table, as_table
from .._data.warn import warn
from .._encoding.roles import read_column_roles
from .._encoding.tables import cross_fit, label_columns, learn_encoding, without
from .._ops import DomainClassifier, Encode, Impute
from .._shift.scaling import can_centre
from .._typing import Array, Matrix
from .assumptions import Assumption
from .baseline.training import TrainingSet
from .baseline.users_model import find_unread_columns, never_looks_at
from .columns import find_dead_columns
from .origin import without_old_rows
from .recipe import Recipe
from .target_columns import TargetColumns
from .task import Source, Task
from .voting import Member


@dataclass(frozen=True)
class Site:
    """One target: the source with it alone, and its task."""

    name: Any
    domains: Domains
    target: Rows
    task: Task
    # The user's names, or numbers, for the columns of the table as given.
    columns: list[Any]
    origin: DomainClassifier | None
    # The share of the rows that are like the source's, in a mixed target. The task lacks them.
    old_share: float
    # Some target rows as the user gave them, if the source has words or dates.
    given: Any
    # All of the source's rows and of the site's, of which ``domains`` may hold only some.
    n_source: int
    n_target: int

    @property
    def rows(self) -> Array:
        """The places of its rows in ``domains`` among all target rows."""
        assert self.domains.target_places is not None
        return self.domains.target_places

    def origin_for(self, members: Sequence[Member]) -> DomainClassifier | None:
        """A committee that does not adapt treats all rows alike."""
        return self.origin if self.old_share or any(each.assumes for each in members) else None


@dataclass(frozen=True)
class PredictorInput:
    """``domains`` holds the rows that a fit reads, as numbers, and ``given`` their two tables."""

    domains: Domains
    given: tuple[Any, Any]
    weights: Array
    encoding: Encode
    # All of the source's rows, of which ``domains`` may hold only some.
    n_source: int
    # All rows, as the user gave them.
    whole: Domains

    @classmethod
    def of(cls, split: Split, weights: Array, target_type: str, recipe: Recipe) -> Self:
        """With the user's own estimator, a column that we cannot read is left to that."""
        copies = _count_copies(weights, may_repeat=not recipe.is_users)
        if np.any(copies != 1):
            kept, sites = np.repeat(np.arange(len(copies)), copies), split.source_sites
            rows, weights = split.source_rows, weights[kept] / copies[kept]
            split = replace(
                split,
                source_rows=kept if rows is None else rows[kept],
                source_sites=None if sites is None else sites[kept],
            )
        whole = gather_domains(split, target_type, keeps_sites=True)
        limit = max(recipe.max_rows, KEPT_ROWS)
        domains = load_domains(whole, limit, recipe.settings.random_state)
        weights = weights[places_of(np.arange(len(domains.source)), domains.source_places)]
        given = domains.source.matrix, domains.target.matrix
        source, Y = _labelled_rows(domains, given[0])[1:]
        roles = read_column_roles(recipe.column_roles, domains.columns, source.shape[1])
        encoding = learn_encoding(source, Y, roles, refuses=not recipe.is_users)
        if not recipe.is_users and len(encoding.set_aside) == source.shape[1]:
            raise ValueError(
                "X has no column to learn from: each is empty or ignored, or has names or one word."
            )
        return cls(domains, given, weights, encoding, len(whole.source), whole).encoded(encoding)

    def encoded(self, encoding: Encode) -> Self:
        domains, (source, target) = self.domains, self.given
        X = encoding(source, "X")
        if encoding.readers:
            cross_fit(encoding, X, *_labelled_rows(domains, source))
        X_target = (
            X
            if target is source and domains.target.index is not None
            else encoding(target, "X_target")
        )
        rows = Rows(X, domains.source.index), Rows(X_target, domains.target.index)
        return replace(
            self, domains=replace(domains, X=X, source=rows[0], target=rows[1]), encoding=encoding
        )

    @property
    def columns(self) -> list[Any]:
        return self.domains.columns or list(range(self.given[1].shape[1]))

    def learn_source(self, recipe: Recipe) -> tuple[Self, Source]:
        """Give the input too, without the columns that the user's estimator does not read."""
        settings = recipe.settings.settle(self.domains)
        if not len(self.domains.target):
            # With a target, its task's sample warns of outliers and the like.
            self.domains.sample(SAMPLE_ROWS, settings.random_state)
        baseline = recipe.learn(self._training(recipe))
        data, source = self, Source(baseline, self.encoding, settings, recipe.user_assumptions)
        parts = self.domains.source, self.domains.target
        if baseline.is_users and all(isinstance(rows.matrix, np.ndarray) for rows in parts):
            unread = find_unread_columns(
                baseline.model, baseline.training.rows, self.encoding.set_aside
            )
            unreadable = _find_unreadable_columns(self.encoding, self.given[0])
            if 0 < len(unread) < len(self.columns):
                data = self.encoded(without(self.encoding, unread))
            # A new fit of the estimator, in `adapt`, may find a use for a column that it looks at.
            private = [
                place
                for place in np.intersect1d(unread, data.encoding.set_aside).tolist()
                if place in self.encoding.set_aside
                or never_looks_at(baseline.model, baseline.training.rows, place)
            ]
            source = replace(
                source,
                encoding=data.encoding,
                reads_more=bool(set(unreadable) - set(unread)),
                private=tuple(private),
            )
        return data, source

    def each_site(
        self, source: Source, classes: Mapping[Any, Array] | None = None
    ) -> Iterator[Site]:
        """``classes`` marks, by site, those that the user says a target holds."""
        if not len(self.domains.target):
            return
        columns = self.columns
        encoded = [columns[index] for index in self.encoding.origins]
        for name, domains in self.domains.each_target():
            named = replace(domains, columns=encoded)
            sample = named.sample(
                SAMPLE_ROWS, source.settings.random_state, handles_far_columns=True
            )
            sample = sample.weighted(self.weights[sample.positions[: sample.n_source]])
            if (is_held := (classes or {}).get(name)) is not None:
                assert sample.labels is not None
                rows = np.flatnonzero(is_held[sample.labels.values])
                sample = sample.select(np.r_[rows, sample.n_source : len(sample)])
            found = TargetColumns.of(sample, self.encoding)
            found.check(sample, encoded)
            dead = find_dead_columns(sample, found.encoding)
            sample, origin, old_share = without_old_rows(sample.distinct()[0], found)
            target, table = domains.target, as_table(sample.unfilled[1].matrix)
            if source.baseline.is_users:
                target = with_given_rows(target, self.given[1])
                table = as_table(target.take(sample.target_positions))
            task = Task.of(source, sample, table, found, is_held)
            given = (
                _take(self.given[1], domains.target.index, SAMPLE_ROWS)
                if self.encoding.readers
                else None
            )
            sizes = self.n_source, len(self.whole.sites[name])
            site = Site(name, domains, target, task, columns, origin, old_share, given, *sizes)
            _warn_of_columns(site, np.intersect1d(dead, task.dead))
            yield site

    def _training(self, recipe: Recipe) -> TrainingSet:
        domains = self.domains
        assert domains.labels is not None
        rows = domains.draw_source(recipe.max_rows, recipe.settings.random_state)
        taken = slice(None) if len(rows) == len(domains.source) else rows
        X, labels, weights = (
            stack([domains.source.take(taken)]),
            domains.labels[rows],
            self.weights[rows],
        )
        table = Impute(column_medians(X))(as_table(X))
        X = table.numbers
        if recipe.is_users:
            given = as_table(with_given_rows(domains.source, self.given[0]).take(taken)).given
            table = replace(table, given=given)
            return TrainingSet(table, labels, weights, Replicates.of(X, labels).groups, rows)
        order = order_by_value(X, len(rows), labels)
        X, labels = X[order], labels[order]
        copies = Replicates.of(X, labels)
        # Numbered by their first rows, the groups make the same folds for weights as for copies.
        groups = np.unique(copies.groups, return_index=True)[1][copies.groups]
        training = TrainingSet(
            Table(X, X, None if table.missing is None else table.missing[order]),
            labels,
            copies.merge(weights[order]),
            groups,
            rows[order],
        )
        return training if training.weights.all() else training[np.flatnonzero(training.weights)]


def with_given_rows(rows: Rows, given: Any) -> Rows:
    """Let each block of numbers bring the user's own rows along."""
    return Rows(Table(rows.matrix, given), rows.index)


def name_columns(site: Site, encoded: Array) -> list[Any]:
    return [site.columns[index] for index in dict.fromkeys(site.task.encoding.origins[encoded])]


def _count_copies(weights: Array, *, may_repeat: bool) -> Array:
    """Write a small table of counts out, as leaves, neighbours and folds count rows."""
    room = SAMPLE_ROWS // 2 - len(weights)
    if not may_repeat or room <= 0 or np.any(weights % 1):
        return (weights > 0).astype(int)
    return np.ceil(weights * min(room / weights.sum(), 1)).astype(int)


def _labelled_rows(domains: Domains, X: Any) -> tuple[Array, Any, Array]:
    """Give the places of the source rows that set the encoding, the rows, and y as columns."""
    assert domains.labels is not None
    count = len(domains.source) if is_frame(X) else SAMPLE_ROWS
    chosen = spread_positions(len(domains.source), count)
    rows = places_of(chosen, domains.source.index)
    return (
        rows,
        X if len(rows) == X.shape[0] else take_rows(X, rows),
        label_columns(domains.labels[chosen]),
    )


def _find_unreadable_columns(encoding: Encode, X: Any) -> list[int]:
    """Find those that hold no numbers, and have no reader, such as free text."""
    columns = split_columns(X) if encoding.readers else []
    pairs = enumerate(zip(encoding.readers, columns, strict=True))
    return [place for place, (read, each) in pairs if read is None and not each.dtype.is_numeric()]


def _take(X: Any, rows: Array | None, limit: int) -> Matrix:
    """Give some rows, evenly spaced if they are over the limit."""
    if rows is None and X.shape[0] <= limit:
        return X
    rows = np.arange(X.shape[0]) if rows is None else rows
    return take_rows(X, spread_rows(rows, limit))


def _warn_of_columns(site: Site, lacking: Array) -> None:
    """``lacking`` are the columns that the whole target lacks, and not its new part alone."""
    where = "the target" if site.name is None else f"the target {site.name!r}"
    if dead := name_columns(site, lacking):
        warn(
            f"The columns {dead[:10]} ({len(dead)} in all) vary in the source, and are constant or "
            f"missing in {where}. They are left out for it. Drop them to silence this."
        )
    if site.task.user_assumptions.get(Assumption.DRIFT) and not can_centre(site.task.sample.X):
        warn(
            "These sparse rows are too many to be centred, so an offset between the domains is "
            "not removed. Reduce them first, as TruncatedSVD does, or pass dense rows."
        )
