"""What both predictors share: an ensemble for each target site, and the rows that go to it."""

import operator
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.arguments import read_domains, with_weights
from .._data.cells import find_missing, missing_fractions
from .._data.columns import align_columns, check_columns, column_labels, remember_columns
from .._data.containers import is_lazy
from .._data.domains import Domains, places_of
from .._data.frames import read_table
from .._data.rows import Rows
from .._data.sites import (
    KeepsSites,
    assign_sites,
    group_rows,
    is_one_name,
    number_sites,
    read_sites,
)
from .._data.tables import EncodedRows
from .._diagnostics.report import Reports, ShiftReport
from .._docstrings import with_shared_docs
from .._encoding.tables import name_roles
from .._ensemble.ensemble import AdaptiveEnsemble, unadapted_model
from .._ensemble.kept_source import keep_source, restore_source
from .._ensemble.settings import EnsembleSettings
from .._ensemble.source import Source
from .._ops import Ensemble, FittedTarget, KeptSource, share_rows
from .._ops.gate import route
from .._stored import Stored
from .._typing import Array, Input, Matrix, Names
from .._utils.parameters import check_integer
from .._utils.warn import warn
from .suggestions import embed_target

NO_TARGET = dict.fromkeys(
    ("report", "suggest_labels", "estimate_scores", "novelty"),
    "needs a target, and this model's fit was given none.",
)
_OF_THE_WHOLE_ENSEMBLE = (
    "label_distributions_",
    "transduction_",
    "target_shares_",
    "target_shares_interval_",
)
# Any column may have this share of missing values by chance, so one or two rows draw no warning.
_USUALLY_MISSING = 0.09
_CHECKED_ROWS = 300


@dataclass(frozen=True)
class Query:
    """What is asked of a model: the ``n_columns`` that ``function(model, rows)`` gives."""

    n_columns: int
    function: Callable[..., Array] = operator.call
    # Whether a regression's deviations go unused, which are most of its work.
    means_only: bool = False
    # Whether a target's rows go to ``function(model, rows, novelty=...)``.
    needs_novelty: bool = False


@dataclass(frozen=True)
class TargetFit:
    """What is left of one target site's fit, once its ensemble has been let go."""

    domains: Domains
    kept: FittedTarget
    n_iter: int
    # Its loaded rows' probabilities, or the eta of its Gaussian process.
    found: Any

    @classmethod
    def of(
        cls,
        domains: Domains,
        ensemble: AdaptiveEnsemble,
        report: ShiftReport,
        found: Any,
        **assessment: Any,
    ) -> Self:
        """``assessment`` has the fields that only a classifier's `FittedTarget` has."""
        sample = ensemble.task_.sample
        kept = FittedTarget(
            model=ensemble.model_,
            domain_classifier=ensemble.domain_classifier_,
            report=report,
            rows=places_of(sample.target_positions, domains.target_places),
            labelled=sample.labelled,
            embedding=embed_target(ensemble),
            **assessment,
        )
        n_iter = sum(member.n_iter_ for member in ensemble.members_ + ensemble.ruled_out_)
        return cls(domains, kept, n_iter, found)


