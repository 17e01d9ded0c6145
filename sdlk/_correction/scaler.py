"""The transformer that standardises each domain by itself."""

from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.arguments import read_domains
from .._data.cells import find_wild_values
from .._data.columns import check_width
from .._data.domains import Domains
from .._data.fitted import forget_fit, read_rows, remember_input
from .._data.labels import read_labels
from .._data.matrices import read_matrix
from .._data.rows import Rows
from .._data.sites import ANY_SOURCE, KeepsSites, assign_sites, group_rows
from .._docstrings import with_shared_docs
from .._ops import Clip, DomainClassifier, Scale
from .._ops.gate import active_classifier
from .._shift.domain_classifier import fit_domain_classifier
from .._shift.moments import VARIANCE_FLOOR, Moments, believed_moments, pool_within
from .._shift.scaling import scale_by_site, share_explained_by_sites
from .._stored import Stored
from .._typing import Array, Input, Matrix
from .._utils.limits import SAMPLE_ROWS
from .._utils.parameters import check_flag, check_non_negative
from .._utils.plain_pipeline import refuse_plain_pipeline
from .._utils.warn import warn

# The share of y's variance between the source's sites from which scaling them apart does harm.
_CONFOUNDED = 0.3


@with_shared_docs
class DomainScaler(OneToOneFeatureMixin, TransformerMixin, KeepsSites, Stored, BaseEstimator):
    """Standardise each domain by its own means and deviations.

    This undoes a drift in each column's offset and gain. It does harm where the domains differ
    by label shift. ``transform`` scales a row that ``sample_domain`` does not
    mark as the target's, unless it is clearly more like the source's. Where a target mixes rows
    like the source's with others, its statistics are those of the others.

    Missing values (NaN) are left out of the statistics, and stay missing. A few wild values, such
    as -999, count there as the nearest ordinary one.
    The statistics of a site with under 30 rows are shrunk toward the source's, by as much as
    chance could explain their difference.

    Parameters
    ----------
    with_mean : bool, default=True
        Centre the columns. A fit on sparse rows never does, so that they stay sparse.
    variance_floor : float, default=0.003
        Where a column has lost most of its distinct values in one domain, its variance counts as
        at least this share of its largest in any. So a column that has all but died is not blown
        up. One that has only changed its units is not affected.

    Attributes
    ----------
    sites_ : list
        The sources' ids, and then the targets'. Unmarked ones are ``"source"`` and ``"target"``.
    mean_, scale_ : ndarray of shape (n_sites, n_features)
        What is subtracted from each site's rows, and what they are then divided by.
    {input_attributes}

    See Also
    --------
    SDLKClassifier : Weighs scaled and unscaled models.

    Examples
    --------
    >>> from sdlk import DomainScaler
    >>> scaler = DomainScaler().fit([[0.0], [2.0]], X_target=[[10.0], [30.0]])
    >>> scaler.inverse_transform(scaler.transform([[30.0]]))
    array([[2.]])
    """

    __metadata_request__fit = {"X_target": True, "sample_domain": True}  # noqa: RUF012
    __metadata_request__transform = {"sample_domain": True}  # noqa: RUF012

    def __init__(self, *, with_mean: bool = True, variance_floor: float = VARIANCE_FLOOR) -> None:
        self.with_mean = with_mean
        self.variance_floor = variance_floor

    @with_shared_docs
    def fit(
        self, X: Input, y: Input = None, *, X_target: Input = None, sample_domain: Input = None
    ) -> Self:
        """Find each site's means and deviations. Sites that differ much in ``y`` draw a warning.

        Parameters
        ----------
        {sites}

        Returns
        -------
        self : object
            The fitted scaler.
        """
        forget_fit(self)
        check_flag("with_mean", self.with_mean)
        check_non_negative("variance_floor", self.variance_floor, 1)
        read = partial(read_matrix, allow_nan=True)
        domains = read_domains(X, None, X_target, sample_domain, read=read)
        if y is not None and X_target is None and len(domains.target):
            refuse_plain_pipeline(has_fillers=True)
        remember_input(self, domains)
        sources = _by_site(domains.source, domains.source_sites, "source")
        targets = _by_site(domains.target, domains.target_sites, "target")
        if shared := sources.keys() & targets.keys():
            raise ValueError(f"The sites {list(shared)} are both a source and a target.")
        parts = list(sources.values())
        self._domain_classifiers = {}
        for rows in targets.values():
            if (domain_classifier := fit_domain_classifier(domains.source, rows)) is not None:
                self._domain_classifiers[len(parts)] = domain_classifier
            parts.append(
                rows.select(domain_classifier.new_rows(rows))
                if domain_classifier and domain_classifier.is_mixed
                else rows
            )
        observed = [Moments.of(_clipped(rows)) for rows in parts]
        priors = [pool_within(observed[: len(sources)])] * len(parts)
        moments = believed_moments(parts, observed, priors, self.variance_floor)
        means = np.array([site.mean for site in moments])
        scales = np.sqrt([site.variances for site in moments])
        if y is not None and len(sources) > 1:
            _warn_of_confounded_sites(y, domains)
        centres = self.with_mean and not any(sparse.issparse(part.matrix) for part in parts)
        self.mean_ = centres * means
        self.scale_ = scales
        self._source_shares = np.array([len(rows) for rows in sources.values()]) / len(
            domains.source
        )
        self.sites_ = [*sources, *targets]
        return self

    def fit_transform(
        self, X: Input, y: Input = None, *, X_target: Input = None, sample_domain: Input = None
    ) -> Matrix:
        """Fit, and scale each row of ``X`` by its own site's statistics."""
        self.fit(X, y, X_target=X_target, sample_domain=sample_domain)
        return self._scale(X, "source" if sample_domain is None else sample_domain)

    def transform(self, X: Input, *, sample_domain: Input = None) -> Matrix:
        """Scale each row by the site that ``sample_domain`` names, or that the row is like."""
        return self._scale(X, sample_domain)

    def inverse_transform(self, X: Input) -> Matrix:
        """Return scaled rows in the source's units. Of several sources, that is their mean."""
        check_is_fitted(self)
        X = read_matrix(X, "X", allow_nan=True)
        check_width(X, self.scale_.shape[1], "X")
        mean = self._of_source(self.mean_)
        scale = self._of_source(self.scale_)
        inverse = Scale(scale, -mean / scale if mean.any() else None)
        return scale_by_site(X, np.zeros(X.shape[0], int), [inverse])

    def _scale(self, X: Input, sample_domain: Input) -> Matrix:
        X = read_rows(self, X, allow_nan=True)
        n_sources = len(self._source_shares)
        sources = self.sites_[:n_sources]
        targets = self.sites_[n_sources:]
        if sample_domain is None and not targets:
            sample_domain = "source"
        places = assign_sites(sample_domain, X.shape[0], sources, targets)
        classifiers = {
            place: classifier
            for place, classifier in self._domain_classifiers.items()
            if active_classifier(classifier, is_marked=sample_domain is not None)
        }
        # The last row serves ANY_SOURCE.
        means, scales = (
            np.vstack([each, self._of_source(each)]) for each in (self.mean_, self.scale_)
        )
        pairs = zip(means, scales, strict=True)
        scalings = [Scale(1 / scale, mean if means.any() else None) for mean, scale in pairs]
        return scale_by_site(X, places, scalings, partial(_find_source_rows, classifiers))

    def _of_source(self, by_site: Array) -> Array:
        return self._source_shares @ by_site[: len(self._source_shares)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "sites_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _find_source_rows(classifiers: dict[int, DomainClassifier], X: Matrix, places: Array) -> Array:
    """Return the rows' sites, with the source's in place of a target's where that fits better."""
    places = places.copy()
    for place, domain_classifier in classifiers.items():
        if len(rows := np.flatnonzero(places == place)):
            places[np.delete(rows, domain_classifier.new_rows(Rows(X[rows])))] = ANY_SOURCE
    return places


def _clipped(rows: Rows) -> Rows:
    if not isinstance(rows.matrix, np.ndarray):
        return rows
    clip = Clip(*find_wild_values(rows.spread(SAMPLE_ROWS)))
    return Rows(clip(rows.take(slice(None)))) if len(clip.wild) else rows


def _by_site(rows: Rows, sites: Array | None, unnamed: str) -> dict[Any, Rows]:
    if sites is None:
        return {unnamed: rows} if len(rows) else {}
    return {name: rows.select(positions) for name, positions in group_rows(sites).items()}


def _warn_of_confounded_sites(y: Input, domains: Domains) -> None:
    assert domains.source_sites is not None
    # The scaler takes any y, so one that cannot be read is no error.
    with suppress(ValueError, TypeError):
        labels = read_labels(y, domains.source.index)
        if (share := share_explained_by_sites(labels, domains.source_sites)) > _CONFOUNDED:
            warn(
                f"The source's sites differ in y: they explain {share:.0%} of its variance. "
                "Scaling each by itself removes that signal. Give them all one name, or use "
                "SDLKClassifier or SDLKRegressor, which keep it."
            )
