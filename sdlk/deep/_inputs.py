"""Read rows, image arrays and torch data sets as one kind of thing, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, Subset

from .._data.arguments import read_domains
from .._data.cells import warn_of_extremes
from .._data.containers import count_rows, in_memory, is_lazy
from .._data.frames import is_frame
from .._data.labels import BY_VALUE, count_tags, read_all_labels, require_classes
from .._data.matrices import (
    check_values,
    read_matrix,
    refuse_empty,
    refuse_list_of_domains,
    refuse_masked,
)
from .._typing import Array, Input, Names
from .._utils.limits import MAX_DEEP_FEATURES
from ._pictures import Pictures, as_picture, is_picture
from ._workers import PrivateCopies, usable_workers

_PROBED_NUMBERS = 2**23
_PROBED_ITEMS = 32
# The most pixels a side of a picture, for the small CNN and for any other backbone.
_SMALL_SIDE = 32
_USUAL_SIDE = 224


@dataclass(frozen=True)
class Reading:
    """With ``unit_pixels``, bytes are divided by 255, and other values must be from 0 to 1."""

    unit_pixels: bool = False
    any_shape: bool = False
    n_workers: int = 0
    # The width and height that paths and PIL pictures are brought to. None is the first one's.
    size: tuple[int, int] | None = None

    def takes(self, sample_ndim: int) -> bool:
        return sample_ndim in (1, 3) or (self.any_shape and sample_ndim > 0)


@dataclass(frozen=True)
class Samples:
    """The samples ``index`` of an array, a sparse matrix or a data set."""

    data: Any
    index: Array
    name: str
    reading: Reading = Reading()

    def __len__(self) -> int:
        return len(self.index)

    @property
    def is_lazy(self) -> bool:
        return isinstance(self.data, Dataset)

    @property
    def n_workers(self) -> int:
        return self.reading.n_workers if isinstance(self.data, PrivateCopies) else 0

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return tuple(self.take(np.arange(1)).shape[1:])

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.sample_shape

    def select(self, positions: Array) -> "Samples":
        return Samples(self.data, self.index[positions], self.name, self.reading)

    def spread(self, size: int) -> "Samples":
        size = min(size, len(self))
        return self.select(np.arange(size) * len(self) // size)

    def probe(self) -> "Samples":
        """Take as many samples as are quick to read at once."""
        fit = _PROBED_NUMBERS // int(np.prod(self.sample_shape))
        return self.spread(_PROBED_ITEMS if self.is_lazy else max(fit, _PROBED_ITEMS))

    def batches(self, size: int) -> Iterator[Tensor]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def take(self, positions: Array | slice) -> Tensor:
        """Load images as float32, and rows as float64, in which an offset costs no digits."""
        index = self.index[positions]
        values: Any = self._stack_items(index) if self.is_lazy else self.data[index]
        values = values.toarray() if sparse.issparse(values) else np.asarray(values)
        if self.reading.unit_pixels and values.dtype == np.uint8:
            values = values / np.float32(255)
        # The slack lets through the overshoot of a bicubic resize.
        elif self.reading.unit_pixels and (values.min() < -0.25 or values.max() > 1.25):
            raise ValueError(
                f"{self.name} has values from {values.min():.3g} to {values.max():.3g}, but a timm "
                "backbone takes uint8 pixels or floats from 0 to 1, and normalises them itself. "
                "For other preprocessing, pass the network as an nn.Module."
            )
        precision = np.float64 if values.ndim == 2 else np.float32
        return torch.from_numpy(np.ascontiguousarray(values, dtype=precision))

    def _stack_items(self, index: Array) -> Array:
        items = [self.data[int(position)] for position in index]
        inputs = [item[0] if isinstance(item, tuple | list) else item for item in items]
        refuse_masked(inputs, self.name)
        inputs = [_as_array(each) for each in inputs]
        if len(kinds := {(each.shape, str(each.dtype)) for each in inputs}) > 1:
            raise ValueError(
                f"The items of {self.name} differ in shape or type: {sorted(kinds)}. "
                "Resize them, and convert grey and colour pictures to one mode."
            )
        if not self.reading.takes(inputs[0].ndim) or inputs[0].dtype.kind not in "biuf":
            raise ValueError(
                f"Each item of {self.name} must be a row or a (C, H, W) image, alone or first in "
                f"a tuple. Got shape {inputs[0].shape} and type {inputs[0].dtype}."
            )
        return check_values(np.stack(inputs), self.name)


@dataclass(frozen=True)
class TrainingData:
    """``known`` are the target samples that the user labelled.

    ``taught`` has a teacher's probabilities for the target, of shape (n_target, n_classes).
    """

    classes: Array
    source: Samples
    codes: Array
    target: Samples | None
    known: Samples | None
    known_codes: Array
    # Whether the user's own backbone is offered the source's integers.
    has_integers: bool = False
    taught: Array | None = None


def read_samples(X: Input, name: str, reading: Reading) -> Samples:
    refuse_masked(X, name)
    if isinstance(X, IterableDataset):
        raise ValueError(f"{name} is an IterableDataset. GPTKL needs one that can be indexed.")
    if isinstance(X, Tensor):
        X = _as_array(X)
    elif holds_pictures(X):
        X = Pictures(list(X), reading.size)
    elif isinstance(X, list | tuple) and X:
        X = _read_list(X, name, reading)
    if isinstance(X, Dataset):
        X = PrivateCopies(X, name) if usable_workers(reading.n_workers) else X
    elif getattr(X, "ndim", 2) > 2:
        if not reading.takes(X.ndim - 1) or X.dtype.kind not in "biuf":
            raise ValueError(
                f"{name} must be numbers of shape (N, features) or (N, C, H, W), got {X.shape} of "
                f"{X.dtype}. Grey images take a channel axis: {name}[:, None]. Other shapes need "
                "your own nn.Module as backbone."
            )
        refuse_masked(X := in_memory(X), name)
        X = check_values(np.asarray(X), name)
    else:
        X = read_matrix(X, name)
        check_feature_count(X.shape[1], name)
    samples = Samples(X, np.arange(count_rows(X)), name, reading)
    refuse_empty(samples.index, name)
    if len(shape := samples.sample_shape) == 3 and shape[2] in (1, 3, 4) and shape[0] > 4:
        raise ValueError(
            f"The images of {name} have shape {shape}, which looks like (H, W, C). "
            "Put the channels first, as with np.moveaxis(images, -1, 1)."
        )
    return samples


def holds_pictures(X: Input) -> bool:
    is_column = isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and not is_lazy(X))
    return is_column and len(X) > 0 and is_picture(next(iter(X)))


def fitting_shape(pictures: Input, backbone: Any) -> tuple[int, ...]:
    """Return the shape of the first picture, cut down to what the backbone is meant for."""
    most = _SMALL_SIDE if backbone == "auto" else _USUAL_SIDE
    width, height = as_picture(next(iter(pictures))).size
    return 3, min(height, most), min(width, most)


def _holds_integers(X: Input) -> bool:
    if isinstance(X, Dataset | list | tuple):
        item = X[0]
        return _as_array(item[0] if isinstance(item, tuple) else item).dtype.kind in "iu"
    if is_frame(X):
        return all(dtype.is_integer() for dtype in nw.from_native(X).collect_schema().dtypes())
    first = X[:1] if isinstance(X, Tensor | np.ndarray) else 0.0
    return _as_array(first).dtype.kind in "iu"


def _read_list(X: Input, name: str, reading: Reading) -> Any:
    # Cross-validation cuts a data set into lists of its items.
    if isinstance(X[0], Tensor) or (isinstance(X[0], tuple) and np.ndim(X[0][0]) > 0):
        return Subset(X, range(len(X)))
    if not reading.any_shape or len({np.shape(each) for each in X}) > 1:
        refuse_list_of_domains(X, name)
    return np.asarray(X) if np.ndim(X[0]) > 1 else X


def read_training_samples(
    X: Input, y: Input, X_target: Input, sample_domain: Input, y_target: Input, reading: Reading
) -> TrainingData:
    y, y_target = (_as_array(each) if isinstance(each, Tensor) else each for each in (y, y_target))
    read = partial(read_samples, reading=reading)
    domains = read_domains(
        X, y, X_target, sample_domain, y_target, read=read, takes_source_sites=False
    )
    source = domains.X
    target = None
    if domains.source.index is not None:
        target = source.select(domains.target.index)
        source = source.select(domains.source.index)
    elif domains.target.index is None:
        target = domains.target.matrix
        check_shape(target, source.sample_shape)
    y = domains.given_y
    rows = source.index
    if y is None:
        y = _item_labels(source)
        rows = None
    labels, labelled, given = read_all_labels(y, rows, domains.given_y_target, BY_VALUE)
    if count_tags(y, labels):
        raise ValueError("GPTKL takes one class a sample, but y is a matrix of several tags.")
    known = target.select(labelled) if target is not None and len(labelled) else None
    # Images stay floats, as augmenting makes fractions of their pixels.
    has_integers = reading.any_shape and len(source.sample_shape) != 3 and _holds_integers(X)
    classes = require_classes(labels)
    return TrainingData(classes, source, labels.values, target, known, given.values, has_integers)


def warn_of_extreme_samples(
    source: Samples, target: Samples, columns: Names | None, by_column: bool
) -> bool:
    parts = source.probe(), target.probe()
    first, second = (part.take(slice(None)).flatten(1).double().numpy() for part in parts)
    positions = parts[0].index, parts[1].index
    return warn_of_extremes(first, second, positions, columns, by_column=by_column)


def check_feature_count(count: int, owner: str) -> None:
    if count > MAX_DEEP_FEATURES:
        raise ValueError(
            f"{owner} has {count:,} features a sample, and GPTKL's limit is {MAX_DEEP_FEATURES:,}. "
            "Reduce them first, as with TruncatedSVD, or use SDLKTCA."
        )


def check_shape(samples: Samples, shape: tuple[int, ...]) -> None:
    if samples.sample_shape != shape:
        raise ValueError(
            f"The samples of {samples.name} have shape {samples.sample_shape}, but the source's "
            f"have shape {shape}."
        )


def _item_labels(source: Samples) -> list[Any]:
    labels = []
    for position in source.index:
        item = source.data[int(position)] if source.is_lazy else None
        if not (isinstance(item, tuple | list) and len(item) == 2):
            raise ValueError(
                "GPTKL requires y to be passed, but the target y is None. Only a Dataset of "
                "(input, label) pairs needs no y."
            )
        labels.append(_as_array(item[1]).tolist())
    return labels


def _as_array(values: Any) -> Array:
    if not isinstance(values, Tensor):
        return np.asarray(values)
    values = values.detach().cpu()
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
