"""The classifier, which weighs several assumptions about the shift."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._data.containers import in_memory, is_dask
from .._data.domains import Domains
from .._data.fitted import TargetPredictionsMixin, forget_fit
from .._data.labels import BY_VALUE, count_tags, read_labels, require_classes, tags_of, take_labels
from .._data.neighbours import unit_rows
from .._data.rows import Rows
from .._data.tables import EncodedRows
from .._diagnostics.assessment import assess
from .._diagnostics.classification import write_class_report
from .._diagnostics.novelty import FEWEST_HELD_OUT, NOVEL
from .._docstrings import with_shared_docs
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.settings import EnsembleSettings, states_label_shift
from .._ensemble.source import Source, fit_source, read_tables
from .._ensemble.task import read_task, target_rows
from .._ensemble.users_model import check_estimator
from .._kernel.settings import KernelSettings
from .._ops import FittedTarget
from .._shift.priors import read_prior_rule
from .._typing import Array, Input, Seed
from .._utils.parameters import check_jobs, keep_arguments, read_auto_flag
from .._utils.warn import warn
from .assessing import AssessedClassifier
from .base import Query, TargetFit
from .suggestions import suggest_with_novel_rows


@with_shared_docs
class SDLKClassifier(ClassifierMixin, TargetPredictionsMixin, AssessedClassifier):
    """Classify a target domain by your own model, adapted as far as the evidence allows.

    The *baseline* is ``estimator``, or a mix of logistic regression and boosting. Where the target
    differs from the source no more than by chance, it predicts alone. Otherwise an ensemble
    predicts: the baseline as it is, corrected for label shift, and on target rows that are mapped
    to the source's scale; and a learned kernel, on the rows as given and on each domain scaled.
    :meth:`report` tells what they found, :meth:`estimate_scores` how good the predictions are, and
    :meth:`novelty` which rows look like no known class.

    ``X`` may be a pandas, polars or Dask frame with words, categories, dates and missing values.

    Parameters
    ----------
    estimator : classifier, pipeline or None, default=None
        The baseline, which is cloned, and gets the rows as you gave them. It needs
        ``predict_proba``.
    {column_roles}
    outlier_label : object or None, default=None
        What ``predict`` gives for a target row whose :meth:`novelty` is above 0.95. About one known
        row in twenty gets it too. With None, every row gets a class.
    class_shares : {"auto", "same", "estimate"} or mapping, default="auto"
        The target's class priors: the source's, estimated ones, or a mapping from each class to
        its share. Under ``"auto"`` the first two both get a weight. Any other value binds every
        member.
    scale_domains : "auto" or bool, default="auto"
        Whether each domain is standardised by itself, which undoes a drift in the columns'
        offsets and gains. Under ``"auto"`` both kinds of member get a weight.
    mu : float, default=3e3
        How far each kernel's M may move from its prior.
    eta : float, default=2.0
        Weight of each kernel's learned term against its base kernel.
    n_rounds : int, default=5
        Rounds of pseudo-labelling the target.
    n_anchors : "auto", int or None, default="auto"
        Most anchors to draw from the rows, as for :class:`PDQKKernel`.
    {kernel_settings}
    n_jobs : int or None, default=None
        Threads that learn the kernels.
    {random_state}
    verbose : int, default=0
        Show a progress bar if not 0.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes of ``y`` and ``y_target``. For a multi-label ``y``, a 0/1 matrix with a row for
        each combination of tags, and ``predict_proba(X) @ classes_`` has the tags' probabilities.
    label_distributions_ : ndarray of shape (n_target, n_classes)
        The target rows' probabilities, in the order given. A row that ``y_target`` labels is sure.
        Past 50,000 rows they are computed when first read, and a pickle has them only after that.
    transduction_ : ndarray of shape (n_target,)
        Each target row's likeliest class.
    target_shares_ : ndarray of shape (n_classes,)
        The estimated class priors of all target rows.
    target_shares_interval_ : ndarray of shape (n_classes, 2)
        A 90% interval for each.
    estimator_ : estimator
        The clone of ``estimator`` that was fitted on the source, if there is one.
    target_sites_ : list
        The targets' ids, or ``[None]``. Each has an ensemble of its own.
    n_iter_ : int
        Trust-region steps over all kernels, or 1 if there were none.
    {members}
    {column_roles_}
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

    scale_domains: str | bool
    class_shares: Any
    eta: float
    n_jobs: int | None
    outlier_label: Any = None
    __metadata_request__fit = {"target_classes": True}  # noqa: RUF012
    __metadata_request__predict_proba = {"sample_domain": True}  # noqa: RUF012

    def __init__(
        self,
        *,
        estimator: Any = None,
        column_roles: Mapping[Any, str] | None = None,
        outlier_label: Any = None,
        class_shares: str | Mapping[Any, float] = "auto",
        scale_domains: str | bool = "auto",
        mu: float = 3e3,
        eta: float = 2.0,
        n_rounds: int = 5,
        base_kernel: str | Callable[..., Any] = "linear",
        base_kernel_params: dict[str, Any] | None = None,
        beta_kernel: str | Callable[..., Any] = "rbf",
        beta_kernel_params: dict[str, Any] | None = None,
        n_anchors: int | str | None = "auto",
        rank: int | str | None = "auto",
        tol: float = 1e-2,
        max_iter: int = 100,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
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
        target_classes: Input = None,
    ) -> Self:
        """Fit an ensemble for each target site.

        Parameters
        ----------
        {sites}
        {y_target}
        {sample_weight}
        {target_classes}

        Returns
        -------
        self : object
            The fitted classifier.
        """
        forget_fit(self)
        settings = self._read_settings(self.estimator)
        domains = self._read_domains(X, y, X_target, sample_domain, y_target, sample_weight)
        domains, encoding = read_tables(domains, BY_VALUE, settings)
        require_classes(domains.labels)
        if getattr(y, "shape", ())[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning
            )
        # This refuses priors for the wrong classes before any work is done.
        read_prior_rule(settings.kernel.settle(domains).class_shares, domains.labels)

        domains, source = fit_source(domains, encoding, settings)
        n_tags = count_tags(y, domains.y)
        self._output_shape = (n_tags,) if n_tags else ()
        self._fit_targets(domains, source, target_classes)
        return self

    @with_shared_docs
    def adapt(
        self, X_target: Input, *, y_target: Input = None, target_classes: Input = None
    ) -> Self:
        """Return a new model for a new target, as a fit with it would. This one does not change.

        The source is not needed, and the baseline is fitted again only for labels, or for columns
        that the target lacks. Earlier targets, their labels and their classes have no part in it.

        Parameters
        ----------
        {new_target}
        {y_target}
        {target_classes}

        Returns
        -------
        model : SDLKClassifier
            A fitted classifier with the same arguments.
        """
        return self._adapt(X_target, y_target, target_classes=target_classes)

    def _fit_targets(self, domains: Domains, source: Source, target_classes: Input = None) -> None:
        priors = read_prior_rule(source.settings.kernel.class_shares, domains.labels).given
        held = read_target_classes(target_classes, domains, priors)
        fits = [_fit_target(each, source, held.get(each.site)) for each in domains.each_target()]

        classes = require_classes(domains.labels)
        self.classes_ = tags_of(classes) if self._output_shape else classes
        self._keep(domains, source, fits, priors)
        if self._output_shape:
            self._refusals = {"estimate_scores": "takes no multi-label y."} | self._refusals
        if not fits:
            return
        target = domains.whole.target
        rows = EncodedRows(target.matrix, source.encoding, self._takes_table).rows(target.index)
        found = [(fit.domains.target_places, fit.found) for fit in fits]
        predict = partial(self._predict_all_targets, rows, domains.whole.target_sites, found)
        self._keep_target_predictions(predict, rows)
        reports = [fit.kept.report for fit in fits]
        sizes = [fit.domains.n_site_rows for fit in fits]
        self.target_shares_ = np.average([each.target_shares for each in reports], 0, sizes)
        intervals = [each.target_shares_interval for each in reports]
        self.target_shares_interval_ = np.average(intervals, 0, sizes)

    def _predict_all_targets(
        self, rows: Rows, sites: Array | None, found: list[tuple[Any, Array]]
    ) -> Array:
        """``found`` has the places and the probabilities of the rows that each site's fit read."""
        probabilities = np.empty((len(rows), len(self.classes_)))
        if sum(len(places) for places, _ in found) < len(rows):
            probabilities = self._map_rows(rows, sites, Query(len(self.classes_)))
        for places, of_site in found:
            probabilities[places] = of_site
        return probabilities

    def _read_settings(self, estimator: Any) -> EnsembleSettings:
        kernel = KernelSettings.of(self, objective="discriminant", labelling_eta=self.eta)
        has_drift = read_auto_flag("scale_domains", self.scale_domains)
        check_jobs(self.n_jobs)
        if np.ndim(self.outlier_label):
            raise ValueError(f"outlier_label must be one label, got {self.outlier_label!r}.")
        if estimator is not None:
            check_estimator(estimator)
        return EnsembleSettings(
            kernel=kernel,
            has_drift=has_drift,
            has_label_shift=states_label_shift(self.class_shares),
            estimator=estimator,
            column_roles=self.column_roles,
            n_jobs=self.n_jobs,
        )

    def _suggest(self, target: FittedTarget, count: int) -> Array:
        embedding = unit_rows(np.hstack([part() for part in target.embedding]))
        return suggest_with_novel_rows(embedding, target.novel, target.labelled, count)

    @with_shared_docs
    def predict_proba(self, X: Input, *, sample_domain: Input = None) -> Array:
        """Return each target row's probabilities.

        Parameters
        ----------
        {target_rows}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            With a column for each of ``classes_``. A lazy Dask array for Dask input.
        """
        check_is_fitted(self)
        return self._map(X, sample_domain, Query(len(self.classes_)))

    def predict(self, X: Input, *, sample_domain: Input = None) -> Array:
        """Return each target row's likeliest class. The arguments are :meth:`predict_proba`'s."""
        check_is_fitted(self)
        labels = self.classes_
        rejects = self.outlier_label is not None
        if rejects:
            if self._output_shape or any(target.novelty is None for target in self._targets):
                raise ValueError(
                    "outlier_label needs a model that has novelty: one that was fitted with a "
                    f"target, on {FEWEST_HELD_OUT} source rows or more, with one label a row."
                )
            labels = _with_label(labels, self.outlier_label)
        query = Query(1, _likeliest_class, needs_novelty=rejects)
        codes = self._map(X, sample_domain, query)[:, 0].astype(int)
        if is_dask(codes):
            return codes.map_blocks(
                partial(np.take, labels, axis=0),
                chunks=(*codes.chunks, *self._output_shape),
                new_axis=[1] if self._output_shape else None,
                meta=labels[:0],
            )
        return labels[codes]

    def score(
        self, X: Input, y: Input, sample_weight: Input = None, *, sample_domain: Input = None
    ) -> float:
        """Return the accuracy on target rows. Of several tags, all must be right."""
        truth = take_labels(y)
        if not self._output_shape and truth.shape[1:] > (1,):
            truth = read_labels(truth).decode()
        predicted = in_memory(self.predict(X, sample_domain=sample_domain))
        if self.outlier_label is not None:
            # The label may be of another type than the classes, which scikit-learn refuses.
            is_right = predicted.astype(object) == np.ravel(truth).astype(object)
            return float(np.average(is_right, 0, sample_weight))
        return float(accuracy_score(truth, predicted, sample_weight=sample_weight))


