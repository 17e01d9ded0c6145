"""The fitted steps that members are made of, and how a member's steps are run."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._data.containers import take_rows
from .._data.encoding import Encoding
from .._data.fitted import zero_columns
from .._data.frames import as_floats, is_frame, with_values
from .._data.rows import as_float
from .._data.tables import Table, as_table
from .._typing import Array, Matrix

# Functions that are applied in turn to rows. For classes, the last gives probabilities. For
# numbers, it gives a pair: the means and the variances of the standardised outputs. A step gets
# the rows as numbers, unless it has the attribute `takes_table`.
Steps = tuple[Callable[[Any], Any], ...]


def run_steps(members: Iterable[Steps], X: Any) -> list[Any]:
    """Give each member's prediction. First steps that several have in common run once.

    A baseline that several ask about other rows gets them all in one call, as each of its trees
    costs a single row as much time as a hundred.
    """
    members = list(members)
    done: dict[tuple[int, ...], Any] = {(): X}

    def run(steps: Steps) -> Any:
        path: tuple[int, ...] = ()
        for step in steps:
            before, path = done[path], (*path, id(step))
            if path not in done:
                numbers = before.numbers if isinstance(before, Table) else before
                done[path] = step(as_table(before) if hasattr(step, "takes_table") else numbers)
        return done[path]

    asked: dict[int, dict[tuple[int, ...], Steps]] = defaultdict(dict)
    for steps in members:
        for place, step in enumerate(steps):
            if isinstance(step, Mixture) and step.reads_only_numbers:
                asked[id(step)][tuple(map(id, steps[: place + 1]))] = steps[: place + 1]
    for paths in (each for each in asked.values() if len(each) > 1):
        tables = [as_table(run(steps[:-1])) for steps in paths.values()]
        if all(isinstance(table.numbers, np.ndarray) for table in tables):
            joined = reduce(Table.join, (Table(t.numbers, t.numbers, t.gaps) for t in tables))
            answers = next(iter(paths.values()))[-1](joined)
            done.update(zip(paths, np.split(answers, len(tables)), strict=True))
    return [run(steps) for steps in members]


def count_width(members: Iterable[Steps]) -> int:
    """Count the most numbers that a step makes of one row, which sets the size of a block."""
    return max(getattr(step, "width", 1) for steps in members for step in steps)


@dataclass(frozen=True)
class LinearMap:
    matrix: Array

    def __call__(self, X: Array) -> Array:
        return X @ self.matrix


@dataclass(frozen=True)
class Mixture:
    """A weighted mean of several models' predictions."""

    parts: tuple[Steps, ...]
    weights: Array
    # Marks the classes whose probabilities the first part gives alone.
    rare: Array | None = None
    takes_table = True

    @property
    def width(self) -> int:
        return count_width(self.parts)

    @property
    def reads_only_numbers(self) -> bool:
        return not any(hasattr(step, "estimator") for steps in self.parts for step in steps)

    def __call__(self, rows: Table) -> Array:
        parts = run_steps(self.parts, rows)
        mean = np.tensordot(self.weights, parts, 1)
        if self.rare is None:
            return mean
        left = (parts[0] @ ~self.rare) / (mean @ ~self.rare + 1e-300)
        return np.where(self.rare, parts[0], mean * left[:, None])


@dataclass(frozen=True)
class Reweigh:
    """Multiply each class's probability by its odds, as Bayes' rule does for a new prior."""

    odds: Array

    def __call__(self, probabilities: Array) -> Array:
        # The tiny term serves a row whose only possible classes have odds of zero.
        weighed = (probabilities + 1e-12) * self.odds
        return weighed / weighed.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Remap:
    """x -> gains * x + offsets, in some columns of the numbers and in the user's own."""

    columns: Array
    gains: Array
    offsets: Array
    # The same columns' places in the user's table, and the offsets in its units.
    given_columns: Array
    given_offsets: Array
    takes_table = True

    @classmethod
    def of(cls, encoding: Encoding, columns: Array, gains: Array, offsets: Array) -> "Remap":
        mean, scale = (0, 1) if encoding.standard is None else encoding.standard[:, columns]
        given_offsets = scale * offsets + (1 - gains) * mean
        return cls(columns, gains, offsets, encoding.origins[columns], given_offsets)

    def __call__(self, rows: Table) -> Table:
        numbers = self._of_matrix(rows.numbers, self.columns, self.offsets)
        if rows.given is rows.numbers:
            return Table(numbers, numbers, rows.gaps)
        if not is_frame(rows.given):
            return Table(
                numbers, self._of_matrix(rows.given, self.columns, self.offsets), rows.gaps
            )
        frame = nw.from_native(rows.given, eager_only=True)
        changed = []
        for place, gain, offset in zip(
            self.given_columns, self.gains, self.given_offsets, strict=True
        ):
            column = frame[:, int(place)]
            # The user's model may read numbers in text as codes, and a duration as a duration.
            if column.dtype.is_numeric():
                values = gain * as_floats(column) + offset
                changed.append(with_values(column, values))
        return Table(numbers, frame.with_columns(changed).to_native(), rows.gaps)

    def _of_matrix(self, X: Matrix, columns: Array, offsets: Array) -> Matrix:
        if sparse.issparse(X) and not offsets.any():
            gains = np.ones(X.shape[1])
            gains[columns] = self.gains
            return (X @ sparse.diags(gains)).tocsr()
        X = as_float(X, keep_sparse=False).copy()
        X[:, columns] = self.gains * X[:, columns] + offsets
        return X


@dataclass(frozen=True)
class Blank:
    """Makes some columns constant, in the numbers and in the user's own."""

    columns: Array
    # The same columns' places in the user's table, and one row of them, whose values they get.
    given_columns: Array
    row: Any
    takes_table = True

    @classmethod
    def of(cls, encoding: Encoding, columns: Array, source: Table) -> "Blank":
        fullest = 0 if source.gaps is None else source.gaps[:, columns].sum(axis=1).argmin()
        places, row = np.unique(encoding.origins[columns]), None
        if is_frame(source.given):
            whole = nw.from_native(take_rows(source.given, np.array([fullest])), eager_only=True)
            row = nw.maybe_reset_index(whole[:, places.tolist()]).to_native()
        return cls(columns, places, row)

    def __call__(self, rows: Table) -> Table:
        numbers = self._of_matrix(rows.numbers)
        gaps = None if rows.gaps is None else self._of_matrix(rows.gaps) > 0
        if rows.given is rows.numbers:
            return Table(numbers, numbers, gaps)
        if not is_frame(rows.given):
            return Table(numbers, self._of_matrix(rows.given), gaps)
        frame = nw.from_native(rows.given, eager_only=True)
        names = [frame.columns[place] for place in self.given_columns]
        if self.row is None:
            blanks = [nw.lit(0.0).alias(name) for name in names]
        else:
            copies = nw.from_native(take_rows(self.row, np.zeros(len(frame), int)), eager_only=True)
            blanks = [nw.maybe_reset_index(copies).get_column(name) for name in names]
        return Table(numbers, frame.with_columns(blanks).to_native(), gaps)

    def _of_matrix(self, X: Matrix) -> Matrix:
        return zero_columns(X, np.isin(np.arange(X.shape[1]), self.columns))
