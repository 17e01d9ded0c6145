"""Turn a table into numbers, and give each of their columns a role. Gaps stay NaN."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_selection import f_classif

from .._typing import Array, Matrix
from .fitted import zero_columns
from .frames import holds_only_numbers, is_frame, split_columns
from .labels import indicator
from .matrices import check_values, read_matrix
from .readers import MAX_ONE_HOT, Categories, Dates, Numbers, Reader, find_reader
from .roles import ROLE_ROWS, Role, find_roles, grows, some_rows
from .rows import Rows, spread_rows
from .sample import order_by_value

# So few values are more likely a rating, and a kernel tells them apart anyway.
_FEW_CODES = 5
# From so many turns of a cycle on, a pattern in it must repeat to count.
_TURNS_TO_REPEAT = 3


@dataclass(frozen=True)
class Encoding:
    """``readers`` has one for each of the user's columns, or is empty if all are numeric.

    Numbers alone keep their units. Beside categories or dates they are standardised. A column that
    is set aside is all zeros.
    """

    readers: tuple[Reader | None, ...]
    # For each column that is made: the user's column that it comes from, and its role.
    origins: Array
    roles: Array
    # Rows of lower and upper bounds, which keep a model from extrapolating in time.
    bounds: Array | None = None
    # Rows of means and deviations.
    standard: Array | None = None
    # The last columns mark the rows in which a numeric code has a value: these are the code's
    # column, and that value.
    marks: Array | None = None

    @classmethod
    def of_measurements(cls, width: int) -> Self:
        return cls((), np.arange(width), np.full(width, Role.MEASUREMENT))

    @classmethod
    def of(cls, source: Any, target: Any, Y: Array | None = None, *, refuses: bool = False) -> Self:
        """``Y`` has the labels as columns. An ambiguous column is refused, or else set aside."""
        found = cls.of_measurements(source.shape[1])
        if not holds_only_numbers(source):
            readers = tuple(_find_reader(each, Y, refuses) for each in split_columns(source))
            origins = np.repeat(found.origins, [getattr(each, "width", 1) for each in readers])
            roles = [
                Role.SET_ASIDE
                if each is None
                else Role.MEASUREMENT
                if isinstance(each, Numbers)
                else Role.CODE
                for each in readers
            ]
            found = cls(readers, origins, np.array(roles)[origins])
        if not isinstance(ours := found(source, "X"), np.ndarray):
            return found
        if ours.dtype.kind == "f":
            found = found.without(
                np.setdiff1d(found.origins, found.origins[~np.isnan(ours).all(axis=0)])
            )
        theirs = ours[:0] if target is None else found(target, "X_target")
        Y = None if Y is None else spread_rows(Y, ROLE_ROWS)
        judged = found._with_roles(some_rows(Rows(ours)), some_rows(Rows(theirs)), Y)
        judged = judged._with_scales(ours)
        codes = np.flatnonzero(found.measured & (judged.roles == Role.CODE))
        return judged._with_marks(source, codes)

    def __call__(self, X: Any, name: str) -> Matrix:
        if self.marks is None:
            return self._read(X, name)
        count, (columns, values) = -self.marks.shape[1], self.marks
        plain = replace(self, origins=self.origins[:count], roles=self.roles[:count])
        numbers = plain._read(X, name)
        numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
        codes = numbers[:, columns.astype(int)]
        is_marked = np.isclose(codes, values, 1e-12, 1e-12) & (self.roles[count:] == Role.CODE)
        return np.hstack([numbers, np.where(np.isnan(codes), np.nan, is_marked)])

    def _read(self, X: Any, name: str) -> Matrix:
        is_aside = self.roles == Role.SET_ASIDE
        if not self.readers and holds_only_numbers(X):
            return zero_columns(read_matrix(X, name, gaps=True), is_aside)
        if not is_frame(X):
            raise ValueError(f"{name} must be a data frame, as the source has words or dates.")
        numbers = np.zeros((X.shape[0], len(self.origins)))
        for place, column in enumerate(split_columns(X)):
            reader = self.readers[place] if self.readers else Numbers()
            if reader is not None and not is_aside[self.origins == place].all():
                numbers[:, self.origins == place] = reader(column, name)
        check_values(numbers, name, gaps=True)
        if self.bounds is not None and self.standard is not None:
            numbers = (np.clip(numbers, *self.bounds) - self.standard[0]) / self.standard[1]
        numbers[:, is_aside] = 0
        return numbers

    def cross_fit(self, numbers: Matrix, rows: Array, source: Any, Y: Any) -> None:
        """Rewrite the columns that were made from y, in these ``rows``, which are ``source``'s."""
        if not any(isinstance(reader, Categories) for reader in self.readers):
            return
        # The folds follow the rows' values, so that their order changes nothing.
        order = order_by_value(np.nan_to_num(np.c_[numbers[rows], Y]), len(rows), None)
        for place, column in enumerate(split_columns(source)):
            reader, made = self.readers[place], np.flatnonzero(self.origins == place)
            if isinstance(reader, Categories) and self.roles[made[0]] != Role.SET_ASIDE:
                numbers[np.ix_(rows, made)] = reader.cross_fitted(column, Y, order)

    def find_new_words(self, X: Any) -> dict[int, Array]:
        """Give `Categories.find_new` for each of the user's columns that has any."""
        found = {
            place: reader.find_new(column)
            for place, (reader, column) in enumerate(
                zip(self.readers, split_columns(X) if self.readers else (), strict=True)
            )
            if isinstance(reader, Categories) and place not in self.set_aside
        }
        return {place: words for place, words in found.items() if len(words)}

    def without(self, columns: Array) -> Self:
        """Set these of the user's columns aside."""
        is_aside = np.isin(self.origins, columns)
        return replace(self, roles=np.where(is_aside, Role.SET_ASIDE, self.roles))

    @property
    def measured(self) -> Array:
        return self.roles == Role.MEASUREMENT

    @property
    def set_aside(self) -> Array:
        """The user's columns of which nothing is used."""
        return np.setdiff1d(self.origins, self.origins[self.roles != Role.SET_ASIDE])

    def _made_by(self, kind: type) -> Array:
        is_kind = np.array([isinstance(reader, kind) for reader in self.readers], bool)
        return is_kind[self.origins] & (self.roles != Role.SET_ASIDE)

    def _with_roles(self, source: Array, target: Array, Y: Array | None) -> Self:
        roles, judged = self.roles.copy(), self.measured
        roles[judged] = find_roles(source[:, judged], target[:, judged])
        for place, reader in enumerate(self.readers):
            made = np.flatnonzero(self.origins == place)
            if isinstance(reader, Dates) and grows(days := source[:, made[0]], target[:, made[0]]):
                # A cycle is of use once the source has been round it, and y has followed it.
                span = np.nanmax(days) - np.nanmin(days)
                for column, period in zip(made, reader.periods, strict=True):
                    if span < 0.95 * period or not _follows(Y, source[:, column], days / period):
                        roles[column] = Role.SET_ASIDE
        # If nothing else is left to learn from, they serve, whatever they look like.
        return self if np.all(roles == Role.SET_ASIDE) else replace(self, roles=roles)

    def _with_scales(self, source: Array) -> Self:
        if not self.readers:
            return self
        is_date, is_word = self._made_by(Dates), self._made_by(Categories)
        if not (is_date | is_word).any():
            return self
        scaled = (self.roles != Role.SET_ASIDE) & ~is_word
        standard = np.repeat([[0.0], [1.0]], len(scaled), axis=1)
        bounds = np.repeat([[-np.inf], [np.inf]], len(scaled), axis=1)
        ends = np.array([np.nanmin(source[:, scaled], 0), np.nanmax(source[:, scaled], 0)])
        deviations = np.where(ends[0] < ends[1], np.nanstd(source[:, scaled], axis=0), 1)
        standard[:, scaled] = np.nanmean(source[:, scaled], axis=0), deviations
        bounds[:, is_date] = ends[:, is_date[scaled]]
        return replace(self, bounds=bounds, standard=standard)

    def _with_marks(self, source: Any, codes: Array) -> Self:
        """A smooth model cannot read a code by its size, so each value gets a column too."""
        if not len(codes):
            return self
        numbers = self(source, "X")
        marks = [
            (column, value)
            for column in codes
            if _FEW_CODES < len(values := np.unique(numbers[:, column])) <= MAX_ONE_HOT
            for value in values[~np.isnan(values)]
        ]
        if not marks:
            return self
        origins = np.r_[self.origins, self.origins[[column for column, _ in marks]]]
        roles = np.r_[self.roles, np.full(len(marks), Role.CODE)]
        return replace(self, origins=origins, roles=roles, marks=np.transpose(marks))


def _follows(Y: Array | None, phases: Array, turns: Array) -> bool:
    """Test whether y's mean differs between the hours, the weekdays or the months."""
    known = ~np.isnan(phases)
    groups, turns = phases[known] // 1, turns[known]
    if Y is None or not 1 < len(np.unique(groups)) < len(groups):
        return False
    Y = Y[known][:, np.ptp(Y[known], axis=0) > 0]
    if np.ptp(turns) >= _TURNS_TO_REPEAT:
        # y may come in streaks, so all the rows of one Monday are one piece of evidence.
        runs, codes = np.unique(np.c_[groups, turns // 1], axis=0, return_inverse=True)
        members = indicator(codes.ravel(), len(runs)).T
        Y, groups = members @ Y / (members @ np.ones((len(Y), 1))), runs[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        return Y.size > 0 and bool(f_classif(Y, groups)[1].min() < 1e-3 / Y.shape[1])


def _find_reader(column: Any, Y: Array | None, refuses: bool) -> Reader | None:
    try:
        return find_reader(column, Y)
    except ValueError:
        if refuses:
            raise
        return None
