"""The last two steps of Lu, Ma and Lin's Algorithm 1: the eigenproblem, and the projection."""

import numpy as np
from scipy import sparse

from ..._data.domains import Domains
from ..._data.limits import AUTO_EXACT_ROWS, AUTO_LANDMARKS, MAX_EXACT_ROWS, describe_square
from ..._data.sample import Sample
from ..._data.warn import warn
from ..._kernel.protocol import KernelRows
from ..._ops import KernelExpansion
from ..._typing import Array
from .exact import solve_exact
from .landmarks import solve_on_landmarks
from .problem import Components
from .terms import Terms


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


def solve_eigenproblem(
    rows: KernelRows,
    basis: KernelRows,
    domains: Domains,
    sample: Sample,
    terms: Terms,
    n_components: int,
) -> Components:
    """Step 3. ``rows`` are the sample's under the kernel, and ``basis`` is they or landmarks."""
    labels = sample.labels if basis is rows else domains.labels
    label_columns = sparse.csr_array((len(domains.source), 0))
    if terms.label_weight and labels is not None:
        label_columns = labels.as_columns()
    if basis is rows:
        found = solve_exact(rows, sample, label_columns, terms, n_components)
    else:
        found = solve_on_landmarks(basis, domains, rows, sample, label_columns, terms, n_components)
    # Extreme values, of which a warning has told, leave the other components below rounding.
    if len(found.values) < n_components and not sample.has_extremes:
        warn(
            f"The data's rank under this kernel allows only {len(found.values)} components, below "
            f"n_components={n_components}. The other columns are zero."
        )
    return found


def build_projection(
    basis: KernelRows, found: Components, whiten: float, n_components: int
) -> tuple[KernelExpansion, Array]:
    """Step 4: give the map from rows to centred and scaled components, and the sample's."""
    centred = found.embedding - found.mean
    scaling = _component_scaling(centred, found.deviation, whiten, n_components)
    projection = basis.expand(found.weights @ scaling).less(found.mean @ scaling)
    return projection, centred @ scaling


def _component_scaling(centred: Array, deviation: Array, whiten: float, n_components: int) -> Array:
    """Build the matrix that fixes signs, whitens, and pads with zero columns."""
    found = len(deviation)
    size = np.abs(centred)
    # The largest entry is positive; the first one wins where symmetric data ties them.
    largest = np.argmax(size >= (1 - 1e-6) * size.max(axis=0), axis=0)
    signs = np.where(centred[largest, np.arange(found)] < 0, -1, 1)
    return np.eye(found, n_components) * (signs / deviation**whiten)[:, None]
