"""Read the source's labels, of any type, as classes or as regression targets."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Real

import narwhals as nw
import numpy as np
from scipy import sparse

from .._typing import Array, Input, Matrix
from .._utils.limits import MAX_CLASSES
from .._utils.warn import warn
from .containers import count_rows, in_memory
from .label_checks import refuse_implausible
from .matrices import refuse_masked

TARGET_TYPES = ("auto", "classes", "continuous")
# Whole numbers are classes, and no doubt is warned of. It serves where only classes will do.
BY_VALUE = "by value"
_EXPECTED_TYPE = ContextVar("expected_target_type", default="auto")
_FEW_CLASSES = 20


@dataclass(frozen=True)
class Labels:
    """Codes into ``classes`` or, where that is None, columns of regression targets."""

    values: Array
    classes: Array | None

    def __getitem__(self, rows: Array) -> "Labels":
        return Labels(self.values[rows], self.classes)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def as_columns(self) -> Matrix:
        """Return one indicator column a class, or the standardised targets."""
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
    return sparse.csr_array((np.ones(len(codes)), codes, rows), shape=(len(codes), n_classes))


def count_priors(codes: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Return each class's share of the rows' weight, of shape (n_classes,)."""
    counts = np.bincount(codes, weights, n_classes)
    return counts / counts.sum()


def class_means(X: Matrix, codes: Array, n_classes: int) -> tuple[Array, Array]:
    """Return the means, of shape (n_classes, n_features), and the counts. No rows give zeros."""
    counts = np.bincount(codes, minlength=n_classes)
    sums = indicator(codes, n_classes).T @ X
    sums = sums.toarray() if sparse.issparse(sums) else sums
    return sums / np.maximum(counts, 1)[:, None], counts


def read_labels(y: Input, source_rows: Array | None = None, target_type: str = BY_VALUE) -> Labels:
    """Read the labels of the source rows. Those of other rows are never looked at."""
    if sparse.issparse(y):
        raise ValueError("y is a sparse matrix. Pass y.toarray().ravel().")
    y = take_labels(y, source_rows)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim > 2 or (y.ndim == 2 and y.dtype.kind not in "biuf"):
        raise ValueError(f"y must be one column of labels, but has shape {y.shape}.")
    if target_type == "auto" and y.dtype.kind in "iuf":
        target_type = _EXPECTED_TYPE.get()
    if target_type != "continuous" and y.ndim == 2 and np.isin(y, (0, 1)).all():
        y = y.argmax(axis=1) if np.all(y.sum(axis=1) == 1) else name_combinations(y)
    if target_type == "classes" and y.ndim == 2:
        raise ValueError(f"target_type='classes' needs one column, but y has shape {y.shape}.")
    is_fraction = y.dtype.kind == "f" and np.any(y != np.round(y))
    if target_type == "continuous" or y.ndim == 2 or (is_fraction and target_type != "classes"):
        if y.dtype.kind not in "biuf":
            raise ValueError(f"Continuous targets must be numbers, but y holds {y.dtype} values.")
        return Labels(y.astype(np.float64).reshape(len(y), -1), None)
    classes, codes = np.unique(y, return_inverse=True)
    _refuse_stray_spaces(classes)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. If these are "
            "regression targets, set target_type='continuous'."
        )
    if target_type == "auto" and look_measured(classes, np.bincount(codes)):
        warn(
            f"y's {len(classes)} whole numbers are read as classes, but look like measurements. "
            "Say which they are, with target_type='continuous' or 'classes'."
        )
    return Labels(codes, classes)


