"""Rows of both domains in memory: what every learner in the package is fitted on."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from scipy import sparse

from .._typing import Array, Input, Matrix
from .label_checks import warn_of_recoding
from .labels import Labels, class_means, count_priors
from .matrices import column_moments, random_directions
from .replicates import Replicates
from .rows import Rows, column_means
from .tables import Table

# Of the mean weight.
_LEAST_WEIGHT = 0.25

RowsT = TypeVar("RowsT", Array, Labels)


@dataclass(frozen=True)
class Sample:
    """Rows of the source, and then any of the target, with no missing values.

    `Domains.sample` puts each domain's rows in an order that their values decide, so that no later
    tie-break depends on the user's order. It gives each domain's weights a mean of 1.
    """

    # Of shape (n_source + n_target, n_features), dense or CSR.
    X: Matrix
    n_source: int
    labels: Labels | None
    weights: Array
    # Source rows that share a number are copies, which stay on one side of a fold.
    groups: Array
    # Each row's place among the domains' rows, the source's first, or -1 for an added row.
    positions: Array
    # Marks the cells of ``X`` that fill a missing value, if there are any.
    missing: Array | None = None
    # The same rows as the user gave them, where a user's estimator is to be fitted on them.
    given: Input = None
    # The target rows that have a label, counted within the target, and those labels.
    labelled: Array = field(default_factory=lambda: np.arange(0))
    target_labels: Labels | None = None
    source_sites: Array | None = None
    # Whether a warning has told of outliers.
    has_extremes: bool = False
    # The sizes of the two domains that it was drawn from.
    drawn_from: tuple[int, int] = (0, 0)

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def n_target(self) -> int:
        return len(self) - self.n_source

    @property
    def source(self) -> Matrix:
        return self.X[: self.n_source]

    @property
    def target(self) -> Matrix:
        return self.X[self.n_source :]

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
    def table(self) -> Table:
        """All rows, as an operator takes them."""
        return Table(self.X, self.X if self.given is None else self.given, self.missing)

    @property
    def unfilled(self) -> tuple[Rows, Rows]:
        """The source and the target, with NaN for their missing values."""
        X = self.table.unfilled
        return Rows(X[: self.n_source]), Rows(X[self.n_source :])

    @property
    def source_weights(self) -> Array:
        return self.weights[: self.n_source]

    @property
    def target_weights(self) -> Array:
        return self.weights[self.n_source :]

    @property
    def target_positions(self) -> Array:
        """The target rows' positions in the whole target."""
        return self.positions[self.n_source :] - self.drawn_from[0]

    @property
    def source_priors(self) -> Array:
        """Each class's share of the source's weight, of shape (n_classes,)."""
        return count_priors(self.y.values, self.y.n_classes, self.source_weights)

    @property
    def has_source_sites(self) -> bool:
        return self.source_sites is not None and len(set(self.source_sites.tolist())) > 1

    def mean_difference(self, class_weights: Array | None = None) -> Array:
        """Return g such that g'F is F's source mean, weighted by class, less its target mean."""
        if self.n_target == 0:
            return np.zeros(len(self))
        source = self.source_weights * weigh_source_rows(self.labels, self.n_source, class_weights)
        return np.r_[source / source.sum(), -self.target_weights / self.n_target]

    def with_table(self, table: Table) -> "Sample":
        """Return the same rows with other values."""
        given = None if table.given is table.numbers else table.given
        return replace(self, X=table.numbers, given=given, missing=table.missing)

    def select(self, rows: Array) -> "Sample":
        """Keep these rows, given in rising order, and give each domain a mean weight of 1 again."""
        if len(rows) == len(self):
            return self
        source = rows[rows < self.n_source]
        target = rows[rows >= self.n_source] - self.n_source
        known = np.flatnonzero(np.isin(self.labelled, target))
        return replace(
            self._take(rows, source),
            weights=_with_unit_means(self.weights[rows], len(source)),
            labelled=np.searchsorted(target, self.labelled[known]),
            target_labels=take_if_any(self.target_labels, known),
        )

    def source_rows(self, rows: Array) -> "Sample":
        """Return these source rows, in any order, with no target. They keep their weights."""
        return replace(self._take(rows, rows), labelled=np.arange(0), target_labels=None)

    def _take(self, rows: Array, source: Array) -> "Sample":
        return replace(
            self.with_table(self.table[rows]),
            n_source=len(source),
            labels=take_if_any(self.labels, source),
            weights=self.weights[rows],
            groups=self.groups[source],
            positions=self.positions[rows],
            source_sites=take_if_any(self.source_sites, source),
        )

    def with_added_rows(self, rows: Table, labels: Labels, weight: float) -> "Sample":
        """Add labelled rows to a sample that has no target. Each counts as ``weight`` mean rows."""
        count = len(labels.values)
        return replace(
            self.with_table(self.table.join(rows)),
            n_source=self.n_source + count,
            labels=replace(labels, values=np.concatenate([self.y.values, labels.values])),
            weights=np.r_[self.weights, np.full(count, weight * self.weights.mean())],
            groups=np.r_[self.groups, self.groups.max() + 1 + np.arange(count)],
            positions=np.r_[self.positions, np.full(count, -1)],
            source_sites=None,
        )

    def weighted(self, weights: Array) -> "Sample":
        """Weigh the source's rows. Of those that weigh next to nothing, keep only their share.

        Nearest neighbours do not heed weights, so such rows would count in full there.
        """
        least = _LEAST_WEIGHT * weights.mean()
        is_kept = np.diff(np.floor(np.cumsum(np.r_[0.5, np.minimum(weights / least, 1)]))) > 0
        weights = np.r_[np.maximum(weights, least), self.target_weights]
        rows = np.r_[np.flatnonzero(is_kept), self.n_source : len(self)]
        return replace(self, weights=_with_unit_means(weights, self.n_source)).select(rows)

    def distinct(self) -> tuple["Sample", Array]:
        """Merge each domain's copies into weighted rows. Return the rows that are kept too."""
        copies = Replicates.of(self.source, self.labels)
        weights = copies.merge(self.source_weights)
        if self.n_target:
            n_classes = 0 if self.labels is None else self.labels.n_classes
            leaders = Replicates.of(self.target, n_classes=n_classes).leaders
            # A labelled row leads its copies, so that its label is not lost.
            moved = np.arange(self.n_target)
            moved[leaders[self.labelled]] = self.labelled
            merged = np.bincount(moved[leaders], self.target_weights, self.n_target)
            weights = np.r_[weights, merged]
        rows = np.flatnonzero(weights)
        return replace(self, weights=weights, groups=copies.groups).select(rows), rows


