"""The usual protocol for the tasks whose protocol our copy of the paper lacks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from . import methods
from .report import report, to_frame
from .runner import make_parser, plain_errors, run_jobs
from .tasks import load_task, score_models


def run_on_all_rows(description: str, names: Sequence[str], name: str, unit_rows: bool) -> None:
    """Train on the whole source and score the whole target. Repeats differ in their anchors."""
    parser = make_parser(description, names)
    methods.add_method_options(parser, whiten=0.0)
    options = parser.parse_args()
    settings, jobs = methods.office_settings(options), []
    with plain_errors():
        tasks = [load_task(task) for task in options.tasks]

    for task in tasks:
        task = task.with_unit_rows() if unit_rows else task
        for repeat in range(options.repeats):
            anchors = methods.draw_anchors(task, np.random.default_rng(repeat))
            models = methods.table_models(settings, task, anchors, repeat, options.select)
            jobs.append((replace(task, repeat=repeat), models))

    scores = methods.pick_by_target_accuracy(to_frame(run_jobs(score_models, jobs, options)))
    title = f"{name.title()}: the usual protocol, with the paper's Office+Caltech settings"
    report(scores, options.output, name, title)
