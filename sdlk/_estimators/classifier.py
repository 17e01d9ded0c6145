"""The classifier that lets several assumptions about the shift vote."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._committee.classes import ClassCommittee, fit_class_committee
from .._committee.suggestions import suggest_rows
from .._committee.task import Task
from .._input.labels import require_classes, take_labels
from .._input.limits import SAMPLE_ROWS
from .._input.parameters import check_integer, check_jobs, read_auto_flag
from .._input.sites import assign_sites
from .._input.warn import warn
from .._learning.settings import KernelSettings
from .._shift.shares import estimate_shares
from .._typing import Array
from .docstrings import with_shared_docs
from .report import Reports, write_report
from .sites import ModelPerTarget


@with_shared_docs
class SDLKClassifier(ClassifierMixin, ModelPerTarget):
    """Classify a target domain by a committee of learned kernels.

    Domains differ because instruments drift, or because some classes are more common in one, and
    the cure for one harms the other. So three models vote: a logistic regression, a kernel
    learned on the rows as given, and one learned with each domain scaled by itself. Each votes
    with the source's class shares, and with estimated ones.
    :meth:`report` tells what they found.

    Parameters
    ----------
    class_shares : {"auto", "same", "estimate"} or mapping, default="auto"
        The target's class shares: the source's, estimated ones, or a mapping from each class to
        its share. Under ``"auto"`` the first two both vote.
    scale_domains : "auto" or bool, default="auto"
        Whether the kernels see each domain standardised by itself. Under ``"auto"`` both kinds
        vote, the scaled ones more for a target that is far away.
    mu : float, default=3e3
        How far each kernel's M may move from its prior.
    eta : float, default=2.0
        Weight of each kernel's learned term against its base kernel.
    n_rounds : int, default=5
        Rounds of pseudo-labelling the target.
    {kernel_settings}
    n_jobs : int or None, default=None
        Threads that learn the kernels.
    {random_state}
    verbose : int, default=0
        Show a progress bar if not 0.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes of ``y`` and ``y_target``.
    label_distributions_ : ndarray of shape (n_target, n_classes)
        The target rows' probabilities, in the order given. A row that ``y_target`` labels is sure.
    transduction_ : ndarray of shape (n_target,)
        Each target row's likeliest class.
    target_shares_ : ndarray of shape (n_classes,)
        The classes' estimated shares of all target rows.
    target_sites_ : list
        The targets' ids, or ``[None]``. Each has a committee of its own.
    n_iter_ : int
        Trust-region steps over all kernels, or 1 if there were none.
    {input_attributes}

    See Also
    --------
    SDLKTCA : One learned kernel, as a step ahead of your own classifier.
    cross_validate_domains : Tests on labelled sites whether adaptation helps.
    sdlk.plot.ReportDisplay : Draws the report.

    References
    ----------
    {sdlk_paper}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sdlk import SDLKClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = SDLKClassifier().fit(X[:300], y[:300], X_target=X[300:500] + 4)
    >>> model.score(X[300:500] + 4, y[300:500]) > 0.85
    True
    """

    __metadata_request__predict_proba = {"sample_domain": True}  # noqa: RUF012

    def __init__(
        self,
        *,
        class_shares: str | Mapping[Any, float] = "auto",
        scale_domains: str | bool = "auto",
        mu: float = 3e3,
        eta: float = 2.0,
        n_rounds: int = 5,
        base_kernel: str | Callable[..., Any] = "linear",
        base_kernel_params: dict[str, Any] | None = None,
        beta_kernel: str | Callable[..., Any] = "rbf",
        beta_kernel_params: dict[str, Any] | None = None,
        n_anchors: int | None = 2000,
        rank: int | str | None = "auto",
        tol: float = 1e-2,
        max_iter: int = 100,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.class_shares = class_shares
        self.scale_domains = scale_domains
        self.mu = mu
        self.eta = eta
        self.n_rounds = n_rounds
        self.base_kernel = base_kernel
        self.base_kernel_params = base_kernel_params
        self.beta_kernel = beta_kernel
        self.beta_kernel_params = beta_kernel_params
        self.n_anchors = n_anchors
        self.rank = rank
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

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
        """Fit a committee for each target site.

        Parameters
        ----------
        {sites}
        {y_target}

        Returns
        -------
        self : object
            The fitted classifier.
        """
        settings = KernelSettings.of(self, objective="discriminant", labelling_eta=self.eta)
        has_drift = read_auto_flag("scale_domains", self.scale_domains)
        check_jobs(self.n_jobs)
        domains = self._read_domains(X, y, X_target, sample_domain, y_target, "by-value")
        classes = require_classes(domains.labels)
        if getattr(y, "shape", ())[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning
            )
        settings = settings.settle(domains)

        committees, self._reports, self._seen, n_iter = {}, {}, {}, 0
        probabilities = np.empty((len(domains.target), len(classes)))
        for site, rows, own in domains.each_target():
            sample = own.sample(SAMPLE_ROWS, self.random_state, tames_columns=True).distinct()[0]
            task = Task.of(sample, settings, has_drift)
            fit = fit_class_committee(task, self.n_jobs)
            committees[site] = committee = fit.committee
            n_iter += sum(vote.n_iter for vote in fit.votes.values())
            if len(rows):
                probabilities[rows] = own.score_target(
                    sample, fit.probabilities, committee, committee.width
                )
                self._reports[site] = write_report(site, fit, task, sample, domains.columns)
                self._seen[site] = rows[sample.target_positions], sample.labelled
        self.classes_, self.n_iter_ = classes, max(n_iter, 1)
        if len(probabilities):
            self.label_distributions_ = probabilities
            self.transduction_ = classes[probabilities.argmax(axis=1)]
            self.target_shares_ = estimate_shares(probabilities)
        self._keep(committees)
        return self

    @with_shared_docs
    def predict_proba(self, X: Any, *, sample_domain: Any = None) -> Array:
        """Give each target row's probabilities.

        Parameters
        ----------
        {target_rows}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            With a column for each of ``classes_``.
        """
        check_is_fitted(self)
        return self._map(X, sample_domain, ClassCommittee.__call__, len(self.classes_))

    def predict(self, X: Any, *, sample_domain: Any = None) -> Array:
        """Give each target row's likeliest class. The arguments are :meth:`predict_proba`'s."""
        codes = self._map(
            X, sample_domain, lambda model, rows: model(rows).argmax(axis=1)[:, None], 1
        )
        return self.classes_[codes[:, 0].astype(int)]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> float:
        """Give the accuracy on target rows."""
        predicted = self.predict(X, sample_domain=sample_domain)
        return float(accuracy_score(take_labels(y), predicted, sample_weight=sample_weight))

    def report(self, sample_domain: Any = None) -> Any:
        """Tell what the fit found and did, without the target's labels.

        Parameters
        ----------
        sample_domain : site id or None, default=None
            The target to report on, where there are several.

        Returns
        -------
        report : Report or mapping
            Print it, or read its attributes. For several targets and no id, a mapping of reports,
            which prints them all.
        """
        self._require_target("report")
        if sample_domain is not None:
            return self._reports[
                self.target_sites_[assign_sites(sample_domain, 1, [], self.target_sites_)[0]]
            ]
        return (
            Reports(self._reports)
            if len(self._reports) > 1
            else self._reports[self.target_sites_[0]]
        )

    def suggest_labels(self, n: int) -> Array:
        """Choose the target rows that are most worth labelling: typical ones, far from each other.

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
        free = {site: len(rows) - len(labelled) for site, (rows, labelled) in self._seen.items()}
        check_integer("n", n, 1, sum(free.values()))
        picks = [
            rows[suggest_rows(self._models[site].embedding(), labelled, min(n, free[site]))]
            for site, (rows, labelled) in self._seen.items()
        ]
        turns = np.concatenate([np.arange(len(each)) for each in picks])
        return np.concatenate(picks)[np.argsort(turns, kind="stable")[:n]]

    def _require_target(self, method: str) -> None:
        check_is_fitted(self)
        if not self._reports:
            raise ValueError(f"{method} needs a target, and fit was given none.")
