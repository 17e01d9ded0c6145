"""The source and the target, validated once, and samples of them that fit in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from .._input.domains import split_domains, warn_of_lost_target
from .._input.extremes import warn_of_extremes
from .._input.labels import Labels, read_labels
from .._input.limits import MAX_MAGNITUDE
from .._input.matrices import read_matrix
from .._typing import Array, Matrix
from .rows import Rows, stack


@dataclass(frozen=True)
class Sample:
    """Float64 rows of both domains, source first, in an order that their values decide.

    That order makes every later tie-break and starting block independent of the user's.
    ``positions`` counts through the user's source rows, and then on through the target's.
    """

    X: Matrix
    n_source: int
    labels: Labels | None
    positions: Array
    has_extremes: bool
    drawn_from: tuple[int, int]

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def mean_difference(self) -> Array:
        """The weights g for which g'F is F's source mean less its target mean."""
        n_target = len(self) - self.n_source
        if n_target == 0:
            return np.zeros(len(self))
        return np.repeat([1 / self.n_source, -1 / n_target], [self.n_source, n_target])


@dataclass(frozen=True)
class Domains:
    """All rows of a fit. ``X`` is the matrix that the user passed first."""

    X: Matrix
    source: Rows
    target: Rows
    labels: Labels | None
    columns: list[Any] | None

    def __len__(self) -> int:
        return len(self.source) + len(self.target)

    def sample(self, max_rows: int, random_state: Any) -> Sample:
        """Load all rows or, where they are too many, a draw that keeps every class."""
        n_source, n_target = len(self.source), len(self.target)
        source, target = np.arange(n_source), np.arange(n_target)
        if len(self) > max_rows:
            rng = _generator(random_state)
            # An even split, so that a small domain is not drowned by a large one.
            from_target = min(n_target, max(max_rows // 2, max_rows - n_source))
            target = draw(n_target, from_target, rng)
            source = self._draw_source(max_rows - from_target, rng)
        parts = [self.source.take(source)] + ([self.target.take(target)] if n_target else [])
        X = stack(parts)
        del parts
        _refuse_tiny_values(X)
        domains = X[: len(source)], X[len(source) :]
        has_extremes = warn_of_extremes(*domains, (source, target), self.columns)
        labels = None if self.labels is None else self.labels[source]
        order = order_by_value(X, len(source), labels)
        return Sample(
            X[order],
            len(source),
            None if labels is None else labels[order[: len(source)]],
            np.concatenate([source, n_source + target])[order],
            has_extremes,
            (n_source, n_target),
        )

    def rows_of_X(self, values: Array, sample: Sample) -> Array:
        """Put one value for each row of a complete sample in the order of ``X``."""
        return values[np.argsort(self.row_numbers(sample.positions))[: self.X.shape[0]]]

    def row_numbers(self, positions: Array) -> Array:
        """Turn a sample's positions into rows of ``X``, which ``X_target``'s follow."""
        if self.source.index is None or self.target.index is None:
            return positions
        return np.concatenate([self.source.index, self.target.index])[positions]

    def _draw_source(self, size: int, rng: np.random.RandomState) -> Array:
        shuffled = rng.permutation(len(self.source))
        if self.labels is not None and self.labels.classes is not None:
            first_of_class = np.unique(self.labels.values[shuffled], return_index=True)[1]
            shuffled = np.r_[shuffled[first_of_class], np.delete(shuffled, first_of_class)]
        return np.sort(shuffled[:size])


def read_domains(
    X: Any, y: Any, X_target: Any, sample_domain: Any, target_type: str | None
) -> Domains:
    """Validate a fit's input. With no ``target_type``, y is not read."""
    split = split_domains(X, y, X_target, sample_domain, read_matrix)
    warn_of_lost_target(split)
    source, labels = Rows(split.X, split.source_rows), None
    if split.X_target is not None:
        target = Rows(split.X_target)
    else:
        target = Rows(split.X, split.target_rows if split.has_target else np.arange(0))
    if target_type and y is not None:
        labels = read_labels(split.y, source.index, target_type)
    return Domains(split.X, source, target, labels, split.columns)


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
    probe = np.random.RandomState(0).standard_normal(X.shape[1])
    # Unlike BLAS, einsum rounds a row alike wherever it stands.
    key = X @ probe if sparse.issparse(X) else np.einsum("ij,j->i", X, probe)
    tie_break = np.zeros(len(key))
    if labels is not None:
        tie_break[:n_source] = labels.values.reshape(n_source, -1)[:, 0]
    return np.lexsort((tie_break, key, np.arange(len(key)) >= n_source))


def _refuse_tiny_values(X: Matrix) -> None:
    largest = max(X.max(), -X.min())
    if 0 < largest < 1 / MAX_MAGNITUDE:
        raise ValueError(
            f"The largest value in X is of size {largest:.1e}, and the limit is "
            f"{1 / MAX_MAGNITUDE:.0e}. Scale the features first."
        )
