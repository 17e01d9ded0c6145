"""Prepare one target beside the fitted source, in the same way for every member."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from .._data.cells import column_medians, find_wild_values
from .._data.domains import Domains
from .._data.matrices import zero_columns
from .._data.rows import Rows, stack
from .._data.sample import Sample
from .._data.tables import Table, as_table
from .._ops import Affine, Clip, DomainClassifier, Encode, Impute, Reweight, Scale, Steps, run_steps
from .._shift.domain_classifier import fit_domain_classifier
from .._shift.drift import find_labelled_offset
from .._shift.priors import read_prior_rule
from .._shift.scaling import can_centre
from .._typing import Array, Names
from .._utils.limits import SAMPLE_ROWS
from .._utils.warn import warn
from .baseline import Baseline
from .scaling import even_out_columns
from .settings import EnsembleSettings
from .source import Source, with_given_rows
from .target_columns import TargetColumns, affine_in_both_units, blank_as_in, find_constant_columns

# A labelled target row counts as this many source rows in the default baseline.
_LABELLED_WEIGHT = 5


@dataclass(frozen=True)
class Predictions:
    """Steps that take prepared target rows to predictions, and those for the task's own."""

    steps: Steps
    values: Array


@dataclass(frozen=True)
class Task:
    """A sample of the source and of one target, and the steps that have prepared it.

    A target row goes through `first_steps` before any member gets it. The baseline then takes it
    after ``blanking``, and a kernel after ``clip`` and ``scaling``.
    """

    source: Source
    columns: TargetColumns
    # The sample before and after ``scaling``.
    unscaled: Sample
    sample: Sample
    # The sample's target rows after `first_steps`.
    target: Table

    impute: Impute
    # Removes an offset that the target's labels show.
    labelled_offset: Affine | None
    clip: Clip
    scaling: Scale
    is_standardised: bool
    # Hides the columns that this target cannot use.
    blanking: Steps
    # The baseline without those columns, and the one with them.
    baseline: Baseline
    source_baseline: Baseline

    domain_classifier: DomainClassifier | None
    # The share of a mixed target that is like the source. The sample lacks those rows.
    unshifted_share: float
    # Whether some target labels are held out, so that a rougher fit will do.
    is_fold: bool = False

    @property
    def settings(self) -> EnsembleSettings:
        return self.source.settings

    @property
    def encoding(self) -> Encode:
        return self.columns.encoding

    @property
    def n_classes(self) -> int:
        """0 for a regression."""
        return self.sample.y.n_classes

    @property
    def first_steps(self) -> Steps:
        return (
            (self.impute,) if self.labelled_offset is None else (self.impute, self.labelled_offset)
        )

    @property
    def given_priors(self) -> Array | None:
        """The target's class priors, if the user has stated them."""
        return read_prior_rule(self.settings.kernel.class_shares, self.sample.y).given

    @property
    def known_priors(self) -> Array:
        """The source's class priors. A class that only the target has gets its labelled rows'."""
        priors = self.baseline.priors
        counts = np.bincount(self.sample.y_target.values, minlength=len(priors))
        priors = np.where(priors > 0, priors, counts / max(counts.sum(), 1) / 2)
        return priors / priors.sum()

    @property
    def has_new_class(self) -> bool:
        """Whether the target's labels show a class that the source lacks."""
        return bool(np.any(self.known_priors[self.baseline.priors == 0] > 0))

    @property
    def labelled_rows(self) -> Table:
        """The labelled target rows, as the baseline takes them."""
        return run_steps([self.blanking], self.target[self.sample.labelled])[0]

    @cached_property
    def unadapted(self) -> Predictions:
        """The baseline on the target as it is. A classifier first learns any target labels."""
        steps: Steps = (self.baseline.model,)
        if self.n_classes and len(self.sample.labelled):
            steps = self._refit_with_labels()
        steps = *self.blanking, *steps
        return Predictions(steps, run_steps([steps], self.target)[0])

    def with_labels(self, kept: Array) -> "Task":
        """Return the task with only these of its target labels."""
        if not len(self.sample.labelled):
            return self
        labelled = self.sample.labelled[kept]
        sample = replace(self.sample, labelled=labelled, target_labels=self.sample.y_target[kept])
        return replace(self, sample=sample, is_fold=True)

    def _refit_with_labels(self) -> Steps:
        rows = self.labelled_rows
        labels = self.sample.y_target
        weight = _LABELLED_WEIGHT
        if self.baseline.is_users:
            # Early stopping and inner folds need a few rows of a class that is new.
            is_new = self.baseline.priors[labels.values] == 0
            copies = np.repeat(np.arange(len(is_new)), np.where(is_new, weight, 1))
            rows = rows[copies]
            labels = labels[copies]
            weight = 1
        # The user's model may need all of its classes, whichever the target holds.
        baseline = self.baseline.unrestricted or self.baseline
        training = baseline.training.with_added_rows(rows, labels, weight)
        # Rows are often labelled a few to a class, so they are no evidence of the priors.
        odds = self.known_priors / np.maximum(training.source_priors, 1e-12)
        return baseline.refit(training, self.is_fold), Reweight(odds)


