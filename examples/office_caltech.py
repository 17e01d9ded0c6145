"""The Office+Caltech table of Lu, Ma and Lin, on SURF features.

The sampled protocol trains on 20 source rows a class, or 8 from DSLR. The anchors are those rows
and as many target rows, or all of DSLR's. The full protocol trains on all source rows, and
takes up to 200 of them as anchors.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from common import methods
from common.report import report, to_frame
from common.runner import make_parser, plain_errors, run_jobs
from common.tasks import OFFICE_CALTECH, Task, draw_per_class, load_task, score_models


def draw_task(
    whole: Task, protocol: str, repeat: int, run: int
) -> tuple[Task, np.random.Generator]:
    rng = np.random.default_rng([repeat, OFFICE_CALTECH.index(whole.name), run])
    task = replace(whole, repeat=repeat)
    if protocol == "sampled":
        count = 8 if task.name.startswith("D") else 20
        task = task.with_source(draw_per_class(task.y_source, count, rng))
    return task, rng


def main() -> None:
    parser = make_parser(__doc__, OFFICE_CALTECH)
    parser.add_argument("--protocol", choices=["sampled", "full"], default="sampled")
    methods.add_method_options(parser, whiten=0.0)
    options = parser.parse_args()
    settings, jobs = methods.office_settings(options), []
    with plain_errors():
        tasks = [load_task(name) for name in options.tasks]

    for whole in tasks:
        for repeat in range(options.repeats):
            task, rng = draw_task(whole, options.protocol, repeat, 0)
            anchors = methods.draw_anchors(task, rng, whole_target=task.name.endswith("D"))
            jobs.append(
                (task, methods.table_models(settings, task, anchors, repeat, options.select))
            )
            if options.select == "oracle" and options.protocol == "sampled":
                redraw = partial(draw_task, whole, options.protocol, repeat)
                jobs += methods.control_jobs(settings, lambda run, draw=redraw: draw(run)[0])

    scores = methods.pick_by_target_accuracy(to_frame(run_jobs(score_models, jobs, options)))
    title = f"Office+Caltech SURF, {options.protocol} protocol, whiten={options.whiten:g}"
    report(scores, options.output, f"office_caltech_{options.protocol}", title)


if __name__ == "__main__":
    main()
