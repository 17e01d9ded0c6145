"""The offset between the domains, where labelled target rows tell it from other class shares."""

import numpy as np

from .._data.labels import class_means
from .._data.sample import Sample
from .._typing import Array

_FEWEST_LABELS = 10
# The offset is removed if the columns' squared z-scores have this mean, or one has this z.
_PLAIN_MEAN, _PLAIN_Z = 4.0, 5.0
# The variance of the move that other class shares cause, over that between the classes.
_PRIOR_CHANGE = 0.25


def find_labelled_offset(sample: Sample, columns: Array) -> Array | None:
    """Give the offset in these columns, if the labelled rows lie plainly off their classes.

    All rows measure it, but for its part along the class means, which only the labels can.
    """
    labels = sample.y
    given = sample.y_target
    counts = np.bincount(labels.values, minlength=labels.n_classes)
    is_known = counts[given.values] > 0
    if (n_labels := is_known.sum()) < _FEWEST_LABELS or not len(columns):
        return None
    source, target, codes = (
        sample.source[:, columns],
        sample.target[:, columns],
        given.values[is_known],
    )
    means = class_means(source, labels.values, labels.n_classes)[0]
    residuals = target[sample.labelled[is_known]] - means[codes]
    within = (source - means[labels.values]).std(axis=0)
    scale = np.maximum(within, residuals.std(axis=0)) + 1e-3 * source.std(axis=0)
    noise = (1 + np.sum(1 / counts[codes]) * np.bincount(codes).max() / n_labels) / n_labels
    by_labels = residuals.mean(axis=0) / scale
    squares = by_labels**2 / noise
    if squares.mean() < _PLAIN_MEAN and squares.max() < _PLAIN_Z**2:
        return None
    mean = source.mean(axis=0)
    by_all = (target.mean(axis=0) - mean) / scale
    spread = (means - mean) / scale * np.sqrt(counts / counts.sum())[:, None]
    _, sizes, axes = np.linalg.svd(spread, full_matrices=False)
    believed = _PRIOR_CHANGE * sizes**2 / (_PRIOR_CHANGE * sizes**2 + noise)
    return scale * (by_all + (believed * (axes @ (by_labels - by_all))) @ axes)
