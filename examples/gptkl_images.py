"""GPTKL with a pretrained ResNet, on Office-31, Office-Home, VisDA-2017 or your own folders.

DIR holds <domain>/<class>/ or <domain>/images/<class>/. A task is source-target, by the folders'
names. Fine-tuning follows Ge and Sun (2023) and needs a GPU; --freeze computes the features
once, and runs on a CPU. For VisDA-2017 pass
--tasks train-validation --backbone resnet101 --per-class
"""

from itertools import permutations
from pathlib import Path

import joblib
import numpy as np
from common.ablation import choose_variants
from common.images import CENTRE, RANDOM, RESNET_50, Pictures, describe_files, frozen_features
from common.report import report, to_frame, write_csv
from common.runner import check_writable, make_parser, plain_errors, run_jobs
from sklearn.metrics import accuracy_score, recall_score
from torch import nn

from sdlk import GPTKL
from sdlk.datasets import list_image_folder


def train_and_score(
    source: tuple, target: tuple, model: GPTKL, per_class: bool
) -> dict[str, float]:
    """Score the last step's model on the whole target. A domain is (features or files, labels)."""
    (X_source, y_source), (X_target, y_target) = source, target
    X_test = X_target
    if not model.freeze_backbone:
        source_paths, target_paths = ([Path(file[0]) for file in X] for X in (X_source, X_target))
        X_source, X_target = Pictures(source_paths, RANDOM), Pictures(target_paths, RANDOM)
        X_test = Pictures(target_paths, CENTRE)
    predicted = model.fit(X_source, y_source, X_target=X_target).predict(X_test)
    if not per_class:
        return {"": 100 * accuracy_score(y_target, predicted)}
    classes = np.unique(y_target)
    recalls = 100 * recall_score(y_target, predicted, labels=classes, average=None)
    return {"": recalls.mean(), **dict(zip(classes.tolist(), recalls, strict=True))}


def count_steps(n_source: int, given: int | None, default: int, epochs: int) -> int:
    """Give GPTKL's default, or more where that would not get through a large source."""
    return max(default, epochs * n_source // GPTKL().batch_size) if given is None else given


def find_tasks(folder: Path, wanted: list[str] | None) -> dict[str, tuple[str, str]]:
    folders = (path.name for path in folder.iterdir() if path.is_dir())
    domains = sorted(name for name in folders if not name.startswith((".", "__")))
    tasks = {f"{source}-{target}": (source, target) for source, target in permutations(domains, 2)}
    if not tasks or not set(wanted or ()) <= set(tasks):
        raise ValueError(f"A task needs two domains' folders. {folder} allows: {list(tasks)}.")
    return {name: tasks[name] for name in wanted or tasks}


def main() -> None:
    parser = make_parser(__doc__, None, repeats=5, n_jobs=1)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--backbone", default=RESNET_50, help="a timm name (default: %(default)s)")
    parser.add_argument("--freeze", action="store_true", help="train only the head")
    parser.add_argument("--per-class", action="store_true", help="score each class, and their mean")
    parser.add_argument("--ablation", action="store_true", help="also train with each loss alone")
    parser.add_argument("--pretrain-steps", type=int, help="default: 500, or one epoch if more")
    parser.add_argument("--max-steps", type=int, help="default: 2,500, or five epochs if more")
    parser.add_argument("--n-workers", type=int, default=0, help="processes that read pictures")
    options = parser.parse_args()
    check_writable(options.output)
    with plain_errors():
        tasks = find_tasks(options.data, options.tasks)
        listed = {
            name: list_image_folder(options.data / name) for pair in tasks.values() for name in pair
        }
        if flat := [name for name, (_, y) in listed.items() if y is None]:
            raise ValueError(f"{flat[0]} needs a folder for each class.")
        for source, target in tasks.values():
            if lacking := sorted(map(str, set(listed[target][1]) - set(listed[source][1]))):
                print(f"{source} lacks {target}'s classes {lacking}; those images count as errors.")

        def prepare(paths: list[Path]) -> object:
            if options.freeze:
                return frozen_features(paths, options.backbone, options.output.parent / "features")
            return describe_files(paths)

        domains = {name: (prepare(paths), y) for name, (paths, y) in listed.items()}

        variants, jobs = choose_variants(options.ablation), []
        keys = [(t, v, seed) for t in tasks for v in variants for seed in range(options.repeats)]
        for task, variant, seed in keys:
            pair = [domains[name] for name in tasks[task]]
            model = GPTKL(**variants[variant], augment=False, random_state=seed)
            n_source = len(pair[0][1])
            model.set_params(
                pretrain_steps=count_steps(n_source, options.pretrain_steps, 500, 1),
                max_steps=count_steps(n_source, options.max_steps, 2500, 5),
            )
            if options.freeze:
                model.set_params(backbone=nn.Identity(), freeze_backbone=True)
            else:
                model.set_params(backbone=options.backbone, n_workers=options.n_workers, verbose=1)
                run = joblib.hash((pair, model.get_params() | {"n_workers": 0}))
                model.set_params(checkpoint_dir=options.output / "runs" / run)
            jobs.append((*pair, model, options.per_class))
        accuracies = run_jobs(train_and_score, jobs, options)

    block = f"{options.backbone}, {'frozen' if options.freeze else 'fine-tuned'}"
    scores = to_frame(
        [
            {
                "block": block,
                "method": variant,
                "task": task,
                "repeat": seed,
                "class": name,
                "accuracy": value,
            }
            for name, value in found.items()
        ]
        for (task, variant, seed), found in zip(keys, accuracies, strict=True)
    )
    if options.per_class:
        by_class = scores[scores["class"] != ""].groupby(["task", "class", "method"], sort=False)
        table = by_class.accuracy.agg(["mean", "std"])
        print(f"\nEach class's accuracy\n{table['mean'].unstack('method').round(1).to_string()}")
        write_csv(table.reset_index(), options.output / "gptkl_images_classes.csv")
    scores = scores[scores["class"] == ""]
    measure = "mean of the classes' accuracies" if options.per_class else "accuracy"
    report(scores, options.output, "gptkl_images", f"GPTKL on {options.data.name}: {measure}")


if __name__ == "__main__":
    main()
