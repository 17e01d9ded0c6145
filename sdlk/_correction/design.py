"""Estimate batch effects beside known covariates, by one linear model of all batches.

Each column is regressed on the batch and the covariates, as in ComBat (Johnson, Li and Rabinovic,
2007). Unlike there, the covariates serve only the estimate: no row needs its own to be corrected.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy import sparse, special

from .._data.arguments import warn_of_other_order
from .._data.columns import align_columns
from .._data.containers import count_rows, in_memory, is_pandas, join_rows
from .._data.domains import Domains, places_of
from .._data.frames import is_frame
from .._data.labels import indicator
from .._ops import LinearOffsets
from .._shift.drift import estimate_factors, find_drifted_columns, squared_scores
from .._typing import Array, Input, Matrix

# Of a covariate that holds categories.
_MOST_LEVELS = 2000
# Missing values are filled with the regression's own predictions, so many times over.
_FILLING_STEPS = 5
_RANK_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Design:
    """Known columns of all the source's and the target's rows, as numbers."""

    # Of shapes (n_source, n_terms) and (n_target, n_terms).
    source: Matrix
    target: Matrix
    # The covariate that each term is from.
    names: tuple[Hashable, ...]


@dataclass(frozen=True)
class BatchSums:
    """What the linear model needs of one batch: means, and centred sums of products."""

    n_rows: int
    # The cells of each column that are not missing.
    counts: Array
    terms_mean: Array
    mean: Array
    # D'D and D'X, for the centred terms D and values X.
    gram: Array
    products: Array
    # Of the batch's own regression: its slopes, and each column's residual variance and its
    # degrees of freedom.
    slopes: Array
    variances: Array
    freedom: Array

    @classmethod
    def of(cls, X: Array, terms: Array) -> Self:
        is_known = ~np.isnan(X)
        counts = is_known.sum(axis=0)
        terms_mean = terms.mean(axis=0)
        terms = terms - terms_mean
        gram = terms.T @ terms
        inverse = _pseudo_inverse(gram)
        fitted = np.nansum(X, axis=0) / np.maximum(counts, 1)
        for _ in range(1 if is_known.all() else _FILLING_STEPS):
            filled = np.where(is_known, X, fitted)
            mean = filled.mean(axis=0)
            products = terms.T @ (filled - mean)
            fitted = mean + terms @ (inverse @ products)
        freedom = np.maximum(counts - 1 - round(np.trace(inverse @ gram)), 0)
        squares = np.nansum((X - fitted) ** 2, axis=0)
        squares *= squares > 1e-24 * len(X) * mean**2
        variances = squares / np.maximum(freedom, 1) * (freedom > 0)
        slopes = inverse @ products
        return cls(len(X), counts, terms_mean, mean, gram, products, slopes, variances, freedom)


def read_covariates(covariates: Input, domains: Domains, X: Input, X_target: Input) -> Design:
    """Turn each covariate into terms: a number as it is, and a category as one for each value."""
    if X_target is None:
        table = _as_frame(covariates, X)
        n_expected = count_rows(domains.X)
    else:
        if not (isinstance(covariates, tuple | list) and len(covariates) == 2):
            raise ValueError("Beside X_target, covariates must be a pair: X's, and X_target's.")
        ours, theirs = covariates
        if isinstance(X_target, Mapping) and isinstance(theirs, Mapping):
            parts = [_as_frame(theirs[name], rows) for name, rows in X_target.items()]
        else:
            parts = [_as_frame(theirs, X_target)]
        first = _as_frame(ours, X)
        if len(first) != count_rows(domains.X):
            raise ValueError(
                f"X's covariates have {len(first)} rows, and X {count_rows(domains.X)}."
            )
        parts = [align_columns(part, list(first), "the target's covariates") for part in parts]
        table = join_rows([first, *parts])
        n_expected = len(first) + len(domains.target)
    if len(table) != n_expected:
        raise ValueError(f"covariates have {len(table)} rows, where {n_expected} are expected.")

    blocks = [(name, _as_terms(column)) for name, column in table.items()]
    terms = sparse.hstack([sparse.csr_array((len(table), 0)), *(b for _, b in blocks)], "csr")
    names = tuple(name for name, block in blocks for _ in range(block.shape[1]))
    source = places_of(np.arange(len(domains.source)), domains.source.index)
    target = count_rows(domains.X) + np.arange(len(domains.target))
    if domains.target.index is not None:
        target = domains.target.index
    return Design(terms[source], terms[target], names)


def fit_linear_offsets(
    reference: BatchSums,
    batches: Mapping[Hashable, BatchSums],
    is_factor: Mapping[Hashable, Array],
    names: Sequence[Hashable],
) -> dict[Hashable, LinearOffsets]:
    """Return each batch's correction. ``is_factor`` marks the columns that a factor corrects."""
    gains = {site: _estimate_gains(reference, sums) for site, sums in batches.items()}
    gram = reference.gram + sum(sums.gram for sums in batches.values())
    inverse = _pseudo_inverse(gram)
    products = reference.products + sum(gains[site] * batches[site].products for site in batches)

    found = {}
    for site, batch in batches.items():
        # The batch is compared with the others at covariates that all of them can speak for.
        difference = batch.terms_mean - reference.terms_mean
        contrast = inverse @ difference
        _refuse_confounded(site, difference - gram @ contrast, names)
        level = batch.mean - contrast @ batch.products
        goal = reference.mean + contrast @ (products - gains[site] * batch.products)
        uncertainty = 1 / np.maximum(batch.counts, 1) + 1 / np.maximum(reference.counts, 1)
        uncertainty += contrast @ difference

        freedom = np.maximum(reference.freedom + batch.freedom, 1)
        squares = reference.freedom * reference.variances
        squares = squares + batch.freedom * gains[site] ** 2 * batch.variances
        deviations = np.sqrt(squares / freedom)
        moves = _shrink(goal - level, deviations, uncertainty)
        scores = squared_scores(goal - level, deviations**2 * uncertainty)
        logs, noise = _log_gains(reference, batch)
        has_drifted = find_drifted_columns(np.array([scores, logs**2 / noise * ~is_factor[site]]))
        has_drifted &= batch.counts > 0

        factors = estimate_factors(goal, level, deviations * np.sqrt(uncertainty))
        gain = np.where(is_factor[site], factors, gains[site])
        offsets = np.where(is_factor[site], 0, level + moves - gain * level)
        left, right = _fit_interaction(reference, batch, gains[site], deviations)
        right *= has_drifted & ~is_factor[site]
        # The interaction is zero at the covariates that the batches were compared at.
        offsets -= (level - batch.mean) @ left @ right
        changes = offsets * has_drifted, (gain - 1) * has_drifted
        found[site] = LinearOffsets(*changes, batch.mean, left, right)
    return found


