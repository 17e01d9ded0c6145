"""A search's scores over two parameters."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._axes import new_axes, write

_MAX_WRITTEN_CELLS = 100


class SearchDisplay:
    """A heat map of scores, with the best cell framed.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_columns)
        The scores. NaN leaves a cell blank.
    rows, columns : sequence
        The two parameters' values.
    row_name, column_name : str, default=""
        Their names.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self, scores: Any, rows: Any, columns: Any, *, row_name: str = "", column_name: str = ""
    ) -> None:
        self.scores = np.ma.asarray(scores, dtype=np.float64).filled(np.nan)
        self.rows = list(rows)
        self.columns = list(columns)
        self.row_name = row_name
        self.column_name = column_name

    @classmethod
    def from_search(
        cls, search: Any, row_name: str, column_name: str, *, metric: str = "score", ax: Any = None
    ) -> Self:
        """Draw a fitted search's ``mean_test_<metric>``, at its best over other parameters."""
        check_is_fitted(search)
        results = search.cv_results_
        for key in (f"param_{row_name}", f"param_{column_name}", f"mean_test_{metric}"):
            if key not in results:
                raise ValueError(f"The search has no {key}. Its results are {sorted(results)}.")
        cells = [
            (params[row_name], params[column_name], score)
            for params, score in zip(results["params"], results[f"mean_test_{metric}"], strict=True)
            if row_name in params and column_name in params
        ]
        rows, columns = (_distinct([cell[side] for cell in cells]) for side in (0, 1))
        scores = np.full((len(rows), len(columns)), np.nan)
        for row, column, score in cells:
            place = rows.index(row), columns.index(column)
            scores[place] = np.fmax(scores[place], score)
        return cls(scores, rows, columns, row_name=row_name, column_name=column_name).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        if self.scores.shape != (len(self.rows), len(self.columns)):
            raise ValueError(f"scores has shape {self.scores.shape}, not that of rows by columns.")
        self.ax_ = ax = new_axes() if ax is None else ax
        self.figure_ = ax.figure
        scores = np.ma.masked_invalid(self.scores)
        image = ax.imshow(scores, origin="lower", aspect="auto", cmap="viridis")
        self.figure_.colorbar(image, ax=ax)
        for axis, values, name in (
            (ax.xaxis, self.columns, self.column_name),
            (ax.yaxis, self.rows, self.row_name),
        ):
            labels = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
            axis.set_ticks(range(len(values)), labels, parse_math=False, usetex=False)
            write(axis.label, name)
        if scores.size <= _MAX_WRITTEN_CELLS:
            for (row, column), score in np.ma.ndenumerate(scores):
                colour = "black" if image.norm(score) > 0.6 else "white"
                ax.text(column, row, f"{score:.3g}", ha="center", va="center", color=colour)
        if scores.count():
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            corners = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) * 0.48
            ax.plot(column + corners[0], row + corners[1], color="red")
        return self


def _distinct(values: list[Any]) -> list[Any]:
    distinct: list[Any] = []
    for value in values:
        if value not in distinct:
            distinct.append(value)
    return sorted(distinct) if all(isinstance(value, Real) for value in distinct) else distinct
