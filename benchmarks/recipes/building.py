"""What a recipe gives, and the steps that several have in common."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

MAX_ROWS, FEWER_ROWS = 1500, 700
_MAX_TASKS = 3
# A category with fewer rows joins the rare ones.
_FEWEST_ROWS = 15

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class FieldSet:
    """Each domain's rows and labels. With no ``pairs``, each domain is the next one's source."""

    domains: Mapping[str, tuple[Any, Any]]
    pairs: Pairs | None = None
    kind: str = "classes"
    prepare: str = "standard"
    group: str = "measurement"
    # None keeps the rows as they are.
    max_rows: int | None = MAX_ROWS
    # A mixed table's rows before they were coded as numbers.
    uncoded: pd.DataFrame | None = None

    def save(self, folder: Path, name: str) -> list[tuple[str, ...]]:
        """Write the arrays, and give the set's lines of tasks.csv."""
        arrays = {}
        for domain, (X, y) in self.domains.items():
            rows = slice(None) if self.max_rows is None else shuffled(len(y))[: self.max_rows]
            arrays[f"X_{domain}"] = np.asarray(X, np.float32)[rows]
            arrays[f"y_{domain}"] = np.array(list(y), float if self.kind == "regression" else None)[
                rows
            ]
        if self.uncoded is not None:
            self.uncoded.to_csv(folder / f"{name}.csv.gz", index=False)
        np.savez_compressed(folder / name, **arrays)
        names = list(self.domains)
        pairs = self.pairs or list(zip(names, names[1:] + names[:1], strict=True))
        return [(name, self.kind, self.prepare, *pair, self.group) for pair in pairs[:_MAX_TASKS]]


def shuffled(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n_rows)


def forward_in_time(periods: Iterable[str]) -> Pairs:
    return list(combinations(periods, 2))


def by_own_name(*values: str) -> dict[str, str]:
    return {value: value.replace(" ", "") for value in values}


def mixed_table(
    features: pd.DataFrame,
    label: Any,
    domain: pd.Series,
    names: Mapping[Any, str],
    *,
    max_categories: int = 20,
    **settings: Any,
) -> FieldSet:
    """Code a table with words and missing values. ``names`` picks and names ``domain``'s values."""
    table = features.assign(domain=domain.astype(object).map(names), label=label)
    groups = dict(iter(table.dropna(subset=["domain", "label"]).groupby("domain")))
    parts = [groups[name] for name in dict.fromkeys(names.values())]
    parts = [part.iloc[shuffled(len(part))[:MAX_ROWS]] for part in parts]
    table = pd.concat(parts, ignore_index=True)
    is_everywhere = pd.concat([part.notna().any() for part in parts], axis=1).all(axis=1)
    table = table.loc[:, (table.nunique(dropna=False) > 1) & is_everywhere]
    columns = table.drop(columns=["domain", "label"]).items()
    X = pd.concat([_as_numbers(column, max_categories) for _, column in columns], axis=1)
    X = X.loc[:, X.nunique().to_numpy() > 1]
    domains = {
        name: (X.loc[part.index], part.label) for name, part in table.groupby("domain", sort=False)
    }
    return replace(FieldSet(domains, group="table", max_rows=None, uncoded=table), **settings)


def _as_numbers(column: pd.Series, max_categories: int) -> pd.Series | pd.DataFrame:
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    words = column.astype(object).fillna("(missing)").astype(str)
    counts = words.value_counts().sort_index()
    common = counts[counts >= _FEWEST_ROWS].nlargest(max_categories).index
    merged = words.where(words.isin(common), "(rare)")
    return pd.get_dummies(merged, drop_first=words.nunique() == 2, dtype=float)
