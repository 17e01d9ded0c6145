"""The conditional objective, with a reward for keeping the classes apart."""

import numpy as np

from .protocol import ObjectiveData
from .scatter import ScatterObjective, class_scatter

# Classes that are far apart confirm any wrong guess in the next round. A teacher's has no next.
_SEPARATION, _TAUGHT_SEPARATION = 4.0, 20.0
# At this many target rows, half of mu is used.
_HALF_TRUST_ROWS = 500


def build(data: ObjectiveData, mu: float, eta: float) -> ScatterObjective:
    scatter, class_means = class_scatter(data)
    _, sizes, axes = np.linalg.svd(class_means - class_means.mean(axis=0), full_matrices=False)
    contrasts = axes[sizes > 1e-7 * max(data.reduced.max(), -data.reduced.min())].T
    separation = _TAUGHT_SEPARATION if data.is_taught else _SEPARATION
    penalty = np.eye(len(scatter)) + trust(data) * mu * scatter
    return ScatterObjective(penalty, contrasts, separation)


def trust(data: ObjectiveData) -> float:
    """A few target rows give noisy means, and matching those erases what separates the classes."""
    n_target = len(data.reduced) - data.n_source
    return n_target / (n_target + _HALF_TRUST_ROWS) if n_target else 1.0
