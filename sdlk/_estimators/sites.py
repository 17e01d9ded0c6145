"""What the estimators that keep sites apart share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from .._blocks.rows import Rows
from .._blocks.sample import Domains, read_domains
from .._input.sites import assign_sites, group_rows, number_sites
from .._stored import Stored
from .._typing import Array, Matrix
from .fitted import forget_fit, read_rows, remember_input


class KeepsSites:
    """Marks an estimator that treats each site by itself, where the others pool them."""


class ModelPerTarget(KeepsSites, Stored, BaseEstimator):
    """A predictor that has one fitted model for each target site."""

    __metadata_request__fit = {"X_target": True, "sample_domain": True, "y_target": True}  # noqa: RUF012
    __metadata_request__predict = {"sample_domain": True}  # noqa: RUF012
    __metadata_request__score = {"sample_domain": True}  # noqa: RUF012

    def _read_domains(
        self, X: Any, y: Any, X_target: Any, sample_domain: Any, y_target: Any, target_type: str
    ) -> Domains:
        forget_fit(self)
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        domains = read_domains(
            X, y, X_target, sample_domain, target_type, y_target, keeps_sites=True
        )
        remember_input(self, domains)
        sources = domains.source_sites
        self._sources = [] if sources is None else number_sites(sources)[0].tolist()
        return domains

    def _keep(self, models: dict[Any, Any]) -> None:
        self._models, self.target_sites_ = models, list(models)

    def _map(
        self, X: Any, sample_domain: Any, function: Callable[[Any, Matrix], Array], n_columns: int
    ) -> Array:
        """Give ``function(model, rows)``, with each row's own site's model."""
        rows = Rows(read_rows(self, X))
        models = list(self._models.values())
        places = assign_sites(sample_domain, len(rows), self._sources, self.target_sites_)
        result = np.empty((len(rows), n_columns))
        for site, own in group_rows(np.maximum(places - len(self._sources), 0)).items():
            result[own] = rows.select(own).map(
                partial(function, models[site]), n_columns, models[site].width
            )
        return result

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "target_sites_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
