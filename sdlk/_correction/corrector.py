"""The transformer that gives a batch's rows back in the source's own columns and units."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.columns import align_columns, check_columns, column_labels, remember_columns
from .._data.containers import is_dask_table, matrix_of
from .._data.domains import Domains
from .._data.fitted import forget_fit
from .._data.frames import read_table
from .._data.rows import Partitions, output_dtype
from .._data.sites import KeepsSites, assign_sites, number_sites
from .._docstrings import with_shared_docs
from .._encoding.tables import name_roles
from .._ensemble.kept_source import keep_source, restore_source
from .._ensemble.settings import quick_settings
from .._ensemble.source import Source, fit_source
from .._ops import CorrectBatch, KeptSource, share_rows
from .._stored import Stored
from .._typing import Input, Names
from .applying import ApplyCorrections
from .batch_effect import changed_columns, fit_corrections
from .batches import find_non_negative, read_study, split_batches
from .design import Design, read_covariates


@with_shared_docs
class BatchCorrector(OneToOneFeatureMixin, TransformerMixin, KeepsSites, Stored, BaseEstimator):
    """Remove batch effects, and return the rows in the reference's own columns and units.

    With ``covariates``, or labels on most of a batch's rows, the batch is compared with the
    reference at equal labels and covariates, so their effects are kept. Otherwise each row's class
    is predicted, or with no ``y`` its cluster, and each is moved to where the reference has it. A
    state that only the batch has gets the batch's common correction.

    Labels serve only to estimate the effect: a row's correction depends on its values and its
    batch. The reference stays as it is, and so do columns that show no drift, missing values,
    words, dates, codes and identifiers. In counts, zeros stay zeros, and rows that add up to a
    constant still do.

    **Correcting by predicted classes makes them look further apart.** Test a difference between
    classes on the uncorrected values.

    A data frame comes back as a frame, with floats in its corrected columns, sparse rows as sparse,
    and an AnnData as a matrix that can be a layer.

    Parameters
    ----------
    reference : batch name or None, default=None
        The source, where ``sample_domain`` names the batches. ``None`` is the largest batch.
    {column_roles}

    Attributes
    ----------
    source_sites_ : list
        The source's names, if it has any.
    target_sites_ : list
        The other batches' names. A single target that has no name is ``None``.
    corrected_ : ndarray of shape (n_target_sites, n_features)
        Which columns are changed in each of them.
    {column_roles_}
    {input_attributes}

    See Also
    --------
    DomainScaler : Standardises each domain as a whole, and reads no classes.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sdlk import BatchCorrector
    >>> X, y = load_wine(return_X_y=True)
    >>> drifted = X[1::2] + 2 * X.std(axis=0)
    >>> corrected = BatchCorrector().fit(X[::2], y[::2], X_target=drifted).transform(drifted)
    >>> bool((abs(corrected - X[1::2]) / X.std(axis=0)).mean() < 0.3)
    True
    """

    __metadata_request__fit = {"X_target": True, "sample_domain": True, "y_target": True}  # noqa: RUF012
    __metadata_request__fit["covariates"] = True
    __metadata_request__transform = {"sample_domain": True}  # noqa: RUF012
    _columns: Names | None
    _corrections: list[CorrectBatch | None]
    _source: KeptSource
    _has_covariates = False

    def __init__(
        self, reference: Any = None, *, column_roles: Mapping[Any, str] | None = None
    ) -> None:
        self.reference = reference
        self.column_roles = column_roles

    @property
    def column_roles_(self) -> dict[Any, str]:
        """Each column's role, under its name or position."""
        check_is_fitted(self)
        return name_roles(self._source.encode, self._columns)

    @with_shared_docs
    def fit(
        self,
        X: Input,
        y: Input = None,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
        covariates: Input = None,
    ) -> Self:
        """Find each batch's correction.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame, Dask array, AnnData} of shape (n_samples, n_features)
            The rows of all batches or, beside ``X_target``, the source's.
        y : array-like of shape (n_samples,) or None, default=None
            Classes, or a number whose effect is kept. With batch names it is read on every row that
            has one, and None or NaN is no label. It is never read under a negative domain label.
        X_target : the same as X, or a dict of those
            The target's rows, or each batch's under its name.
        sample_domain : array-like of shape (n_samples,)
            Each row's batch, by any name. Negative whole numbers mark targets, as elsewhere.
        {y_target}
        covariates : data frame, array-like or None, default=None
            Known columns, of categories or numbers, whose effect is kept, with a row for each row
            of ``X``. Beside ``X_target``, a pair. A batch that is wholly confounded with one is
            refused.

        Returns
        -------
        self : object
            The fitted corrector.
        """
        forget_fit(self)
        domains = split_batches(X, y, X_target, sample_domain, y_target, self.reference)
        design = None if covariates is None else read_covariates(covariates, domains, X, X_target)
        study = read_study(domains, design, self.column_roles)
        self._has_clusters = study.has_clusters
        self._has_covariates = study.design is not None
        self._is_non_negative = find_non_negative(study.domains, study.encoding)
        settings = quick_settings(study.domains.y.n_classes)
        self._fit_batches(*fit_source(study.domains, study.encoding, settings), study.design)
        return self

    @with_shared_docs
    def adapt(self, X_target: Input, *, y_target: Input = None) -> Self:
        """Return a new corrector for a new batch, without the source. This one does not change.

        Parameters
        ----------
        {new_target}
        {y_target}

        Returns
        -------
        corrector : BatchCorrector
            It knows the source and the new batches, and no earlier one.
        """
        check_is_fitted(self)
        if self._has_clusters and y_target is not None:
            raise ValueError("y_target needs a fit that had the source's classes in y.")
        if self._has_covariates:
            raise ValueError(
                "adapt would erase the covariates' effect, as the reference's are not stored. Fit "
                "again with the new batch and its covariates."
            )
        assert self._source.classes is not None
        model = clone(self)
        settings = quick_settings(len(self._source.classes))
        model._has_clusters = self._has_clusters
        model._is_non_negative = self._is_non_negative
        model._fit_batches(*restore_source(self._source, X_target, y_target, None, settings))
        return model

    def _fit_batches(self, domains: Domains, source: Source, design: Design | None = None) -> None:
        found = fit_corrections(domains, source, design, has_clusters=self._has_clusters)
        sites = domains.whole.source_sites
        remember_columns(self, domains.columns, len(domains.names))
        kept = list(found.values()), keep_source(domains, source)
        self._corrections, self._source = share_rows(kept)
        self._domain_sizes = source.n_rows, len(domains.whole.target)
        self.corrected_ = np.zeros((len(found), len(domains.names)), bool)
        for marks, correction in zip(self.corrected_, self._corrections, strict=True):
            if correction is not None:
                marks[changed_columns(correction, source.encoding)] = True
        self.source_sites_ = [] if sites is None else number_sites(sites)[0].tolist()
        self.target_sites_ = list(found)

    def fit_transform(
        self,
        X: Input,
        y: Input = None,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
        covariates: Input = None,
    ) -> Any:
        """Fit, and correct each row of ``X`` as its own batch needs."""
        domains = {"X_target": X_target, "sample_domain": sample_domain}
        self.fit(X, y, **domains, y_target=y_target, covariates=covariates)
        return self._correct(X, "source" if sample_domain is None else sample_domain)

    def transform(self, X: Input, *, sample_domain: Input = None) -> Any:
        """Correct each row for the batch that ``sample_domain`` names.

        With one target, unmarked rows are its own, unless they are clearly like the source's.
        """
        return self._correct(X, sample_domain)

    def _correct(self, X: Input, sample_domain: Input) -> Any:
        check_is_fitted(self)
        X = align_columns(X, self._columns, "X")
        table = read_table(X, "X")
        check_columns(self, column_labels(X), table.shape[1], "X")
        # It holds no part of self, so a lazy result does not change with a later fit.
        correct = ApplyCorrections(
            self._source.encode,
            tuple(self._corrections),
            self._is_non_negative,
            is_marked=sample_domain is not None,
        )
        if sample_domain is None and not self.target_sites_:
            sample_domain = "source"
        places = assign_sites(sample_domain, table.shape[0], self.source_sites_, self.target_sites_)
        places -= len(self.source_sites_)
        if is_dask_table(X):
            return correct.on_partitions(X, places)
        if isinstance(table, Partitions):
            return table.to_array(correct, table.width, output_dtype(matrix_of(X)), places)
        return correct(table, places)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "target_sites_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
