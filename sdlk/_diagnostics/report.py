"""What the predictors' reports share: the shift that was found, and showing text and tables."""

import html
import textwrap
from collections import Counter, UserDict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._data.cells import missing_fractions
from .._data.containers import count_rows, take_rows
from .._data.domains import Domains, places_of
from .._data.matrices import column_moments
from .._data.rows import spread_positions
from .._data.tables import Table
from .._encoding.tables import new_words_by_column
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.task import Task, name_columns
from .._ops import run_steps
from .._shift.columns import (
    ColumnShifts,
    PooledRows,
    is_significant,
    measure_columns,
    order_by_effect,
)
from .._shift.scaling import can_centre
from .._stored import Stored
from .._typing import Array
from .._utils.limits import SAMPLE_ROWS

# A paragraph, and the table under it, whose first row is its heading.
Section = tuple[str, Sequence[tuple[str, ...]]]

_LISTED_COLUMNS = 5
# A column's share of missing values is reported if it moves by this much, and by three standard
# errors.
_MISSING_CHANGE = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class ShiftReport(Stored):
    verdict: tuple[str, ...]
    shift_kind: str | None
    site: Any
    n_source: int
    n_target: int
    distance: float
    columns: tuple[Any, ...]
    shifts: Array
    spreads: Array
    notes: tuple[str, ...]
    members: tuple[str, ...]
    weights: Array
    _: KW_ONLY
    # All None in a report that sdlk 0.4 or earlier wrote. The first four have each input column.
    all_columns: tuple[Any, ...] | None = None
    effect_sizes: Array | None = None
    p_values: Array | None = None
    impacts: Array | None = None
    impact: float | None = None

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each input column, the most shifted first.

        ``effect_size`` runs from 0 to 1, and is comparable across numbers, categories and missing
        values. ``p_value`` is that of no shift. ``impact`` is how far the unadapted predictions
        move if this column's shift is undone. An identifier, which no model reads, has NaN.
        """
        # It is slow to import.
        import pandas as pd

        if self.all_columns is None:
            raise ValueError("This report is from an older sdlk. Call adapt, or fit again.")
        table = {
            "effect_size": self.effect_sizes,
            "p_value": self.p_values,
            "impact": self.impacts,
        }
        index = pd.Index(self.all_columns, name="column", tupleize_cols=False)
        return pd.DataFrame(table, index)

    def _moved_columns(self) -> tuple[Any, ...]:
        assert self.all_columns is not None and self.p_values is not None
        return self.all_columns[: is_significant(self.p_values).sum()]

    def to_dict(self) -> dict[str, Any]:
        """Return every attribute in plain types, ready for strict JSON.

        Arrays and tuples become lists, a number that is not finite becomes None, and a name that is
        neither a number nor a string becomes its text.
        """
        return {name: _as_plain(value) for name, value in vars(self).items()}

    def __repr__(self) -> str:
        lines = [*self.verdict, "", self._title()] if self.verdict else [self._title()]
        for text, table in self._sections():
            lines += ["", *textwrap.wrap(text, 88)]
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            for name, *cells in table:
                padded = (
                    cell.rjust(width + 2) for cell, width in zip(cells, widths[1:], strict=True)
                )
                lines.append(f"  {name.ljust(widths[0])}{''.join(padded)}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{html.escape(line)}</strong></p>" for line in self.verdict]
        parts.append(f"<h4>{html.escape(self._title())}</h4>")
        for text, table in self._sections():
            rows = (
                "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
                for index, row in enumerate(table)
                for tag in ["td" if index else "th"]
            )
            parts += [f"<p>{html.escape(text)}</p>"]
            parts += [f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"] if table else []
        # The classes keep a notebook from reading "$" in a name as the start of a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _title(self) -> str:
        site = "" if self.site is None else f" of site {as_text(self.site)}"
        return (
            f"Adaptation from {self.n_source:,} source rows to {self.n_target:,} target rows{site}"
        )

    def _sections(self) -> list[Section]:
        columns = zip(self.columns, self.shifts, self.spreads, strict=True)
        text = (
            f"Distance: target rows lie {self.distance:.1f} times as far from the source as its "
            "own rows do. These columns moved most, in the source's standard deviations:"
        )
        table = [("column", "shift", "spread"), *(_describe_column(*each) for each in columns)]
        notes: list[Section] = [(note, []) for note in self.notes]
        if self.impact is None:
            return [(text, table), *notes]
        assert self.effect_sizes is not None and self.impacts is not None
        text = (
            f"Distance: target rows lie {self.distance:.1f} times as far from the source as its "
            f"own rows do. The shift's impact on the unadapted predictions is {self.impact:.2f}. "
            "These columns moved most, their means by so many of the source's standard deviations:"
        )
        listed = range(len(self.columns))
        figures = [("effect size", "impact")]
        figures += [(f"{self.effect_sizes[i]:.2f}", f"{self.impacts[i]:.2f}") for i in listed]
        return [(text, [row + more for row, more in zip(table, figures, strict=True)]), *notes]


class Reports(Stored, UserDict[Any, ShiftReport]):
    """Each target site's report."""

    def to_dict(self) -> dict[str, Any]:
        """Return each report's ``to_dict()``, under its site's name as text."""
        return {str(site): report.to_dict() for site, report in self.items()}

    def __repr__(self) -> str:
        return "\n\n\n".join(map(repr, self.values()))

    def _repr_html_(self) -> str:
        return "".join(report._repr_html_() for report in self.values())


