"""How often estimate_scores' 90% intervals hold the truth, and how wide they are."""

from itertools import product

import numpy as np
import pandas as pd

from sdlk._predictors.reports.estimates import SPREADS, Answers, estimate_scores
from sdlk._predictors.reports.scorers import make_score

from .fitting import family_of
from .protocol import Case

SCORERS = {"accuracy": "accuracy", "AUC": "roc_auc_ovr", "F1": "f1_macro"}
# The candidates for the prior's spread under a shift. The narrowest that covers enough is taken.
_CANDIDATES, _ENOUGH_COVER = (0.7, 0.85, 1.0), 90
_LABELS, _DRAWS = 30, 2


def score_intervals(case: Case, probabilities: np.ndarray, shift: float) -> list[dict]:
    task, rng, rows = case.load(), np.random.default_rng(case.number), []
    classes = np.unique(task.y_source)
    truth = np.searchsorted(classes, task.y_target)

    def score(name: str, kept: np.ndarray | slice) -> float:
        weights = np.ones(len(truth))[kept]
        return make_score(SCORERS[name], probabilities[kept], weights, classes)(truth[kept])

    draws = [np.arange(0), *(rng.permutation(len(truth))[:_LABELS] for _ in range(_DRAWS))]
    for spread, labelled in product(_CANDIDATES, draws):
        codes = np.where(np.isin(np.arange(len(truth)), labelled), truth, -1)
        answers = Answers(probabilities, codes, np.interp(shift, (0, 1), (SPREADS[0], spread)))
        for name, (guess, low, high) in estimate_scores([answers], classes, SCORERS, 0.9).items():
            true = score(name, slice(None))
            figures = {
                "cover": low - 1e-9 <= true <= high + 1e-9,
                "width": high - low,
                "error": abs(guess - true),
                "the labels' own error": abs(score(name, labelled) - true) if len(labelled) else 0,
            }
            where = {"condition": case.condition, "set": case.set, "spread": spread}
            where |= {"score": name, "labels": _LABELS * bool(len(labelled))}
            rows.append(where | {key: 100 * value for key, value in figures.items()})
    return rows


def with_spread_left_out(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each set's figures under the spread that the other sets choose."""
    by_set = rows.groupby(["condition", "score", "labels", "set", "spread"]).mean().reset_index()
    blind = by_set.query("condition == 'found' and score == 'accuracy' and labels == 0")

    def choose(left_out: str) -> float:
        others = blind[blind.set.map(family_of) != family_of(left_out)]
        covers = others.groupby("spread").cover.mean()
        return min(covers.index[covers >= _ENOUGH_COVER], default=_CANDIDATES[-1])

    print(f"All sets choose a spread of {choose('')}.")
    chosen = by_set.set.map({name: choose(name) for name in set(by_set.set)})
    return by_set[by_set.spread == chosen].set_index(["condition", "score", "labels", "set"])
