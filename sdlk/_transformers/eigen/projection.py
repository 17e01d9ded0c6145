"""Find the map from rows to scaled components."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.limits import AUTO_EXACT_ROWS, AUTO_LANDMARKS, MAX_EXACT_ROWS, describe_square
from ..._data.sample import Domains, Sample, draw
from ..._data.warn import warn
from ..._kernel.protocol import FeatureMap, KernelRows
from ..._typing import Array
from .exact import solve_exact
from .landmarks import solve_on_landmarks
from .terms import Terms, with_ridge


@dataclass(frozen=True)
class ProjectionSettings:
    """``n_landmarks`` is 0 for the exact method."""

    n_components: int
    ridge: float | str
    whiten: float
    n_landmarks: int
    random_state: Any


@dataclass(frozen=True)
class Subspace:
    """A projection, the sample's rows that it is built on, and the sample's embedding."""

    projection: FeatureMap
    eigenvalues: Array
    support: Array
    embedding: Array


def count_landmarks(n_landmarks: int | str | None, n_rows: int) -> int:
    """Give the number of landmarks, or 0 for the exact method."""
    if n_landmarks is None:
        if n_rows > MAX_EXACT_ROWS:
            raise ValueError(
                f"An exact fit on {n_rows:,} rows needs {describe_square(n_rows)}, and the "
                f"limit is {MAX_EXACT_ROWS:,} rows. Set n_landmarks='auto' or an integer."
            )
        return 0
    if isinstance(n_landmarks, str):
        return AUTO_LANDMARKS if n_rows > AUTO_EXACT_ROWS else 0
    return n_landmarks if n_landmarks < n_rows else 0


def fit_projection(
    rows: KernelRows, domains: Domains, sample: Sample, terms: Terms, settings: ProjectionSettings
) -> Subspace:
    """Solve the eigenproblem, where ``rows`` are the sample's under the kernel."""
    n_components = settings.n_components
    terms = with_ridge(terms, settings.ridge, rows, len(domains), n_components)
    labels = domains.labels if settings.n_landmarks else sample.labels
    label_columns = sparse.csr_matrix((len(domains.source), 0))
    if terms.label_weight and labels is not None:
        label_columns = labels.as_columns()
    problem = (sample, label_columns, terms, n_components)
    support = draw(len(sample), settings.n_landmarks or None, settings.random_state)
    if settings.n_landmarks:
        basis = rows[support]
        found = solve_on_landmarks(basis, domains, rows, *problem)
    else:
        basis, found = rows, solve_exact(rows, *problem)
    _warn_of_rank(len(found.values), n_components, sample.has_extremes)
    centred = found.embedding - found.mean
    scaling = _component_scaling(centred, found.deviation, settings.whiten, n_components)
    projection = FeatureMap(basis.expand(found.weights @ scaling), found.mean @ scaling)
    eigenvalues = np.pad(found.values, (0, n_components - len(found.values)))
    return Subspace(projection, eigenvalues, support, centred @ scaling)


def _warn_of_rank(found: int, n_components: int, has_extremes: bool) -> None:
    # Extreme values, of which a warning has told, leave the other components below rounding.
    if found < n_components and not has_extremes:
        warn(
            f"The data's rank under this kernel allows only {found} components, below "
            f"n_components={n_components}. The other columns are zero."
        )


def _component_scaling(centred: Array, deviation: Array, whiten: float, n_components: int) -> Array:
    """Build the matrix that fixes signs, whitens, and pads with zero columns."""
    found = len(deviation)
    size = np.abs(centred)
    # The largest entry is positive; the first one wins where symmetric data ties them.
    largest = np.argmax(size >= (1 - 1e-6) * size.max(axis=0), axis=0)
    signs = np.where(centred[largest, np.arange(found)] < 0, -1, 1)
    return np.eye(found, n_components) * (signs / deviation**whiten)[:, None]