def describe_shift(domains: Domains, ensemble: AdaptiveEnsemble) -> dict[str, Any]:
    """Return the fields of `ShiftReport`. The verdict needs the whole report, and comes later."""
    task = ensemble.task_
    sample = task.unscaled
    origins = task.encoding.origins
    (mean, variance), (target_mean, target_variance) = (
        column_moments(rows) for rows in (sample.source, sample.target)
    )
    # A column that is constant in the source has moved without bound, if at all.
    with np.errstate(divide="ignore", invalid="ignore"):
        differences = np.where(
            np.isclose(target_mean, mean, rtol=1e-12, atol=0), 0, target_mean - mean
        )
        shifts = np.nan_to_num(
            differences / np.sqrt(variance), nan=0, posinf=np.inf, neginf=-np.inf
        )
        spreads = np.nan_to_num(np.sqrt(target_variance / variance), nan=1, posinf=np.inf)
    moves = np.zeros(len(domains.names))
    np.maximum.at(moves, origins, np.abs(shifts))
    found = _measure_columns(task, moves)
    order = order_by_effect(found.effect_sizes, found.p_values, moves)
    listed = order[~np.isnan(found.p_values[order])][:_LISTED_COLUMNS]
    # A column of words is as moved as the most moved of its categories.
    worst = [np.argmax(np.where(origins == place, np.abs(differences), -1)) for place in listed]
    return {
        "verdict": (),
        "shift_kind": _name_shift(ensemble),
        "site": domains.site,
        "n_source": task.source.n_rows,
        "n_target": domains.n_site_rows,
        "distance": float(np.exp(ensemble.shift_.log_distance / 2)),
        "columns": tuple(domains.names[place] for place in listed),
        "shifts": shifts[worst],
        "spreads": spreads[worst],
        "notes": tuple(_write_notes(domains, ensemble)),
        "members": tuple(member.name for member in ensemble.members_),
        "weights": ensemble.weights_,
        "all_columns": tuple(domains.names[place] for place in order),
        "effect_sizes": found.effect_sizes[order],
        "p_values": found.p_values[order],
        "impacts": found.impacts[order],
        "impact": found.impact,
    }


def _measure_columns(task: Task, moves: Array) -> ColumnShifts:
    baseline = task.source_baseline
    source = baseline.training
    rows = PooledRows.of(source.table, source.weights, task.target, task.sample.target_weights)
    is_read = ~task.encoding.ignored
    is_read[task.columns.set_aside] = False
    # Copies of a row are no further evidence.
    sizes = min(rows.n_source, task.sample.n_source), len(rows.weights) - rows.n_source

    def predict(table: Table) -> Array:
        """Scaled so that an L1 distance is the probability that moves, or in y's deviations."""
        try:
            [found] = run_steps([(baseline.model,)], table)
        except (ValueError, TypeError):
            if not baseline.is_users:
                raise
            # The user's model may refuse a column that this target lacks.
            return np.full((table.shape[0], 1), np.nan)
        if task.n_classes:
            return found / 2
        return found / baseline.outputs.y_scale / found.shape[1]

    return measure_columns(rows, task.encoding.origins, is_read, sizes, moves, predict)


