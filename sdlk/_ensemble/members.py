"""The ensemble's members. Each is a small estimator for one assumption about the shift."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from .._data.labels import count_priors
from .._data.rows import column_means
from .._data.tables import Table
from .._kernel.features import KernelFeatures
from .._kernel.self_training import learn_matrix
from .._ops import Reweight, Steps, run_steps
from .._shift.priors import priors_by_em
from .._shift.scaling import scale_each_domain
from .._typing import Array
from .gaussian_process import fit_kernel_regression, process_features
from .settings import Assumption, Assumptions, assuming
from .shift import KernelView, Shift
from .task import Predictions, Task

# An offset of about a third of the spread along it halves the weight of that direction.
_DISTRUST = 10


class CannotServe(Exception):
    """A member cannot work with this input. The message goes into the report."""


class Member(ABC):
    """A model of the target, if what it ``assumes`` is true.

    Attributes
    ----------
    steps_ : tuple of operators
        They take target rows, after the task's first steps, to predictions.
    predictions_ : ndarray of shape (n_target, n_classes), or two of shape (n_target, n_outputs)
        For the sample's target rows: probabilities, or standardised means and variances.
    n_iter_ : int
        Trust-region steps.
    """

    name: str
    assumes: Assumptions
    steps_: Steps
    predictions_: Any
    n_iter_ = 0

    @abstractmethod
    def fit(self, task: Task, shift: Shift) -> Self:
        """Set the attributes, or raise `CannotServe`."""

    def predict_proba(self, rows: Table) -> Array:
        return run_steps([self.steps_], rows)[0]

    def add_step(self, step: Reweight) -> None:
        self.steps_ = *self.steps_, step
        self.predictions_ = step(self.predictions_)


class BaselineMember(Member):
    """The baseline: as it is, on target rows whose drift is removed, or for other class priors."""

    def __init__(self, *, drift: bool, label_shift: bool = False) -> None:
        self.assumes = assuming(drift=drift, label_shift=label_shift)
        self.name = "baseline, target mapped" if drift else "baseline"
        if label_shift:
            self.name += ", label shift"
        if not self.assumes:
            self.name = "unadapted"

    def fit(self, task: Task, shift: Shift) -> Self:
        found = shift.mapped if Assumption.DRIFT in self.assumes else task.unadapted
        if isinstance(found, str):
            raise CannotServe(found)
        self.steps_ = found.steps
        self.predictions_ = found.values
        if not task.n_classes:
            self.steps_ += task.baseline.outputs.steps
            self.predictions_ = run_steps([task.baseline.outputs.steps], found.values)[0]
        elif Assumption.LABEL_SHIFT in self.assumes:
            source = np.maximum(task.known_priors, 1e-12)
            self.add_step(Reweight(self._target_priors(task, shift, source) / source))
        return self

    def _target_priors(self, task: Task, shift: Shift, source: Array) -> Array:
        if task.given_priors is not None:
            return task.given_priors
        if Assumption.DRIFT in self.assumes or task.has_new_class:
            calibrated = task.baseline.calibration(self.predictions_)
            return priors_by_em(calibrated, source, task.sample.target_weights)
        assert shift.priors is not None
        estimate = shift.priors.estimate * (task.known_priors > 0)
        return source + shift.priors.trust * (estimate - source)


class KernelMember(Member):
    """A PDQK that is learned by self-training, and predicts as it gave its last pseudo-labels."""

    def __init__(self, *, drift: bool, label_shift: bool) -> None:
        self.assumes = assuming(drift=drift, label_shift=label_shift, kernel=True)
        self.name = "scaled kernel" if drift else "kernel"
        if label_shift:
            self.name += ", label shift"
        # A later fit, with fewer of the target's labels, starts from the same features.
        self.view_: KernelView | None = None

    def fit(self, task: Task, shift: Shift) -> Self:
        sample = task.sample
        drift = Assumption.DRIFT in self.assumes
        label_shift = Assumption.LABEL_SHIFT in self.assumes
        if self.view_ is None:
            self.view_ = KernelView.of(task, scales_domains=True) if drift else shift.view
        assert self.view_ is not None
        features = self.view_.features

        class_shares = task.settings.kernel.class_shares
        if isinstance(class_shares, str):
            class_shares = "estimate" if label_shift else "same"
        settings = replace(
            task.settings.kernel,
            objective="graph" if label_shift else "discriminant",
            class_shares=class_shares,
            labels_last=True,
            verbose=0,
        )
        first_priors = _mean_probabilities(task, shift.mapped if drift else shift.unadapted)
        learned = learn_matrix(features, sample, settings, first_priors=first_priors)
        assert learned.pseudo_labels is not None

        space = features.space
        if self.view_.scalings is not None and not task.is_fold:
            space = features.space_on_given_rows(task.unscaled, self.view_.scalings)
        self.steps_ = *self.view_.steps, *learned.pseudo_labels.steps(space)
        self.predictions_ = learned.pseudo_labels.scores
        self.n_iter_ = learned.solution.n_iter
        # Pseudo-labels count rows, whatever they weigh, and score absent classes too.
        counted = count_priors(sample.y.values, task.n_classes)
        odds = 1 if label_shift else sample.source_priors / np.maximum(counted, 1e-12)
        self.add_step(Reweight(np.where(counted > 0, odds, task.known_priors > 0)))
        return self


class CentredDomains:
    """Both domains, each centred, under the kernel that the two `ProcessMember`s share."""

    def __init__(self, task: Task) -> None:
        self.sample, ours, theirs = scale_each_domain(
            task.sample, task.encoding.measured, gains=False
        )
        self.scalings = (task.scaling, ours), (task.scaling, theirs)
        self.target_centring = theirs
        # Of shape (2, n_features).
        self.means = np.array([column_means(task.sample.source), column_means(task.sample.target)])
        self.features = process_features(self.sample, task.settings.kernel)


class ProcessMember(Member):
    """A Gaussian process, on target rows less their own mean, or less the source's.

    The first also distrusts the offset's direction: what drifted between the domains varies within
    them too, and is no safe ground to predict on.
    """

    def __init__(self, domains: Callable[[], CentredDomains], *, drift: bool) -> None:
        self.domains = domains
        self.assumes = assuming(drift=drift, kernel=True)
        self.name = f"Gaussian process, offset {'removed' if drift else 'kept'}"

    def fit(self, task: Task, shift: Shift) -> Self:
        domains = self.domains()
        centring = domains.target_centring
        shrinking = None
        if Assumption.DRIFT in self.assumes:
            means = centring(domains.means)
            shrinking = _distrust_offset(means, task.sample.n_source, domains.features)
        elif centring.centre is not None:
            centring = replace(centring, centre=domains.means[0, centring.columns])
        targets = task.baseline.outputs.standardise(task.sample.y.values)
        regression = fit_kernel_regression(
            domains.sample, domains.features, targets, task.settings.kernel, shrinking
        )
        self.eta_ = regression.eta
        self.n_iter_ = regression.n_iter
        last_steps = regression.steps(task.unscaled, domains.scalings)
        self.steps_ = task.clip, task.scaling, centring, *last_steps
        self.predictions_ = run_steps([self.steps_], task.target)[0]
        return self


def class_members(task: Task) -> list[Member]:
    """List the members for classes. With no shift, the first that the user allows serves alone."""
    stated = task.settings.stated
    members: list[Member] = [
        BaselineMember(drift=False),
        BaselineMember(drift=False, label_shift=True),
        BaselineMember(drift=True),
    ]
    if len(stated) == 2:
        members.append(BaselineMember(drift=True, label_shift=True))
    # With few classes, estimated priors can swap them, once each domain is scaled by itself.
    has_named_classes = task.baseline.unrestricted is not None
    for drift in (False, True):
        label_shift = stated.get(Assumption.LABEL_SHIFT, not (drift and has_named_classes))
        members.append(KernelMember(drift=drift, label_shift=label_shift))
    return members


def number_members(task: Task) -> list[Member]:
    """List the members for a regression."""
    domains = cache(partial(CentredDomains, task))
    return [
        BaselineMember(drift=False),
        BaselineMember(drift=True),
        ProcessMember(domains, drift=False),
        ProcessMember(domains, drift=True),
    ]


def _mean_probabilities(task: Task, predictions: Predictions | str) -> Array:
    if isinstance(predictions, str):
        return task.sample.source_priors
    return np.average(task.baseline.calibration(predictions.values), 0, task.sample.target_weights)


def _distrust_offset(means: Array, n_source: int, features: KernelFeatures) -> Array:
    """Return the matrix that shrinks the base features along the offset between two ``means``."""
    assert features.base_map is not None
    offset = np.subtract(*features.base_map(means))
    identity = np.eye(len(offset))
    length = np.linalg.norm(offset)
    if length == 0:
        return identity
    axis = offset / length
    spread = np.var(features.base_features[:n_source] @ axis)
    kept = spread / (spread + _DISTRUST * length**2)
    return identity - (1 - kept) * np.outer(axis, axis)
