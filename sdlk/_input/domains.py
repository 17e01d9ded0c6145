"""Tell the source from the target, however the user passed them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array
from .columns import align_columns, check_width, column_labels
from .labels import check_label_count
from .matrices import count_rows, in_memory, refuse_masked
from .warn import is_called_from, warn


@dataclass(frozen=True)
class Split:
    """A fit's arguments. With ``sample_domain``, both domains are rows of ``X``."""

    X: Any
    y: Any
    X_target: Any
    source_rows: Array | None
    target_rows: Array | None
    columns: list[Any] | None

    @property
    def has_target(self) -> bool:
        return self.X_target is not None or self.target_rows is not None


def split_domains(
    X: Any, y: Any, X_target: Any, sample_domain: Any, read: Callable[[Any, str], Any]
) -> Split:
    """Check the arguments against each other. ``read(value, name)`` validates one domain."""
    if X_target is not None and sample_domain is not None:
        raise ValueError("Pass either X_target or sample_domain, not both.")
    columns, X = column_labels(X), read(X, "X")
    if (y := in_memory(y)) is not None:
        check_label_count(X, y)
    if sample_domain is not None:
        return Split(X, y, None, *_split_rows(sample_domain, count_rows(X)), columns)
    if X_target is not None:
        X_target = read(align_columns(X_target, columns, "X_target"), "X_target")
        if all(len(getattr(each, "shape", ())) == 2 for each in (X, X_target)):
            check_width(X_target, X.shape[1], "X_target")
    return Split(X, y, X_target, None, None, columns)


def warn_of_lost_target(split: Split) -> None:
    """Warn where there is no target, or cross-validation may have cut it into folds."""
    if not split.has_target:
        warn(
            "fit got neither X_target nor sample_domain, so there is nothing to adapt to. "
            "It goes on with the source alone."
        )
    # The arguments cannot tell a cut from two domains of one size; only the caller can.
    elif (
        split.X_target is not None
        and count_rows(split.X) == count_rows(split.X_target)
        and is_cross_validating()
    ):
        warn(
            "X_target is as long as X in this fit. If it is also as long as the whole source, "
            "scikit-learn's cross-validation has sliced it into folds, and each fit sees only a "
            "part of the target. To avoid that, leave one row out: X_target[:-1]."
        )


def is_cross_validating() -> bool:
    return is_called_from("sklearn.model_selection")


def _split_rows(sample_domain: Any, n_rows: int) -> tuple[Array, Array]:
    """Give the positions of the source rows and of the target rows."""
    convention = "Mark source rows with integers >= 0, and target rows with integers < 0."
    sample_domain = in_memory(sample_domain)
    refuse_masked(sample_domain, "sample_domain")
    marks = np.asarray(sample_domain)
    if marks.dtype == object or marks.shape == (n_rows, 1):
        marks = np.array(marks.ravel().tolist())
    if marks.shape != (n_rows,):
        raise ValueError(f"sample_domain has shape {marks.shape}, but X has {n_rows} rows.")
    if marks.dtype.kind not in "iuf":
        kind = {"b": "booleans", "U": "strings"}.get(marks.dtype.kind, f"{marks.dtype} values")
        raise ValueError(f"sample_domain holds {kind}. {convention}")
    if not (np.isfinite(marks).all() and np.all(marks == np.round(marks))):
        raise ValueError(f"sample_domain holds NaN, infinity or fractions. {convention}")
    source, target = np.flatnonzero(marks >= 0), np.flatnonzero(marks < 0)
    if not (len(source) and len(target)):
        empty = "target" if len(source) else "source"
        raise ValueError(
            f"sample_domain marks no {empty} row, so that domain is empty. {convention}"
        )
    return source, target
