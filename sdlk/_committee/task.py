"""One target's task, and the work on it that several members have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import RLock
from typing import Any, Self, TypeVar

import numpy as np

from .._data.gaps import column_medians, find_wild_values
from .._data.labels import Labels
from .._data.matrices import zero_columns
from .._data.rows import stack
from .._data.sample import Sample
from .._data.tables import Table, as_table
from .._kernel.features import KernelFeatures
from .._kernel.settings import KernelSettings
from .._ops import Affine, Clip, Encode, Impute, Scale, Steps, run_steps
from .._shift.labelled_offset import find_labelled_offset
from .._shift.shares import read_prior_rule
from .._typing import Array
from .assumptions import Assumption
from .baseline.model import Baseline, WithErrors
from .columns import even_out_columns, find_dead_columns
from .steps import affine_in_both_units, blank_as_in
from .target_columns import TargetColumns

T = TypeVar("T")


@dataclass(frozen=True)
class Source:
    """What all targets of a fit have in common."""

    baseline: Baseline
    encoding: Encode
    settings: KernelSettings
    # The assumptions that the user's arguments declare true or false.
    user_assumptions: Mapping[Assumption, bool]
    # Whether the user's estimator reads a column that nothing else can, such as free text.
    reads_more: bool = False
    # The user's columns that no model reads, and which are therefore not stored.
    private: tuple[int, ...] = ()


@dataclass
class Task:
    """A sample of the source and of one target.

    ``sample`` is ``given_sample`` after ``columns`` has scaled it. ``target`` holds its target rows
    after ``first``, as a member's steps get them. The baseline has learned without the ``dead``
    columns and those set ``aside``, and ``blanking`` hides them from it.
    """

    sample: Sample
    given_sample: Sample
    target: Table
    baseline: Baseline
    # The baseline with its dead columns.
    source_baseline: Baseline
    encoding: Encode
    settings: KernelSettings
    user_assumptions: Mapping[Assumption, bool]
    # Fills gaps, and removes any offset that labels show.
    first: Steps
    tame: Clip
    columns: Scale
    standardised: bool
    dead: Array
    # As in `TargetColumns`.
    aside: Array
    drifting: Array
    blanking: Steps
    reads_more: bool
    # The given sample's, where a caller has them already.
    features: KernelFeatures | None = None
    # Whether some target labels are held out, so that a rougher fit will do.
    is_fold: bool = False
    _unlabelled: "Task | None" = None
    _cached: dict[Any, Any] = field(default_factory=dict)
    _lock: Any = field(default_factory=RLock)

    @classmethod
    def of(
        cls,
        source: Source,
        sample: Sample,
        target: Table,
        found: TargetColumns,
        classes: Array | None = None,
    ) -> Self:
        """``target`` has the sample's target rows, with their gaps.

        ``classes`` marks those that the user says the target holds. The sample has no others.
        """
        baseline, encoding, blanking = source.baseline, found.encoding, []
        first: Steps = (_fill_as(sample),)
        if len(found.aside):
            sample = replace(sample, X=zero_columns(sample.X, _marks(found.aside, sample)))
        if (remap := _remove_labelled_offset(source, sample, found)) is not None:
            first += (remap,)
            sample = replace(
                sample, X=stack([sample.source, remap(as_table(sample.target)).numbers])
            )
        tames = Clip(*find_wild_values(sample.source)), Clip(*find_wild_values(sample.target))
        if any(len(tame.wild) for tame in tames):
            sample = replace(sample, X=stack([tames[0](sample.source), tames[1](sample.target)]))
        columns, standardised = even_out_columns(sample)
        dead = find_dead_columns(sample, encoding)
        if len(unused := np.union1d(dead, found.aside)):
            assert columns.factors is not None
            columns = Scale(np.where(_marks(unused, sample), 0, columns.factors))
            blanking.append(blank_as_in(baseline.training.rows, encoding, unused))
            baseline = baseline.relearn(
                replace(baseline.training, rows=blanking[0](baseline.training.rows))
            )
        return cls(
            replace(sample, X=columns(sample.X)),
            sample,
            run_steps([first], target)[0],
            baseline.restricted(classes),
            source.baseline.restricted(classes),
            encoding,
            source.settings,
            source.user_assumptions,
            first,
            tames[1],
            columns,
            standardised,
            dead,
            found.aside,
            found.drifting,
            tuple(blanking),
            source.reads_more,
        )

    def from_given_rows(self, steps: Steps) -> Steps:
        """Put what the target's rows go through ahead of a member's steps."""
        return *self.first, *steps

    @property
    def to_sample(self) -> Steps:
        """The steps that take further filled target rows to where the sample's are."""
        return self.tame, self.columns

    @property
    def labels(self) -> Labels:
        assert self.sample.labels is not None
        return self.sample.labels

    @property
    def given_shares(self) -> Array | None:
        return read_prior_rule(self.settings.class_shares, self.labels).given

    @property
    def known_shares(self) -> Array:
        """The source's class shares. A class that only the target has gets its labelled rows'."""
        assert self.sample.target_labels is not None
        shares = self.baseline.training.shares
        counts = np.bincount(self.sample.target_labels.values, minlength=len(shares))
        shares = np.where(shares > 0, shares, counts / max(counts.sum(), 1) / 2)
        return shares / shares.sum()

    @property
    def has_new_class(self) -> bool:
        """Whether the target's labels show a class that the source lacks."""
        return bool(np.any(self.known_shares[self.baseline.training.shares == 0] > 0))

    @cached_property
    def baseline_errors(self) -> WithErrors:
        return WithErrors.of(self.baseline)

    def standardise(self, y: Array) -> Array:
        return (y - self.baseline_errors.y_mean) / self.baseline_errors.y_scale

    @property
    def unlabelled(self) -> "Task":
        """The task with no target labels, whose shared work every fold can use."""
        if not len(self.sample.labelled) and not self.is_fold:
            return self
        with self._lock:
            if self._unlabelled is None:
                self._unlabelled = self._with_labels(np.arange(0), None)
            return self._unlabelled

    def fold(self, kept: Array) -> "Task":
        """Give the task with only these of its target labels."""
        return replace(self._with_labels(kept, self.unlabelled), is_fold=True)

    def cached(self, compute: Callable[..., T], *arguments: Any) -> T:
        """Give ``compute(self, *arguments)``, which runs once however many members ask."""
        with self._lock:
            if (key := (compute, *arguments)) not in self._cached:
                self._cached[key] = compute(self, *arguments)
            return self._cached[key]

    def _with_labels(self, kept: Array, unlabelled: "Task | None") -> "Task":
        sample = self.sample
        assert sample.target_labels is not None
        sample = replace(
            sample, labelled=sample.labelled[kept], target_labels=sample.target_labels[kept]
        )
        return replace(self, sample=sample, _unlabelled=unlabelled, _cached={}, _lock=RLock())


def _marks(columns: Array, sample: Sample) -> Array:
    return np.isin(np.arange(sample.X.shape[1]), columns)


def _fill_as(sample: Sample) -> Impute:
    """Fill further target rows with the values that the sample's gaps got."""
    medians = column_medians(sample.target)
    if sample.missing is None:
        return Impute(medians)
    missing = sample.missing[sample.n_source :]
    filled = Table(sample.target, sample.target, missing).fill_values
    return Impute(np.where(missing.any(axis=0), filled, medians))


def _remove_labelled_offset(source: Source, sample: Sample, found: TargetColumns) -> Affine | None:
    has_classes = sample.labels is not None and sample.labels.n_classes and len(sample.labelled)
    is_stated = Assumption.DRIFT in source.user_assumptions
    if not has_classes or is_stated or not isinstance(sample.X, np.ndarray):
        return None
    columns = np.flatnonzero(found.drifting & (np.ptp(sample.target, axis=0) > 0))
    if (offset := find_labelled_offset(sample, columns)) is None:
        return None
    return affine_in_both_units(source.encoding, columns, np.ones(len(columns)), -offset)
