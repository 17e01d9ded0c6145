"""The plain data that a predictor keeps beside its operators."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from .._typing import Array, Input, Names
from .base import Operator
from .columns import Impute
from .encode import Encode
from .ensemble import Average, Ensemble
from .gate import DomainClassifier
from .gaussian import Blend, Correction, GaussianMixture, for_means_alone
from .rows import StoredRows

_no_rows = partial(np.arange, 0)


@dataclass(frozen=True, eq=False)
class Miscalibration(Operator):
    """What is known of a classifier's errors (t, a, b...) before any target row has a label.

    The true probabilities are taken to be softmax((1 + t) log p + a [predicted] + b).
    """

    # Equally likely effects of a shift. Each has t's mean, and the deviations of t, a and b.
    cases: Array
    # It is spread over the classes, as a model that is surer than this is no more often right.
    floor: float
    # The deviation of a last factor on the logits, and the labels that halve its square.
    misfit: float
    many_labels: int
    # What the source shows.
    mean: Array | float = 0.0
    covariance: Array | float = 0.0
    # The factors by which Bayes' rule has multiplied the source's probabilities since.
    odds: Array | float = 1.0
    # The share of the rows whose class has nothing to do with their probabilities.
    blunders: float = 0.0


@dataclass(frozen=True, eq=False)
class FittedTarget(Operator):
    """What a predictor keeps of one target site."""

    model: Ensemble
    domain_classifier: DomainClassifier | None = None
    # None where the fit had no target.
    report: Any = None
    # The places of the sample's target rows among all target rows, and which of them have labels.
    rows: Array = field(default_factory=_no_rows)
    labelled: Array = field(default_factory=_no_rows)
    # Side by side, these place the sample's target rows for `suggest_labels`.
    embedding: tuple[StoredRows, ...] = ()
    # The rest is a classifier's alone. The novelty is None for a source of too few rows.
    miscalibration: Miscalibration | None = None
    novelty: Any = None
    # The sample's target rows that may be of a class which the source lacks.
    novel: Array = field(default_factory=_no_rows)
    # Hashes of the rows that y_target labelled, which are no test of the model.
    fingerprints: Array = field(default_factory=_no_rows)
    # For rows that are like the source's. None stands for the source's own model.
    unadapted: Ensemble | None = None

    @cached_property
    def model_of_means(self) -> Ensemble:
        return for_means_alone(self.model)

    def members(self) -> dict[str, tuple[Ensemble, float]]:
        """Return, by name, each member that has a weight as a model of its own, and that weight."""
        model: Any = self.model
        if isinstance(model.pool, Blend):
            [model] = model.members[0]
        alone: Operator = Average(np.ones(1))
        if isinstance(model.pool, GaussianMixture):
            n_outputs = len(model.pool.y_mean)
            none = Correction(*(np.zeros((n_outputs, *shape)) for shape in ((2,), (2, 2), ())))
            alone = GaussianMixture(np.ones(1), none, model.pool.y_mean, model.pool.y_scale)

        names = [f"member {place}" if place else "unadapted" for place in range(len(model.members))]
        if self.report is not None:
            has_all = len(self.report.members) == len(names)
            names = list(compress(self.report.members, has_all | (self.report.weights > 0)))
        found = zip(names, model.members, model.pool.weights.tolist(), strict=True)
        return {name: (Ensemble((steps,), alone), weight) for name, steps, weight in found}


@dataclass(frozen=True, eq=False)
class KeptSource(Operator):
    """What `adapt` needs of the source: the baseline, and some or all of its training rows."""

    encode: Encode
    # The user's names for the columns, and the count of all of the source's rows.
    columns: Names | None
    n_rows: int
    # The encoded rows, with NaN for missing values, and what filled those.
    numbers: StoredRows
    impute: Impute
    # For the user's own estimator: the rows as it takes them, a frame or `StoredRows`. The columns
    # that ``from_given`` marks can be encoded from these, and are zero in ``numbers``.
    given: Input
    from_given: Array
    # Codes into ``classes`` or, where that is None, columns of outputs.
    y: Array
    classes: Array | None
    weights: Array
    # Rows that share a number are copies.
    groups: Array
    sites: Array | None
    model: Ensemble
    # The half that each row is in. Each fold has a model of one half, rows of the other, its
    # predictions for them, and the number of that other half.
    halves: Array
    folds: tuple[tuple[Ensemble, Array, Array, int], ...]
    # Whether the user's estimator reads a column that nothing else can, such as free text.
    reads_more: bool
