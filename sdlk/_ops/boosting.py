"""Export scikit-learn's histogram boosting to a `Forest`. This alone reads its private parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._typing import Array
from .forest import Forest

_LARGEST = np.finfo(float).max


def export_boosters(
    boosters: Sequence[Any], columns: Array, n_classes: int, edges: Sequence[tuple[int, Array]] = ()
) -> Forest:
    """Export one booster for the classes, or one for each output.

    They were fitted on these ``columns`` of the rows. ``edges`` lists those of their columns that
    they got as bin numbers, each with the edges of its bins.
    """
    rounds = zip(*(booster._predictors for booster in boosters), strict=True)
    trees = [tree.nodes for each in rounds for of_booster in each for tree in of_booster]
    starts = np.concatenate([np.ravel(booster._baseline_prediction) for booster in boosters])
    outputs, intercepts = np.arange(len(starts)), starts
    if n_classes:
        # Of two classes, the first has no trees, and a score of zero.
        outputs, intercepts = boosters[0].classes_[-len(starts) :], np.full(n_classes, -np.inf)
        intercepts[boosters[0].classes_] = 0
        intercepts[outputs] = starts

    # Each tree lists a node, then its left subtree, and then its right one.
    nodes, sizes = np.concatenate(trees), list(map(len, trees))
    tree, root = (
        np.repeat(np.arange(len(trees)), sizes),
        np.repeat(np.cumsum([0, *sizes[:-1]]), sizes),
    )
    is_leaf = nodes["is_leaf"].astype(bool)
    leaves_before = np.cumsum(is_leaf) - is_leaf
    leaves_before -= leaves_before[root]
    values = np.zeros((len(trees), max(leaves_before.max() + 1, 2)))
    values[tree[is_leaf], leaves_before[is_leaf]] = nodes["value"][is_leaf]

    splits = nodes[~is_leaf]
    order_in_tree = np.arange(len(nodes)) - root - leaves_before
    first, end = leaves_before[~is_leaf], leaves_before[root[~is_leaf] + splits["right"]]

    def by_tree(of_splits: Array, dtype: Any) -> Array:
        table = np.zeros((values.shape[1] - 1, len(trees)), dtype)
        table[order_in_tree[~is_leaf], tree[~is_leaf]] = of_splits
        return table

    thresholds = splits["num_threshold"].copy()
    for column, of_column in edges:
        is_binned = splits["feature_idx"] == column
        last_bins = np.minimum(thresholds[is_binned], len(of_column)).astype(int)
        thresholds[is_binned] = np.r_[of_column, np.inf][last_bins]
    return Forest(
        by_tree(columns[splits["feature_idx"]], np.min_scalar_type(columns.max())),
        # Only missing values lie above this, in a split that sets them apart.
        by_tree(np.minimum(thresholds, _LARGEST), float),
        by_tree(splits["missing_go_to_left"] == 0, bool),
        by_tree((1 << end) - (1 << first), np.min_scalar_type(2 ** values.shape[1] - 1)),
        values,
        outputs,
        intercepts,
        bool(n_classes),
    )
