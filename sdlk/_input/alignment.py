"""Match labels to rows by their index, and outputs to each other by name."""

from typing import Any

from .columns import align_columns, column_labels
from .warn import warn


def align_target_labels(y_target: Any, X_target: Any, outputs: list[Any] | None) -> Any:
    """Put ``y_target`` in the order of the target frame's rows, and of y's columns."""
    y_target = align_outputs(y_target, outputs, "y_target")
    if not _is_reordered(y_target, X_target):
        return y_target
    # An index of 0, 1, 2... may name the rows, or may be what pandas gave a bare array.
    if not y_target.index.is_unique or list(y_target.index) == list(range(len(y_target))):
        raise ValueError(
            "y_target's index is X_target's in another order. To match them by index, pass "
            "y_target.loc[X_target.index]; to match them by position, y_target.to_numpy()."
        )
    return y_target.loc[X_target.index]


def align_outputs(y: Any, outputs: list[Any] | None, name: str) -> Any:
    """Match a frame's columns to y's. One that has none of their names is read by position."""
    if outputs is None or set(outputs).isdisjoint(column_labels(y) or ()):
        return y
    return align_columns(y, outputs, name)


def warn_of_other_order(values: Any, X: Any, name: str) -> None:
    """Warn for the arguments that scikit-learn reads by position, as we then must."""
    if _is_reordered(values, X):
        warn(
            f"{name}'s index is X's in another order, and rows are matched by position. Pass "
            f"{name}.loc[X.index] to match them by index, or {name}.to_numpy() if this is meant."
        )


def _is_reordered(values: Any, X: Any) -> bool:
    if not all(hasattr(each, "iat") for each in (values, X)) or values.index.equals(X.index):
        return False
    return len(values) == len(X) and set(values.index) == set(X.index)
