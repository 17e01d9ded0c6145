"""Fit SDLKClassifier's constants on all data sets but one, and score the one left out.

The tasks are those of fields.py, the papers' benchmarks at unit length, and hard cases cut from
both. The constants that ship are those fitted on all sets, rounded.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from committee_fit import Ballot, fit_constants
from field_methods import quietly
from field_tasks import load_tasks
from hard_cases import generated_tasks, hard_cases, without_shift
from suite import load_sets, make_parser

# isort: split
from common.baselines import ScaledLogisticRegression
from common.report import write_csv
from common.runner import plain_errors, run_jobs
from common.tasks import Task
from scipy import sparse

from sdlk import SDLKClassifier
from sdlk._blocks.sample import read_domains
from sdlk._committee import task as committee_task
from sdlk._committee.classes import fit_class_committee
from sdlk._committee.weights import Constants, load_constants
from sdlk._learning.settings import KernelSettings

# What each protocol's share of a set weighs. Each other kind of hard case weighs HARD.
PROTOCOLS, HARD = {"found": 1.0, "thinned": 1.5, "papers": 2.0, "all classes": 0.5}, 0.15
WHOLE = ["found", "thinned", "papers"]


def collect(protocol: str, task: Task) -> Ballot:
    domains = read_domains(task.X_source, task.y_source, task.X_target, None, "classes")
    sample = domains.sample(len(domains), None)
    settings = KernelSettings.of(SDLKClassifier()).settle(domains)
    fit = fit_class_committee(committee_task.Task.of(sample, settings, None), None)
    votes = np.array([vote.on_target for vote in fit.votes.values()])
    truth = np.searchsorted(np.unique(task.y_source), task.y_target)[sample.target_positions]
    model = ScaledLogisticRegression().fit(task.X_source, task.y_source)
    logistic = 100 * model.score(task.X_target, task.y_target)
    return Ballot(protocol, task.name, votes, truth, fit.statistics, logistic)


def all_tasks(folder: Path, papers: list[Task], generated: bool) -> Iterator[tuple[str, Task]]:
    found = list(load_tasks(folder, "classes", None))
    yield from (("found", task) for task in found)
    yield from (("thinned", task) for task in load_tasks(folder, "classes", None, thinned=True))
    yield from (("papers", task) for task in papers)
    dense = [task for task in found + papers if not sparse.issparse(task.X_source)]
    drifted = list(generated_tasks()) if generated else []
    firsts = list({task.name: task for task in reversed(dense)}.values())
    rng = np.random.default_rng(0)
    for task in [*firsts, *drifted, *map(without_shift, firsts + drifted[::2])]:
        yield from hard_cases(task, rng)


def fit_on(ballots: list[Ballot]) -> Constants:
    cells = pd.Series([(ballot.protocol, ballot.set) for ballot in ballots])
    shares = [PROTOCOLS.get(ballot.protocol, HARD) for ballot in ballots]
    return fit_constants(ballots, shares / cells.map(cells.value_counts()).to_numpy())


def judge(ballots: list[Ballot]) -> pd.DataFrame:
    shipped, rows = load_constants("classes"), []
    for name in dict.fromkeys(ballot.set for ballot in ballots):
        left_out = fit_on([ballot for ballot in ballots if ballot.set != name])
        for ballot in (each for each in ballots if each.set == name):
            row = {"protocol": ballot.protocol, "set": name, "logistic": ballot.logistic}
            row["plain mean"] = 100 * np.mean(
                ballot.votes.sum(axis=0).argmax(axis=1) == ballot.truth
            )
            for label, constants in (("shipped", shipped), ("left out", left_out)):
                found = ballot.probabilities(constants)
                row[label] = 100 * np.mean(found.argmax(axis=1) == ballot.truth)
                row[f"{label}: log loss"] = -np.log(
                    found[np.arange(len(found)), ballot.truth]
                ).mean()
            rows.append(row)
    return pd.DataFrame(rows)


def main() -> None:
    parser = make_parser(__doc__, "committee")
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="as for fields.py")
    parser.add_argument("--no-generated", action="store_true", help="leave out scikit-learn's sets")
    options = parser.parse_args()
    papers = [replace(task.with_unit_rows(), name=name) for name, task in load_sets(options)]
    with plain_errors():
        jobs = [
            (collect, *job) for job in all_tasks(options.data, papers, not options.no_generated)
        ]
    ballots = run_jobs(quietly, jobs, options)
    fitted = {"classes": asdict(fit_on(ballots)), "numbers": {}}
    (options.output / "constants.json").write_text(json.dumps(fitted, indent=1))
    scores = judge(ballots)
    write_csv(scores, options.output / "committee.csv")
    means = scores.groupby(["protocol", "set"]).mean()
    print(means.loc[means.index.isin(WHOLE, level=0)].round(2).to_string())
    print(means.groupby("protocol").mean().round(2).to_string())
    hard = scores[~scores.protocol.isin(WHOLE)]
    lost = hard[hard.shipped < hard.logistic - 5]
    print(f"More than 5 points behind logistic regression on {len(lost)} of {len(hard)} hard cases")
    print(lost[["protocol", "set", "logistic", "shipped"]].round(1).to_string(index=False))


if __name__ == "__main__":
    main()
