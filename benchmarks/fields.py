"""sdlk's predictors against what users already have, on real shifts from many fields.

Each set is scored with constants that were fitted without it. An interrupted run goes on where it
stopped. field/protocol.py describes the tasks, the conditions and the folder of --data.
"""

import argparse
import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import papers
from common.report import write_csv
from common.runner import run_jobs
from field import baselines, peers, per_task, protocol
from field.command import find_cases, gather_recordings, gather_teachers_recordings, make_parser
from field.left_out import constants_for, refit
from field.protocol import CONDITIONS, Case, under_conditions
from field.recordings import Recording
from field.scores import COLUMNS, score_classes, score_numbers
from field.summary import BASELINE, OURS, draw_gains, print_summary

# A case, a method, and its predictions for the target, or None where it failed.
Prediction = tuple[Case, str, np.ndarray | None]
_PEER_CONDITIONS = "found", "thinned"


def predict_ours(recordings: Mapping[Case, Recording]) -> Iterator[Prediction]:
    for case, recording in recordings.items():
        constants = constants_for(case)
        yield case, OURS[case.kind], recording.predict(constants)
        if case.kind == "classes" and case.condition != "few labels":
            yield case, BASELINE, recording.unadapted().predict(constants)
            yield case, "without kernels", recording.without_kernels().predict(constants)


def predict_baselines(cases: Sequence[Case], options: argparse.Namespace) -> Iterator[Prediction]:
    firsts = list(dict.fromkeys(map(baselines.with_the_same_source, cases)))
    version = inspect.getsource(baselines), inspect.getsource(protocol)
    results = run_jobs(baselines.predict_baselines, [(case,) for case in firsts], options, version)
    by_first = dict(zip(firsts, results, strict=True))
    for case in cases:
        for method, found in by_first[baselines.with_the_same_source(case)][case.condition].items():
            yield case, method, found


def predict_step(cases: Sequence[Case], options: argparse.Namespace) -> Iterator[Prediction]:
    cases = [case for case in cases if case.kind == "classes" and case.condition == "found"]
    results = run_jobs(per_task.predict_with_step, [(case,) for case in cases], options)
    for case, found in zip(cases, results, strict=True):
        yield from ((case, method, predicted) for method, predicted in found.items())


def predict_told(cases: Sequence[Case], options: argparse.Namespace) -> Iterator[Prediction]:
    cases = [case for case in cases if case.condition == "partial"]
    results = run_jobs(per_task.predict_with_target_classes, [(case,) for case in cases], options)
    for case, found in zip(cases, results, strict=True):
        yield case, f"{OURS['classes']}, told the target's classes", found


def predict_peers(cases: Sequence[Case], options: argparse.Namespace) -> Iterator[Prediction]:
    cases = [c for c in cases if c.kind == "classes" and c.condition in _PEER_CONDITIONS]
    jobs = list(product(cases, options.peers or peers.ADAPTERS, options.peer_models))
    version = inspect.getsource(peers), inspect.getsource(protocol)
    results = run_jobs(peers.predict_with_skada, jobs, options, version)
    for (case, adapter, model), found in zip(jobs, results, strict=True):
        yield case, f"skada {adapter}, {model}", found


def score(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A peer that failed is scored as its model without adaptation, and marked."""
    known = {(case, method): found for case, method, found in predictions}
    rows = []

    @cache
    def load_scored(case: Case) -> tuple:
        task = case.load()
        kept = np.setdiff1d(np.arange(len(task.y_target)), case.revealed(task))
        # The rows themselves would fill the memory, and no score needs them.
        return protocol.without_columns(task).with_target(kept), kept

    for case, method, found in predictions:
        task, kept = load_scored(case)
        predicted = (known[case, method.rsplit(", ")[-1]] if found is None else found)[kept]
        if case.kind == "classes":
            scores = score_classes(task, predicted)
        else:
            scores = score_numbers(task, *predicted.reshape(len(kept), -1).T)
        where = {"set": case.set, "condition": case.condition, "method": method, "task": case.name}
        rows.append(
            where | scores | {"failed": found is None, "kind": case.kind, "group": case.group}
        )
    measures = [*COLUMNS, "cover", "width"]
    columns = ["set", "condition", "method", *measures, "task", "failed", "kind", "group"]
    return pd.DataFrame(rows, columns=columns)


def read_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    conditions = list(dict.fromkeys(sum(CONDITIONS.values(), ())))
    parser.add_argument("--conditions", nargs="+", choices=conditions, help="default: all")
    parser.add_argument(
        "--peers", nargs="*", choices=peers.ADAPTERS, help="add skada's methods: these, or all"
    )
    parser.add_argument(
        "--peer-models", nargs="+", choices=peers.MODELS, default=list(peers.MODELS)
    )
    parser.add_argument(
        "--papers", nargs="+", choices=papers.SETS, default=[], help="add these of the papers' sets"
    )
    papers.add_office_option(parser)
    parser.add_argument(
        "--fit", action="store_true", help="first fit the constants anew, and write them into sdlk"
    )
    return parser.parse_args()


def main() -> None:
    options = read_options()
    if not (cases := under_conditions(find_cases(options), options.conditions)):
        raise SystemExit("error: none of these sets is run under these conditions.")
    recordings = gather_recordings([*cases, *papers.read_paper_cases(options)], options)
    if options.fit:
        refit(recordings, gather_teachers_recordings(list(recordings), options))
    predictions = [
        *predict_baselines(cases, options),
        *predict_ours(recordings),
        *predict_told(cases, options),
        *predict_step(cases, options),
    ]
    if options.peers is not None:
        predictions += predict_peers(cases, options)
    scores = score(predictions)
    write_csv(scores, options.output / "scores.csv")
    print_summary(scores)
    if any(case.condition == "found" for case in cases):
        draw_gains(scores).savefig(options.output / "gains.png")
    print(f"\nWrote to {options.output}")


if __name__ == "__main__":
    main()
