"""All rows of a fit, wherever they are, and the samples of them that fit in memory."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from sklearn.utils import check_random_state

from .._typing import Array, Input, Matrix, Names, Seed
from .._utils.limits import BASELINE_DASK_ROWS, PREDICTED_ROWS, SAMPLE_ROWS
from .cells import column_medians, find_missing, warn_of_extremes
from .containers import take_rows
from .frames import read_table
from .labels import Labels, indicator, read_all_labels
from .matrices import refuse_tiny_values
from .rows import Partitions, Rows, stack
from .sample import Sample, check_target_classes, order_by_value, take_if_any
from .sites import group_rows


def _no_rows() -> Array:
    return np.arange(0)


@dataclass(frozen=True)
class Domains:
    """The source and the target of one fit. Their rows are read only when they are asked for.

    With domain labels, both domains are rows of the one matrix ``X``.
    """

    source: Rows
    target: Rows
    # The user's names for the columns, if they have any.
    columns: Names | None = None
    # Each row's site, where the user has named them.
    source_sites: Array | None = None
    target_sites: Array | None = None
    # The labels as they were passed, with an entry for each row of ``X``, and of the target.
    given_y: Input = None
    given_y_target: Array | None = None
    # False where the caller has left the target out on purpose.
    expects_target: bool = True

    # Set by `with_labels`: the source's labels, the target rows that have one, and theirs.
    labels: Labels | None = None
    labelled: Array = field(default_factory=_no_rows)
    target_labels: Labels | None = None
    # The source rows' weights, for an estimator that takes any.
    weights: Array | None = None

    # Where these are only some of the fit's rows: all of them, and these rows' places there.
    parent: "Domains | None" = None
    source_places: Array | None = None
    target_places: Array | None = None
    # Set by `each_target`: the name of the one target site that is left.
    site: Hashable = None
    # Where the rows have been encoded as numbers, the tables that they were made from.
    source_table: Input = None
    target_table: Input = None

    def __len__(self) -> int:
        return len(self.source) + len(self.target)

    @property
    def X(self) -> Matrix:
        """The rows that the user passed first."""
        return self.source.matrix

    @property
    def y(self) -> Labels:
        """The source's labels, for code that cannot do without them."""
        assert self.labels is not None
        return self.labels

    @property
    def y_target(self) -> Labels:
        """The labels of the ``labelled`` target rows."""
        assert self.target_labels is not None
        return self.target_labels

    @property
    def whole(self) -> "Domains":
        """All of the fit's rows, as the user gave them."""
        return self if self.parent is None else self.parent

    @cached_property
    def names(self) -> Names:
        """The names of the encoded table's columns, or else their positions."""
        return self.columns or list(range(self.target_table.shape[1]))

    @property
    def n_site_rows(self) -> int:
        """All rows of the one target site, of which only some may be here."""
        return len(self.whole.sites[self.site])

    @cached_property
    def sites(self) -> dict[Hashable, Array]:
        """Each target site's positions among the target rows."""
        if self.target_sites is None:
            return {None: np.arange(len(self.target))}
        return group_rows(self.target_sites)

    def with_labels(
        self, target_type: str | None, *, checks: bool = True, partly: bool = False
    ) -> "Domains":
        """Read y as classes or as numbers. With no ``target_type`` it stays unread.

        ``checks`` refuses target labels that look like fillers. ``partly`` allows rows that lack
        some outputs.
        """
        if target_type is None or self.given_y is None:
            return self
        labels, labelled, target_labels = read_all_labels(
            self.given_y,
            self.source.index,
            self.given_y_target,
            target_type,
            checks=checks,
            partly=partly,
        )
        return replace(self, labels=labels, labelled=labelled, target_labels=target_labels)

    def with_source_rows(self, rows: Array) -> "Domains":
        """Keep these positions of the source, which may repeat."""
        return replace(
            self,
            source=self.source.select(rows),
            labels=take_if_any(self.labels, rows),
            weights=take_if_any(self.weights, rows),
            source_sites=take_if_any(self.source_sites, rows),
            source_places=places_of(rows, self.source_places),
        )

    def each_target(self) -> Iterator["Domains"]:
        """Yield the source with each target site alone."""
        if not len(self.target):
            return
        for name, rows in self.sites.items():
            known = np.flatnonzero(np.isin(self.labelled, rows))
            yield replace(
                self,
                target=self.target if self.target_sites is None else self.target.select(rows),
                labelled=np.searchsorted(rows, self.labelled[known]),
                target_labels=take_if_any(self.target_labels, known),
                target_sites=None,
                target_places=places_of(rows, self.target_places),
                parent=self.whole,
                site=name,
            )

    def load(self, max_source: int, random_state: Seed) -> "Domains":
        """Bring as many rows into memory as can change a predictor's fit. Dask ends here."""
        is_lazy = [isinstance(rows.matrix, Partitions) for rows in (self.source, self.target)]
        limit = min(max_source, BASELINE_DASK_ROWS) if is_lazy[0] else max_source
        if not any(is_lazy) and len(self.source) <= limit and len(self.target) <= PREDICTED_ROWS:
            return replace(self, parent=self)

        source_rows = self.draw_source(limit, random_state)
        target_rows = np.arange(len(self.target))
        if len(self.target) > PREDICTED_ROWS:
            sites = self.sites.values()
            drawn = [rows[draw(len(rows), SAMPLE_ROWS, random_state)] for rows in sites]
            target_rows = np.union1d(self.labelled, np.concatenate(drawn))
        source = _load_rows(self.source, source_rows, "X")
        target = source.select(target_rows)
        if len(target_rows):
            target = _load_rows(self.target, target_rows, "X_target")
        return replace(
            self.with_source_rows(source_rows),
            source=source,
            target=target,
            labelled=np.searchsorted(target_rows, self.labelled),
            target_sites=take_if_any(self.target_sites, target_rows),
            target_places=target_rows,
            parent=self,
        )

    def sample(
        self, max_rows: int, random_state: Seed, *, handles_far_columns: bool = False
    ) -> Sample:
        """Load all rows or, past ``max_rows``, a draw that has each class and each given label.

        Missing values get their own domain's median. Outliers draw a warning, and so do columns in
        which the target is far away, unless the caller ``handles_far_columns``.
        """
        source, target = self._draw_rows(max_rows, random_state)
        n_source = len(source)
        is_whole = n_source + len(target) == len(self)
        parts = [self.source.take(slice(None) if is_whole else source)]
        if len(target):
            parts.append(self.target.take(slice(None) if is_whole else target))
        X = stack(parts)

        missing = find_missing(X)
        if missing is not None:
            source_medians = column_medians(X[:n_source])
            medians = [source_medians, source_medians]
            if len(target):
                medians[1] = column_medians(X[n_source:], source_medians)
            X = np.where(missing, np.repeat(medians, [n_source, len(target)], axis=0), X)
        refuse_tiny_values(X)
        places = places_of(source, self.source_places), places_of(target, self.target_places)
        has_extremes = warn_of_extremes(
            X[:n_source], X[n_source:], places, self.columns, by_column=not handles_far_columns
        )

        order = order_by_value(X, n_source, take_if_any(self.labels, source))
        positions = np.concatenate([source, len(self.source) + target])[order]
        source = positions[:n_source]
        target = positions[n_source:] - len(self.source)
        labelled = np.flatnonzero(np.isin(target, self.labelled))
        label_places = np.searchsorted(self.labelled, target[labelled])
        sample = Sample(
            X=X[order],
            n_source=n_source,
            labels=take_if_any(self.labels, source),
            weights=np.ones(len(positions)),
            groups=np.arange(n_source),
            positions=positions,
            missing=take_if_any(missing, order),
            labelled=labelled,
            target_labels=take_if_any(self.target_labels, label_places),
            source_sites=take_if_any(self.source_sites, source),
            has_extremes=has_extremes,
            drawn_from=(len(self.source), len(self.target)),
        )
        check_target_classes(sample)
        return sample

    def draw_source(self, size: int, random_state: Seed) -> Array:
        """Choose at most ``size`` source positions at random, with at least one of each class."""
        if size >= len(self.source):
            return np.arange(len(self.source))
        shuffled = generator(random_state).permutation(len(self.source))
        if self.labels is not None and self.labels.classes is not None:
            first_of_class = np.unique(self.labels.values[shuffled], return_index=True)[1]
            shuffled = np.r_[shuffled[first_of_class], np.delete(shuffled, first_of_class)]
        return np.sort(shuffled[:size])

    def score_target(
        self, sample: Sample, seen: Array, score: Callable[[Matrix], Array], width: int
    ) -> Array:
        """Return all target rows' class scores, of shape (n_target, n_classes), in the given order.

        The sample's rows have the scores ``seen``, and the others get ``score``'s. A labelled row
        is sure of its label.
        """
        n_classes = seen.shape[1]
        scores = np.empty((len(self.target), n_classes))
        scores[sample.target_positions] = seen
        unseen = np.delete(np.arange(len(scores)), sample.target_positions)
        if len(unseen):
            scores[unseen] = self.target.select(unseen).map(score, n_classes, width)
        if self.target_labels is not None:
            scores[self.labelled] = indicator(self.target_labels.values, n_classes).toarray()
        return scores

    def rows_of_X(self, values: Array, sample: Sample) -> Array:
        """Put one value for each row of a complete sample in the order of ``X``."""
        return values[np.argsort(self.row_numbers(sample.positions))[: self.X.shape[0]]]

    def row_numbers(self, positions: Array) -> Array:
        """Turn a sample's positions into rows of ``X``, which ``X_target``'s follow."""
        if self.source.index is None or self.target.index is None:
            return positions
        return np.concatenate([self.source.index, self.target.index])[positions]

    def _draw_rows(self, max_rows: int, random_state: Seed) -> tuple[Array, Array]:
        """Choose each domain's positions, evenly, so that a large one does not drown the other."""
        n_source = len(self.source)
        n_target = len(self.target)
        if n_source + n_target <= max_rows:
            return np.arange(n_source), np.arange(n_target)
        rng = generator(random_state)
        from_target = min(n_target, max(max_rows // 2, max_rows - n_source))
        labelled = self.labelled[draw(len(self.labelled), from_target // 2, rng)]
        others = np.delete(np.arange(n_target), labelled)
        others = others[draw(len(others), from_target - len(labelled), rng)]
        return self.draw_source(max_rows - from_target, rng), np.union1d(labelled, others)


def places_of(rows: Array, places: Array | None) -> Array:
    """Turn positions in a part into positions in the whole. None means that the part is all."""
    return rows if places is None else places[rows]


def draw(n_rows: int, size: int | None, random_state: Seed) -> Array:
    """Choose at most ``size`` positions, in rising order. Choosing all uses no randomness."""
    if size is None or size >= n_rows:
        return np.arange(n_rows)
    return np.sort(generator(random_state).choice(n_rows, size, replace=False))


def generator(random_state: Seed) -> np.random.RandomState:
    # With no seed, fits still repeat: a search compares its settings on the same anchors.
    return check_random_state(0 if random_state is None else random_state)


def _load_rows(rows: Rows, positions: Array, name: str) -> Rows:
    is_whole = rows.index is None and len(positions) == len(rows)
    if is_whole and not isinstance(rows.matrix, Partitions):
        return rows
    return Rows(read_table(take_rows(rows.matrix, places_of(positions, rows.index)), name))