def read_all_labels(
    y: Input,
    source_rows: Array | None,
    y_target: Array | None,
    target_type: str,
    *,
    checks: bool = True,
    partly: bool = False,
) -> tuple[Labels, Array, Labels]:
    """Return the source's labels, the target rows that have one, and theirs, in shared classes.

    With ``partly``, a target row of a regression may lack some of its outputs, which are NaN.
    """
    if y_target is None or len(labelled := find_labelled(y_target, partly=partly)) == 0:
        labels = read_labels(y, source_rows, target_type)
        return labels, np.arange(0), labels[np.arange(0)]
    if is_missing(y_target[labelled]).any():
        source = read_labels(y, source_rows, target_type)
        return source, labelled, _read_each_output(source.values, y_target, labelled)
    joined = join_labels(take_labels(y, source_rows), y_target[labelled])
    labels = read_labels(joined, None, target_type)
    n_source = len(joined) - len(labelled)
    source = labels[np.arange(n_source)]
    given = labels[np.arange(n_source, len(joined))]
    if checks:
        refuse_implausible(source.decode(), given.decode(), len(y_target), bool(labels.n_classes))
    return source, labelled, given


def _read_each_output(y: Array, y_target: Array, labelled: Array) -> Labels:
    if y_target.shape[1:] != y.shape[1:]:
        raise ValueError(f"y_target has shape {y_target.shape}, but y has shape {y.shape}.")
    values = np.full(y_target.shape, np.nan)
    for output in range(y.shape[1]):
        _, rows, given = read_all_labels(y[:, output], None, y_target[:, output], "continuous")
        values[rows, output] = given.values[:, 0]
    return Labels(values[labelled], None)


def is_missing(y: Array) -> Array:
    if y.dtype != object:
        return np.ma.getmaskarray(y) | (np.asarray(y) != np.asarray(y))
    absent = (None, np.ma.masked, getattr(sys.modules.get("pandas"), "NA", None))
    flags = [
        any(each is marker for marker in absent) or each != each for each in np.asarray(y).flat
    ]
    return np.ma.getmaskarray(y) | np.array(flags, dtype=bool).reshape(y.shape)


def find_labelled(y_target: Array, *, partly: bool = False) -> Array:
    missing = is_missing(y_target).reshape(len(y_target), -1)
    if not partly and np.any(missing.any(axis=1) != missing.all(axis=1)):
        raise ValueError(
            "A row of y_target must have all of its outputs, or none. Only SDLKRegressor takes "
            "rows that have some."
        )
    return np.flatnonzero(~missing.all(axis=1))


def join_labels(source: Array, given: Array) -> Array:
    """Put labels from ``y_target`` after the source's, in the source's type where they fit it."""
    is_text = [isinstance(label, str) for label in (source.flat[0], *np.asarray(given).flat)]
    if len(set(is_text)) > 1:
        odd = np.ravel(given).tolist()[is_text.index(not is_text[0]) - 1]
        raise ValueError(
            f"y_target holds the label {odd!r}, but y's are like {source[:1].tolist()[0]!r}. "
            "Mark unlabelled rows with None or NaN."
        )
    given = take_labels(given, name="y_target")
    if given.size // len(given) != source.size // len(source):
        raise ValueError(f"y_target has shape {given.shape}, but y has shape {source.shape}.")
    # NaN makes floats of whole numbers.
    if source.dtype.kind in "biu" and np.array_equal(given.astype(source.dtype), given):
        given = given.astype(source.dtype)
    return np.concatenate([source, given.reshape(-1, *source.shape[1:])])


def settle_target_type(target_type: str, needs_classes: bool) -> str:
    """Keep a method that has no form for regression from being handed continuous targets."""
    hands_over = target_type == "auto" and _EXPECTED_TYPE.get() == "continuous"
    return BY_VALUE if needs_classes and hands_over else target_type


def expected_target_type() -> str:
    return _EXPECTED_TYPE.get()


@contextmanager
def expecting(target_type: str) -> Iterator[None]:
    """Say what ``target_type="auto"`` means for the fits inside, as a pipeline's last step does."""
    token = _EXPECTED_TYPE.set(target_type)
    try:
        yield
    finally:
        _EXPECTED_TYPE.reset(token)


def name_combinations(tags: Array) -> Array:
    """Make each row of a multi-label 0/1 matrix a class, with a name such as "011"."""
    return np.array(["".join(row) for row in np.where(tags, "1", "0")])


