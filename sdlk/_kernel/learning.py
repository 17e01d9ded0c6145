"""The first two steps of Lu, Ma and Lin's Algorithm 1: the kernel's fixed parts, and then M."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._data.containers import in_memory
from .._data.domains import Domains, draw
from .._data.rows import as_float
from .._data.sample import Sample
from .._shift.priors import read_prior_rule
from .._typing import Array, Matrix
from .._utils.cache import Cache
from .._utils.limits import MAX_ANCHORS, MAX_RANK, describe_square
from .features import (
    KernelFeatures,
    choose_base_rank,
    choose_sizes,
    reduce_rows,
    unit_variance_scale,
)
from .gram import block_products, mix_last_block
from .kernels import KernelRows, QuadraticKernel, QuadraticRows
from .objectives import needs_classes
from .self_training import LearnedMatrix, TeacherLabels, learn_matrix
from .settings import KernelSettings


@dataclass(frozen=True)
class KnownProducts:
    """For a sample whose ``learned`` features are its reduced ones times ``mixing``."""

    features: KernelFeatures
    mixing: Array
    learned: Array

    @property
    def base_gram(self) -> Array | None:
        return self.features.base_gram

    def products(self, *fixed: Array) -> Array:
        unmixed = partial(block_products, *fixed, self.features.reduced)
        mixed = mix_last_block(self.features.cache.recall(unmixed, "products"), self.mixing)
        return block_products(*fixed, self.learned) if mixed is None else mixed


@dataclass(frozen=True)
class LearnedKernel:
    """A learned PDQK, and all that a projection needs of its fit."""

    kernel: QuadraticKernel
    # What it was learned from, and the sample's rows under it.
    domains: Domains
    sample: Sample
    rows: KernelRows
    features: KernelFeatures
    result: LearnedMatrix
    # The sample without its copies, which is what has pseudo-labels.
    distinct: Sample
    # The teacher's weight for the difference of the means in a projection, against its usual one.
    mean_weight: float


def compute_features(
    sample: Sample, settings: KernelSettings, memory: Any = None, base_rank: int = 0
) -> KernelFeatures:
    """Step 1: settle the base kernel and beta, and reduce beta's values against the anchors.

    ``base_rank`` asks for that many of the base kernel's components, where the objective would not.
    """
    # A function's hash does not follow changes to its code or to what it reads.
    functions = settings.objective, settings.base_kernel, settings.beta_kernel
    cache = Cache.of(None if any(map(callable, functions)) else memory)
    reweights = read_prior_rule(settings.class_shares, sample.labels).strength
    n_classes = 0
    if sample.labels is not None and (needs_classes(settings.objective) or reweights):
        n_classes = sample.labels.n_classes
    rank, n_anchors = choose_sizes(sample.X, n_classes, settings.rank, settings.n_anchors)
    anchors, anchor_rows = _choose_anchors(sample, settings, rank, n_anchors)
    arguments = (
        anchor_rows,
        (settings.base_kernel, settings.base_kernel_params),
        (settings.beta_kernel, settings.beta_kernel_params),
        rank,
        settings.rescale,
        base_rank or (n_classes and choose_base_rank(n_classes)),
        settings.base_rows,
    )
    cache = cache.within(cache.digest(sample.X, None if len(anchor_rows) else anchors, arguments))

    def reduce() -> tuple[KernelFeatures, str]:
        found = reduce_rows(sample.X, anchors, *arguments)
        # Computed anew, the features may have other signs, which later results would not fit.
        return found.with_anchors(None), cache.digest(found.reduced, found.base_features)

    features, digest = cache.recall(reduce, "features")
    return replace(features.with_anchors(anchors), cache=cache.within(digest))


def learn_kernel(
    features: KernelFeatures,
    domains: Domains,
    sample: Sample,
    settings: KernelSettings,
    taught: TeacherLabels | None,
) -> LearnedKernel:
    """Step 2: learn M, and build the kernel."""
    distinct, kept = sample.distinct()
    result = learn_matrix(features.of_rows(kept), distinct, settings, taught=taught)
    learned = features.reduced @ result.solution.factor
    scale = unit_variance_scale(learned) if settings.rescale else 1.0
    learned *= scale
    mixing = scale * result.solution.factor
    kernel = QuadraticKernel(
        features.base,
        features.base_scale,
        features.anchors,
        features.beta_mean,
        features.weights @ mixing,
        float(settings.eta),
    )
    known = KnownProducts(features, mixing, learned)
    prepared = QuadraticRows(features.base.prepare(sample.X), learned, known)
    rows = KernelRows.already_prepared(kernel, sample.X, prepared)
    mean_weight = 1.0 if taught is None else taught.mean_weight
    return LearnedKernel(kernel, domains, sample, rows, features, result, distinct, mean_weight)


def score_target(learned: LearnedKernel) -> Array:
    """Return the class scores of all target rows, in the user's order."""
    labels = learned.result.pseudo_labels
    assert labels is not None
    embed, spread = labels.steps(learned.features.space)
    return learned.domains.score_target(
        learned.distinct, labels.scores, lambda X: spread(embed(X)), embed.width
    )


def _choose_anchors(
    sample: Sample, settings: KernelSettings, rank: int | None, n_anchors: int | None
) -> tuple[Matrix, Array]:
    """Return the anchors, and their rows in the sample if they are from it."""
    anchors = settings.anchors
    rows = np.arange(0)
    if isinstance(anchors, str):
        start = sample.n_source if anchors == "target" else 0
        stop = sample.n_source if anchors == "source" else len(sample)
        if start == stop:
            raise ValueError("anchors='target' needs a target, and fit was given none.")
        n_source, n_target = sample.drawn_from
        whole = {"both": n_source + n_target, "source": n_source, "target": n_target}[anchors]
        rows = start + draw(stop - start, n_anchors, settings.random_state)
        anchors = sample.X[rows]
        count = anchors.shape[0] if n_anchors else whole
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
