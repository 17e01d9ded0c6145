"""The source and the target, validated once, and samples of them that fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from .._typing import Array, Matrix
from .domains import Split, split_domains, warn_of_lost_target
from .extremes import warn_of_extremes
from .gaps import column_medians, find_missing
from .labels import Labels, indicator, read_all_labels
from .limits import MAX_MAGNITUDE
from .matrices import column_moments, random_directions, read_matrix
from .plausibility import warn_of_recoding
from .replicates import Replicates
from .rows import Rows, as_float, column_means, stack
from .sites import group_rows
from .tables import Table

# Of the usual weight.
_LEAST_WEIGHT = 0.25


@dataclass(frozen=True)
class Sample:
    """Float64 rows of both domains, source first, in an order that their values decide.

    That order makes every later tie-break and starting block independent of the user's.
    ``positions`` counts through the user's source rows, and then on through the target's.
    ``labelled`` counts within the sample's target rows, and ``target_labels`` are theirs.
    ``weights`` have a mean of 1 in each domain. Source rows that share a number in ``groups`` are
    copies with different labels.
    """

    X: Matrix
    n_source: int
    labels: Labels | None
    labelled: Array
    target_labels: Labels | None
    source_sites: Array
    positions: Array
    has_extremes: bool
    drawn_from: tuple[int, int]
    weights: Array
    groups: Array
    # Marks the values of ``X`` that fill a gap, if there are any.
    missing: Array | None = None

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
    def unfilled(self) -> tuple[Rows, Rows]:
        """Give the source and the target with NaN in their gaps."""
        X = Table(self.X, self.X, self.missing).unfilled
        return Rows(X[: self.n_source]), Rows(X[self.n_source :])

    @property
    def source_weights(self) -> Array:
        return self.weights[: self.n_source]

    @property
    def target_weights(self) -> Array:
        return self.weights[self.n_source :]

    @property
    def target_positions(self) -> Array:
        """Give the sample's target rows as positions in the whole target."""
        return self.positions[self.n_source :] - self.drawn_from[0]

    def mean_difference(self, class_weights: Array | None = None) -> Array:
        """Give the g for which g'F is F's source mean, weighted by class, less its target mean."""
        if self.n_target == 0:
            return np.zeros(len(self))
        source = self.source_weights * weigh_source_rows(self.labels, self.n_source, class_weights)
        return np.r_[source / source.sum(), -self.target_weights / self.n_target]

    @property
    def source_shares(self) -> Array:
        assert self.labels is not None
        weights = self.source_weights
        return np.bincount(self.labels.values, weights, self.labels.n_classes) / self.n_source

    def select(self, rows: Array) -> "Sample":
        """Keep these rows, given in rising order."""
        if len(rows) == len(self):
            return self
        source, target = rows[rows < self.n_source], rows[rows >= self.n_source] - self.n_source
        known = np.flatnonzero(np.isin(self.labelled, target))
        return replace(
            self,
            X=self.X[rows],
            n_source=len(source),
            labels=None if self.labels is None else self.labels[source],
            labelled=np.searchsorted(target, self.labelled[known]),
            target_labels=None if self.target_labels is None else self.target_labels[known],
            source_sites=self.source_sites[source],
            positions=self.positions[rows],
            weights=_with_unit_means(self.weights[rows], len(source)),
            groups=self.groups[source],
            missing=None if self.missing is None else self.missing[rows],
        )

    def weighted(self, weights: Array) -> "Sample":
        """Weigh the source's rows. Of those that weigh next to nothing, keep only their share.

        A neighbour's vote does not heed weights, so such rows would count in full there.
        """
        least = _LEAST_WEIGHT * weights.mean()
        is_kept = np.diff(np.floor(np.cumsum(np.r_[0.5, np.minimum(weights / least, 1)]))) > 0
        weights = np.r_[np.maximum(weights, least), self.target_weights]
        rows = np.r_[np.flatnonzero(is_kept), self.n_source : len(self)]
        return replace(self, weights=_with_unit_means(weights, self.n_source)).select(rows)

    def distinct(self) -> tuple["Sample", Array]:
        """Merge each domain's copies into weighted rows. Give the rows that are kept too."""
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


def _with_unit_means(weights: Array, n_source: int) -> Array:
    parts = np.split(weights, [n_source])
    return np.concatenate([part / part.mean() for part in parts if len(part)])


def weigh_source_rows(labels: Labels | None, n_source: int, class_weights: Array | None) -> Array:
    if labels is None or class_weights is None:
        return np.full(n_source, 1 / n_source)
    return class_weights[labels.values] / class_weights[labels.values].sum()