def tags_of(combinations: Array) -> Array:
    """Undo `name_combinations`."""
    return np.array([list(name) for name in combinations.tolist()]).astype(int)


def count_tags(y: Input, labels: Labels) -> int:
    """Return the width of a multi-label ``y`` that ``labels`` were read from, or else 0."""
    are_names = labels.classes is not None and labels.classes.dtype.kind == "U"
    width = np.shape(y)[1] if are_names and np.ndim(y) == 2 else 0
    return width if width > 1 else 0


def _refuse_stray_spaces(classes: Array) -> None:
    seen: dict[str, str] = {}
    for name in classes.tolist():
        if isinstance(name, str) and seen.setdefault(name.strip(), name) != name:
            raise ValueError(
                f"The labels {seen[name.strip()]!r} and {name!r} differ only in spaces. Strip "
                "the spaces if they are one class, and else name them apart."
            )


def look_measured(values: Array, counts: Array) -> bool:
    if values.dtype.kind not in "iuf" or len(values) <= _FEW_CLASSES:
        return False
    spacing = (float(values[-1]) - float(values[0]) + 1) / len(values)
    if counts.min() == counts.max():
        return bool(counts[0] == 1 and spacing > 3)
    are_codes = abs(values[0]) <= 1 and spacing < 1.1
    return not are_codes or bool(np.mean(counts == 1) > 0.1)


def take_labels(y: Input, rows: Array | None = None, name: str = "y") -> Array:
    """Return these rows' labels, none of which may be missing, as a plain array."""
    y = as_label_array(y)
    y = y if rows is None else y[rows]
    refuse_masked(y, name)
    return _narrow_labels(np.asarray(y), name)


def as_label_array(y: Input) -> Array:
    y = in_memory(y)
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(y, arrow.Array | arrow.ChunkedArray):
        # NumPy reads the nulls of a dictionary-encoded Arrow array as its first value.
        y = y.to_pylist()
    if isinstance(y, list | tuple):
        # NumPy would turn a NaN among a list's strings into the class "nan".
        labels = [None if label is np.ma.masked else label for label in y]
        # Among rows of several outputs, one None stands for all of them.
        row = next((label for label in labels if isinstance(label, list | np.ndarray)), None)
        blank = None if row is None else [None] * len(row)
        return np.array([blank if label is None else label for label in labels], dtype=object)
    y = y if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
    # scikit-learn cannot read NumPy's StringDType.
    return y.astype(object) if y.dtype.kind == "T" else y


def _narrow_labels(y: Array, name: str) -> Array:
    """Give an array of objects a plain dtype, and refuse missing labels."""
    if y.dtype == object:
        if all(isinstance(label, Real | np.bool_) for label in y.flat):
            y = np.array(y.tolist())
        elif len(kinds := {type(label) for label in y.flat} - {np.str_}) > 1 or type(None) in kinds:
            names = ", ".join(sorted(kind.__name__ for kind in kinds))
            raise ValueError(
                f"{name} has missing (NaN, None or masked) or mixed labels, of types {names}."
            )
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError(f"{name} contains NaN or infinity. Each source row needs a label.")
    return y


def check_label_count(X: Input, y: Input) -> None:
    """Refuse labels that are not one a row, which often means a transposed X."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    if shape[:1] != (count_rows(X),):
        hint = ""
        if shape == (1, count_rows(X)):
            hint = " y looks transposed: pass y.ravel()."
        elif shape and shape[:1] == getattr(X, "shape", ())[1:]:
            hint = " X looks transposed: pass X.T, with one sample a row."
        raise ValueError(f"y has shape {shape}, but X has {count_rows(X)} rows.{hint}")


def require_classes(labels: Labels | None) -> Array:
    if labels is None or labels.classes is None:
        raise ValueError("Unknown label type: y is continuous or has several columns, not classes.")
    return labels.classes