def _name_shift(ensemble: AdaptiveEnsemble) -> str:
    task = ensemble.task_
    if task.labelled_offset is not None:
        return "labelled offset"
    if task.unshifted_share:
        return "mixed"
    if not ensemble.shift_.confidence:
        return "rows" if len(task.columns.constant) else "none"
    return "class shares" if ensemble.label_shift_ > 0.5 else "rows"


def _write_notes(domains: Domains, ensemble: AdaptiveEnsemble) -> list[str]:
    task = ensemble.task_
    notes = []
    if task.labelled_offset is not None:
        notes.append(
            "The target's labels showed an offset from the source, which was removed first. This "
            "report is of the shift that is left."
        )
    if task.baseline.is_users and not task.baseline.folds:
        notes.append(
            "The estimator could not be fitted on half of the source, so nothing here rests on "
            "held-out rows."
        )
    if task.unshifted_share:
        notes.append(
            f"Two kinds of row: {task.unshifted_share:.0%} of the target are like the source's, "
            "and get the unadapted prediction. This report is of the others, which are treated as "
            "a shifted domain."
        )
    if constant := name_columns(domains, task, task.columns.constant):
        listed = list_names(constant, 10)
        notes.append(f"Left out, because they are constant or missing in the target: {listed}.")
    used = np.delete(
        np.where(task.encoding.ignored, -1, task.encoding.origins), task.columns.set_aside
    )
    if aside := [domains.names[index] for index in np.setdiff1d(task.encoding.origins, used)]:
        listed = list_names(aside, 10)
        notes.append(
            "Set aside, as identifiers, growing times, free text or columns that the model does "
            f"not read: {listed}. column_roles overrules that."
        )
    firsts = np.unique(task.encoding.origins, return_index=True)[1]
    ours, theirs = (missing_fractions(rows)[firsts] for rows in (domains.source, domains.target))
    given = None
    if task.encoding.readers:
        rows = places_of(spread_positions(len(domains.target), SAMPLE_ROWS), domains.target.index)
        given = take_rows(domains.target_table, rows)
    if new := new_words_by_column(task.encoding, given):
        parts = []
        for place, words in new.items():
            theirs[place] -= (share := len(words) / count_rows(given))
            names = list_names(
                [repr(word) for word, _ in Counter(words).most_common()], _LISTED_COLUMNS
            )
            parts.append(f"{as_text(domains.names[place])} has {names} in {share:.0%} of the rows")
        notes.append(f"New categories, which are read as unknown: {list_names(parts, 10, '; ')}.")
    mean = np.maximum(ours + theirs, 0) / 2
    error = np.sqrt(mean * (1 - mean) * sum(1 / count for count in task.sample.drawn_from))
    change = np.abs(theirs - ours) * (
        np.abs(theirs - ours) > np.maximum(_MISSING_CHANGE, 3 * error)
    )
    if changed := [index for index in np.argsort(-change)[:10] if change[index]]:
        changes = (
            f"{as_text(domains.names[i])} from {ours[i]:.0%} to {theirs[i]:.0%}" for i in changed
        )
        notes.append(f"The share of missing values changed: {', '.join(changes)}.")
    if (
        ensemble.shift_.confidence
        and task.settings.has_drift is None
        and not can_centre(task.sample.X)
    ):
        notes.append("The sparse rows were too many to be centred, so no offset was removed.")
    return notes + [
        f'The member "{name}" was left out: {why}.' for name, why in ensemble.skipped_.items()
    ]


def list_names(names: Sequence[Any], most: int, separator: str = ", ") -> str:
    return separator.join([*map(as_text, names[:most]), *(["..."] if len(names) > most else [])])


def _describe_column(name: Any, shift: float, spread: float) -> tuple[str, str, str]:
    if np.isinf(shift) or np.isinf(spread):
        return as_text(name), "was constant", ""
    return as_text(name), f"{shift:+.3g}", f"x{spread:.3g}"


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | tuple):
        return [_as_plain(each) for each in value]
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or type(value) in (bool, int, str) else str(value)


def as_text(name: Any) -> str:
    text = str(name)
    return text if text.isprintable() else repr(text)
