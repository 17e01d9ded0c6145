"""Measure teacher=, the intervals, novelty, corrections, distil and raw tables on the field sets.

Each set is scored with constants that were fitted without it. field/per_task.py has the methods.
"""

import argparse
from collections.abc import Callable, Sequence

import pandas as pd
from common.report import write_csv
from common.runner import run_jobs
from field import corrections as scoring
from field import estimates, per_task
from field.command import find_cases, make_parser
from field.protocol import Case, under_conditions

Cases = Sequence[Case]


def run(
    function: Callable, cases: Cases, options: argparse.Namespace, keys: Sequence[str] = ()
) -> pd.DataFrame:
    """Give a row for each condition, value of the keys and set, with the mean of its tasks."""
    found = run_jobs(function, [(case,) for case in cases], options)
    rows = [
        {"condition": case.condition, "set": case.set, **row}
        for case, each in zip(cases, found, strict=True)
        for row in each
    ]
    return (
        pd.DataFrame(rows).groupby(["condition", *keys, "set"]).mean() if rows else pd.DataFrame()
    )


def teacher(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    first = [case for case in cases if case.number == 0]
    cases = under_conditions(first, ["found", "thinned", "unshifted"])
    return run(per_task.gains_of_projections, cases, options)


def gptkl(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = under_conditions([case for case in cases if case.number == 0], ["found", "thinned"])
    return run(per_task.gain_of_gptkl, cases, options)


def novelty(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    return run(per_task.find_hidden_classes, [c for c in cases if c.number == 0], options)


def alarms(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = under_conditions(cases, ["found", "shares"])
    return run(per_task.find_false_alarms, cases, options)


def weak_samples(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = [case for case in cases if case.kind == "regression" and case.group == "measurement"]
    return run(per_task.ask_of_weak_samples, cases, options)


def distil(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    return run(per_task.compare_student, [case for case in cases if case.number == 0], options)


def tables(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = [case for case in cases if case.path.with_suffix(".csv.gz").exists()]
    return run(per_task.compare_raw_table, cases, options)


def messy(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = [case for case in cases if case.group == "table" and case.number == 0]
    return run(per_task.compare_messy_table, cases, options)


def boosting(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = [case for case in cases if case.group == "table"]
    return run(per_task.compare_own_boosting, cases, options)


def intervals(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = under_conditions(cases, ["found", "thinned", "unshifted", "shares"])
    cases = [case for case in cases if case.condition == "found" or case.number == 0]
    return run(estimates.score_intervals, cases, options, ["model", "score", "labels"])


def corrections(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = [case for case in cases if case.group == "measurement" and case.number == 0]
    cases = under_conditions(cases, ["found", "thinned"])
    return run(scoring.compare_corrections, cases, options, ["method"])


def hidden_states(cases: Cases, options: argparse.Namespace) -> pd.DataFrame:
    cases = [case for case in cases if case.group == "measurement" and case.number == 0]
    return run(scoring.keep_hidden_class, cases, options, ["method"])


STUDIES = {
    each.__name__: each
    for each in (
        intervals,
        teacher,
        gptkl,
        novelty,
        alarms,
        weak_samples,
        corrections,
        hidden_states,
        distil,
        tables,
        messy,
        boosting,
    )
}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    options = parser.parse_args()
    found = find_cases(options)
    for name in options.studies:
        cases = [
            case for case in found if case.kind == "classes" or name in ("messy", "weak_samples")
        ]
        if (by_set := STUDIES[name](cases, options)).empty:
            print(f"\n{name}: none of these sets suits it.")
            continue
        write_csv(by_set.reset_index(), options.output / f"{name}.csv")
        groups = by_set.groupby(by_set.index.names[:-1])
        table = (
            groups.mean()
            if name == "intervals"
            else groups.agg(["mean", "min", "count"]).stack(0, future_stack=True)
        )
        print(f"\n{name}, over the sets:\n{table.dropna().round(3).to_string()}")


if __name__ == "__main__":
    main()
