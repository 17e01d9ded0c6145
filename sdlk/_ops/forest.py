"""A sum of decision trees, evaluated for all trees at once.

This is Lucchese et al.'s QuickScorer (SIGIR 2015). A split that sends a row to the right rules out
the leaves on its left. Once all splits are tested, the row's leaf is the leftmost that remains.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._data.rows import as_float, batches
from .._data.tables import Table
from .._typing import Array
from .base import Operator
from .models import softmax

# Temporary arrays of about this many numbers stay in the processor's cache.
_CACHED_NUMBERS = 2**17
_BLOCK_ROWS = 512

_LARGEST = np.finfo(float).max


@dataclass(frozen=True, eq=False)
class Forest(Operator):
    """Boosted trees. Each round has one tree for each of ``outputs``."""

    # Of shape (splits, trees). A row goes right where its value is above the threshold.
    columns: Array
    thresholds: Array
    missing_goes_right: Array
    # Bit i marks leaf i, counted from the left, as lying left of the split. Spare splits have none.
    left_leaves: Array
    # Of shape (trees, leaves).
    values: Array
    # The places, among the intercepts, that a round's trees add to.
    outputs: Array
    intercepts: Array
    gives_probabilities: bool
    takes_table = True

    @cached_property
    def _tests(self) -> tuple[Array, Array, Array, Array]:
        """Many splits make the same test. Give the columns read, the tests, and each split's."""
        used, columns = np.unique(self.columns, return_inverse=True)
        # A second copy of the columns has its missing values above any threshold.
        columns = columns.ravel() + len(used) * self.missing_goes_right.ravel()
        tests, places = np.unique(columns + 1j * self.thresholds.ravel(), return_inverse=True)
        thresholds = tests.imag[:, None].copy()
        return used, tests.real.astype(np.intp), thresholds, places.reshape(self.columns.shape)

    @cached_property
    def _first_leaves(self) -> Array:
        """Each tree's start in the flat values, less the bias of a float32's exponent."""
        return np.arange(len(self.values))[:, None] * self.values.shape[1] - 127

    def __call__(self, rows: Table) -> Array:
        X = as_float(rows.unfilled[:, self._tests[0]], keep_sparse=False)
        scores = np.empty((len(X), len(self.intercepts)))
        scores[:] = self.intercepts
        for block in batches(len(X), _BLOCK_ROWS):
            scores[block, self.outputs] += self._add_up(self._run_tests(X[block])).T
        return softmax(scores) if self.gives_probabilities else scores

    def _run_tests(self, X: Array) -> Array:
        """Return 1 where a row goes right, with shape (tests, rows)."""
        _, columns, thresholds, _ = self._tests
        # NaN is above nothing, and fmin turns it into infinity.
        values = np.concatenate([X.T, np.fmin(X.T, np.inf)], out=np.empty((2 * X.shape[1], len(X))))
        results = np.empty((len(columns), len(X)), bool)
        for part in batches(len(columns), _CACHED_NUMBERS // 4 // len(X)):
            np.greater(values.take(columns[part], axis=0), thresholds[part], out=results[part])
        return results.view(np.uint8)

    def _add_up(self, goes_right: Array) -> Array:
        """Return the sums of the rows' leaves, with shape (outputs, rows)."""
        places = self._tests[3]
        n_outputs = len(self.outputs)
        n_rows = goes_right.shape[1]
        sums = np.zeros((n_outputs, n_rows))
        n_rounds = max(_CACHED_NUMBERS // (len(places) * sums.size), 1)
        for trees in batches(len(self.values), n_rounds * n_outputs):
            masks = goes_right.take(places[:, trees], axis=0) * self.left_leaves[:, trees, None]
            ruled_out = np.bitwise_or.reduce(masks, axis=0)
            # The lowest bit that is not set is a power of two, whose exponent numbers the leaf.
            exponents = (~ruled_out & (ruled_out + 1)).astype(np.float32).view(np.int32) >> 23
            leaves = self.values.take(exponents + self._first_leaves[trees])
            sums += leaves.reshape(-1, n_outputs, n_rows).sum(axis=0)
        return sums


def export_boosters(
    boosters: Sequence[Any], columns: Array, n_classes: int, edges: Sequence[tuple[int, Array]] = ()
) -> Forest:
    """Export one booster for the classes, or one for each output.

    This alone reads scikit-learn's private parts. The boosters were fitted on these ``columns`` of
    the rows. ``edges`` lists those of their columns that they got as bin numbers, each with the
    edges of its bins.
    """
    rounds = zip(*(booster._predictors for booster in boosters), strict=True)
    trees = [tree.nodes for each in rounds for of_booster in each for tree in of_booster]
    starts = np.concatenate([np.ravel(booster._baseline_prediction) for booster in boosters])
    outputs = np.arange(len(starts))
    intercepts = starts
    if n_classes:
        # Of two classes, the first has no trees, and a score of zero.
        outputs = boosters[0].classes_[-len(starts) :]
        intercepts = np.full(n_classes, -np.inf)
        intercepts[boosters[0].classes_] = 0
        intercepts[outputs] = starts

    # Each tree lists a node, then its left subtree, and then its right one.
    nodes = np.concatenate(trees)
    sizes = list(map(len, trees))
    tree = np.repeat(np.arange(len(trees)), sizes)
    root = np.repeat(np.cumsum([0, *sizes[:-1]]), sizes)
    is_leaf = nodes["is_leaf"].astype(bool)
    leaves_before = np.cumsum(is_leaf) - is_leaf
    leaves_before -= leaves_before[root]
    values = np.zeros((len(trees), max(leaves_before.max() + 1, 2)))
    values[tree[is_leaf], leaves_before[is_leaf]] = nodes["value"][is_leaf]

    splits = nodes[~is_leaf]
    order_in_tree = np.arange(len(nodes)) - root - leaves_before
    first = leaves_before[~is_leaf]
    end = leaves_before[root[~is_leaf] + splits["right"]]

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
