"""The labelled rows that the baseline learns from."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..._data.labels import Labels
from ..._data.rows import spread_rows, stack
from ..._data.sample import Sample
from ..._data.tables import Table
from ..._shift.shares import count_priors
from ..._typing import Array


@dataclass(frozen=True)
class TrainingSet:
    """Rows that share a number in ``groups`` are copies, and stay on one side of a fold.

    ``positions`` says which of the user's source rows each is, or -1.
    """

    rows: Table
    labels: Labels
    weights: Array
    groups: Array
    positions: Array

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def shares(self) -> Array:
        return count_priors(self.labels.values, self.labels.n_classes, self.weights)

    def with_rows(self, rows: Table, labels: Labels, weight: float) -> Self:
        """Add rows that each count as ``weight`` usual ones."""
        count = len(labels.values)
        return type(self)(
            self.rows.join(rows),
            replace(labels, values=np.concatenate([self.labels.values, labels.values])),
            np.r_[self.weights, np.full(count, weight * self.weights.mean())],
            np.r_[self.groups, self.groups.max() + 1 + np.arange(count)],
            np.r_[self.positions, np.full(count, -1)],
        )

    def thinned(self, most: int) -> Self:
        """Keep at most so many rows of a class, drawn by weight. They carry all of its weight."""
        codes, weights = self.labels.values, self.weights.copy()
        if not len(large := np.flatnonzero(np.bincount(codes) > most)):
            return self
        for code in large:
            totals = np.cumsum(weights[codes == code])
            step = totals[-1] / most
            weights[codes == code] = step * np.diff(np.round(totals / step), prepend=0)
        return replace(self, weights=weights)[np.flatnonzero(weights)]

    def halves(self) -> Array:
        """Give each row's fold, 0 or 1. Each has half of each class, or of each range of y."""
        _, first, groups = np.unique(self.groups, return_index=True, return_inverse=True)
        y = self.labels.values.reshape(len(self), -1)[first, 0]
        order = np.lexsort((np.random.RandomState(0).permutation(len(first)), y))
        return (np.argsort(order) % 2)[groups]

    def as_sample(self, max_rows: int) -> Sample:
        """Give some of the rows as a source that has no target."""
        rows, none = spread_rows(np.arange(len(self)), max_rows), np.arange(0)
        return Sample(
            X=stack([self.rows.numbers[rows]]),
            n_source=len(rows),
            labels=self.labels[rows],
            labelled=none,
            target_labels=self.labels[none],
            source_sites=np.zeros(len(rows), int),
            positions=rows,
            has_extremes=False,
            drawn_from=(len(self), 0),
            weights=self.weights[rows] / self.weights[rows].mean(),
            groups=self.groups[rows],
        )
