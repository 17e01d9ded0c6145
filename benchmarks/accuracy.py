"""Target accuracy of our methods and of skada's, all with their defaults and 30 components.

No target label reaches a fit. In the last block, fit sees every second target row, and the
others are scored. The two classifiers take the place of the nearest neighbours.
"""

import warnings
from typing import Any

import numpy as np
import skada
from common.logistic import ScaledLogisticRegression
from common.methods import METHODS
from common.runner import run_jobs
from common.tasks import Task
from papers import load_sets, make_parser, summarise
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.neighbors import KNeighborsClassifier

from sdlk import SDLKClassifier, make_adaptation_pipeline

UNIT, RAW = "unit rows, cosine 1-NN", "raw rows, default kNN"
UNSEEN = f"{UNIT}, unseen target rows"
BLOCKS = {"unit": UNIT, "raw": RAW, "unseen": UNSEEN}
ADAPTERS = {
    "no adaptation": None,
    "logistic regression": ScaledLogisticRegression(),
    "skada TCA": skada.TransferComponentAnalysisAdapter(n_components=30),
    "skada subspace alignment": skada.SubspaceAlignmentAdapter(n_components=30, random_state=0),
    "skada CORAL": skada.CORALAdapter(),
    "skada transfer joint matching": skada.TransferJointMatchingAdapter(n_components=30),
    **{method.__name__: method() for method in METHODS},
    "SDLKClassifier": SDLKClassifier(),
}


def score(task: Task, block: str, name: str, adapter: Any) -> list[dict]:
    task = task if block == RAW else task.with_unit_rows()
    seen = scored = task
    if block == UNSEEN:
        rows = np.random.default_rng(0).permutation(len(task.y_target))
        seen, scored = task.with_target(rows[::2]), task.with_target(rows[1::2])
    source, target = task.X_source, scored.X_target
    classifier = (
        KNeighborsClassifier() if block == RAW else KNeighborsClassifier(1, metric="cosine")
    )
    if adapter is not None and is_classifier(adapter):
        classifier = adapter
    elif name.startswith("skada"):
        source, target = adapt_with_skada(adapter, source, seen.X_target, target)
    elif adapter is not None:
        source = adapter.fit_transform(source, task.y_source, X_target=seen.X_target)
        target = adapter.transform(target)
    model = make_adaptation_pipeline(classifier)
    adapts = isinstance(classifier, SDLKClassifier)
    model.fit(source, task.y_source, X_target=seen.X_target if adapts else None)
    accuracy = 100 * model.score(target, scored.y_target)
    return [{"block": block, "method": name, "task": task.name, "accuracy": accuracy}]


def adapt_with_skada(adapter: Any, *parts: Any) -> tuple[np.ndarray, np.ndarray]:
    source, seen, scored = (
        np.asarray(part.toarray() if sparse.issparse(part) else part, float) for part in parts
    )
    marks = np.repeat([1, -1], [len(source), len(seen)])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The solution of the generalized eigenvalue problem")
        try:
            adapted = adapter.fit_transform(np.vstack([source, seen]), sample_domain=marks)
        except np.linalg.LinAlgError:
            print(f"{type(adapter).__name__} failed, and is scored as no adaptation.", flush=True)
            return source, scored
    return adapted[: len(source)], adapter.transform(scored, sample_domain=np.full(len(scored), -1))


def main() -> None:
    parser = make_parser(__doc__, "accuracy")
    parser.add_argument("--methods", nargs="+", choices=ADAPTERS, default=list(ADAPTERS))
    parser.add_argument("--blocks", nargs="+", choices=BLOCKS, default=list(BLOCKS))
    options = parser.parse_args()
    sets, jobs = [], []
    for name, task in load_sets(options):
        for block in map(BLOCKS.get, options.blocks):
            jobs += [
                (task, block, method, clone(ADAPTERS[method], safe=False))
                for method in options.methods
            ]
            sets += [name] * len(options.methods)
    table = summarise(sets, run_jobs(score, jobs, options), options.output / "accuracy.csv")
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
