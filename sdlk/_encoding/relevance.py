"""Test whether a column says anything of y. A column is set aside only if it does not.

``Y`` has the labels as columns. The tests are lenient, as it does less harm to keep a column.
"""

import numpy as np
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer

from .._data.labels import indicator
from .._typing import Array

_LEVEL = 0.01
# A finding that adds columns, or refuses the input, must be this sure.
_STRICT_LEVEL = 1e-4
# The other columns that are allowed for: at most so many, and one for so many rows.
_MOST_OTHERS = 30
_ROWS_A_COLUMN = 10
_FEWEST_ROWS_A_WORD = 5
# From so many turns of a cycle on, a pattern in it must repeat to count.
_TURNS_TO_REPEAT = 3


def says_something(X: Array, column: int, Y: Array) -> bool:
    """Test for a trend, for any other shape, and for an interaction, beside the other columns."""
    values, others, residuals = _beside_others(X, column, Y)
    ranks = stats.rankdata(values) / (len(values) + 1)
    trend = (ranks - 0.5)[:, None]
    bins = (ranks * np.sqrt(len(values))).astype(int)
    p_values = [_p_value(trend, residuals), _p_value(_one_hot(bins), residuals)]
    p_values += [
        others.shape[1] * _p_value(trend * other[:, None], residuals) for other in others.T
    ]
    return min(p_values) < _LEVEL


def linear_share(X: Array, column: int, Y: Array) -> float:
    """Return the largest share of an output's residual variance that the column explains."""
    values, _, residuals = _beside_others(X, column, Y)
    return float(_explained_shares(values[:, None], residuals)[0].max(initial=0))


def is_irregular(values: Array, Y: Array) -> bool:
    """Test whether y differs between the values by more than a smooth curve allows."""
    is_known = ~np.isnan(values)
    codes = np.unique(values[is_known], return_inverse=True)[1]
    curve = np.polynomial.legendre.legvander(2 * codes / codes.max() - 1, 3)
    return _p_value(_one_hot(codes), _residuals(curve, Y[is_known])) < _STRICT_LEVEL


def follows_cycle(phases: Array, turns: Array, Y: Array) -> bool:
    """Test whether y's mean differs between the hours, the weekdays or the months."""
    is_known = ~np.isnan(phases)
    groups = (phases[is_known] // 1).astype(int)
    turns = turns[is_known]
    Y = Y[is_known]
    if np.ptp(turns) >= _TURNS_TO_REPEAT:
        # y may come in streaks, so all the rows of one Monday are one piece of evidence.
        runs, codes = np.unique(np.c_[groups, turns // 1], axis=0, return_inverse=True)
        members = indicator(codes.ravel(), len(runs)).T
        Y = members @ Y / (members @ np.ones((len(Y), 1)))
        groups = runs[:, 0]
    return _p_value(_one_hot(groups), Y) < _LEVEL


def words_predict(texts: Array, Y: Array) -> bool:
    """Test whether any word of a free text goes with y."""
    counter = CountVectorizer(
        token_pattern=r"[^\W\d_]{2,}", min_df=_FEWEST_ROWS_A_WORD, binary=True
    )
    try:
        has_word = counter.fit_transform(texts)
    except ValueError:
        # No word is that common.
        return False
    # Ranks, so that a few large values of y do not pass for a word's effect.
    ranks = _standardised(stats.rankdata(Y, axis=0))
    counts = np.ravel(has_word.sum(axis=0))[:, None]
    scores = has_word.T @ ranks / np.sqrt(counts * (1 - counts / len(Y)) + 1e-9)
    return bool(2 * scores.size * stats.norm.sf(np.abs(scores).max(initial=0)) < _STRICT_LEVEL)


def _beside_others(X: Array, column: int, Y: Array) -> tuple[Array, Array, Array]:
    """Return the column's known values, the others that follow y best, and what they leave."""
    is_known = ~np.isnan(X[:, column])
    others = _standardised(np.delete(X[is_known], column, axis=1))
    Y = _standardised(Y[is_known])
    order = np.argsort(-np.abs(others.T @ Y).max(axis=1, initial=0), kind="stable")
    others = others[:, order[: min(_MOST_OTHERS, len(Y) // _ROWS_A_COLUMN)]]
    return X[is_known, column], others, _residuals(others, Y)


def _p_value(terms: Array, Y: Array) -> float:
    """Return the F test's smallest p-value over the outputs, with Bonferroni's correction."""
    shares, rank = _explained_shares(terms, Y)
    if not (len(shares) and 0 < rank < len(Y) - 1):
        return 1.0
    return float(len(shares) * stats.beta.sf(shares.max(), rank / 2, (len(Y) - 1 - rank) / 2))


def _explained_shares(terms: Array, Y: Array) -> tuple[Array, int]:
    Y = _standardised(Y)
    terms = terms - terms.mean(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(terms, Y, rcond=1e-9)
    return np.mean((terms @ slopes) ** 2, axis=0), int(rank)


def _residuals(terms: Array, Y: Array) -> Array:
    residuals = Y - terms @ np.linalg.lstsq(terms, Y, rcond=1e-9)[0]
    # What the terms explain wholly leaves only rounding.
    return residuals * (residuals.std(axis=0) > 1e-9)


def _one_hot(codes: Array) -> Array:
    return 1.0 * (codes[:, None] == np.unique(codes))


def _standardised(X: Array) -> Array:
    """Leave the constant columns out, and give missing values the mean."""
    X = X[:, np.fmin.reduce(X) < np.fmax.reduce(X)]
    return np.nan_to_num((X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0))