class ModelPerTarget(KeepsSites, Stored, BaseEstimator):
    """A predictor that has one fitted ensemble for each target site."""

    __metadata_request__fit = {"X_target": True, "sample_domain": True, "y_target": True}  # noqa: RUF012
    __metadata_request__predict = {"sample_domain": True}  # noqa: RUF012
    __metadata_request__score = {"sample_domain": True}  # noqa: RUF012

    estimator: Any
    column_roles: Any
    _columns: Names | None
    _targets: list[FittedTarget]
    _source_model: Ensemble
    _source: KeptSource
    # The names of a regression's outputs, and the shape of one row's.
    _outputs: Names | None = None
    _output_shape: tuple[int, ...] = ()

    @property
    def estimator_(self) -> Any:
        """Your ``estimator``, as it was fitted on the source."""
        check_is_fitted(self)
        if not self._takes_table:
            raise AttributeError("There is an estimator_ only where the fit had an estimator.")
        [steps] = self._source_model.members
        baseline: Any = next(step for step in steps if isinstance(step, Ensemble))
        return baseline.members[0][0].estimator

    @property
    def estimators_(self) -> list[dict[str, Self]]:
        """For each target, by name, a fitted predictor that is one member alone."""
        check_is_fitted(self)
        return [
            {name: self._with_model(model) for name, (model, _) in target.members().items()}
            for target in self._targets
        ]

    @property
    def weights_(self) -> list[dict[str, float]]:
        """For each target, by name, the weight of each of ``estimators_``."""
        check_is_fitted(self)
        return [
            {name: weight for name, (_, weight) in target.members().items()}
            for target in self._targets
        ]

    def _with_model(self, model: Ensemble) -> Self:
        alone = copy(self)
        for name in vars(self).keys() & _OF_THE_WHOLE_ENSEMBLE:
            delattr(alone, name)
        alone._targets = [FittedTarget(model)]
        alone.target_sites_ = [None]
        if "outlier_label" in vars(alone):
            alone.set_params(outlier_label=None)
        alone._refusals = dict.fromkeys(NO_TARGET, "needs the whole ensemble, and not one member.")
        return alone

    @property
    def column_roles_(self) -> dict[Any, str]:
        """Each column's role, under its name or position."""
        check_is_fitted(self)
        # An older format's operator wraps the encoding.
        return name_roles(getattr(self._encoding, "encode", self._encoding), self._columns)

    @with_shared_docs
    def adapt(self, X_target: Input, *, y_target: Input = None) -> Self:
        """Return a new model for a new target, as a fit with it would. This one does not change.

        The source is not needed, and the baseline is fitted again only for labels, or for columns
        that the target lacks. Earlier targets and their labels have no part in the new model.

        Parameters
        ----------
        {new_target}
        {y_target}

        Returns
        -------
        model : object
            A fitted estimator of the same class and arguments.
        """
        return self._adapt(X_target, y_target)

    def _adapt(self, X_target: Input, y_target: Input, **told: Any) -> Self:
        self._require("adapt")
        model = clone(self)
        estimator = self.estimator_ if self._takes_table else None
        model._outputs = self._outputs
        model._output_shape = self._output_shape
        settings = model._read_settings(estimator)
        domains, source = restore_source(self._source, X_target, y_target, self._outputs, settings)
        model._fit_targets(domains, source, **told)
        return model

    def _read_settings(self, estimator: Any) -> EnsembleSettings:
        """Check the parameters."""
        raise NotImplementedError

    def _fit_targets(self, domains: Domains, source: Source) -> None:
        """Fit an ensemble for each target site, and set the fitted attributes."""
        raise NotImplementedError

    def report(self, sample_domain: Input = None) -> Any:
        """Tell what the fit found and did, without the target's labels.

        Parameters
        ----------
        sample_domain : site id or None, default=None
            The target to report on, where there are several.

        Returns
        -------
        report : Report, RegressionReport or mapping
            Print it, or read its attributes. For several targets and no id, a mapping of reports,
            which prints them all.
        """
        self._require("report")
        reports = [target.report for target in self._targets]
        if sample_domain is None and len(reports) > 1:
            return Reports(zip(self.target_sites_, reports, strict=True))
        if (place := assign_sites(sample_domain, 1, [], self.target_sites_)[0]) < 0:
            raise ValueError(f"There is a report for each target, {self.target_sites_}, alone.")
        return reports[place]

    def suggest_labels(self, n: int) -> Array:
        """Choose the target rows that are most worth labelling: typical ones, far from each other.

        Where a classifier's report tells of novel rows, a third of the picks are such rows. The
        picks are no random sample, so their labels cannot measure how good the model is.

        Parameters
        ----------
        n : int
            How many. Several target sites take turns.

        Returns
        -------
        rows : ndarray of shape (n,)
            Positions among the target rows, the most useful first. None is labelled yet.
        """
        self._require("suggest_labels")
        free = [len(target.rows) - len(target.labelled) for target in self._targets]
        check_integer("n", n, 1, sum(free))
        picks = [
            target.rows[self._suggest(target, min(n, count))]
            for target, count in zip(self._targets, free, strict=True)
        ]
        turns = np.concatenate([np.arange(len(each)) for each in picks])
        return np.concatenate(picks)[np.argsort(turns, kind="stable")[:n]]

    def _suggest(self, target: FittedTarget, count: int) -> Array:
        """Choose among the sample's target rows."""
        raise NotImplementedError

    def _read_domains(
        self,
        X: Input,
        y: Input,
        X_target: Input,
        sample_domain: Input,
        y_target: Input,
        sample_weight: Input,
    ) -> Domains:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        domains = read_domains(X, y, X_target, sample_domain, y_target, read=read_table)
        return with_weights(domains, sample_weight, X)

    def _keep(
        self,
        domains: Domains,
        source: Source,
        fits: Sequence[TargetFit],
        priors: Array | None = None,
    ) -> None:
        """Set the fitted attributes that both predictors have. ``priors`` are the user's."""
        sites = domains.whole.source_sites
        remember_columns(self, domains.columns, len(domains.names))
        self._domain_sizes = source.n_rows, len(domains.whole.target)
        self._sources = [] if sites is None else number_sites(sites)[0].tolist()
        self._encoding = source.encoding
        self._takes_table = source.baseline.is_users
        seen = [domains.source, *(fit.domains.target for fit in fits)]
        self._missing_fractions = np.max(list(map(missing_fractions, seen)), axis=0)

        targets = [fit.kept for fit in fits]
        targets = targets or [FittedTarget(unadapted_model(source.baseline, priors))]
        # The source comes last, so that a prediction needs none of the rows that only it has.
        kept = targets, unadapted_model(source.baseline), keep_source(domains, source)
        self._targets, self._source_model, self._source = share_rows(kept)
        # By method, why this fit cannot serve it.
        self._refusals = {} if fits else NO_TARGET
        self.n_iter_ = max(sum(fit.n_iter for fit in fits), 1)
        self.target_sites_ = [fit.domains.site for fit in fits] or [None]

    def _require(self, method: str) -> None:
        check_is_fitted(self)
        if method in self._refusals:
            raise ValueError(f"{method} {self._refusals[method]}")

    def _read_rows(self, X: Input) -> Rows:
        check_is_fitted(self)
        if (labels := column_labels(X)) != self._columns:
            X = align_columns(X, self._columns, "X")
        table = read_table(X, "X")
        check_columns(self, labels, table.shape[1], "X")
        rows = EncodedRows(table, self._encoding, self._takes_table).rows()
        can_warn = self._missing_fractions is not None and len(rows) > 2 and not is_lazy(X)
        if can_warn and (missing := find_missing(rows.spread(_CHECKED_ROWS).numbers)) is not None:
            self._warn_of_absent_columns(missing)
        return rows

    def _warn_of_absent_columns(self, missing: Array) -> None:
        is_unlikely = np.maximum(self._missing_fractions, _USUALLY_MISSING) ** len(missing) < 1e-3
        if len(absent := np.unique(self._encoding.origins[missing.all(axis=0) & is_unlikely])):
            names = [self._columns[i] if self._columns else int(i) for i in absent[:10]]
            warn(
                f"The columns {names} have no value that the model knows in these rows, and it "
                "relies on them. Fit again with these rows as the target, which leaves them out."
            )

    def _each_site(self, rows: Rows, sample_domain: Input) -> Iterator[tuple[int | None, Array]]:
        """Return each target's place in ``target_sites_``, or None for the source, and its rows."""
        places = assign_sites(sample_domain, len(rows), self._sources, self.target_sites_)
        if sample_domain is None:
            yield 0, np.arange(len(rows))
            return
        for place, positions in group_rows(np.maximum(places - len(self._sources), -1)).items():
            yield None if place < 0 else place, positions

    def _model_for(self, place: int | None, sample_domain: Input, means_only: bool = False) -> Any:
        if place is None:
            return self._source_model
        target = self._targets[place]
        is_marked = sample_domain is not None
        model = target.model_of_means if means_only else target.model
        return route(
            target.domain_classifier,
            target.unadapted or self._source_model,
            model,
            is_marked=is_marked,
        )

    def _map(self, X: Input, sample_domain: Input, query: Query) -> Matrix:
        """Predict each row by its own site's model. Dask's rows stay lazy."""
        rows = self._read_rows(X)
        mapping = self._map_lazily if is_lazy(X) else self._map_rows
        return mapping(rows, sample_domain, query)

    def _map_rows(self, rows: Rows, sample_domain: Input, query: Query) -> Array:
        result = np.empty((len(rows), query.n_columns))
        for place, positions in self._each_site(rows, sample_domain):
            model = self._model_for(place, sample_domain, query.means_only)
            chosen = rows if len(positions) == len(rows) else rows.select(positions)
            function = partial(query.function, model)
            width = model.width
            if query.needs_novelty and place is not None:
                novelty = self._targets[place].novelty
                function = partial(function, novelty=novelty)
                width = max(width, novelty.width)
            result[positions] = chosen.map(function, query.n_columns, width)
        return result

    def _map_lazily(self, rows: Rows, sample_domain: Input, query: Query) -> Matrix:
        # The workers need neither the source nor the fit's predictions.
        model = copy(self)
        parts = rows.matrix.table
        for name in ("_source", "label_distributions_", "transduction_"):
            setattr(model, name, None)
        predict = partial(model._map, query=query)
        if is_one_name(sample_domain, [*self._sources, *self.target_sites_]):
            assign_sites(sample_domain, 1, self._sources, self.target_sites_)
            predict = partial(predict, sample_domain=sample_domain)
            return parts.to_array(predict, query.n_columns, float)
        sites = read_sites(sample_domain, len(rows))
        assign_sites(sites, len(sites), self._sources, self.target_sites_)
        return parts.to_array(predict, query.n_columns, float, sites)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "target_sites_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
