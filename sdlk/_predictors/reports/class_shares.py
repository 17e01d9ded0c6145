"""Estimate a target's class shares, each with an interval."""

import numpy as np
from scipy import stats

from ..._committee.class_committee import ClassFit
from ..._committee.inputs import Site
from ..._committee.label_shift import shares_under_label_shift
from ..._data.rows import spread_rows
from ..._shift.shares import estimate_priors, priors_by_em
from ..._typing import Array

_EM_ROWS = 5000


def estimate_target_priors(
    site: Site, fit: ClassFit, calibrated: Array, drawn: Array, level: float
) -> Array:
    """Give each class's share, and its interval's ends.

    ``calibrated`` are the probabilities of the rows that have no label, and ``drawn`` their shares
    under possible truths. Where only the shares have moved, the source tells more than these do.
    """
    task, given = site.task.unlabelled, site.domains.target_labels
    assert given is not None
    counts, n_rows = np.bincount(given.values, minlength=drawn.shape[1]), site.n_target
    ends = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
    assumed = np.maximum(site.task.known_shares * fit.odds, 1e-12)
    # A vote stays near the source's shares. EM does not, so the interval reaches to its estimate.
    by_em = priors_by_em(spread_rows(calibrated, _EM_ROWS), assumed / assumed.sum(), is_exact=True)
    ends = np.array([np.minimum(ends[0], by_em), np.maximum(ends[1], by_em)])
    found = (
        counts + (n_rows - counts.sum()) * np.vstack([estimate_priors(calibrated), ends])
    ) / n_rows
    if (exact := fit.evidence.only_shares) and task.given_shares is None and not site.old_share:
        priors, errors = task.cached(shares_under_label_shift)
        reach = stats.norm.ppf((1 + level) / 2) * errors
        found += exact * (priors + np.outer([0, -1, 1], reach) - found)
    if task.baseline.unrestricted is not None:
        found *= site.task.known_shares > 0
    priors, low, high = np.clip(found, counts / n_rows, 1 - (counts.sum() - counts) / n_rows)
    priors /= priors.sum()
    return np.c_[priors, np.minimum(low, priors), np.maximum(high, priors)]
