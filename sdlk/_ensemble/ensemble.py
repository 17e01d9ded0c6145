"""The one ensemble, which serves the classifier, the regressor and the teacher."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, Self

import numpy as np

from .._data.labels import count_priors
from .._kernel.features import KernelFeatures
from .._ops import Average, DomainClassifier, Ensemble, GaussianMixture, Reweight, Steps
from .._ops.gate import route
from .._ops.gaussian import mix
from .._shift.priors import match_priors
from .._shift.two_sample import confidence_of
from .._typing import Array
from .._utils.parallel import run_jobs
from .baseline import Baseline
from .members import CannotServe, Member, class_members, number_members
from .pooling import ClassEvidence, NumberEvidence
from .settings import Assumption, Assumptions
from .shift import measure_shift
from .target_labels import blend_with_refit, check_label_gain, fit_correction
from .task import Task
from .weights import load_constants, plausibility, weight_of

_LABEL_FOLDS = 3


class AdaptiveEnsemble:
    """Fit the members on one task, and pool them by what the shift's statistics show.

    Parameters
    ----------
    fits_all : bool, default=False
        Fit the kernels of little weight too, so that a benchmark can weigh them otherwise.

    Attributes
    ----------
    task_, shift_ : Task and Shift
        What it was fitted on, and what that showed.
    members_ : list of Member
        The fitted members that the user's arguments allow.
    ruled_out_ : list of Member
        A regressor's others, which tell the user what the other choice would give.
    skipped_ : dict
        By name, why a member could not serve.
    evidence_ : ClassEvidence or NumberEvidence
        What the weights depend on.
    pooling_ : Average or GaussianMixture
        The operator that pools the members' predictions.
    predictions_ : ndarray of shape (n_target, n_classes) or (n_target, n_outputs)
        For the sample's target rows: probabilities, or standardised means before any correction.
    model_ : Ensemble
        The operator that predicts for any rows of this target.
    """

    evidence_: Any
    pooling_: Any

    def __init__(self, *, fits_all: bool = False) -> None:
        self.fits_all = fits_all

    def fit(self, task: Task, features: KernelFeatures | None = None) -> Self:
        """Fit on a task. ``features`` are its unscaled sample's, if the caller has them."""
        self.task_ = task
        self.shift_ = measure_shift(task, features)
        kind = "teacher" if task.settings.is_quick else "classes" if task.n_classes else "numbers"
        self.constants_ = load_constants(kind)
        self._fit_members()
        if task.n_classes:
            self._pool_probabilities()
        else:
            self._pool_gaussians()
        return self

    @property
    def weights_(self) -> Array:
        """Each of ``members_``' weight. They add up to 1."""
        return self.pooling_.weights

    def weight_of(self, assumption: Assumption) -> float:
        """Return the total weight of the members that make this assumption."""
        return weight_of(assumption, _assumptions_of(self.members_), self.weights_)

    @property
    def label_shift_(self) -> float:
        """From 0 to 1: how well other class priors explain the shift. It weighs no member."""
        priors = self.shift_.priors
        if priors is None or self.task_.has_new_class:
            return 0.0
        return priors.trust * (1 - confidence_of(priors.p_value))

    @property
    def covariate_shift_(self) -> float:
        """From 0 to 1: how sure it is that more than the class priors have changed."""
        return self.shift_.confidence * (1 - self.label_shift_)

    @property
    def prior_odds_(self) -> Array:
        """The factors by which Bayes' rule has moved the baseline's part of each class."""
        logs = np.zeros(self.task_.n_classes)
        for member, weight in zip(self.members_, self.weights_, strict=True):
            if member.assumes - {Assumption.DRIFT} == {Assumption.LABEL_SHIFT}:
                factors = [step.odds for step in member.steps_ if isinstance(step, Reweight)]
                logs += weight * np.log(np.prod(factors, axis=0) + 1e-12)
        return np.exp(logs)

    @property
    def domain_classifier_(self) -> DomainClassifier | None:
        """None where the ensemble does not adapt, and so treats all rows alike."""
        adapts = self.task_.unshifted_share or any(member.assumes for member in self.members_)
        return self.task_.domain_classifier if adapts else None

    @cached_property
    def unshifted_model_(self) -> Ensemble:
        """A classifier's model for rows like the source's, without what the whole target lacks."""
        task = self.task_
        classifier = self.domain_classifier_
        # The domain classifier reads every column but those.
        if classifier is None or not classifier.is_mixed:
            return unadapted_model(task.source_baseline)
        if np.isin(task.columns.unused, classifier.features.columns).all():
            return unadapted_model(task.source_baseline)
        impute, model = task.baseline.steps
        return Ensemble(((impute, *task.blanking, model),), Average(np.ones(1)))

    def routed_model(self, *, is_marked: bool) -> Any:
        """Return a classifier's model that gives rows like the source's the baseline."""
        classifier = self.domain_classifier_
        return route(classifier, self.unshifted_model_, self.model_, is_marked=is_marked)

    def _fit_members(self) -> None:
        task = self.task_
        members = class_members(task) if task.n_classes else number_members(task)
        allowed = [member for member in members if task.settings.allows(member.assumes)]
        self.skipped_: dict[str, str] = {}
        if not self.shift_.confidence:
            # A test that finds nothing is no evidence for any adaptation.
            fitted = next(filter(None, (self._fit_each([member]) for member in allowed)))
        else:
            members = allowed if task.n_classes else members
            kernels = [member for member in members if Assumption.KERNEL in member.assumes]
            fitted = self._fit_each([member for member in members if member not in kernels])
            fitted += self._fit_each(self._worth_fitting(kernels, fitted), task.settings.n_jobs)
        self.members_ = [member for member in fitted if member in allowed]
        self.ruled_out_ = [member for member in fitted if member not in allowed]

    def _worth_fitting(self, kernels: list[Member], fitted: list[Member]) -> list[Member]:
        """Leave out a classifier's kernels that would get no weight."""
        if self.fits_all or len(self.task_.sample.labelled) or not self.task_.n_classes:
            return kernels
        assumptions = _assumptions_of(fitted + kernels)
        evidence = ClassEvidence(assumptions, self.shift_.confidence, self.shift_.statistics)
        return list(compress(kernels, evidence.weigh(self.constants_)[len(fitted) :]))

    def _fit_each(
        self, members: list[Member], n_jobs: int | None = None, task: Task | None = None
    ) -> list[Member]:
        """Return the members that could be fitted, and note why the others could not."""
        task = task or self.task_

        def fit(member: Member) -> None:
            try:
                if task.source.reads_more and Assumption.KERNEL in member.assumes:
                    raise CannotServe("only the estimator can read some of the columns")
                member.fit(task, self.shift_)
            except CannotServe as reason:
                self.skipped_[member.name] = str(reason)

        jobs = [partial(fit, member) for member in members]
        verbose = task.settings.kernel.verbose and len(jobs) > 1
        run_jobs(jobs, n_jobs, "Fitting the members", verbose, shares_memory=True)
        return [member for member in members if member.name not in self.skipped_]

    def _pool_probabilities(self) -> None:
        task = self.task_
        priors = task.given_priors
        row_weights = task.sample.target_weights
        self.evidence_ = ClassEvidence(
            _assumptions_of(self.members_),
            self.shift_.confidence,
            self.shift_.statistics,
            self._held_out_likelihoods(),
        )
        if priors is not None:
            for member in self.members_:
                member.add_step(Reweight(match_priors(member.predictions_, priors, row_weights)))
        predictions = [member.predictions_ for member in self.members_]

        pooling = replace(self.evidence_.pool(self.constants_), pools_logs=task.baseline.is_users)
        if priors is not None and len(self.members_) > 1:
            odds = match_priors(pooling(predictions), priors, row_weights)
            pooling = replace(pooling, last=Reweight(odds))
        elif task.baseline.unrestricted is not None:
            pooling = replace(pooling, last=task.baseline.model.pool.last)
        self.pooling_ = pooling
        self.predictions_ = pooling(predictions)

        is_used = pooling.weights > 0
        chains = tuple(compress(self.member_steps(), is_used))
        self.model_ = Ensemble(chains, replace(pooling, weights=pooling.weights[is_used]))

    def _pool_gaussians(self) -> None:
        task = self.task_
        sample = task.sample
        assumptions = _assumptions_of(self.members_)
        predictions = [member.predictions_ for member in self.members_]
        is_unlabelled: Any = np.isnan(sample.y_target.values).all(axis=0)
        self.evidence_ = NumberEvidence(
            assumptions=assumptions,
            shift=self.shift_.confidence,
            statistics=self.shift_.statistics,
            plausibility=plausibility(assumptions, self.shift_.drift_certainty),
            predictions=predictions,
            row_weights=sample.target_weights,
            labelled=sample.labelled,
            y_true=task.baseline.outputs.standardise(sample.y_target.values),
            outputs=task.baseline.outputs,
            chance=1 / sample.n_source + 1 / sample.n_target,
            is_open=is_unlabelled & bool(self.shift_.confidence and not task.settings.stated),
        )
        self.pooling_ = pooling = self.evidence_.pool(self.constants_)
        means, variances = mix(predictions, pooling.weights, pooling.offsets, pooling.doubts)
        check_label_gain(means[sample.labelled], variances[sample.labelled], self.evidence_.y_true)
        self.predictions_ = means

        corrected = pooling.correction(means)[0][sample.labelled]
        self.model_ = blend_with_refit(Ensemble(self.member_steps(), pooling), task, corrected)

    def member_steps(self) -> tuple[Steps, ...]:
        """Return each member's steps, from the target's encoded rows on."""
        return tuple((*self.task_.first_steps, *member.steps_) for member in self.members_)

    def _held_out_likelihoods(self) -> Array | None:
        """Return the probability of each target label, by each member fitted without that label."""
        task = self.task_
        labelled = task.sample.labelled
        if len(self.members_) == 1 or not len(labelled):
            return None
        codes = task.sample.y_target.values
        folds = np.argsort(np.argsort(codes, kind="stable")) % _LABEL_FOLDS
        labelled_priors = count_priors(codes, task.n_classes)
        likelihoods = np.zeros((len(self.members_), len(labelled)))
        for fold in np.unique(folds):
            held = np.flatnonzero(folds == fold)
            of_fold = task.with_labels(np.flatnonzero(folds != fold))
            members = self._fit_each(list(map(copy, self.members_)), task.settings.n_jobs, of_fold)
            for place, member in enumerate(members):
                found = member.predictions_ + 1e-3 / task.n_classes
                # The user chose how many of each class to label, so the rows are scored given that.
                found = found[labelled[held]] * labelled_priors / found.mean(axis=0)
                likelihoods[place, held] = found[np.arange(len(held)), codes[held]] / found.sum(1)
        return likelihoods


def unadapted_model(baseline: Baseline, priors: Array | None = None) -> Ensemble:
    """Return the baseline alone, in the form of an ensemble. ``priors`` replace the source's."""
    if baseline.training.y.n_classes:
        last = None if priors is None else Reweight(priors / np.maximum(baseline.priors, 1e-12))
        return Ensemble((baseline.steps,), Average(np.ones(1), last=last))
    outputs = baseline.outputs
    no_rows = np.empty((0, len(outputs.y_mean)))
    correction = fit_correction(no_rows, no_rows, no_rows, 0.0)
    pooling = GaussianMixture(np.ones(1), correction, outputs.y_mean, outputs.y_scale)
    return Ensemble(((*baseline.steps, *outputs.steps),), pooling)


def _assumptions_of(members: Sequence[Member]) -> tuple[Assumptions, ...]:
    return tuple(member.assumes for member in members)
