"""The regressor that weighs several assumptions about the shift."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.arguments import align_outputs
from .._data.columns import column_labels
from .._data.containers import in_memory
from .._data.domains import Domains
from .._data.fitted import forget_fit
from .._data.labels import as_label_array, take_labels
from .._diagnostics.regression import write_regression_report
from .._docstrings import with_shared_docs
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.members import ProcessMember
from .._ensemble.settings import EnsembleSettings
from .._ensemble.source import Source, fit_source, read_tables
from .._ensemble.task import read_task
from .._ensemble.users_model import check_estimator
from .._kernel.settings import KernelSettings
from .._ops import FittedTarget
from .._typing import Array, Input, Names, Seed
from .._utils.parameters import keep_arguments, read_auto_flag
from .._utils.warn import warn
from .base import ModelPerTarget, Query, TargetFit
from .suggestions import suggest_across_range


@with_shared_docs
class SDLKRegressor(RegressorMixin, ModelPerTarget):
    """Predict numbers in a target domain by your own model, adapted as far as the evidence allows.

    The *baseline* is ``estimator``, or a mix of a Gaussian process and boosting. Where the target
    differs from the source no more than by chance, it predicts alone. Otherwise it is pooled with a
    Gaussian process on both domains, each with the offset between the domains kept and removed.
    Where the two differ much, ``fit`` warns with the target's mean both ways.

    ``X`` may be a pandas, polars or Dask frame with words, categories, dates and missing values.

    Parameters
    ----------
    estimator : regressor, pipeline or None, default=None
        The baseline, which is cloned, and gets the rows as you gave them.
    {column_roles}
    remove_offset : "auto" or bool, default="auto"
        True takes the difference between the domains' means for drift, so that the target's
        predictions have about the source's mean. False takes it for a change in y. ``"auto"`` leans
        toward drift as it grows in directions in which the source hardly varies.
    mu : float, default=0.0
        How far the kernel's M may move from its prior. 0 leaves it there, as learning M made no
        measurable difference on our benchmark. Much more than 0.01 overfits.
    n_anchors : int or None, default=1000
        Most anchors to draw from the rows.
    {kernel_settings}
    {random_state}

    Attributes
    ----------
    eta_ : ndarray of shape (n_target_sites,)
        The weight that the likelihood chose for the kernel's second term, in the Gaussian processes
        on both domains: the larger one. It is 0 where none was fitted.
    estimator_ : estimator
        The clone of ``estimator`` that was fitted on the source, if there is one.
    target_sites_ : list
        The targets' ids, or ``[None]``. Each has a model of its own.
    n_iter_ : int
        Trust-region steps, or 1 if there were none.
    {members}
    {column_roles_}
    {input_attributes}

    See Also
    --------
    SDLKClassifier : The same for classes.
    DomainScaler : Also removes a drift in each column's gain.

    References
    ----------
    {sdlk_paper}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sdlk import SDLKRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = SDLKRegressor(remove_offset=True).fit(X[:300], y[:300], X_target=X[300:] + 0.1)
    >>> mean, deviation = model.predict(X[300:] + 0.1, return_std=True)
    >>> model.score(X[300:] + 0.1, y[300:]) > 0.4
    True
    """

    remove_offset: str | bool

    def __init__(
        self,
        *,
        estimator: Any = None,
        column_roles: Mapping[Any, str] | None = None,
        remove_offset: str | bool = "auto",
        mu: float = 0.0,
        base_kernel: str | Callable[..., Any] = "linear",
        base_kernel_params: dict[str, Any] | None = None,
        beta_kernel: str | Callable[..., Any] = "rbf",
        beta_kernel_params: dict[str, Any] | None = None,
        n_anchors: int | None = 1000,
        rank: int | str | None = "auto",
        tol: float = 1e-2,
        max_iter: int = 100,
        random_state: Seed = None,
    ) -> None:
        keep_arguments(locals())

    @with_shared_docs
    def fit(
        self,
        X: Input,
        y: Input,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
        sample_weight: Input = None,
    ) -> Self:
        """Fit an ensemble for each target site. ``y`` may have a column for each output.

        Parameters
        ----------
        {sites}
        {y_target}
        {sample_weight}

        Returns
        -------
        self : object
            The fitted regressor.
        """
        forget_fit(self)
        settings = self._read_settings(self.estimator)
        self._outputs = column_labels(y)
        domains = self._read_domains(X, y, X_target, sample_domain, y_target, sample_weight)
        domains, encoding = read_tables(domains, "continuous", settings)
        self._fit_targets(*fit_source(domains, encoding, settings))
        self._output_shape = as_label_array(y).shape[1:]
        return self

    def _fit_targets(self, domains: Domains, source: Source) -> None:
        fits = [_fit_target(each, source, self._outputs) for each in domains.each_target()]
        self.eta_ = np.array([fit.found for fit in fits] or [0.0])
        self._keep(domains, source, fits)

    def _read_settings(self, estimator: Any) -> EnsembleSettings:
        has_drift = read_auto_flag("remove_offset", self.remove_offset)
        if estimator is not None:
            check_estimator(estimator, "predict")
        kernel = KernelSettings.of(self, objective="marginal")
        return EnsembleSettings(kernel, has_drift, estimator, self.column_roles)

    def _suggest(self, target: FittedTarget, count: int) -> Array:
        return suggest_across_range(target.embedding[0](), target.labelled, count)

    @with_shared_docs
    def predict(self, X: Input, return_std: bool = False, *, sample_domain: Input = None) -> Any:
        """Predict for target rows.

        Parameters
        ----------
        {target_rows}
        return_std : bool, default=False
            Give the standard deviation of each row's error too, which holds the baseline's
            out-of-fold error, the members' disagreement, and any open doubt of the offset.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions. A lazy Dask array for Dask input.
        std : ndarray of the same shape
            Only with ``return_std``.
        """
        check_is_fitted(self)
        query = Query(2 * math.prod(self._output_shape), means_only=not return_std)
        both = self._map(X, sample_domain, query)
        half = both.shape[1] // 2
        mean, std = (
            (both[:, :half], both[:, half:]) if self._output_shape else (both[:, 0], both[:, 1])
        )
        return (mean, std) if return_std else mean

    def score(
        self, X: Input, y: Input, sample_weight: Input = None, *, sample_domain: Input = None
    ) -> float:
        """Return the coefficient of determination on target rows."""
        predicted = in_memory(self.predict(X, sample_domain=sample_domain))
        truth = take_labels(align_outputs(y, self._outputs, "y"))
        return float(r2_score(truth, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _fit_target(domains: Domains, source: Source, outputs: Names | None) -> TargetFit:
    """Fit one target site's ensemble, and write its report."""
    ensemble = AdaptiveEnsemble().fit(read_task(domains, source))
    report = write_regression_report(domains, ensemble, outputs)
    if report.needs_decision:
        warn(f"{report._dilemma()} Until then the intervals span both.")
    members = ensemble.members_ + ensemble.ruled_out_
    eta = max((member.eta_ for member in members if isinstance(member, ProcessMember)), default=0.0)
    return TargetFit.of(domains, ensemble, report, eta)
