"""A predictor's report, as three charts."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from .._typing import Input
from ._axes import new_axes

_MAX_CLASSES = 15
_MAX_LETTERS = 30


class ReportDisplay:
    """The columns that moved, the class priors or the mean of y, and the members' weights.

    Parameters
    ----------
    report : Report or RegressionReport
        What a predictor's ``report`` gave for one target.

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
    def from_estimator(
        cls, estimator: Any, *, sample_domain: Input = None, axes: Any = None
    ) -> Self:
        """Draw a fitted SDLKClassifier or SDLKRegressor, or a pipeline that ends in one."""
        while isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        if not hasattr(estimator, "report"):
            name = type(estimator).__name__
            raise ValueError(f"{name} has no report; SDLKClassifier and SDLKRegressor have one.")
        return cls(estimator.report(sample_domain)).plot(axes=axes)

    def plot(self, *, axes: Any = None) -> Self:
        """Draw on three ``axes``, or on a new figure."""
        report = self.report
        if isinstance(report, Mapping):
            raise ValueError(
                f"There are several targets. Give one of {list(report)} as sample_domain."
            )
        self.axes_ = new_axes(3, (13, 3.8)) if axes is None else axes
        self.figure_ = self.axes_[0].figure
        _draw_columns(self.axes_[0], report)
        draw = _draw_classes if hasattr(report, "classes") else _draw_numbers
        draw(self.axes_[1], self.axes_[2], report)
        return self


def _draw_columns(ax: Any, report: Any) -> None:
    finite = np.isfinite(report.shifts)
    bound = 1.2 * np.abs(report.shifts).max(where=finite, initial=1)
    pairs = zip(report.columns, finite, strict=True)
    names = [name if ok else f"{name} (was constant)" for name, ok in pairs]
    _bars(ax, names, {"shift": np.clip(report.shifts, -bound, bound)})
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(title=f"Distance: x{report.distance:.1f}", xlabel="shift, in source deviations")


def _draw_classes(ax: Any, members_ax: Any, report: Any) -> None:
    moved = np.sort(np.argsort(-np.abs(report.target_shares - report.source_shares))[:_MAX_CLASSES])
    priors = {"source": report.source_shares, "target, estimated": report.target_shares}
    _bars(ax, report.classes[moved], {name: 100 * each[moved] for name, each in priors.items()})
    ax.set(title="Class priors", xlabel="%")
    members = {"weight": 100 * report.weights, "agrees with the ensemble": 100 * report.agreements}
    _bars(members_ax, report.members, members)
    members_ax.set(title=f"Expected accuracy: {report._accuracy_text()}", xlabel="%")


def _draw_numbers(ax: Any, members_ax: Any, report: Any) -> None:
    """Draw the output on which the two assumptions differ most."""
    output = report._most_doubtful_output()
    means = {
        "source": report.source_mean,
        "target, offset kept": report.mean_kept,
        "target, offset removed": report.mean_removed,
        "target, as predicted": report.mean,
    }
    for place, values in enumerate(means.values()):
        ax.plot(values[output], place, "o")
    _name_rows(ax, means)
    ax.margins(0.15)
    ax.set_title(f"Mean of {_shorten(report.outputs[output])}", parse_math=False, usetex=False)
    _bars(members_ax, report.members, {"weight": 100 * report.weights})
    members_ax.set(title="Weight", xlabel="%")


def _bars(ax: Any, names: Any, series: dict[str, Any]) -> None:
    places = np.arange(len(names))
    height = 0.8 / len(series)
    for index, (label, values) in enumerate(series.items()):
        ax.barh(places - 0.4 + (index + 0.5) * height, values, height, label=label)
    _name_rows(ax, names)
    if len(series) > 1:
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False)


def _name_rows(ax: Any, names: Any) -> None:
    ax.set_yticks(range(len(names)), list(map(_shorten, names)), parse_math=False, usetex=False)
    ax.invert_yaxis()


def _shorten(name: Any) -> str:
    """Keep both ends of a long name, as either may be what tells it from the others."""
    text = " ".join(str(name).split())
    half = _MAX_LETTERS // 2
    return text if len(text) <= _MAX_LETTERS + 3 else f"{text[:half]}...{text[-half:]}"
