"""The Gaussian-process regressor on a learned kernel."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._committee.members.gaussian_process import fit_gaussian_process
from .._committee.numbers import NumberCommittee, fit_number_committee
from .._committee.task import Task
from .._input.labels import as_label_array, take_labels
from .._input.limits import SAMPLE_ROWS
from .._input.parameters import check_flag
from .._learning.settings import KernelSettings
from .docstrings import with_shared_docs
from .sites import ModelPerTarget


@with_shared_docs
class SDLKRegressor(RegressorMixin, ModelPerTarget):
    """Predict numbers in a target domain, by a Gaussian process on a learned kernel.

    The offset between the domains is removed. The marginal likelihood then chooses the noise and
    the learned term's weight, and M is learned from it and from the domains' mean difference.

    Parameters
    ----------
    remove_offset : bool, default=True
        Take the gap between the domains' means for drift. Then the target's predictions have
        about the source's mean, so set False if y itself has moved, or give ``y_target``.
    mu : float, default=0.01
        How far M may move from its prior. 0 leaves it there, and much more overfits.
    {kernel_settings}
    {random_state}

    Attributes
    ----------
    eta_ : ndarray of shape (n_target_sites,)
        The weight that was chosen for the learned term. Where it is 0, no M is learned.
    target_sites_ : list
        The targets' ids, or ``[None]``. Each has a model of its own.
    n_iter_ : int
        Trust-region steps, or 1 if there were none.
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
    >>> model = SDLKRegressor().fit(X[:300], y[:300], X_target=X[300:] + 0.1)
    >>> mean, deviation = model.predict(X[300:] + 0.1, return_std=True)
    >>> model.score(X[300:] + 0.1, y[300:]) > 0.4
    True
    """

    def __init__(
        self,
        *,
        remove_offset: bool = True,
        mu: float = 0.01,
        base_kernel: str | Callable[..., Any] = "linear",
        base_kernel_params: dict[str, Any] | None = None,
        beta_kernel: str | Callable[..., Any] = "rbf",
        beta_kernel_params: dict[str, Any] | None = None,
        n_anchors: int | None = 2000,
        rank: int | str | None = "auto",
        tol: float = 1e-2,
        max_iter: int = 100,
        random_state: Any = None,
    ) -> None:
        self.remove_offset = remove_offset
        self.mu = mu
        self.base_kernel = base_kernel
        self.base_kernel_params = base_kernel_params
        self.beta_kernel = beta_kernel
        self.beta_kernel_params = beta_kernel_params
        self.n_anchors = n_anchors
        self.rank = rank
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @with_shared_docs
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        X_target: Any = None,
        sample_domain: Any = None,
        y_target: Any = None,
    ) -> Self:
        """Fit a process for each target site. ``y`` may have a column for each of several outputs.

        Parameters
        ----------
        {sites}
        {y_target}

        Returns
        -------
        self : object
            The fitted regressor.
        """
        check_flag("remove_offset", self.remove_offset)
        settings = KernelSettings.of(self, objective="marginal")
        domains = self._read_domains(X, y, X_target, sample_domain, y_target, "continuous")
        settings, fits = settings.settle(domains), {}
        for site, _, own in domains.each_target():
            sample = own.sample(SAMPLE_ROWS, self.random_state, tames_columns=True).distinct()[0]
            task = Task.of(sample, settings, bool(self.remove_offset))
            fits[site] = *fit_number_committee(task), task.shared(fit_gaussian_process)[1]
        models, solves, weights = zip(*fits.values(), strict=True)
        self._output_shape = as_label_array(y).shape[1:]
        self.eta_, self.n_iter_ = np.array(weights), max(sum(solves), 1)
        self._keep(dict(zip(fits, models, strict=True)))
        return self

    @with_shared_docs
    def predict(self, X: Any, return_std: bool = False, *, sample_domain: Any = None) -> Any:
        """Predict for target rows.

        Parameters
        ----------
        {target_rows}
        return_std : bool, default=False
            Give the standard deviation of each row's error too, noise included. It leaves out
            any shift that the model cannot see.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions.
        std : ndarray of the same shape
            Only with ``return_std``.
        """
        check_is_fitted(self)
        both = self._map(
            X, sample_domain, NumberCommittee.__call__, 2 * math.prod(self._output_shape)
        )
        mean, std = (part.reshape(-1, *self._output_shape) for part in np.hsplit(both, 2))
        return (mean, std) if return_std else mean

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> float:
        """Give the coefficient of determination on target rows."""
        predicted = self.predict(X, sample_domain=sample_domain)
        return float(r2_score(take_labels(y), predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