@dataclass(frozen=True)
class Domains:
    """All rows of a fit. ``X`` is the matrix that the user passed first."""

    X: Matrix
    source: Rows
    target: Rows
    labels: Labels | None
    labelled: Array
    target_labels: Labels | None
    source_sites: Array | None
    target_sites: Array | None
    columns: list[Any] | None
    # Where these are only some of a domain's rows, their places among all.
    source_places: Array | None = None
    target_places: Array | None = None

    def __len__(self) -> int:
        return len(self.source) + len(self.target)

    @cached_property
    def sites(self) -> dict[Any, Array]:
        """Each target site's rows of the target."""
        if self.target_sites is None:
            return {None: np.arange(len(self.target))}
        return group_rows(self.target_sites)

    def each_target(self) -> Iterator[tuple[Any, "Domains"]]:
        """Give each target site's name, and the source with it alone."""
        for name, rows in self.sites.items():
            known = np.flatnonzero(np.isin(self.labelled, rows))
            yield (
                name,
                replace(
                    self,
                    target=self.target if self.target_sites is None else self.target.select(rows),
                    labelled=np.searchsorted(rows, self.labelled[known]),
                    target_labels=None if self.target_labels is None else self.target_labels[known],
                    target_sites=None,
                    target_places=places_of(rows, self.target_places),
                ),
            )

    def sample(
        self, max_rows: int, random_state: Any, *, handles_far_columns: bool = False
    ) -> Sample:
        """Load all rows or, where they are too many, a draw with each class and given label."""
        n_source, n_target = len(self.source), len(self.target)
        source, target = np.arange(n_source), np.arange(n_target)
        parts: list[Array | slice] = [slice(None), slice(None)]
        if len(self) > max_rows:
            rng = _generator(random_state)
            # An even split, so that a small domain is not drowned by a large one.
            from_target = min(n_target, max(max_rows // 2, max_rows - n_source))
            labelled = self.labelled[draw(len(self.labelled), from_target // 2, rng)]
            others = np.delete(target, labelled)
            target = np.union1d(
                labelled, others[draw(len(others), from_target - len(labelled), rng)]
            )
            source = self.draw_source(max_rows - from_target, rng)
            parts = [source, target]
        X = stack([self.source.take(parts[0])] + ([self.target.take(parts[1])] if n_target else []))
        if (missing := find_missing(X)) is not None:
            ours = column_medians(X[: len(source)])
            theirs = column_medians(X[len(source) :], ours) if n_target else ours
            X = np.where(missing, np.repeat([ours, theirs], [len(source), len(target)], axis=0), X)
        _refuse_tiny_values(X)
        domains = X[: len(source)], X[len(source) :]
        places = places_of(source, self.source_places), places_of(target, self.target_places)
        has_extremes = warn_of_extremes(
            *domains, places, self.columns, by_column=not handles_far_columns
        )
        labels = None if self.labels is None else self.labels[source]
        order = order_by_value(X, len(source), labels)
        positions = np.concatenate([source, n_source + target])[order]
        source, target = positions[: len(source)], positions[len(source) :] - n_source
        labelled = np.flatnonzero(np.isin(target, self.labelled))
        given = np.searchsorted(self.labelled, target[labelled])
        sites = (
            np.zeros(len(source), int) if self.source_sites is None else self.source_sites[source]
        )
        sample = Sample(
            X[order],
            len(source),
            None if self.labels is None else self.labels[source],
            labelled,
            None if self.target_labels is None else self.target_labels[given],
            sites,
            positions,
            has_extremes,
            (n_source, n_target),
            np.ones(len(positions)),
            np.arange(len(source)),
            None if missing is None else missing[order],
        )
        _check_target_classes(sample)
        return sample

    def score_target(
        self, sample: Sample, seen: Array, score: Callable[[Matrix], Array], width: int
    ) -> Array:
        """Give all target rows' class scores in the user's order, from the sample's and a model."""
        scores = np.empty((len(self.target), seen.shape[1]))
        scores[sample.target_positions] = seen
        if len(unseen := np.delete(np.arange(len(scores)), sample.target_positions)):
            scores[unseen] = self.target.select(unseen).map(score, seen.shape[1], width)
        if self.target_labels is not None:
            scores[self.labelled] = indicator(self.target_labels.values, seen.shape[1]).toarray()
        return scores

    def rows_of_X(self, values: Array, sample: Sample) -> Array:
        """Put one value for each row of a complete sample in the order of ``X``."""
        return values[np.argsort(self.row_numbers(sample.positions))[: self.X.shape[0]]]

    def row_numbers(self, positions: Array) -> Array:
        """Turn a sample's positions into rows of ``X``, which ``X_target``'s follow."""
        if self.source.index is None or self.target.index is None:
            return positions
        return np.concatenate([self.source.index, self.target.index])[positions]

    def draw_source(self, size: int, random_state: Any) -> Array:
        """Choose source rows at random, with at least one of each class."""
        if size >= len(self.source):
            return np.arange(len(self.source))
        shuffled = _generator(random_state).permutation(len(self.source))
        if self.labels is not None and self.labels.classes is not None:
            first_of_class = np.unique(self.labels.values[shuffled], return_index=True)[1]
            shuffled = np.r_[shuffled[first_of_class], np.delete(shuffled, first_of_class)]
        return np.sort(shuffled[:size])


def places_of(rows: Array, places: Array | None) -> Array:
    return rows if places is None else places[rows]


def read_domains(
    X: Any,
    y: Any,
    X_target: Any,
    sample_domain: Any,
    target_type: str | None,
    y_target: Any = None,
    *,
    keeps_sites: bool = False,
    allow_nan: bool = False,
) -> Domains:
    """Validate a fit's input. With no ``target_type``, no labels are read."""
    split = split_domains(
        X,
        y,
        X_target,
        sample_domain,
        y_target,
        partial(read_matrix, allow_nan=allow_nan),
        keeps_sites=True,
    )
    return gather_domains(split, target_type, keeps_sites=keeps_sites)


def gather_domains(split: Split, target_type: str | None, *, keeps_sites: bool) -> Domains:
    warn_of_lost_target(split)
    source = Rows(split.X, split.source_rows)
    if split.X_target is not None:
        target = Rows(split.X_target)
    else:
        target = Rows(split.X, split.target_rows if split.has_target else np.arange(0))
    labels: tuple[Labels | None, Array, Labels | None] = None, np.arange(0), None
    if target_type and split.y is not None:
        labels = read_all_labels(split.y, source.index, split.y_target, target_type)
    # Every estimator may align the source's sites. Most pool the targets.
    sites = split.source_sites, split.target_sites if keeps_sites else None
    return Domains(split.X, source, target, *labels, *sites, split.columns)


def draw(n_rows: int, size: int | None, random_state: Any) -> Array:
    """Choose at most ``size`` positions, in order. Choosing all uses no randomness."""
    if size is None or size >= n_rows:
        return np.arange(n_rows)
    return np.sort(_generator(random_state).choice(n_rows, size, replace=False))


def _generator(random_state: Any) -> np.random.RandomState:
    # With no seed, fits still repeat: a search compares its settings on the same anchors.
    return check_random_state(0 if random_state is None else random_state)


def order_by_value(X: Matrix, n_source: int, labels: Labels | None) -> Array:
    # A generic projection separates distinct rows, and scaling or shifting keeps its order.
    probe = random_directions(column_moments(X)[1], 1)[:, 0]
    # Unlike BLAS, einsum rounds a row alike wherever it stands.
    key = X @ probe if sparse.issparse(X) else np.einsum("ij,j->i", X, probe)
    tie_break = np.zeros(len(key))
    if labels is not None:
        tie_break[:n_source] = labels.values.reshape(n_source, -1)[:, 0]
    return np.lexsort((tie_break, key, np.arange(len(key)) >= n_source))


def _check_target_classes(sample: Sample) -> None:
    """Guess the labelled target rows by the nearest class mean, with and without an offset."""
    labels, given = sample.labels, sample.target_labels
    if labels is None or given is None or labels.classes is None or not len(given.values):
        return
    source, target = sample.source, sample.target
    mean, variances = column_moments(source)
    counts = np.bincount(labels.values, minlength=labels.n_classes)
    sums = as_float(indicator(labels.values, len(counts)).T @ source, keep_sparse=False)
    centres = sums / np.maximum(counts, 1)[:, None]
    slopes = (centres - mean) / (variances + 0.1 * variances.mean() + 1e-300)
    scores = target[sample.labelled] @ slopes.T - np.sum(slopes * (centres + mean), axis=1) / 2
    scores[:, counts == 0] = -np.inf
    guesses = [scores, scores - slopes @ (column_means(target) - mean)]
    likeliest = [each.argmax(axis=1) for each in guesses]
    warn_of_recoding(likeliest, given.values, labels.classes, counts > 0)


def _refuse_tiny_values(X: Matrix) -> None:
    # The first row nearly always settles it.
    if abs(X[:1]).max() >= 1 / MAX_MAGNITUDE:
        return
    largest = max(X.max(), -X.min())
    if 0 < largest < 1 / MAX_MAGNITUDE:
        raise ValueError(
            f"The largest value in X is of size {largest:.1e}, and the limit is "
            f"{1 / MAX_MAGNITUDE:.0e}. Scale the features first."
        )
