"""Both domains in two dimensions, before and after adaptation."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from .._compose.steps import apply, takes_target
from .._data.columns import align_columns, column_labels
from .._data.containers import count_rows
from .._data.domains import draw
from .._data.labels import check_label_count, take_labels
from .._data.matrices import read_matrix
from .._data.rows import Rows, as_float, stack
from .._typing import Array, Input, Matrix
from ._axes import new_axes, write

_MAX_ROWS = 1000
_MAX_LEGEND_CLASSES = 20
_MARKERS = {"source": "o", "target": "x"}


class DomainsDisplay:
    """Two scatter plots, with a marker for each domain and a colour for each class.

    Parameters
    ----------
    before, after : array-like of shape (n_samples, 2)
        The points, source first.
    y_source : array-like of shape (n_source,)
        The source's classes.
    y_target : array-like of shape (n_samples - n_source,) or None, default=None
        The target's true or predicted classes. ``None`` draws the target in black.

    Attributes
    ----------
    axes_ : sequence of two matplotlib Axes
        The panels.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, before: Any, after: Any, y_source: Any, y_target: Input = None) -> None:
        self.before = np.asarray(before)
        self.after = np.asarray(after)
        self.y_source = y_source
        self.y_target = y_target

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X_source: Input,
        y_source: Any,
        X_target: Input,
        y_target: Input = None,
        *,
        reducer: Any = None,
        axes: Any = None,
    ) -> Self:
        """Draw up to 1,000 rows of each domain, and what a fitted estimator makes of them.

        Parameters
        ----------
        estimator : transformer or Pipeline
            A pipeline's last step is left out unless it is a transformer.
        X_source, y_source, X_target, y_target : array-like
            The domains and their classes. ``y_target`` only colours the points.
        reducer : transformer or None, default=None
            Takes rows to two dimensions, as ``TSNE()`` does. ``None`` is PCA.
        axes : sequence of two matplotlib Axes or None, default=None
            Where to draw.

        Returns
        -------
        display : DomainsDisplay
            The drawn display.
        """
        title = "After adaptation"
        if isinstance(estimator, Pipeline) and not hasattr(estimator, "transform"):
            if takes_target(last := estimator[-1]):
                title = f"Ahead of {type(last).__name__}"
            estimator = estimator[:-1]
        if not hasattr(estimator, "transform"):
            raise ValueError(f"{type(estimator).__name__} transforms no rows. Use ReportDisplay.")
        X_target = align_columns(X_target, column_labels(X_source), "X_target")
        before = []
        after = []
        labels = []
        for name, X, y in (("X_source", X_source, y_source), ("X_target", X_target, y_target)):
            rows = draw(count_rows(X), _MAX_ROWS, None)
            if y is not None:
                check_label_count(X, y)
            flat = np.reshape(X, (len(X), -1)) if getattr(X, "ndim", 2) > 2 else X
            before.append(Rows(read_matrix(flat, name)).take(rows))
            moved = apply(estimator, "transform", X, "source" if name == "X_source" else None)
            after.append(Rows(read_matrix(moved, name)).take(rows))
            labels.append(None if y is None else take_labels(y, rows))
        points = (_reduce(stack(parts), reducer) for parts in (before, after))
        display = cls(next(points), next(points), *labels).plot(axes=axes)
        display.axes_[1].set_title(title)
        return display

    def plot(self, *, axes: Any = None) -> Self:
        """Draw on two ``axes``, or on a new figure."""
        from matplotlib import colormaps
        from matplotlib.lines import Line2D

        self.axes_ = new_axes(2, (10, 4.4)) if axes is None else axes
        self.figure_ = self.axes_[0].figure
        known = [np.ravel(y) for y in (self.y_source, self.y_target) if y is not None]
        classes, codes = np.unique(np.concatenate(known), return_inverse=True)
        shades = np.arange(len(classes))
        palette = (
            colormaps["tab10"](shades)
            if len(classes) <= 10
            else colormaps["turbo"](shades / len(classes))
        )
        colours = np.tile([0.0, 0.0, 0.0, 1.0], (len(self.before), 1))
        colours[: len(codes)] = palette[codes]
        domains = slice(len(known[0])), slice(len(known[0]), None)
        panels = {"Before adaptation": self.before, "After adaptation": self.after}
        for ax, (title, points) in zip(self.axes_, panels.items(), strict=True):
            for rows, marker, alpha in zip(domains, _MARKERS.values(), (0.35, 0.9), strict=True):
                width = float(marker == "x") * 0.8
                ax.scatter(*points[rows].T, 14, colours[rows], marker=marker, alpha=alpha, lw=width)
            ax.set(title=title, xticks=[], yticks=[])

        entries = [(name, marker, "grey") for name, marker in _MARKERS.items()]
        if len(classes) <= _MAX_LEGEND_CLASSES:
            entries += [(name, "s", colour) for name, colour in zip(classes, palette, strict=True)]
        handles = [Line2D([], [], marker=marker, color=c, ls="") for _, marker, c in entries]
        # The names go in afterwards, because a legend drops those that start with "_".
        legend = ax.legend(
            handles, [" "] * len(handles), loc="center left", bbox_to_anchor=(1, 0.5)
        )
        for text, entry in zip(legend.get_texts(), entries, strict=True):
            write(text, entry[0])
        return self


def _reduce(X: Matrix, reducer: Any) -> Array:
    if X.shape[1] <= 2:
        return np.pad(as_float(X, keep_sparse=False), ((0, 0), (0, 2 - X.shape[1])))
    reducer = PCA(2, random_state=0) if reducer is None else clone(reducer)
    return np.asarray(reducer.fit_transform(X))[:, :2]