def _as_frame(covariates: Input, X: Input) -> Any:
    # It is slow to import.
    import pandas as pd

    covariates = in_memory(covariates, "covariates")
    warn_of_other_order(covariates, X, "covariates")
    if is_frame(covariates) and not is_pandas(covariates):
        covariates = nw.from_native(covariates, eager_only=True).to_dict(as_series=False)
    return pd.DataFrame(covariates).infer_objects().reset_index(drop=True)


def _as_terms(column: Any) -> Matrix:
    """A missing value counts as a category of its own."""
    is_missing = column.isna().to_numpy()
    if column.dtype.kind in "iufmM":
        values = column.astype("int64" if column.dtype.kind in "mM" else float).to_numpy(float)
        if not np.isfinite(values[~is_missing]).all():
            raise ValueError(f"The covariate {column.name!r} contains infinity.")
        known = values[~is_missing] if (~is_missing).any() else np.zeros(1)
        values = np.where(is_missing, 0, (values - known.mean()) / (known.std() or 1))
        return sparse.csr_array(np.c_[values, is_missing])
    codes, levels = column.factorize(use_na_sentinel=False)
    if len(levels) > _MOST_LEVELS:
        raise ValueError(
            f"The covariate {column.name!r} has {len(levels):,} categories, and the limit is "
            f"{_MOST_LEVELS:,}."
        )
    return indicator(codes, len(levels))


def _pseudo_inverse(gram: Array) -> Array:
    values, axes = _principal_axes(gram)
    return axes / values @ axes.T


def _principal_axes(gram: Array) -> tuple[Array, Array]:
    """Return the eigenpairs that are not rounding. Terms have a size of about 1."""
    values, axes = np.linalg.eigh(gram)
    kept = values > _RANK_TOLERANCE * max(values.max(initial=0), 1)
    return values[kept], axes[:, kept]


