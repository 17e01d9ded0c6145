"""The three lines that open a report: what shifted, what was done, and what to do next."""

from typing import Any

import numpy as np

from .report import as_text, list_names

_LOW_AGREEMENT = 0.8
# An interval for the accuracy that is wider than this is worth some labels.
_WIDE = 0.15
_NAMED_COLUMNS = 3
_FEW_ROWS = 20


def judge_classes(report: Any, *, has_novel_rows: bool, constant: list[Any]) -> tuple[str, ...]:
    changed = f"That changed {report.changed:.0%} of its predictions."
    if report.shift_kind == "class shares":
        code = np.argmax(np.abs(report.target_shares - report.source_shares))
        found = (
            f"Only the class priors have shifted (label shift): "
            f"{as_text(report.classes[code])} went from "
            f"{report.source_shares[code]:.0%} to about {report.target_shares[code]:.0%}."
        )
        if moved := report._moved_columns()[:_NAMED_COLUMNS]:
            found += f" That shows most in {', '.join(map(as_text, moved))}."
    else:
        found = _what_shifted(report)
    if report.members == ("unadapted",) and not report.changed:
        done = "The unadapted model is used."
    elif report.scaled_weight > 0.5:
        done = f"The model was adapted, mostly by removing a drift. {changed}"
    else:
        done = f"The model was adapted. {changed}"
    low, high = report.accuracy_interval
    expected = f"Expect an accuracy of {low:.0%} to {high:.0%}."
    if has_novel_rows:
        advice = (
            f"Look at the rows that novelty marks: {report.novel_share:.0%} may be of a new class."
        )
    elif constant:
        advice = _mend(constant)
    elif report.n_target < _FEW_ROWS:
        advice = "So few rows show little of a shift. Call adapt when you have more."
    elif report.agreement < _LOW_AGREEMENT:
        advice = "The members disagree, so give y_target for some rows from suggest_labels."
    elif high - low > _WIDE:
        advice = "To learn its accuracy, label 30 random rows, and ask estimate_scores."
    else:
        advice = f"{expected} Nothing more is needed."
    return found, done, advice


def judge_numbers(report: Any, *, constant: list[Any]) -> tuple[str, ...]:
    if report.n_labelled:
        done = f"The {report.n_labelled:,} labelled rows have corrected the predictions."
    elif report.members == ("unadapted",):
        done = "The unadapted model is used."
    else:
        action = "removed" if report.removed_weight > 0.5 else "kept"
        done = f"The model was adapted, and the offset between the domains mostly {action}."
    if report.needs_decision:
        advice = "Decide whether y or the instrument has moved, and set remove_offset: see below."
    elif constant:
        advice = _mend(constant)
    else:
        advice = "No decision is needed. Take each row's uncertainty from return_std."
    return _what_shifted(report), done, advice


def _what_shifted(report: Any) -> str:
    moved = report._moved_columns()[:_NAMED_COLUMNS]
    if report.shift_kind == "none" and not moved:
        return "The target differs from the source no more than by chance."
    if report.shift_kind == "labelled offset":
        return "The target's labels show an offset from the source."
    who = "A part of the target" if report.shift_kind == "mixed" else "The target"
    if not moved:
        return f"{who} has shifted, though in no one column by itself."
    names = ", ".join(map(as_text, moved))
    return f"{who} has shifted, most in the column{'s' * (len(moved) > 1)} {names}."


def _mend(constant: list[Any]) -> str:
    return f"Find out why the target has nothing in {list_names(constant, _NAMED_COLUMNS)}."
