"""GPTKL on the digit tasks of Ge and Sun (2023), with their t-SNE plots and histograms.

Trains on both domains' training splits, and scores the last step's model on the target's test
split. A run takes a few minutes on one core.
"""

from pathlib import Path

import numpy as np
import torch
from common.ablation import choose_variants
from common.report import report, to_frame
from common.runner import make_parser, plain_errors, run_jobs
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics.pairwise import rbf_kernel
from torch.nn import functional

from sdlk import GPTKL
from sdlk.datasets import fetch_mnist, fetch_svhn, fetch_usps

TASKS = ["mnist-usps", "usps-mnist", "svhn-mnist"]
LOADERS = {"mnist": fetch_mnist, "usps": fetch_usps, "svhn": fetch_svhn}
PLOTTED = 500


def load(domain: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Give grey 28 x 28 images. USPS digits fill their frame, and MNIST's fill 20 pixels of it."""
    X, y = LOADERS[domain](split)
    side = 20 if domain == "usps" else 28
    images = functional.interpolate(
        torch.from_numpy(X).mean(1, keepdim=True), side, mode="bilinear"
    )
    return functional.pad(images, [(28 - side) // 2] * 4).numpy(), y


def train_and_score(task: str, model: GPTKL) -> dict:
    source, target = task.split("-")
    model.fit(*load(source, "train"), X_target=load(target, "train")[0])
    tests = load(source, "test"), load(target, "test")
    return {
        "accuracy": 100 * model.score(*tests[1]),
        "features": [model.transform(X[:PLOTTED]) for X, _ in tests],
        "labels": [y[:PLOTTED] for _, y in tests],
    }


def plot_features(results: dict[str, dict], path: Path) -> None:
    figure = Figure(figsize=(4.2 * len(results), 11), layout="constrained")
    panels = figure.subplots(3, len(results)).T
    for (name, result), (by_domain, by_class, histogram) in zip(
        results.items(), panels, strict=True
    ):
        (source, target), (y_source, y_target) = result["features"], result["labels"]
        rows = np.vstack([source, target])
        points = TSNE(perplexity=min(30, len(rows) - 1), random_state=0).fit_transform(rows)
        by_domain.scatter(*points[: len(source)].T, s=6, label="source")
        by_domain.scatter(*points[len(source) :].T, s=6, label="target")
        by_domain.set(title=f"{name}: t-SNE by domain", xticks=[], yticks=[])
        by_domain.legend()
        by_class.scatter(*points.T, s=6, c=np.r_[y_source, y_target], cmap="tab10")
        by_class.set(title="by class", xticks=[], yticks=[])
        kernel = rbf_kernel(source, target, gamma=1 / (2 * GPTKL().bandwidth ** 2))
        same = y_source[:, None] == y_target
        for label, pairs in (("same class", same), ("other class", ~same)):
            histogram.hist(kernel[pairs], 50, density=True, alpha=0.6, label=label)
        histogram.set(xlabel="kernel between a source and a target image", yticks=[])
        histogram.locator_params(axis="x", nbins=5)
        histogram.legend()
    figure.savefig(path)


def main() -> None:
    parser = make_parser(__doc__, TASKS, repeats=3, n_jobs=1)
    parser.add_argument("--ablation", action="store_true", help="also train with each loss alone")
    parser.add_argument("--pretrain-steps", type=int, default=500)
    parser.add_argument("--max-steps", type=int, default=2500)
    options = parser.parse_args()
    with plain_errors():
        for domain in {domain for task in options.tasks for domain in task.split("-")}:
            load(domain, "train"), load(domain, "test")

    variants = choose_variants(options.ablation)
    steps = {"pretrain_steps": options.pretrain_steps, "max_steps": options.max_steps}
    keys = [
        (t, v, seed) for seed in range(options.repeats) for t in options.tasks for v in variants
    ]
    jobs = [(t, GPTKL(**variants[v], **steps, random_state=seed)) for t, v, seed in keys]
    results = dict(zip(keys, run_jobs(train_and_score, jobs, options), strict=True))

    scores = to_frame(
        [{"block": "Small CNN", "method": v, "task": t, "repeat": seed, "accuracy": r["accuracy"]}]
        for (t, v, seed), r in results.items()
    )
    report(scores, options.output, "gptkl_digits", "GPTKL on digits, test split")
    for task in options.tasks:
        first_seed = {variant: results[task, variant, 0] for variant in variants}
        plot_features(first_seed, options.output / f"features_{task}.png")


if __name__ == "__main__":
    main()