def read_task(domains: Domains, source: Source, classes: Array | None = None) -> Task:
    """Draw the sample of one target site, check its columns, and prepare it.

    ``classes`` marks those that the user says the target holds.
    """
    assert domains.weights is not None
    names = [domains.names[place] for place in source.encoding.origins]
    seed = source.settings.kernel.random_state
    sample = replace(domains, columns=names).sample(SAMPLE_ROWS, seed, handles_far_columns=True)
    sample = sample.weighted(domains.weights[sample.positions[: sample.n_source]])
    if classes is not None:
        rows = np.flatnonzero(classes[sample.y.values])
        sample = sample.select(np.r_[rows, sample.n_source : len(sample)])
    columns = TargetColumns.of(sample, source.encoding)
    columns.check(sample, names)

    tables = target_rows(domains, source) if source.baseline.is_users else None
    task = prepare_task(source, sample.distinct()[0], columns, classes, tables)
    # A column that only the new part of a mixed target lacks is no fault of the data.
    _warn_of_columns(domains, task, np.intersect1d(columns.constant, task.columns.constant))
    return task


def prepare_task(
    source: Source,
    sample: Sample,
    columns: TargetColumns,
    classes: Array | None = None,
    tables: Rows | None = None,
) -> Task:
    """Prepare a sample that has no copies. ``tables`` has the target for a user's estimator."""
    # 1. Of a target that mixes rows like the source's with others, only the others are adapted to.
    classifier = fit_domain_classifier(
        *sample.unfilled, has_labels=len(sample.labelled) > 0, unread=columns.unused
    )
    unshifted_share = 0.0
    if classifier is not None and classifier.is_mixed:
        new = classifier.new_rows(sample.unfilled[1])
        unshifted_share = 1 - sample.target_weights[new].sum() / sample.n_target
        sample = sample.select(np.r_[: sample.n_source, sample.n_source + new])
        columns = replace(columns, constant=find_constant_columns(sample, columns.encoding))
    target = sample.unfilled[1].matrix if tables is None else tables.take(sample.target_positions)
    impute = _impute_as_in(sample)

    # 2. Counters, an offset that labels show, and wild values are taken out.
    is_column = np.arange(sample.X.shape[1])
    sample = replace(sample, X=zero_columns(sample.X, np.isin(is_column, columns.set_aside)))
    offset = _find_offset_by_labels(source, sample, columns)
    if offset is not None:
        sample = replace(sample, X=stack([sample.source, offset(as_table(sample.target)).numbers]))
    source_clip = Clip(*find_wild_values(sample.source))
    clip = Clip(*find_wild_values(sample.target))
    if len(source_clip.wild) or len(clip.wild):
        sample = replace(sample, X=stack([source_clip(sample.source), clip(sample.target)]))

    # 3. The columns are brought to one size, and the baseline forgets those that are of no use.
    scaling, is_standardised = even_out_columns(sample)
    baseline = source.baseline
    blanking: Steps = ()
    if len(columns.unused):
        assert scaling.factors is not None
        scaling = Scale(np.where(np.isin(is_column, columns.unused), 0, scaling.factors))
        blank = blank_as_in(baseline.training.table, columns.encoding, columns.unused)
        blanking = (blank,)
        training = baseline.training.with_table(blank(baseline.training.table))
        baseline = Baseline.fit(training, baseline.learners, baseline.is_users)

    target = impute(as_table(target))
    return Task(
        source=source,
        columns=columns,
        unscaled=sample,
        sample=replace(sample, X=scaling(sample.X)),
        target=target if offset is None else offset(target),
        impute=impute,
        labelled_offset=offset,
        clip=clip,
        scaling=scaling,
        is_standardised=is_standardised,
        blanking=blanking,
        baseline=baseline.restricted(classes),
        source_baseline=source.baseline.restricted(classes),
        domain_classifier=classifier,
        unshifted_share=unshifted_share,
    )


def target_rows(domains: Domains, source: Source) -> Rows:
    """Return the target's rows in the form that the models take."""
    if source.baseline.is_users:
        return with_given_rows(domains.target, domains.target_table)
    return domains.target


def name_columns(domains: Domains, task: Task, encoded: Array) -> Names:
    """Return the user's names for the columns that these encoded ones were made from."""
    return [domains.names[place] for place in dict.fromkeys(task.encoding.origins[encoded])]


def _impute_as_in(sample: Sample) -> Impute:
    """Fill further target rows with the values that the sample's missing ones got."""
    medians = column_medians(sample.target)
    if sample.missing is None:
        return Impute(medians)
    missing = sample.missing[sample.n_source :]
    filled = Table(sample.target, sample.target, missing).fill_values
    return Impute(np.where(missing.any(axis=0), filled, medians))


def _find_offset_by_labels(source: Source, sample: Sample, found: TargetColumns) -> Affine | None:
    has_classes = sample.y.n_classes and len(sample.labelled)
    if not has_classes or source.settings.has_drift is not None or sparse.issparse(sample.X):
        return None
    columns = np.flatnonzero(found.drifting & (np.ptp(sample.target, axis=0) > 0))
    offset = find_labelled_offset(sample, columns)
    if offset is None:
        return None
    return affine_in_both_units(source.encoding, columns, np.ones(len(columns)), -offset)


def _warn_of_columns(domains: Domains, task: Task, constant: Array) -> None:
    where = "the target" if domains.site is None else f"the target {domains.site!r}"
    if names := name_columns(domains, task, constant):
        warn(
            f"The columns {names[:10]} ({len(names)} in all) vary in the source, and are constant "
            f"or missing in {where}. They are left out for it. Drop them to silence this."
        )
    if task.settings.has_drift and not can_centre(task.sample.X):
        warn(
            "These sparse rows are too many to be centred, so an offset between the domains is "
            "not removed. Reduce them first, as TruncatedSVD does, or pass dense rows."
        )
