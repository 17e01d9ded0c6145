"""A classifier's report, as three bar charts."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from ._axes import new_axes

_MAX_CLASSES = 15


class ReportDisplay:
    """The columns that moved, the classes' shares, and the members' votes.

    Parameters
    ----------
    report : Report
        What :meth:`sdlk.SDLKClassifier.report` gave for one target.

    Attributes
    ----------
    axes_ : sequence of three matplotlib Axes
        The panels.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, report: Any) -> None:
        self.report = report

    @classmethod
    def from_estimator(cls, estimator: Any, *, sample_domain: Any = None, axes: Any = None) -> Self:
        """Draw a fitted SDLKClassifier, or a pipeline that ends in one."""
        while isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        if not hasattr(estimator, "report"):
            raise ValueError(f"{type(estimator).__name__} has no report; SDLKClassifier has one.")
        return cls(estimator.report(sample_domain)).plot(axes=axes)

    def plot(self, *, axes: Any = None) -> Self:
        """Draw on three ``axes``, or on a new figure."""
        report = self.report
        if isinstance(report, Mapping):
            raise ValueError(
                f"There are several targets. Give one of {list(report)} as sample_domain."
            )
        self.axes_ = new_axes(3, (12, 3.6)) if axes is None else axes
        self.figure_ = self.axes_[0].figure
        finite = np.isfinite(report.shifts)
        bound = 1.2 * np.abs(report.shifts).max(where=finite, initial=1)
        pairs = zip(report.columns, finite, strict=True)
        names = [name if ok else f"{name} (was constant)" for name, ok in pairs]
        _bars(self.axes_[0], names, {"shift": np.clip(report.shifts, -bound, bound)})
        self.axes_[0].axvline(0, color="black", linewidth=0.8)
        self.axes_[0].set(
            title=f"Distance: x{report.distance:.1f}", xlabel="shift, in source deviations"
        )

        moved = np.sort(
            np.argsort(-np.abs(report.target_shares - report.source_shares))[:_MAX_CLASSES]
        )
        shares = {"source": report.source_shares, "target, estimated": report.target_shares}
        _bars(self.axes_[1], report.classes[moved], {k: 100 * v[moved] for k, v in shares.items()})
        self.axes_[1].set(title="Class shares", xlabel="%")

        votes = {"weight": 100 * report.weights, "agrees with the answer": 100 * report.agreements}
        _bars(self.axes_[2], report.members, votes)
        self.axes_[2].set(title=f"Expected accuracy: {report.expected_accuracy:.0%}", xlabel="%")
        return self


def _bars(ax: Any, names: Any, series: dict[str, Any]) -> None:
    places, height = np.arange(len(names)), 0.8 / len(series)
    for index, (label, values) in enumerate(series.items()):
        ax.barh(places - 0.4 + (index + 0.5) * height, values, height, label=label)
    ax.set_yticks(places, [str(name) for name in names], parse_math=False, usetex=False)
    ax.invert_yaxis()
    if len(series) > 1:
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False)
