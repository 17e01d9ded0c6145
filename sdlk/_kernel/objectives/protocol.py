"""What a cost that P minimises on the SPD manifold must offer, and what it is built from.

A cost works from a factor L of the point P = LL'. A direction U at P is written L xi L', in
which coordinates the manifold's metric is the plain Frobenius product. `derivatives` gives
the Euclidean gradient and Hessian of X -> cost(L X L') at X = I.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from ..._data.labels import Labels, class_means
from ..._typing import Array

Derivatives = tuple[Array, Callable[[Array], Array]]


@dataclass(frozen=True)
class ClassMoments:
    """Counts as a column, means that are zero for absent classes, and the sum of squares."""

    counts: Array
    means: Array
    squares: Array

    @classmethod
    def of(cls, values: Array, codes: Array, n_classes: int) -> Self:
        means, counts = class_means(values, codes, n_classes)
        centred = values - means[codes]
        return cls(counts[:, None], means, centred.T @ centred)


class Objective(Protocol):
    def cost(self, factor: Array) -> float: ...

    def derivatives(self, factor: Array) -> Derivatives: ...


@dataclass(frozen=True)
class ObjectiveData:
    """Reduced features of a sample, source first, of which ``rows`` have the classes ``codes``.

    ``source_classes``, which no round changes, are there if the objective needs classes.
    """

    reduced: Array
    base: Array
    mean_difference: Array
    n_source: int
    rows: Array
    codes: Array
    n_classes: int
    source_classes: ClassMoments | None
    labels: Labels | None = None
    # Each target row's nearest labelled rows, and target rows, under the last round's kernel.
    neighbours: tuple[Array, Array] | None = None
    # Whether the target's classes are a teacher's.
    is_taught: bool = False


@dataclass(frozen=True)
class Recipe:
    """How to build an objective from data, ``mu`` and ``eta``. None leaves P as it is."""

    build: Callable[[ObjectiveData, float, float], Objective | None]
    needs_classes: bool = False
    has_closed_form: bool = False
    has_prior: bool = True
    uses_eta: bool = False
    # Whether the pseudo-labels heed the target's own clusters.
    clusters_target: bool = False
    # The neighbours that it needs of each target row, in the source and in the target.
    n_neighbours: tuple[int, int] = (0, 0)


def symmetrise(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def log_det(factor: Array) -> float:
    return float(2 * np.linalg.slogdet(factor)[1])
