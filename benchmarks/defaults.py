"""Choose SDLKTCA's public parameters on all data sets but one, and score the one left out."""

from itertools import product

import pandas as pd
from common.methods import with_defaults
from common.runner import run_jobs
from common.tasks import score_models
from papers import load_sets, make_parser, summarise

from sdlk import SDLKTCA

GRID = {"objective": ["conditional", "discriminant"], "mu": [3e2, 3e3, 3e4], "eta": [0.5, 2.0]}


def main() -> None:
    options = make_parser(__doc__, "defaults").parse_args()
    sets, tasks = zip(*load_sets(options), strict=True)
    cells = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]
    models = {
        ("", str(cell)): with_defaults(SDLKTCA(solver="closed-form", **cell)) for cell in cells
    }
    results = run_jobs(score_models, [(task, models) for task in tasks], options)
    table = summarise(sets, results, options.output / "grid.csv").droplevel("block")
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())

    choices = {
        name: table.drop(columns=name).mean(axis=1).idxmax()
        for name in table
        if len(table.columns) > 1
    }
    rows = [(name, choice, table.loc[choice, name]) for name, choice in choices.items()]
    left_out = pd.DataFrame(rows, columns=["left out", "chosen on the others", "accuracy"])
    print(f"\n{left_out.round(1).to_string(index=False)}")


if __name__ == "__main__":
    main()
