"""Estimate a target's class shares, each with an interval."""

import numpy as np
from scipy import stats

from .._data.domains import Domains
from .._data.rows import spread_rows
from .._ensemble.ensemble import AdaptiveEnsemble
from .._shift.shares import estimate_priors, priors_by_em
from .._typing import Array

_EM_ROWS = 5000


def estimate_target_priors(
    domains: Domains, ensemble: AdaptiveEnsemble, calibrated: Array, drawn: Array, level: float
) -> Array:
    """Give each class's share, and its interval's ends.

    ``calibrated`` are the probabilities of the rows that have no label, and ``drawn`` their shares
    under possible truths. Where only the shares have moved, the source tells more than these do.
    """
    task = ensemble.task_
    given = domains.y_target
    counts, n_rows = np.bincount(given.values, minlength=drawn.shape[1]), domains.n_site_rows
    ends = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
    assumed = np.maximum(task.known_priors * ensemble.prior_odds_, 1e-12)
    # A vote stays near the source's shares. EM does not, so the interval reaches to its estimate.
    by_em = priors_by_em(spread_rows(calibrated, _EM_ROWS), assumed / assumed.sum(), is_exact=True)
    ends = np.array([np.minimum(ends[0], by_em), np.maximum(ends[1], by_em)])
    found = (
        counts + (n_rows - counts.sum()) * np.vstack([estimate_priors(calibrated), ends])
    ) / n_rows
    exact = ensemble.label_shift_
    if exact and task.given_priors is None and not task.unshifted_share:
        assert ensemble.shift_.priors is not None
        priors = ensemble.shift_.priors.estimate
        errors = ensemble.shift_.priors.errors
        reach = stats.norm.ppf((1 + level) / 2) * errors
        found += exact * (priors + np.outer([0, -1, 1], reach) - found)
    if task.baseline.unrestricted is not None:
        found *= task.known_priors > 0
    priors, low, high = np.clip(found, counts / n_rows, 1 - (counts.sum() - counts) / n_rows)
    priors /= priors.sum()
    return np.c_[priors, np.minimum(low, priors), np.maximum(high, priors)]
