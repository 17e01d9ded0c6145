"""Fit the student on the teacher's predictions for the target's rows, and for rows between them."""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._correction.corrector import BatchCorrector
from .._correction.scaler import DomainScaler
from .._data.cells import column_medians
from .._data.containers import (
    count_rows,
    in_memory,
    join_rows,
    take_rows,
    without_unused_categories,
)
from .._data.domains import draw
from .._data.frames import as_floats, is_frame
from .._data.labels import Labels
from .._data.matrices import check_container
from .._data.neighbours import nearest_by_distance
from .._data.rows import as_float
from .._data.sites import group_rows, read_row_sites
from .._data.tables import as_table
from .._encoding.tables import label_columns, learn_encoding
from .._ensemble.users_model import check_estimator
from .._kernel.features import principal_components
from .._ops import Impute
from .._predictors.base import ModelPerTarget
from .._stored import Stored
from .._typing import Array, Input
from .._utils.estimators import fit_clone, weighs_all_that_reads_y
from .._utils.limits import DISTILLED_ROWS
from .._utils.plain_pipeline import is_passthrough
from .steps import apply, takes_target

# Mixed rows for each real one, until there are this many rows in all.
_MIXED_A_ROW = 30
_ENOUGH_ROWS = 4000
# A row stands once for each of its likeliest classes, weighted by its probability. Past these,
# one more class is drawn to stand for all the rest.
_LIKELIEST = 2
# Early stopping and inner folds need a few rows of each class.
_FEWEST_A_CLASS = 5

_NEIGHBOURS = 30
# How far a value may go past either row, in units of their distance. New rows lie around the seen
# ones, and not only between them.
_OVERSHOOT = 0.7


def distil(model: Any, student: Any, X: Input, *, sample_domain: Input = None) -> Any:
    """Teach a model of your own kind to predict as an adapted one does, on its target.

    The result loads without sdlk, and is fitted on no source row. That is all the privacy that it
    gives: its predictions still tell of the source, and a student that keeps its training rows, as
    nearest neighbours do, keeps those of ``X``.

    Parameters
    ----------
    model : SDLKClassifier, SDLKRegressor or adaptation pipeline
        The teacher, which was fitted with a target.
    student : classifier, regressor or pipeline
        It is cloned, and gets rows in the form of ``X``. A classifier learns the teacher's
        probabilities if it has no inner folds, and each of its steps that reads ``y`` takes
        ``sample_weight``. Otherwise it learns the predictions alone.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        Target rows, of which up to 100,000 are used. If they are few, rows that are mixed from
        neighbouring ones are added.
    sample_domain : array-like of shape (n_samples,), one name, or None, default=None
        The target site of each row, or of all. The student is not told of sites, so it serves best
        with one.

    Returns
    -------
    student : object
        The fitted clone.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sdlk import SDLKClassifier, distil
    >>> X, y = load_digits(return_X_y=True)
    >>> source, target = X[:300] / 16, X[300:600] / 16 + 0.25
    >>> model = SDLKClassifier().fit(source, y[:300], X_target=target)
    >>> distil(model, LogisticRegression(max_iter=1000), target).score(target, y[300:600]) > 0.8
    True
    """
    model = getattr(model, "best_estimator_", model)
    _check_models(model, student)
    X = check_container(X, "X")
    rng = np.random.default_rng(0)
    sites = None if sample_domain is None else read_row_sites(sample_domain, count_rows(X))
    rows = draw(count_rows(X), DISTILLED_ROWS, 0)
    X = in_memory(take_rows(X, rows))
    is_numbers = isinstance(X, list) and np.ndim(X[:1]) == 2
    X = np.array(X) if is_numbers else X
    sites = None if sites is None else sites[rows]
    if sites is not None:
        _refuse_source_rows(model, sites)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    # The teacher checks the real rows, before any are made from them.
    predictions = apply(model, method, X, sites)
    if can_mix(X) and len(rows) < _ENOUGH_ROWS:
        labels = Labels(np.reshape(predictions, (len(rows), -1)), None)
        if method == "predict_proba":
            labels = Labels(predictions.argmax(axis=1), np.arange(predictions.shape[1]))
        mixed, mixed_sites = _mix_within_sites(X, labels, sites, rng)
        predictions = np.concatenate([predictions, apply(model, method, mixed, mixed_sites)])
        X = join_rows([X, mixed])
    X = without_unused_categories(X)
    if method == "predict":
        return fit_clone(student, X, predictions, None)
    is_weighted = weighs_all_that_reads_y(student)
    rows, codes, weights = (
        _as_weighted_rows(predictions, rng) if is_weighted else _as_rows(predictions)
    )
    return fit_clone(student, take_rows(X, rows), model.classes_[codes], weights)


