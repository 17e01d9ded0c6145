"""Fit each assumption about the shift, and let them vote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._blocks.sample import Sample
from .._typing import Array, Matrix
from .features import FeatureSpace, Reduction
from .kernel import reduce_sample, run_rounds
from .pseudo_labels import Labeller, unit_rows
from .scaling import Scaling, even_out_columns, scale_each_domain
from .settings import KernelSettings
from .shares import ShareRule, count_shares, read_share_rule, shares_by_em
from .unadapted import SoftmaxModel, fit_logistic, fit_ridge
from .weights import (
    MEMBERS,
    Signs,
    calibrate,
    choose_power,
    measure_novelty,
    measure_spread,
    weigh_members,
)

# Below this, a target's own means and deviations are mostly noise.
_FEWEST_TO_SCALE = 10
_FAR = 2.0, 3.0
_LABELLED_WEIGHT = 5.0


@dataclass(frozen=True)
class View:
    """A way to scale target rows, the features there, and the members that score them."""

    scaling: Scaling | None
    space: FeatureSpace
    members: tuple[Labeller | SoftmaxModel, ...]

    def __call__(self, X: Matrix) -> list[Array]:
        features = self.space(X if self.scaling is None else self.scaling(X))
        return [member(features) for member in self.members]


@dataclass(frozen=True)
class Committee:
    """The class probabilities of one target's rows."""

    columns: Scaling
    linear: tuple[SoftmaxModel, ...]
    views: tuple[View, ...]
    weights: Array
    power: float

    @property
    def width(self) -> int:
        return max(len(self.columns.factors), *(view.space.width for view in self.views))

    def __call__(self, X: Matrix) -> Array:
        return self.combine(self.votes(X))

    def votes(self, X: Matrix) -> list[Array]:
        X = self.columns(X)
        return [model(X) for model in self.linear] + [
            each for view in self.views for each in view(X)
        ]

    def embedding(self) -> Array:
        """Give the sample's target rows at unit length, as all the kernels together place them."""
        members = [member for view in self.views for member in view.members]
        return unit_rows(np.hstack([each.target for each in members if isinstance(each, Labeller)]))

    def combine(self, votes: Sequence[Array]) -> Array:
        return calibrate(np.tensordot(self.weights, votes, 1), self.power)


@dataclass(frozen=True)
class Verdict:
    """A committee, its members' names, their scores of the sample's target, and the signs."""

    committee: Committee
    names: tuple[str, ...]
    votes: list[Array]
    signs: Signs
    standardised: bool
    n_iter: int


class _Way(NamedTuple):
    """A sample under one scaling, its features, and where estimates of its shares start."""

    sample: Sample
    scaling: Scaling | None
    reduction: Reduction
    first_shares: Array


