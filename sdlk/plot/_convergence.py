"""The solver's cost, step by step."""

from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._axes import new_axes


class ConvergenceDisplay:
    """The cost of a learned kernel, at each point that the trust regions accepted.

    Parameters
    ----------
    loss_history : array-like of shape (n_points,)
        The costs.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, loss_history: Any) -> None:
        self.loss_history = np.asarray(loss_history)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted PDQKKernel, an estimator that has one, or a pipeline that holds either."""
        check_is_fitted(estimator)
        history = _find_history(estimator)
        if history is None:
            raise ValueError(f"{type(estimator).__name__} holds no learned kernel.")
        return cls(history).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        self.ax_ = new_axes() if ax is None else ax
        self.figure_ = self.ax_.figure
        self.ax_.plot(self.loss_history, marker=".")
        self.ax_.set(xlabel="accepted point", ylabel="cost")
        return self


def _find_history(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        histories = (_find_history(step) for _, step in estimator.steps)
        return next((history for history in histories if history is not None), None)
    return getattr(getattr(estimator, "kernel_", estimator), "loss_history_", None)