def _likeliest_class(model: Any, rows: Any, novelty: Any = None) -> Array:
    """With ``novelty``, a novel row gets the code after the last class's."""
    probabilities = model(rows)
    codes = probabilities.argmax(axis=1)
    if novelty is not None:
        codes[novelty(rows, probabilities) > NOVEL] = probabilities.shape[1]
    return codes[:, None]


def _with_label(classes: Array, label: Any) -> Array:
    """Append a label, without turning numbers into text, or flags into numbers."""
    kinds = {classes.dtype.kind, np.asarray(label).dtype.kind}
    if len(kinds) == 1 or kinds <= set("iuf"):
        return np.append(classes, label)
    return np.array([*classes.tolist(), label], dtype=object)


def _fit_target(domains: Domains, source: Source, classes: Array | None) -> TargetFit:
    """Fit one target site's ensemble, predict its rows, and write its report."""
    ensemble = AdaptiveEnsemble().fit(read_task(domains, source, classes))
    model = ensemble.routed_model(is_marked=domains.site is not None)
    probabilities = replace(domains, target=target_rows(domains, source)).score_target(
        ensemble.task_.sample, ensemble.predictions_, model, model.width
    )
    assessment, novelty = assess(domains, ensemble, probabilities)
    unlabelled = np.delete(probabilities, domains.labelled, axis=0)
    report = write_class_report(
        domains, ensemble, unlabelled, assessment["miscalibration"], novelty
    )
    assessment["unadapted"] = ensemble.unshifted_model_
    return TargetFit.of(domains, ensemble, report, probabilities, **assessment)


