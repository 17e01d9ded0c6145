"""The transformer that gives a batch's rows back in the source's own columns and units."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.columns import align_columns, check_columns, column_labels, remember_columns
from .._data.containers import is_dask, is_dask_table, take_rows
from .._data.domains import Domains
from .._data.fitted import forget_fit
from .._data.frames import is_frame, read_table, split_columns, with_floats
from .._data.rows import blocks, output_dtype
from .._data.sites import KeepsSites, assign_sites, group_rows, number_sites
from .._docstrings import with_shared_docs
from .._encoding.tables import name_roles
from .._ensemble.kept_source import keep_source, restore_source
from .._ensemble.settings import quick_settings
from .._ensemble.source import Source, fit_source
from .._ops import CorrectBatch, KeptSource, share_rows
from .._stored import Stored
from .._typing import Array, Input, Names
from .._utils.limits import MAX_CORRECTED
from .batch_effect import fit_batch_correction
from .batches import find_non_negative, read_batches


@with_shared_docs
class BatchCorrector(OneToOneFeatureMixin, TransformerMixin, KeepsSites, Stored, BaseEstimator):
    """Move each batch on to the source, and give its rows back in the same columns and units.

    An ensemble predicts each row's class, and each class is moved to where the source has it. So a
    batch that lacks a class, or has other priors, is not forced to look like the source. With no
    classes in ``y``, clusters of the source serve. The source's rows, and a batch that shows no
    drift, stay as they are. So do missing values, words, dates, codes, flags and identifiers. A
    column that is never negative in the source stays so.

    **Correcting by predicted classes makes them look further apart.** Test a difference between
    classes on the uncorrected values.

    A data frame comes back as a frame, with floats in its corrected columns. Sparse rows come back
    dense, and are refused past 2**27 numbers a call.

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
    __metadata_request__transform = {"sample_domain": True}  # noqa: RUF012
    _columns: Names | None
    _corrections: list[CorrectBatch | None]
    _source: KeptSource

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
    ) -> Self:
        """Find each batch's correction.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, Dask array} of shape (n_samples, n_features)
            The rows of all batches or, beside ``X_target``, the source's.
        y : array-like of shape (n_samples,) or None, default=None
            The source's classes. Never read on other rows. A continuous y counts as none.
        X_target : the same as X, or a dict of those
            The target's rows, or each batch's under its name.
        sample_domain : array-like of shape (n_samples,)
            Each row's batch, by any name. Negative whole numbers mark targets, as elsewhere.
        {y_target}

        Returns
        -------
        self : object
            The fitted corrector.
        """
        forget_fit(self)
        domains, encoding, self._has_clusters = read_batches(
            X, y, X_target, sample_domain, y_target, self.reference, self.column_roles
        )
        self._is_non_negative = find_non_negative(domains, encoding)
        self._fit_batches(*fit_source(domains, encoding, quick_settings(domains.y.n_classes)))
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
        assert self._source.classes is not None
        model = clone(self)
        settings = quick_settings(len(self._source.classes))
        model._has_clusters = self._has_clusters
        model._is_non_negative = self._is_non_negative
        model._fit_batches(*restore_source(self._source, X_target, y_target, None, settings))
        return model

    def _fit_batches(self, domains: Domains, source: Source) -> None:
        found = {
            each.site: fit_batch_correction(each, source, has_clusters=self._has_clusters)
            for each in domains.each_target()
        }
        sites = domains.whole.source_sites
        remember_columns(self, domains.columns, len(domains.names))
        kept = list(found.values()), keep_source(domains, source)
        self._corrections, self._source = share_rows(kept)
        self._domain_sizes = source.n_rows, len(domains.whole.target)
        self.corrected_ = np.zeros((len(found), len(domains.names)), bool)
        for marks, correction in zip(self.corrected_, self._corrections, strict=True):
            marks[source.encoding.origins[correction.columns] if correction else []] = True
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
    ) -> Any:
        """Fit, and correct each row of ``X`` as its own batch needs."""
        _refuse_large_sparse(X)
        self.fit(X, y, X_target=X_target, sample_domain=sample_domain, y_target=y_target)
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
        _refuse_large_sparse(table)
        is_marked = sample_domain is not None
        sources = self.source_sites_
        if not is_marked and not self.target_sites_:
            sample_domain = "source"
        places = assign_sites(sample_domain, table.shape[0], sources, self.target_sites_) - len(
            sources
        )
        correct = partial(self._correct_table, is_marked=is_marked)
        if is_dask_table(X):
            from dask.dataframe import from_delayed

            # Each partition may have categories of its own.
            return from_delayed(table.apply(correct, places), verify_meta=False)
        if is_dask(X):
            return table.to_array(correct, table.width, output_dtype(X), places)
        return correct(table, places)

    def _correct_table(self, table: Input, places: Array, *, is_marked: bool) -> Any:
        if not is_frame(table):
            values = table.astype(output_dtype(table))
            values = values.toarray() if sparse.issparse(values) else values
            self._add_changes(table, places, values, is_marked)
            return values
        columns = split_columns(table)
        # A duration has no place for a fraction.
        chosen = [
            i
            for i in np.flatnonzero(self.corrected_.any(axis=0))
            if columns[i].dtype != nw.Duration
        ]
        values = np.zeros(table.shape, order="F")
        # The encoding judges any words among the numbers.
        read = replace(self._source.encode.numbers, most_words=1.0)
        for place in chosen:
            values[:, place] = read(columns[place], "X")[:, 0]
        self._add_changes(table, places, values, is_marked)
        return with_floats(table, {int(place): values[:, place] for place in chosen})

    def _add_changes(self, table: Input, places: Array, values: Array, is_marked: bool) -> None:
        encoding = self._source.encode
        for place, rows in group_rows(places).items():
            if place < 0 or (correction := self._corrections[place]) is None:
                continue
            columns = encoding.origins[correction.columns]
            units = 1 if encoding.standard is None else encoding.standard[1, correction.columns]
            floors = np.where(self._is_non_negative[columns], 0, -np.inf)
            for block in blocks(len(rows), correction.width):
                cells = np.ix_(rows[block], columns)
                changes = units * correction(
                    encoding(take_rows(table, rows[block]), "X"), is_marked=is_marked
                )
                values[cells] = np.where(
                    changes == 0, values[cells], np.maximum(values[cells] + changes, floors)
                )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "target_sites_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _refuse_large_sparse(X: Input) -> None:
    if sparse.issparse(X) and X.ndim == 2 and X.shape[0] * X.shape[1] > MAX_CORRECTED:
        raise ValueError(
            f"Corrected rows are dense, and these {X.shape[0]:,} x {X.shape[1]:,} are past the "
            f"limit of {MAX_CORRECTED:,} numbers. Call fit, and transform fewer rows at a time, "
            "or keep fewer columns."
        )
