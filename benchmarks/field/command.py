"""The options and the first steps that the field benchmarks have in common."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from common.runner import check_writable, plain_errors, run_jobs
from recipes import build_sets
from recipes.files import CACHE

from .left_out import can_be_rebuilt
from .protocol import Case, read_cases
from .recordings import (
    Recording,
    by_source,
    code_version,
    collect_recordings,
    collect_teachers_recording,
)


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="prepared sets; default: download and build them"
    )
    parser.add_argument("--sets", nargs="+", help="default: all")
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--output", type=Path, default=Path("results", "fields"), metavar="DIR")
    return parser


def find_cases(options: argparse.Namespace) -> list[Case]:
    check_writable(options.output)
    with plain_errors():
        if options.data is None:
            options.data = CACHE / "sets"
            options.sets = build_sets(options.data, options.sets)
        return read_cases(options.data, options.sets)


def gather_recordings(cases: Sequence[Case], options: argparse.Namespace) -> dict[Case, Recording]:
    groups = by_source(cases)
    found = run_jobs(collect_recordings, groups, options, code_version())
    pairs = zip(groups, found, strict=True)
    return {
        case: b for group, recordings in pairs for case, b in zip(group, recordings, strict=True)
    }


def gather_teachers_recordings(
    cases: Sequence[Case], options: argparse.Namespace
) -> dict[Case, Recording]:
    """Give them for the cases that the teacher's constants are fitted on."""
    # Fitted on selected rows too, a teacher is no better there, and worse on the other conditions.
    left_out = "few labels", "selected"
    cases = [
        case
        for case in cases
        if case.kind == "classes" and case.condition not in left_out and can_be_rebuilt(case)
    ]
    found = run_jobs(
        collect_teachers_recording, [(case,) for case in cases], options, code_version()
    )
    return {
        case: recording
        for case, recording in zip(cases, found, strict=True)
        if recording is not None
    }
