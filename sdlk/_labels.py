"""Read the source's labels, of any type, as classes or as regression targets."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ._limits import MAX_CLASSES
from ._typing import Array, Matrix
from ._validation import in_memory, refuse_masked


@dataclass(frozen=True)
class Labels:
    """Codes into ``classes`` or, where that is None, columns of regression targets."""

    values: Array
    classes: Array | None

    def __getitem__(self, rows: Array) -> "Labels":
        return Labels(self.values[rows], self.classes)

    def as_columns(self) -> Matrix:
        """Give one indicator column a class, or the standardised targets."""
        if self.classes is not None:
            return indicator(self.values, len(self.classes))
        varies = np.ptp(self.values, axis=0) > 0
        centred = self.values - self.values.mean(axis=0)
        return centred / np.where(varies, centred.std(axis=0), np.inf)

    def decode(self) -> Array:
        if self.classes is not None:
            return self.classes[self.values]
        return self.values[:, 0] if self.values.shape[1] == 1 else self.values


def indicator(codes: Array, n_classes: int) -> Matrix:
    rows = np.arange(len(codes) + 1)
    return sparse.csr_matrix((np.ones(len(codes)), codes, rows), shape=(len(codes), n_classes))


def read_labels(y: Any, source_rows: Array | None = None) -> Labels:
    """Read the labels of the source rows. Those of other rows are never looked at."""
    if sparse.issparse(y):
        raise ValueError("y is a sparse matrix. Pass y.toarray().ravel().")
    y = take_labels(y, source_rows)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim > 2 or (y.ndim == 2 and y.dtype.kind not in "biuf"):
        raise ValueError(f"y must be one column of labels, but has shape {y.shape}.")
    if y.ndim == 2 and np.isin(y, (0, 1)).all() and np.all(y.sum(axis=1) == 1):
        y = y.argmax(axis=1)
    if y.ndim == 2 or (y.dtype.kind == "f" and np.any(y != np.round(y))):
        return Labels(y.astype(np.float64).reshape(len(y), -1), None)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Whole numbers "
            "count as classes: if these are regression targets, standardise them first."
        )
    return Labels(codes, classes)


def take_labels(y: Any, rows: Array | None = None, name: str = "y") -> Array:
    """Give these rows' labels, none of which may be missing, as a plain array."""
    y = as_label_array(y)
    y = y if rows is None else y[rows]
    refuse_masked(y, name)
    return _narrow_labels(np.asarray(y))


def as_label_array(y: Any) -> Array:
    y = in_memory(y)
    if isinstance(y, list | tuple):
        # NumPy would turn a NaN among a list's strings into the class "nan".
        return np.array([None if label is np.ma.masked else label for label in y], dtype=object)
    return y if isinstance(y, np.ma.MaskedArray) else np.asarray(y)


def _narrow_labels(y: Array) -> Array:
    """Give an array of objects a plain dtype, and refuse missing labels."""
    if y.dtype == object:
        if all(isinstance(label, Real | np.bool_) for label in y.flat):
            y = np.array(y.tolist())
        elif len(kinds := {type(label) for label in y.flat} - {np.str_}) > 1 or type(None) in kinds:
            names = ", ".join(sorted(kind.__name__ for kind in kinds))
            raise ValueError(
                f"y has missing (NaN, None or masked) or mixed labels on source rows, of types "
                f"{names}."
            )
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("y contains NaN or infinity on source rows. Each needs a label.")
    return y
