"""Learn a PDQK from a sample and settings. Every estimator that has one calls this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from .._blocks.rows import as_float
from .._blocks.sample import Domains, Sample, draw
from .._input.limits import MAX_ANCHORS, MAX_RANK, describe_square
from .._input.matrices import in_memory
from .._input.memory import Cache
from .._input.warn import warn
from .._kernels.fixed import KernelSpec
from .._kernels.protocol import KernelRows
from .._kernels.quadratic import QuadraticKernel, QuadraticRows
from .._typing import Array, Matrix
from .features import Reduction, choose_base_rank, choose_rank, reduce_rows, unit_variance_scale
from .known_products import KnownProducts
from .objectives import find_recipe, needs_classes
from .pseudo_labels import Labeller
from .rounds import Plan, Progress, Rounds, learn_matrix
from .shares import ShareRule, read_share_rule

_NO_CACHE = Cache()


@dataclass(frozen=True)
class KernelSettings:
    """The arguments of `PDQKKernel`, checked, with given anchors read as a matrix."""

    mu: float
    eta: float
    objective: str | Callable[..., Any]
    base_kernel: KernelSpec
    base_kernel_params: Mapping[str, Any] | None
    beta_kernel: KernelSpec
    beta_kernel_params: Mapping[str, Any] | None
    anchors: Any
    n_anchors: int | None
    rank: int | str | None
    n_rounds: int
    rescale: bool
    solver: str
    tol: float
    max_iter: int
    class_shares: str | Mapping[Any, float]
    random_state: Any
    verbose: int
    # Apart from eta, so that P does not depend on that.
    guessing_eta: float = 2.0
    first_shares: Array | None = None
    base_rank: int = 0
    # Whether the target is scored once more, under the final M.
    guesses_last: bool = False


@dataclass(frozen=True)
class Learned:
    """A kernel, the sample's rows under it, and all that was found on the way."""

    kernel: QuadraticKernel
    rows: KernelRows
    progress: Progress
    reduction: Reduction
    labeller: Labeller | None
    class_weights: Array | None


def learn_kernel(sample: Sample, settings: KernelSettings, memory: Any = None) -> Learned:
    # A function's hash does not follow changes to its code or to what it reads.
    functions = settings.objective, settings.base_kernel, settings.beta_kernel
    cache = Cache.of(None if any(map(callable, functions)) else memory)
    reduction, cache = _recall_reduction(sample, settings, cache)
    rounds = run_rounds(sample, settings, reduction, cache)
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
    return Learned(kernel, rows, rounds.progress, reduction, rounds.labeller, rounds.class_weights)


def reduce_sample(sample: Sample, settings: KernelSettings) -> Reduction:
    """Do the first half of `learn_kernel`, which kernels with other weights and shares share."""
    return _recall_reduction(sample, settings, _NO_CACHE)[0]


def run_rounds(
    sample: Sample, settings: KernelSettings, reduction: Reduction, cache: Cache = _NO_CACHE
) -> Rounds:
    """Do the second half, for callers that need its guesses and not the kernel."""
    plan, features = make_plan(sample, settings), (reduction.reduced, reduction.base_features)
    labels_only = replace(sample, X=np.empty((len(sample), 0)))
    learn = partial(learn_matrix, *features, labels_only, plan, settings.verbose, cache)
    rounds = cache.recall(learn, "rounds", labels_only, plan)
    warn_unless_converged(rounds.progress, settings)
    return rounds


def _recall_reduction(
    sample: Sample, settings: KernelSettings, cache: Cache
) -> tuple[Reduction, Cache]:
    """Give a cache for what follows from the reduction too."""
    plan, n_classes = make_plan(sample, settings), 0
    if sample.labels is not None and (needs_classes(plan.objective) or plan.shares.strength):
        n_classes = sample.labels.n_classes
    rank = choose_rank(len(sample), n_classes) if isinstance(settings.rank, str) else settings.rank
    anchors, anchor_rows = _choose_anchors(sample, settings, rank)
    arguments = (
        anchor_rows,
        (settings.base_kernel, settings.base_kernel_params),
        (settings.beta_kernel, settings.beta_kernel_params),
        rank,
        settings.rescale,
        settings.base_rank or (n_classes and choose_base_rank(n_classes)),
    )
    cache = cache.within(cache.digest(sample.X, None if len(anchor_rows) else anchors, arguments))

    def reduce() -> tuple[Reduction, str]:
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


def score_target(learned: Learned, domains: Domains, sample: Sample) -> Array:
    """Give the class scores of all target rows, in the user's order."""
    labeller, space = learned.labeller, learned.reduction.space
    assert labeller is not None
    return domains.score_target(sample, labeller.scores, lambda X: labeller(space(X)), space.width)


def make_plan(sample: Sample, settings: KernelSettings) -> Plan:
    has_classes = sample.labels is not None and sample.labels.classes is not None
    objective = settings.objective
    if objective == "auto":
        objective = "discriminant" if has_classes else "marginal"
    if needs_classes(objective) and not has_classes:
        cause = "the target y is None" if sample.labels is None else "y is continuous"
        raise ValueError(
            f"objective={objective!r} requires y to be passed, but {cause}. It needs class "
            "labels; 'marginal' needs none."
        )
    eta = settings.eta if find_recipe(objective).uses_eta else 0.0
    solving = settings.solver, settings.tol, settings.max_iter
    shares = read_share_rule(settings.class_shares, sample.labels)
    shares = replace(shares, first=settings.first_shares)
    if settings.class_shares == "auto" and not needs_classes(objective):
        shares = ShareRule(0.0)
    return Plan(
        objective,
        settings.mu,
        eta,
        settings.n_rounds,
        *solving,
        shares,
        settings.guessing_eta,
        settings.guesses_last,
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
