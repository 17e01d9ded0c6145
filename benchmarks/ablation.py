"""Where the default SDLKTCA's gain comes from: unit rows, cosine 1-NN."""

from common.methods import with_defaults
from common.runner import run_jobs
from common.tasks import score_models
from papers import load_sets, make_parser, summarise

from sdlk import SDLKTCA

# The closed form is the minimum that the trust regions approach, in less time.
SOLVERS = {"gp": "trust-region", "conditional": "closed-form", "discriminant": "closed-form"}
VARIANTS = {
    "the base kernel alone (eta=0)": {"eta": 0, "objective": "marginal"},
    "the unlearned kernel (P = I)": {"mu": 0, "objective": "marginal"},
    "marginal": {"objective": "marginal"},
    "frobenius": {"objective": "frobenius"},
    **{
        f"{objective}{suffix}": {"objective": objective, "solver": solver, **rounds}
        for objective, solver in SOLVERS.items()
        for suffix, rounds in ((", no pseudo-labels", {"n_rounds": 0, "teacher": None}), ("", {}))
    },
    "discriminant, no teacher": {"solver": "closed-form", "teacher": None},
    "graph": {"objective": "graph", "solver": "closed-form"},
}


def main() -> None:
    options = make_parser(__doc__, "ablation").parse_args()
    sets, tasks = zip(*load_sets(options), strict=True)
    models = {("", "no adaptation"): with_defaults()}
    models |= {("", name): with_defaults(SDLKTCA(**params)) for name, params in VARIANTS.items()}
    results = run_jobs(score_models, [(task, models) for task in tasks], options)
    table = summarise(sets, results, options.output / "ablation.csv")
    print(table.droplevel("block").round(1).to_string())


if __name__ == "__main__":
    main()