def fit_committee(
    sample: Sample, settings: KernelSettings, scale_domains: bool | str, n_jobs: int | None
) -> Verdict:
    assert sample.labels is not None
    labels, n_source, n_classes = sample.labels, sample.n_source, sample.labels.n_classes
    columns, standardised = even_out_columns(sample)
    sample = replace(sample, X=columns(sample.X))
    linear, given = [_fit_linear(sample, n_classes)], reduce_sample(sample, settings)
    features = np.hstack([given.base_features, given.reduced])[:n_source]
    kernel_ridge, kernel_loss = fit_ridge(features, labels.values, n_classes)
    if sample.n_target == 0:
        view = View(None, given.space, (kernel_ridge,))
        committee = Committee(columns, tuple(linear), (view,), np.full(2, 0.5), 1.0)
        return Verdict(committee, (), [], Signs(0, n_classes, 0, 0, 0, 1), standardised, 0)

    target, rule = sample.X[n_source:], read_share_rule(settings.class_shares, labels)
    unadapted = linear[0](target)
    if rule.strength:
        linear.append(_with_other_shares(linear[0], unadapted, rule, sample))
    ways: dict[str, _Way] = {}
    novelty = measure_novelty(given.base_features, n_source)
    source_shares = count_shares(labels.values, n_classes)
    if scale_domains is not True:
        ways["as given"] = _Way(sample, None, given, unadapted.mean(axis=0))
    if scale_domains is True or (scale_domains and sample.n_target >= _FEWEST_TO_SCALE):
        scaled, scaling = scale_each_domain(sample)
        # Far from the source, the unadapted model's shares say nothing of the target's.
        doubt = np.interp(novelty, _FAR, (0, 1))
        first = (1 - doubt) * unadapted.mean(axis=0) + doubt * source_shares
        ways["scaled"] = _Way(scaled, scaling, reduce_sample(scaled, settings), first)
    shares = _assumed_shares(settings.class_shares)
    views, labellers, n_iter = _learn_views(
        list(ways.values()), list(shares.values()), settings, n_jobs
    )

    names = (*MEMBERS[: len(linear)], *(f"{way}, {kind} shares" for way in ways for kind in shares))
    votes = [model(target) for model in linear] + [labeller.scores for labeller in labellers]
    # Of the first view's members, the last is the freest to find other shares.
    guessed = count_shares(labellers[len(shares) - 1].scores.argmax(axis=1), n_classes)
    signs = Signs(
        novelty=novelty,
        n_classes=n_classes,
        moved_share=float(np.abs(guessed - source_shares).sum() / 2),
        kernel_gain=fit_ridge(given.base_features[:n_source], labels.values, n_classes)[1]
        - kernel_loss,
        n_target=sample.n_target,
        spread=measure_spread(given.base_features, labels),
    )
    weights, power = weigh_members(signs, names), choose_power(signs)
    committee = Committee(columns, tuple(linear), views, weights, power)
    return Verdict(committee, names, votes, signs, standardised, n_iter)


def _learn_views(
    ways: list[_Way],
    rules: list[Any],
    settings: KernelSettings,
    n_jobs: int | None,
) -> tuple[tuple[View, ...], list[Labeller], int]:
    """Learn a kernel for each way to scale and each rule for the shares. Count the steps too."""
    settings, verbose = replace(settings, verbose=0, labels_last=True), settings.verbose
    jobs = [
        delayed(run_rounds)(sample, replace(settings, class_shares=rule), reduction, first)
        for sample, _, reduction, first in ways
        for rule in rules
    ]
    running = Parallel(n_jobs, prefer="threads", return_as="generator")(jobs)
    found = list(tqdm(running, "Learning the kernels", len(jobs), disable=not verbose))
    labellers = [each.labeller for each in found if each.labeller is not None]
    views = tuple(
        View(scaling, reduction.space, tuple(labellers[index * len(rules) :][: len(rules)]))
        for index, (_, scaling, reduction, _) in enumerate(ways)
    )
    return views, labellers, sum(each.progress.n_iter for each in found)


def _assumed_shares(class_shares: str | Mapping[Any, float]) -> dict[str, Any]:
    if class_shares == "auto":
        return {"same": "same", "other": "estimate"}
    return {"same" if class_shares == "same" else "other": class_shares}


def _labelled_rows(sample: Sample) -> tuple[Array, Array, Array]:
    """Give the sample's rows that have a label, their codes, and their weights."""
    assert sample.labels is not None
    assert sample.target_labels is not None
    rows = np.r_[np.arange(sample.n_source), sample.n_source + sample.labelled]
    codes = np.r_[sample.labels.values, sample.target_labels.values]
    return rows, codes, np.where(rows < sample.n_source, 1.0, _LABELLED_WEIGHT)


def _fit_linear(sample: Sample, n_classes: int) -> SoftmaxModel:
    rows, codes, weights = _labelled_rows(sample)
    return fit_logistic(sample.X[rows], codes, n_classes, weights)


def _with_other_shares(
    model: SoftmaxModel, scores: Array, rule: ShareRule, sample: Sample
) -> SoftmaxModel:
    """Correct a model for the target's shares, from its own scores there if they are not given."""
    _, codes, weights = _labelled_rows(sample)
    source = np.bincount(codes, weights, scores.shape[1]) / weights.sum()
    shares = shares_by_em(scores, source) if rule.given is None else rule.given
    return replace(model, intercepts=model.intercepts + np.log(np.maximum(shares / source, 1e-12)))
