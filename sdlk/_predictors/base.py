"""What the estimators that keep sites apart share."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._committee.protocol import Member
from .._committee.task import Source
from .._data.columns import align_columns, check_columns, column_labels, remember_columns
from .._data.domains import split_domains
from .._data.fitted import forget_fit, read_rows
from .._data.frames import read_table
from .._data.parameters import check_integer
from .._data.rows import Rows
from .._data.sites import KeepsSites, assign_sites, group_rows, number_sites
from .._data.tables import Encoding, as_table
from .._data.warn import warn
from .._data.weights import read_weights
from .._shift.source_watch import SourceWatch
from .._stored import Stored
from .._typing import Array, Matrix
from .inputs import PredictorInput, Site, with_given_rows
from .reports.shift import Reports


class ModelPerTarget(KeepsSites, Stored, BaseEstimator):
    """A predictor that has one fitted model for each target site."""

    __metadata_request__fit = {"X_target": True, "sample_domain": True, "y_target": True}  # noqa: RUF012
    __metadata_request__predict = {"sample_domain": True}  # noqa: RUF012
    __metadata_request__score = {"sample_domain": True}  # noqa: RUF012

    # A model that was stored by version 0.2 lacks these.
    _encoding: Encoding | None = None
    _source_model: Any = None
    _watch: SourceWatch | None = None
    _takes_table = False

    _columns: list[Any] | None
    # One entry for each of ``target_sites_``. With no target, there is only a model.
    _models: list[Any]
    _reports: list[Any]
    # The places of the sample's target rows among all target rows, and which of them have labels.
    _seen: list[tuple[Array, Array]]

    def report(self, sample_domain: Any = None) -> Any:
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
        self._require_target("report")
        if sample_domain is None and len(self._reports) > 1:
            return Reports(zip(self.target_sites_, self._reports, strict=True))
        if (place := assign_sites(sample_domain, 1, [], self.target_sites_)[0]) < 0:
            raise ValueError(f"There is a report for each target, {self.target_sites_}, alone.")
        return self._reports[place]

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
        self._require_target("suggest_labels")
        free = [len(rows) - len(labelled) for rows, labelled in self._seen]
        check_integer("n", n, 1, sum(free))
        picks = [
            rows[model.suggest(labelled, min(n, count))]
            for model, (rows, labelled), count in zip(self._models, self._seen, free, strict=True)
        ]
        turns = np.concatenate([np.arange(len(each)) for each in picks])
        return np.concatenate(picks)[np.argsort(turns, kind="stable")[:n]]

    def _read_input(
        self, data: tuple[Any, Any, Any, Any, Any], sample_weight: Any, target_type: str
    ) -> PredictorInput:
        """Read X, y, X_target, sample_domain and y_target, and start a new fit."""
        forget_fit(self)
        if data[1] is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        split = split_domains(*data, read_table, keeps_sites=True)
        found = PredictorInput.of(split, read_weights(sample_weight, split, data[0]), target_type)
        domains, sources = found.domains, found.domains.source_sites
        remember_columns(self, split.columns, split.X.shape[1])
        self._domain_sizes = len(domains.source), len(domains.target)
        self._sources = [] if sources is None else number_sites(sources)[0].tolist()
        self._encoding, self._watch = found.encoding, None
        self._models, self._reports, self._seen = [], [], []
        self._names: list[Any] = []
        return found

    def _add_target(self, site: Site, model: Any, report: Any, members: Sequence[Member]) -> None:
        sample = site.task.sample
        self._names.append(site.name)
        self._models.append(model)
        self._reports.append(report)
        self._seen.append((site.rows[sample.target_positions], sample.labelled))
        if any(member.assumes for member in members) and len(site.rows) == self._domain_sizes[1]:
            self._watch = SourceWatch.of(site.domains.source, site.domains.target)

    def _finish(self, source: Source, source_model: Any) -> None:
        self._source_model, self._takes_table = source_model, source.baseline.is_users
        self._models = self._models or [source_model]
        self.target_sites_ = self._names or [None]
        del self._names

    def _require_target(self, method: str) -> None:
        check_is_fitted(self)
        if not self._reports:
            cause = "was made by sdlk 0.2" if self._encoding is None else "was given none"
            raise ValueError(f"{method} needs a target, and this model's fit {cause}.")

    def _read_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        if self._encoding is None:
            return Rows(read_rows(self, X))
        X = align_columns(X, self._columns, "X")
        table = read_table(X, "X")
        check_columns(self, column_labels(X), table.shape[1], "X")
        rows = Rows(self._encoding(table, "X"))
        return with_given_rows(rows, table) if self._takes_table else rows

    def _each_site(self, rows: Rows, sample_domain: Any) -> Iterator[tuple[int | None, Array]]:
        """Give each target's place in ``target_sites_``, or None for the source, and its rows."""
        places = assign_sites(sample_domain, len(rows), self._sources, self.target_sites_)
        if sample_domain is None:
            if self._watch is not None:
                self._watch.check(as_table(rows.matrix).numbers)
            yield 0, np.arange(len(rows))
            return
        for place, own in group_rows(np.maximum(places - len(self._sources), -1)).items():
            if place < 0 and self._source_model is None:
                warn(
                    "This model was fitted by sdlk 0.2, which treats source rows as the target's. "
                    "Fit it again to give them the source's treatment."
                )
                place = 0
            yield None if place < 0 else place, own

    def _map(
        self, X: Any, sample_domain: Any, function: Callable[[Any, Matrix], Array], n_columns: int
    ) -> Array:
        """Give ``function(model, rows)``, with each row's own site's model."""
        rows = self._read_rows(X)
        result = np.empty((len(rows), n_columns))
        for place, own in self._each_site(rows, sample_domain):
            model = self._source_model if place is None else self._models[place]
            chosen = rows if len(own) == len(rows) else rows.select(own)
            result[own] = chosen.map(partial(function, model), n_columns, model.width)
        return result

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "target_sites_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
