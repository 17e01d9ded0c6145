"""Read ``sample_weight``."""

from typing import Any

import numpy as np

from .._typing import Array
from .alignment import warn_of_other_order
from .containers import count_rows
from .domains import Split
from .labels import as_label_array
from .matrices import refuse_masked


def read_weights(sample_weight: Any, split: Split, X: Any) -> Array:
    """Give each source row's weight. Beside marks, there may be one for each row of ``X``."""
    n_rows, rows = count_rows(split.X), split.source_rows
    n_source = n_rows if rows is None else len(rows)
    if sample_weight is None:
        return np.ones(n_source)
    warn_of_other_order(sample_weight, X, "sample_weight")
    weights = as_label_array(sample_weight)
    if weights.shape not in {(), (n_source,), (n_rows,)}:
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but the source has {n_source} rows."
        )
    weights = weights[rows] if rows is not None and weights.shape == (n_rows,) else weights
    refuse_masked(weights, "sample_weight")
    weights = np.broadcast_to(np.asarray(weights, dtype=float), n_source)
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError("sample_weight must hold finite numbers of at least 0.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, which leaves no source row.")
    return weights
