"""What each hand-made rule of the ensemble is worth: the score with it, less that without.

Each rule is switched off alone, on each set's first task, under the conditions that it is for. The
score is the accuracy in points, or 100 times the fall in the regressor's error. Under "small" the
target comes in batches of a few rows, each of which is adapted to by itself. Under "labelled drift"
it is drifted and thinned, and five rows of each class are labelled.
"""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import papers
from common.report import write_csv
from common.runner import run_jobs
from field.command import find_cases, make_parser
from field.left_out import left_out
from field.protocol import Case, first_of_each_class, quiet, reveal, thinned
from field.scores import score_numbers

from sdlk import SDLKClassifier, SDLKRegressor

_SMALL_BATCHES, _LABELS_A_CLASS = (4, 8, 8, 20), 5
_MADE_FROM = {"small": "found", "labelled drift": "drifted"}


@dataclass(frozen=True)
class Rule:
    """``off`` has the values that switch it off, by their paths in sdlk."""

    conditions: Sequence[str]
    off: dict[str, Any]
    kind: str = "classes"


def _always(value: Any) -> Any:
    return lambda *_, **__: value


RULES = {
    "no shift, no adapting": Rule(
        ["unshifted", "mild", "small"], {"_shift.two_sample._NONE_TO_FULL": (1e9, 1e8)}
    ),
    "test of a faint distance": Rule(
        ["scarce", "small"], {"_shift.two_sample.TwoSampleTest._classifier_p_value": _always(1.0)}
    ),
    "test of the predictions": Rule(
        ["shares", "small"], {"_shift.two_sample.TwoSampleTest._predictions_p_value": _always(1.0)}
    ),
    "no priors from a few source rows": Rule(
        ["scarce", "single"], {"_ensemble.shift._FEW_TO_ENOUGH": (-2, -1)}
    ),
    "EM held near the adjusted count": Rule(
        ["shares", "partial"], {"_ensemble.shift._NEAR_COUNT": 1e9}
    ),
    "kernels start from the baseline's priors": Rule(
        ["partial", "thinned"],
        {"_ensemble.members._mean_probabilities": lambda task, _: task.sample.source_priors},
    ),
    "a few rows' priors are shrunk": Rule(
        ["small", "single"], {"_shift.priors._OVERDISPERSION": 0}
    ),
    "a few rows' moments are shrunk": Rule(["small"], {"_shift.moments._SMALL_TO_LARGE": (-2, -1)}),
    "faint columns count less": Rule(["found", "papers"], {"_shift.scaling._FAINT": 0}),
    "a dying column is not blown up": Rule(
        ["found"], {"_shift.moments.find_variety": lambda rows: np.ones(rows.matrix.shape[1])}
    ),
    "labels show an offset": Rule(
        ["few labels", "labelled drift"], {"_shift.drift._FEWEST_LABELS": 1e9}
    ),
    "a certain drift is removed": Rule(
        ["found", "found, lower"],
        {"_ensemble.shift.certainty_of_drift": _always(0.0)},
        "regression",
    ),
    "test of a faint distance, for numbers": Rule(
        ["found", "small"],
        {"_shift.two_sample.TwoSampleTest._classifier_p_value": _always(1.0)},
        "regression",
    ),
}


def measure(case: Case, condition: str, names: Sequence[str]) -> list[dict[str, Any]]:
    task = case.load()
    revealed = case.revealed(task)
    if condition == "labelled drift":
        task = thinned(task, 0)
        revealed = first_of_each_class(task.y_target, _LABELS_A_CLASS)
    rows = np.arange(len(task.y_target))
    batches = [rows]
    if condition == "small":
        batches = np.split(np.random.default_rng(0).permutation(rows), np.cumsum(_SMALL_BATCHES))[
            :-1
        ]
    known = reveal(task.y_target, revealed) if len(revealed) else None
    model = SDLKClassifier() if case.kind == "classes" else SDLKRegressor()

    def score(off: dict[str, Any]) -> float:
        with ExitStack() as stack:
            for path, value in off.items():
                stack.enter_context(mock.patch(f"sdlk.{path}", value))
            targets = [task.X_target[batch] for batch in batches if len(batch)]
            predicted = np.concatenate([model.adapt(X, y_target=known).predict(X) for X in targets])
        is_scored = ~np.isin(order := np.concatenate(batches), revealed)
        scored, predicted = task.with_target(order[is_scored]), predicted[is_scored]
        if case.kind == "classes":
            return 100 * float(np.mean(predicted == scored.y_target))
        return -100 * score_numbers(scored, predicted)["error"]

    with quiet(), left_out(case):
        model.fit(task.X_source, task.y_source)
        with_all = score({})
        gains = {name: with_all - score(RULES[name].off) for name in names}
    where = {"condition": condition, "set": case.set}
    return [{"rule": name, **where, "gain": gain} for name, gain in gains.items()]


def list_jobs(cases: Sequence[Case], names: Sequence[str]) -> list[tuple[Case, str, list[str]]]:
    jobs = []
    for case in (each for each in cases if each.number == 0):
        rules = {name: RULES[name] for name in names if RULES[name].kind == case.kind}
        for condition in dict.fromkeys(each for rule in rules.values() for each in rule.conditions):
            if (
                condition != "papers"
                and (made := case.under(_MADE_FROM.get(condition, condition))).is_run()
            ):
                chosen = [name for name, rule in rules.items() if condition in rule.conditions]
                jobs.append((made, condition, chosen))
    return jobs


def read_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES), metavar="RULE")
    parser.add_argument("--papers", nargs="+", choices=papers.SETS, default=[])
    papers.add_office_option(parser)
    return parser.parse_args()


def main() -> None:
    options = read_options()
    jobs = list_jobs(find_cases(options), options.rules)
    if names := [name for name in options.rules if "papers" in RULES[name].conditions]:
        jobs += [(case, "papers", names) for case in papers.read_paper_cases(options)]
    found = run_jobs(measure, jobs, options)
    gains = pd.DataFrame([row for rows in found for row in rows])
    write_csv(gains, options.output / "rules.csv")
    table = gains.groupby(["rule", "condition"]).gain.agg(["count", "mean", "min", "max"])
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