def _refuse_confounded(site: Hashable, unexplained: Array, names: Sequence[Hashable]) -> None:
    """``unexplained`` is the part of the batch's covariates that varies within no batch."""
    if np.abs(unexplained).max(initial=0) > 1e-6:
        name = names[int(np.abs(unexplained).argmax())]
        raise ValueError(
            f"The batch {'X_target' if site is None else site!r} is wholly confounded with "
            f"{name!r}: its effect cannot be told from that of the batch. Add rows that the "
            f"batches have in common, such as controls, or leave {name!r} out. In y, write None or "
            "NaN for no label."
        )


def _log_gains(reference: BatchSums, batch: BatchSums) -> tuple[Array, Array]:
    """Return the log ratio of each column's residual deviations, and its sampling variance."""
    varies = reference.variances * batch.variances > 0
    halves = np.maximum([reference.freedom, batch.freedom], 1) / 2
    ratios = np.where(varies, reference.variances, 1) / np.where(varies, batch.variances, 1)
    bias = np.subtract(*(special.digamma(halves) - np.log(halves)))
    return varies * (np.log(ratios) - bias) / 2, special.polygamma(1, halves).sum(axis=0) / 4


def _estimate_gains(reference: BatchSums, batch: BatchSums) -> Array:
    logs, noise = _log_gains(reference, batch)
    return np.exp(_shrink(logs, 1.0 * (logs != 0), noise))


def _shrink(values: Array, units: Array, noise: Array) -> Array:
    """Draw the columns' estimates toward each other, by empirical Bayes with a normal prior.

    In ``units``, they have the sampling variances ``noise``. One far from the others moves by at
    most a standard error, as in Efron and Morris's limited translation.
    """
    varies = units > 0
    if not varies.any():
        return values
    scaled = values[varies] / units[varies]
    noise = noise[varies]
    mean = scaled.mean() * max(1 - noise.mean() / (len(noise) * scaled.mean() ** 2 + 1e-300), 0)
    spread = max(np.mean((scaled - mean) ** 2 - noise), 0)
    pull = np.clip(noise / (noise + spread) * (mean - scaled), -np.sqrt(noise), np.sqrt(noise))
    shrunk = values.copy()
    shrunk[varies] += pull * units[varies]
    return shrunk


def _fit_interaction(
    reference: BatchSums, batch: BatchSums, gains: Array, deviations: Array
) -> tuple[Array, Array]:
    """Return the two factors of the part of the batch effect that depends on the covariates.

    The first reads a row's covariates off its values, by the reference's slopes alone, so that no
    label of the batch is written into its rows. The second is how the slopes differ.
    """
    # The directions of the covariates that vary in both, and how precisely they are compared.
    both = reference.gram @ _pseudo_inverse(reference.gram + batch.gram) @ batch.gram
    precisions, axes = _principal_axes((both + both.T) / 2)
    units = np.where(deviations > 0, deviations, np.inf)
    whitening = (axes * np.sqrt(precisions)).T
    ours = whitening @ reference.slopes / units
    differences = ours - whitening @ batch.slopes * gains / units
    variances, directions = _principal_axes(reference.gram)
    slopes_noise = np.sum((whitening @ directions) ** 2 / variances)

    # A gain that acts on the noise alone, as ComBat assumes, must not scale the covariates' effect.
    excess = 1 - gains
    signal = np.sum(excess**2 * (np.sum(ours**2, axis=0) - slopes_noise))
    shared = np.sum(excess * (np.sum(ours * differences, axis=0) - slopes_noise))
    expected = np.clip(shared / signal, 0, 1) * excess * ours if signal > 0 else 0 * ours
    # What else differs counts as far as it exceeds its noise, by James and Stein's rule.
    rest = differences - expected
    squares = np.mean(rest**2, axis=1, keepdims=True)
    chance = 1 + 2 * np.sqrt(2 / rest.shape[1])
    differences = expected + rest * (1 - chance / np.maximum(squares, chance))
    right = (axes / np.sqrt(precisions)) @ differences * deviations

    # The best linear predictor of the terms from a corrected row.
    root = directions * np.sqrt(variances / reference.n_rows)
    loadings = root.T @ reference.slopes / units
    reading = root @ np.linalg.solve(loadings @ loadings.T + np.eye(len(loadings)), loadings)
    return (reading * gains / units).T @ axes, axes.T @ right