def take_if_any(values: RowsT | None, rows: Array) -> RowsT | None:
    return None if values is None else values[rows]


def _with_unit_means(weights: Array, n_source: int) -> Array:
    parts = np.split(weights, [n_source])
    return np.concatenate([part / part.mean() for part in parts if len(part)])


def weigh_source_rows(labels: Labels | None, n_source: int, class_weights: Array | None) -> Array:
    """Return a weight for each source row, by its class. They add up to 1."""
    if labels is None or class_weights is None:
        return np.full(n_source, 1 / n_source)
    return class_weights[labels.values] / class_weights[labels.values].sum()


def order_by_value(X: Matrix, n_source: int, labels: Labels | None) -> Array:
    """Return an order of each domain's rows that depends on their values alone."""
    # A generic projection separates distinct rows, and scaling or shifting keeps its order.
    probe = random_directions(column_moments(X)[1], 1)[:, 0]
    # Unlike BLAS, einsum rounds a row alike wherever it stands.
    key = X @ probe if sparse.issparse(X) else np.einsum("ij,j->i", X, probe)
    tie_break = np.zeros(len(key))
    if labels is not None:
        tie_break[:n_source] = labels.values.reshape(n_source, -1)[:, 0]
    return np.lexsort((tie_break, key, np.arange(len(key)) >= n_source))


def check_target_classes(sample: Sample) -> None:
    """Warn if ``y_target`` codes its classes otherwise than y, as the nearest class means show."""
    if not len(sample.labelled) or sample.y.classes is None:
        return
    mean, variances = column_moments(sample.source)
    centres, counts = class_means(sample.source, sample.y.values, sample.y.n_classes)
    slopes = (centres - mean) / (variances + 0.1 * variances.mean() + 1e-300)
    scores = sample.target[sample.labelled] @ slopes.T
    scores -= np.sum(slopes * (centres + mean), axis=1) / 2
    scores[:, counts == 0] = -np.inf
    without_offset = scores - slopes @ (column_means(sample.target) - mean)
    candidates = [scores.argmax(axis=1), without_offset.argmax(axis=1)]
    warn_of_recoding(candidates, sample.y_target.values, sample.y.classes, counts > 0)
