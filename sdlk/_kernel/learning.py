"""Learn a PDQK from a sample and settings. Every estimator that has one calls this."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from .._data.limits import MAX_ANCHORS, MAX_RANK, describe_square
from .._data.matrices import in_memory
from .._data.memory import Cache
from .._data.rows import as_float
from .._data.sample import Domains, Sample, draw
from .._data.warn import warn
from .._shift.shares import read_share_rule
from .._typing import Array, Matrix
from .features import (
    KernelFeatures,
    choose_base_rank,
    choose_rank,
    reduce_rows,
    unit_variance_scale,
)
from .known_products import KnownProducts
from .objectives import needs_classes
from .protocol import KernelRows
from .pseudo_labels import PseudoLabels
from .quadratic import QuadraticKernel, QuadraticRows
from .rounds import Progress, Rounds, learn_matrix
from .settings import KernelSettings

_NO_CACHE = Cache()


@dataclass(frozen=True)
class Learned:
    """A kernel, the sample's rows under it, and all that was found on the way."""

    kernel: QuadraticKernel
    rows: KernelRows
    progress: Progress
    reduction: KernelFeatures
    labeller: PseudoLabels | None
    class_weights: Array | None
    # The sample without its copies, which is what the labeller has scored.
    distinct: Sample


def learn_kernel(sample: Sample, settings: KernelSettings, memory: Any = None) -> Learned:
    # A function's hash does not follow changes to its code or to what it reads.
    functions = settings.objective, settings.base_kernel, settings.beta_kernel
    cache = Cache.of(None if any(map(callable, functions)) else memory)
    reduction, cache = _recall_reduction(sample, settings, cache)
    distinct, kept = sample.distinct()
    cache = cache.within(cache.digest(kept))
    rounds = run_rounds(distinct, settings, reduction.of_rows(kept), cache=cache)
    features = reduction.reduced @ rounds.progress.factor
    scale = unit_variance_scale(features) if settings.rescale else 1.0
    features *= scale
    mixing = scale * rounds.progress.factor
    kernel = QuadraticKernel(
        reduction.base,
        reduction.base_scale,
        reduction.anchors,
        reduction.beta_mean,
        reduction.weights @ mixing,
        float(settings.eta),
    )
    known = KnownProducts(reduction, mixing, features, cache)
    prepared = QuadraticRows(reduction.base.prepare(sample.X), features, known)
    rows = KernelRows.already_prepared(kernel, sample.X, prepared)
    return Learned(
        kernel, rows, rounds.progress, reduction, rounds.labeller, rounds.class_weights, distinct
    )


def reduce_sample(sample: Sample, settings: KernelSettings, base_rank: int = 0) -> KernelFeatures:
    """Compute the features alone, which kernels with other weights and shares have in common.

    ``base_rank`` asks for that many of the base kernel's components, where the objective would not.
    """
    return _recall_reduction(sample, settings, _NO_CACHE, base_rank)[0]


def run_rounds(
    sample: Sample,
    settings: KernelSettings,
    reduction: KernelFeatures,
    first_shares: Array | None = None,
    cache: Cache = _NO_CACHE,
) -> Rounds:
    """Learn M on given features, for callers that need the pseudo-labels and not the kernel."""
    features = reduction.reduced, reduction.base_features
    labels_only = replace(sample, X=np.empty((len(sample), 0)))
    learn = partial(learn_matrix, *features, labels_only, settings, first_shares, cache)
    rounds = cache.recall(learn, "rounds", labels_only, settings.cache_key(), first_shares)
    warn_unless_converged(rounds.progress, settings)
    return rounds


def _recall_reduction(
    sample: Sample, settings: KernelSettings, cache: Cache, base_rank: int = 0
) -> tuple[KernelFeatures, Cache]:
    """Give the features, and a cache for the results that depend on them."""
    reweights, n_classes = read_share_rule(settings.class_shares, sample.labels).strength, 0
    if sample.labels is not None and (needs_classes(settings.objective) or reweights):
        n_classes = sample.labels.n_classes
    rank = choose_rank(len(sample), n_classes) if isinstance(settings.rank, str) else settings.rank
    anchors, anchor_rows = _choose_anchors(sample, settings, rank)
    arguments = (
        anchor_rows,
        (settings.base_kernel, settings.base_kernel_params),
        (settings.beta_kernel, settings.beta_kernel_params),
        rank,
        settings.rescale,
        base_rank or (n_classes and choose_base_rank(n_classes)),
    )
    cache = cache.within(cache.digest(sample.X, None if len(anchor_rows) else anchors, arguments))

    def reduce() -> tuple[KernelFeatures, str]:
        found = reduce_rows(sample.X, anchors, *arguments)
        # Computed anew, the features may have other signs, which later results would not fit.
        return found.with_anchors(None), cache.digest(found.reduced, found.base_features)

    reduction, digest = cache.recall(reduce, "reduction")
    return reduction.with_anchors(anchors), cache.within(digest)


def warn_unless_converged(progress: Progress, settings: KernelSettings) -> None:
    if not progress.converged:
        warn(
            f"The trust-region solver did not reach tol={settings.tol} in max_iter="
            f"{settings.max_iter} steps. Raise one of them.",
            ConvergenceWarning,
        )


def score_target(learned: Learned, domains: Domains) -> Array:
    """Give the class scores of all target rows, in the user's order."""
    labeller, space = learned.labeller, learned.reduction.space
    assert labeller is not None
    return domains.score_target(
        learned.distinct, labeller.scores, lambda X: labeller(space(X)), space.width
    )


def _choose_anchors(
    sample: Sample, settings: KernelSettings, rank: int | None
) -> tuple[Matrix, Array]:
    """Give the anchors, and their rows in the sample if they are from it."""
    anchors, rows = settings.anchors, np.arange(0)
    if isinstance(anchors, str):
        start = sample.n_source if anchors == "target" else 0
        stop = sample.n_source if anchors == "source" else len(sample)
        if start == stop:
            raise ValueError("anchors='target' needs a target, and fit was given none.")
        n_source, n_target = sample.drawn_from
        whole = {"both": n_source + n_target, "source": n_source, "target": n_target}[anchors]
        rows = start + draw(stop - start, settings.n_anchors, settings.random_state)
        anchors = sample.X[rows]
        count = anchors.shape[0] if settings.n_anchors else whole
    else:
        count = anchors.shape[0]
    if count > MAX_ANCHORS:
        raise ValueError(
            f"{count:,} anchors need {describe_square(count)}, and the limit is "
            f"{MAX_ANCHORS:,}. Pass fewer anchors, or set n_anchors."
        )
    if min(rank or count, count) > MAX_RANK:
        raise ValueError(f"With {count:,} anchors, rank must be at most {MAX_RANK:,}.")
    if len(rows) == 0:
        anchors = as_float(in_memory(anchors), keep_sparse=sparse.issparse(sample.X)).copy()
    return anchors, rows
