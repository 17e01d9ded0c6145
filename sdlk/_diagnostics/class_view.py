"""Show both domains without their drift, in the standardised columns that tell classes apart."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._data.labels import class_means
from .._data.matrices import column_moments
from .._data.rows import as_float
from .._kernel.features import choose_base_rank
from .._ops import ClassView
from .._typing import Array, Matrix

_MAX_COLUMNS = 1000
# A column counts by the share of its variance that lies between the classes, plus this.
_LEAST_USE = 0.01
# A class shows the drift from so many rows on, in each domain.
_FEWEST_ROWS = 3
# A new class changes the spreads too. So a log gain is believed from this on, and wholly at twice.
_DOUBTFUL_GAIN = 0.4


def fit_class_view(
    source: Matrix,
    codes: Array,
    target: Matrix,
    probabilities: Array,
    uses: Array,
    drifts: Array,
    drifted: Array,
) -> ClassView:
    """``uses`` is `usefulness`. ``drifts`` marks columns, and ``drifted`` target rows."""
    columns = np.sort(np.argsort(-uses, kind="stable")[:_MAX_COLUMNS])
    source, target = (as_float(X[:, columns], keep_sparse=False) for X in (source, target))
    pseudo_labels = probabilities.argmax(axis=1)[drifted]
    gains, offsets = _find_drift(source, codes, target[drifted], pseudo_labels, drifts[columns])
    target = np.where(drifted[:, None], gains * target + offsets, target)
    centre, spreads = source.mean(axis=0), np.maximum(source.var(axis=0), target.var(axis=0))
    factors = np.sqrt(uses[columns] / np.where(spreads > 0, spreads, 1))
    X, axes = (np.vstack([source, target]) - centre) * factors, np.eye(len(columns))
    if (rank := choose_base_rank(probabilities.shape[1])) < len(columns):
        axes = randomized_svd(X, rank, n_iter=2, random_state=0)[2].T
    size = np.sqrt(np.var(X := X @ axes, axis=0).sum()) or 1
    return ClassView(columns, gains, offsets, centre, factors / size, axes, X[: len(source)] / size)


def _find_drift(
    source: Array, codes: Array, target: Array, pseudo_labels: Array, drifts: Array
) -> tuple[Array, Array]:
    """Give gains and offsets: medians over the classes, as a new class hides in only a few."""
    pairs = [(source[codes == code], target[pseudo_labels == code]) for code in np.unique(codes)]
    pairs = [pair for pair in pairs if min(map(len, pair)) >= _FEWEST_ROWS]
    if not pairs or not drifts.any():
        return np.ones(len(drifts)), np.zeros(len(drifts))
    least = 0.01 * source.std(axis=0) + 1e-300
    logs = np.log([(a.std(axis=0) + least) / (b.std(axis=0) + least) for a, b in pairs])
    # Of the two middle classes, the one that has changed less.
    logs = np.take_along_axis(logs, np.abs(logs).argsort(axis=0), 0)[(len(pairs) - 1) // 2]
    gains = np.exp(drifts * logs * np.clip(np.abs(logs) / _DOUBTFUL_GAIN - 1, 0, 1))
    differences = [np.median(a, axis=0) - gains * np.median(b, axis=0) for a, b in pairs]
    return gains, drifts * np.median(differences, axis=0)


def usefulness(source: Matrix, codes: Array) -> Array:
    """Weigh the columns, whatever their units. One that is constant in the source gets 0."""
    means, counts = class_means(source, codes, codes.max() + 1)
    counts = np.maximum(counts, 1)
    centre, variances = column_moments(source)
    between = counts @ (means - centre) ** 2 / len(codes) / np.where(variances > 0, variances, 1)
    return (between + _LEAST_USE) * (variances > 0)


def is_whole_domain(source: Array, codes: Array, rows: Array) -> bool:
    """Tell whether rows spread along the class means as the source does, and not as one class."""
    means = class_means(source, codes, codes.max() + 1)[0]
    axes = (means - source.mean(axis=0)).T
    source, rows = source @ axes, rows @ axes
    within = source - (means @ axes)[codes]
    total, within, found = (each.var(axis=0).sum() for each in (source, within, rows))
    return bool(found > (total + within) / 2)