def _check_models(model: Any, student: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise NotFittedError(f"distil needs a fitted model. {error}") from None
    check_estimator(model, "predict", "model")
    check_estimator(student, "predict", "student")
    adapters = [step for step in _each_step(model) if takes_target(step)]
    if not any(getattr(step, "_domain_sizes", (1, 1))[1] for step in adapters):
        raise ValueError(f"distil needs a target, and this {type(model).__name__} was given none.")
    if not isinstance(student, BaseEstimator):
        return
    if any(isinstance(each, Stored) for each in (student, *student.get_params().values())):
        raise ValueError("The student has parts of sdlk in it, so it would not load without sdlk.")
    if is_regressor(student) if is_classifier(model) else is_classifier(student):
        kind = "classifier" if is_classifier(model) else "regressor"
        raise ValueError(f"The student must be a {kind}, as the model is.")


def _each_step(model: Any) -> Iterator[Any]:
    if isinstance(model, FrozenEstimator):
        yield from _each_step(model.estimator)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _each_step(step)
    elif not is_passthrough(model):
        yield model


def _refuse_source_rows(model: Any, sites: Array) -> None:
    sources = ["source"]
    targets = []
    for step in _each_step(model):
        if isinstance(step, DomainScaler):
            sources += step.sites_[: len(step._source_shares)]
            targets += step.sites_[len(step._source_shares) :]
        elif isinstance(step, BatchCorrector):
            sources = sources + step.source_sites_
            targets = targets + step.target_sites_
        elif isinstance(step, ModelPerTarget):
            sources = sources + step._sources
            targets = targets + step.target_sites_
    for name in group_rows(sites):
        if name not in targets and (name in sources or (isinstance(name, int) and name >= 0)):
            raise ValueError(f"distil takes target rows alone, but {name!r} marks source rows.")


def _mix_within_sites(
    X: Input, labels: Labels, sites: Array | None, rng: np.random.Generator
) -> tuple[Any, Any]:
    n_rows = count_rows(X)
    share = min(_MIXED_A_ROW, _ENOUGH_ROWS / n_rows - 1)
    rows = []
    partners = []
    for own in group_rows(np.zeros(n_rows) if sites is None else sites).values():
        chosen = np.resize(rng.permutation(len(own)), int(np.ceil(share * len(own))))
        rows.append(own[chosen])
        partners.append(own[find_partners(take_rows(X, own), labels[own], chosen, rng)])
    mixed = mix_rows(X, np.concatenate(rows), np.concatenate(partners), rng)
    return mixed, None if sites is None else sites[np.concatenate(rows)]


def _as_weighted_rows(probabilities: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return rows, classes and weights whose expected log loss is that of the soft labels."""
    everyone = np.arange(len(probabilities))
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :_LIKELIEST]
    weights = np.zeros_like(probabilities)
    weights[everyone[:, None], best] = probabilities[everyone[:, None], best]
    ends = np.cumsum(probabilities - weights, axis=1)
    drawn = np.sum(ends[:, :-1] < ends[:, -1:] * rng.random((len(ends), 1)), axis=1)
    weights[everyone, drawn] += ends[:, -1]
    for code in np.flatnonzero(np.count_nonzero(weights, axis=0) < _FEWEST_A_CLASS):
        rows = np.argsort(-probabilities[:, code], kind="stable")[:_FEWEST_A_CLASS]
        weights[rows, code] = np.maximum(probabilities[rows, code], 1e-6)
    rows, codes = np.nonzero(weights)
    return rows, codes, weights[rows, codes]


def _as_rows(probabilities: Array) -> tuple[Array, Array, None]:
    """Return hard labels. A class that is never predicted gets a copy of its likeliest row."""
    predictions = probabilities.argmax(axis=1)
    absent = np.setdiff1d(np.arange(probabilities.shape[1]), predictions)
    rows = np.r_[np.arange(len(predictions)), probabilities[:, absent].argmax(axis=0)]
    return rows, np.r_[predictions, absent], None


def can_mix(X: Input) -> bool:
    """Texts and images have no rows between them."""
    is_matrix = (isinstance(X, np.ndarray) or sparse.issparse(X)) and X.ndim == 2
    return is_frame(X) or (is_matrix and X.dtype.kind in "biuf")


def find_partners(X: Input, labels: Labels, rows: Array, rng: np.random.Generator) -> Array:
    """Choose one of the nearest other rows for each of these. ``labels`` are the teacher's."""
    numbers = learn_encoding(X, label_columns(labels))(X, "X")
    numbers = Impute(column_medians(numbers))(as_table(numbers)).numbers
    numbers = as_float(numbers, keep_sparse=sparse.issparse(numbers))
    if not sparse.issparse(numbers):
        numbers = numbers / np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), np.inf)
    features = principal_components(numbers)[1]
    found = nearest_by_distance(features, np.arange(len(features)), _NEIGHBOURS)
    return found[rows, rng.integers(found.shape[1], size=len(rows))] if found.size else rows


def mix_rows(X: Input, rows: Array, partners: Array, rng: np.random.Generator) -> Any:
    """Move each value of a row by its own share of the way to its partner's, within its range.

    Words, dates and whole numbers may be categories, so they take one row's value or the other's.
    """
    shares = rng.random(len(rows))
    if sparse.issparse(X):
        X = X.tocsr()
        own = X[rows].astype(float)
        steps = (X[partners] - own).tocoo()
        moves = shares[steps.row]
        steps.data *= moves if np.any(X.data % 1) else rng.random(len(moves)) < moves
        return (own + steps).astype(X.dtype)

    def pick() -> Array:
        return np.where(rng.random(len(rows)) < shares, partners, rows)

    def blend(values: Array) -> Array:
        if values.dtype.kind != "f" or not np.any(values % 1 > 0):
            return values[pick()]
        steps = rng.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, len(rows))
        between = values[rows] + steps * (values[partners] - values[rows])
        between = np.clip(between, np.nanmin(values), np.nanmax(values))
        return np.where(np.isnan(between), values[rows], between).astype(values.dtype)

    if not is_frame(X):
        return np.column_stack([blend(column) for column in np.asarray(X).T])
    frame = nw.from_native(X, eager_only=True)
    backend = nw.get_native_namespace(frame)
    mixed = nw.maybe_reset_index(nw.from_native(take_rows(X, rows), eager_only=True))
    columns = [
        nw.new_series(each.name, blend(as_floats(each)), backend=backend).cast(each.dtype)
        if each.dtype.is_float() and not each.null_count()
        else nw.maybe_reset_index(each[pick()])
        for each in frame.iter_columns()
    ]
    return mixed.with_columns(columns).to_native()
