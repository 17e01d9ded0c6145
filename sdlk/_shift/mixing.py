"""Tell whether two domains' rows are each other's neighbours as often as chance gives."""

import numpy as np

from .._data.neighbours import nearest_by_distance
from .._typing import Array

_NEIGHBOURS = 15


def mixing_score(source: Array, target: Array) -> float:
    """Give a k-NN two-sample score from 0 to 1, where 1 means well mixed."""
    X = np.vstack([source, target])
    is_target = np.arange(len(X)) >= len(source)
    neighbours = nearest_by_distance(X, np.arange(len(X)), min(_NEIGHBOURS, len(X) // 4 + 1))
    found = np.mean(is_target[neighbours] != is_target[:, None])
    by_chance = 2 * len(source) * len(target) / (len(X) * (len(X) - 1))
    # By chance, the shortfall is within about one over the root of the rows.
    return float(np.interp((1 - found / by_chance) * np.sqrt(len(X)), (1, 1.5), (1, 0)))
