"""Print the scores' means and the gains over the blend, and draw each set's gain."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .protocol import CONDITIONS

BLEND, BASELINE = "blend", "its own baseline"
OURS = {"classes": "SDLKClassifier", "regression": "SDLKRegressor"}
_MEASURES = {
    "classes": ["accuracy", "balanced", "loss", "auc", "shares"],
    "regression": ["error", "cover", "width"],
}
# The measure that gains are counted in, its sign, and the difference up to which a set is a tie.
_GAINS = {"classes": ("accuracy", 1, 0.5), "regression": ("error", -1, 0.01)}
_GROUPS = {"table": "tables", "measurement": "measurements"}
_RESAMPLES = 10_000


def print_summary(scores: pd.DataFrame) -> None:
    """``scores`` has a row for each task and method, with the set's kind and group."""
    papers, scores = scores[scores.group == "paper"], scores[scores.group != "paper"]
    for kind, conditions in CONDITIONS.items():
        for condition in conditions:
            rows = scores[(scores.kind == kind) & (scores.condition == condition)]
            groups = {name: rows[rows.group == group] for group, name in _GROUPS.items()}
            for name, part in {"sets": rows, **groups}.items():
                if len(part):
                    print(f"\n{kind}, {condition}: {part.set.nunique()} {name}")
                    print(summarise(part, kind).to_string(na_rep="", float_format="{:.4g}".format))
    _print_gains_over_baseline(scores[scores.kind == "classes"])
    if len(papers):
        table = papers.pivot_table("accuracy", "method", "set", sort=False)
        print(f"\nThe papers' benchmarks: accuracy\n{table.round(1).to_string()}")


def _print_gains_over_baseline(scores: pd.DataFrame) -> None:
    table = scores.pivot_table("accuracy", ["condition", "set"], "method", sort=False)
    if BASELINE in table:
        ours = table.filter(like=OURS["classes"]).sub(table[BASELINE], axis=0)
        gains = ours.groupby("condition", sort=False).agg(["mean", "min"]).dropna(how="all")
        print(f"\nPoints of accuracy over its own baseline\n{gains.round(1).to_string(na_rep='')}")


def summarise(rows: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Average each set's tasks, and then the sets. Of skada's methods, the best comes first."""
    by_set = rows.groupby(["method", "set"], sort=False)[_MEASURES[kind]].mean()
    table = by_set.groupby("method", sort=False).mean().round(3)
    gains = gains_by_set(rows, kind)
    table = table.join(pd.DataFrame({name: _describe(gains[name], kind) for name in gains}).T)
    if rows.failed.any():
        table["failed tasks"] = rows.groupby("method").failed.sum()
    is_peer = table.index.str.startswith("skada")
    peers = table[is_peer].sort_values("gain", ascending=False)
    return pd.concat([table[~is_peer], peers]).rename_axis(index=None)


def gains_by_set(rows: pd.DataFrame, kind: str) -> pd.DataFrame:
    measure, sign, _ = _GAINS[kind]
    table = rows.pivot_table(measure, "set", "method", sort=False)
    return sign * table.drop(columns=BLEND).sub(table[BLEND], axis=0)


def _describe(gains: pd.Series, kind: str) -> dict[str, object]:
    tie, digits = _GAINS[kind][2], 2 if kind == "classes" else 3
    draws = np.random.default_rng(0).choice(gains, (_RESAMPLES, len(gains))).mean(axis=1)
    low, high = np.percentile(draws, [2.5, 97.5])
    counts = (gains > tie).sum(), (gains.abs() <= tie).sum(), (gains < -tie).sum()
    return {
        "gain": round(gains.mean(), digits),
        "95% interval": f"{low:+.{digits}f} to {high:+.{digits}f}",
        "wins/ties/losses": "/".join(map(str, counts)),
        "worst": f"{gains.min():+.{digits}f} ({gains.idxmin()})",
    }


def draw_gains(scores: pd.DataFrame) -> Figure:
    found = scores[(scores.condition == "found") & (scores.group != "paper")]
    kinds = [kind for kind in OURS if (found.kind == kind).any()]
    figure = Figure((11, 3.6 * len(kinds)), layout="constrained")
    for kind, ax in zip(kinds, figure.subplots(len(kinds), squeeze=False)[:, 0], strict=True):
        rows = found[found.kind == kind]
        gains = gains_by_set(rows, kind)[OURS[kind]].sort_values()
        groups = rows.groupby("set").group.first()[gains.index]
        for group in sorted(set(groups)):
            places = np.flatnonzero(groups == group)
            ax.bar(places, gains.iloc[places], label=_GROUPS.get(group, group))
        ax.set_xticks(range(len(gains)), gains.index, rotation=90, parse_math=False)
        unit = "points of accuracy" if kind == "classes" else "fall in RMSE / deviation"
        ax.set(title=f"{OURS[kind]}: gain over the blend, as found", ylabel=unit)
        ax.axhline(0, color="black", linewidth=0.8)
        ax.legend(loc="upper left")
    return figure