def read_target_classes(
    target_classes: Input, domains: Domains, priors: Array | None
) -> dict[Any, Array]:
    """Mark the classes of each target site that lacks some. ``priors`` are those given, if any."""
    if target_classes is None:
        return {}
    if not len(domains.target):
        raise ValueError("target_classes needs a target, and fit was given none.")
    if not isinstance(target_classes, Mapping):
        target_classes = dict.fromkeys(domains.sites, target_classes)
    if unknown := [site for site in target_classes if site not in domains.sites]:
        raise ValueError(
            f"target_classes names the sites {unknown[:10]}, but the targets are "
            f"{list(domains.sites)[:10]}. For all of them, pass a list of classes."
        )
    marks = {
        each.site: _mark_classes(target_classes[each.site], each, priors)
        for each in domains.each_target()
        if each.site in target_classes
    }
    return {site: is_held for site, is_held in marks.items() if not is_held.all()}


def _mark_classes(names: Any, domains: Domains, priors: Array | None) -> Array:
    labels = domains.labels
    known = domains.target_labels
    assert labels is not None and labels.classes is not None and known is not None
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        raise ValueError(f"target_classes must be a list of classes, but is {names!r}.")
    classes = labels.classes.tolist()
    names = list(names)
    if unknown := [name for name in names if name not in classes]:
        raise ValueError(f"target_classes holds {unknown[:10]}, but y's are {classes[:10]}.")
    is_held = np.array([name in names for name in classes])
    if not is_held[labels.values].any():
        raise ValueError("target_classes must hold at least one of the source's classes.")
    if left_out := np.unique(known.decode()[~is_held[known.values]]).tolist():
        raise ValueError(f"y_target holds {left_out[:10]}, which target_classes leaves out.")
    if priors is not None and (left_out := labels.classes[~is_held & (priors > 0)].tolist()):
        raise ValueError(f"class_shares has {left_out[:10]}, which target_classes leaves out.")
    return is_held
