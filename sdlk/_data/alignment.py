"""Match labels to rows by their index, and outputs to each other by name."""

from typing import Any

from .columns import align_columns, column_labels
from .containers import is_pandas
from .warn import warn


def align_target_labels(
    y: Any, X: Any, outputs: list[Any] | None, names: tuple[str, str] = ("y_target", "X_target")
) -> Any:
    """Put a target's labels in the order of its frame's rows, and of the source's outputs."""
    y = align_outputs(y, outputs, names[0])
    if not _is_reordered(y, X):
        return y
    # An index of 0, 1, 2... may name the rows, or may be what pandas gave a bare array.
    if not y.index.is_unique or list(y.index) == list(range(len(y))):
        raise ValueError(
            "{0}'s index is {1}'s in another order. To match them by index, pass "
            "{0}.loc[{1}.index]; to match them by position, {0}.to_numpy().".format(*names)
        )
    return y.loc[X.index]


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
    if not (is_pandas(values) and is_pandas(X)) or values.index.equals(X.index):
        return False
    return len(values) == len(X) and set(values.index) == set(X.index)
