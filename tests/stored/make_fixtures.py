"""Write the current format's fixtures. Never rewrite those of a release.

PYTHONPATH=tests python tests/stored/make_fixtures.py
"""

import gzip
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import recorded_fits
from helpers import domains, mixed_table
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import sdlk
from sdlk._stored import FORMAT_VERSION

SMALL = {"rank": 5, "n_rounds": 1}


def answer(model, X):
    method = next(
        name for name in ("transform", "predict_proba", "predict") if hasattr(model, name)
    )
    return getattr(model, method)(X)


def dump(model, path):
    path.write_bytes(gzip.compress(pickle.dumps(model, 5), mtime=0))


def all_answers(model, X):
    """Give all that a model says of its two target sites, or of these rows if it pools them."""
    if not hasattr(model, "target_sites_") and not hasattr(model, "sites_"):
        return {"rows": answer(model, X)}
    sites = {"sample_domain": np.where(np.arange(len(X)) % 2, "north", "south")}
    if hasattr(model, "transform"):
        return {"rows": model.transform(X, **sites)}
    if not hasattr(model, "classes_"):
        return {"rows": np.array(model.predict(X, return_std=True, **sites))}
    report = model.report("north")
    return {
        "rows": model.predict_proba(X, **sites),
        "suggestions": model.suggest_labels(4),
        "report": np.r_[report.distance, report.agreement, report.weights, report.target_shares],
    }


def store_with_sites(folder, neural):
    """Store every estimator with two source sites, two target sites and a few target labels."""
    folder.mkdir()
    rng, y = np.random.default_rng(1), np.arange(24) % 3
    source, north, south, unseen = rng.normal(size=(4, 24, 4)) + 2 * np.eye(4)[y]
    targets, sources = {"north": north + 1, "south": 2 * south}, np.repeat(["a", "b"], 12)
    rows = np.r_[unseen[:6], targets["south"][:1], targets["north"][:1]]
    numbers, arrays = np.sin(2 * source[:, :2]) + source[:, 2:], {"rows": rows}

    def store(name, model, y=y, **arguments):
        model.fit(source, y, X_target=targets, **arguments)
        arrays.update({f"{name} {key}": each for key, each in all_answers(model, rows).items()})
        dump(model, folder / f"{name}.pkl.gz")

    known = {"y_target": {"north": [0, 1, 2] + [None] * 21}}
    for name in ("TCA", "SSTCA", "IGLDA"):
        store(name, getattr(sdlk, name)(2))
    for name in ("SDLKTCA", "SDLKSSTCA", "SDLKIGLDA"):
        store(name, getattr(sdlk, name)(2, **SMALL), **known)
    store("PDQKKernel", sdlk.PDQKKernel(**SMALL), **known)
    store("GPTKL", neural, **known)
    store("Pooled", sdlk.Pooled(FunctionTransformer()))
    store("DomainScaler", sdlk.DomainScaler(), sample_domain=sources)
    store("BatchCorrector", sdlk.BatchCorrector(), sample_domain=sources)
    store("SDLKClassifier", sdlk.SDLKClassifier(**SMALL), sample_domain=sources, **known)
    told = sdlk.SDLKClassifier(class_shares={0: 2, 1: 1, 2: 1}, scale_domains=True, **SMALL)
    store("SDLKClassifier-told", told)
    known = {"y_target": {"north": [[1, 2], [2, 0], [0, 1]] + [None] * 21}}
    store("SDLKRegressor", sdlk.SDLKRegressor(rank=5), numbers, sample_domain=sources, **known)
    store("SDLKRegressor-kept", sdlk.SDLKRegressor(rank=5, remove_offset=False), numbers[:, 0])
    np.savez(folder / "expected.npz", **arrays)


def store_with_options(folder):
    """Store fits on raw tables, with weights, with the user's own estimator, and with a teacher."""
    folder.mkdir()
    expected = {}
    for name, (model, X, y, arguments) in fits_with_options().items():
        model.fit(X, y, **arguments)
        found = answers_with_options(model, X, arguments["X_target"])
        expected |= {f"{name} {key}": each for key, each in found.items()}
        dump(model, folder / f"{name}.pkl.gz")
    np.savez(folder / "expected.npz", **expected)


def fits_with_options():
    """The tests rebuild these rows, so they must stay as they are."""
    (table, y), (other, _) = mixed_table(90), mixed_table(60, shift=25, seed=1)
    source, codes, target, _ = domains(90, 60)
    weights, numbers = 1 + np.arange(90) % 3, np.sin(source[:, 0]) + source[:, 1]
    named = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["smokes"]))
    classifier = partial(sdlk.SDLKClassifier, **SMALL)
    regressor = partial(sdlk.SDLKRegressor, rank=5)
    raw, plain = {"X_target": other}, {"X_target": 2 * target}
    weighed = plain | {"sample_weight": weights}
    dead = {"X_target": target * (np.arange(6) > 0)}
    logistic, ridge = (make_pipeline(named, last) for last in (LogisticRegression(), Ridge()))
    return {
        "classifier-table": (classifier(), table, y > 0, raw),
        "regressor-table": (regressor(), table, y, raw),
        "classifier-weights": (classifier(), source, codes, weighed),
        "regressor-weights": (regressor(), source, numbers, weighed),
        "classifier-estimator": (classifier(estimator=logistic), table, y > 0, raw),
        "regressor-estimator": (regressor(estimator=ridge), table, y, raw),
        "classifier-dead": (classifier(estimator=LogisticRegression()), source, codes, dead),
        "teacher": (sdlk.SDLKTCA(2, teacher=classifier(), **SMALL), source, codes, plain),
    }


def answers_with_options(model, source, target):
    found = {"target": answer(model, target)}
    if hasattr(model, "target_sites_"):
        report = model.report()
        found["report"] = np.r_[report.distance, report.weights, report.shifts]
        found["suggestions"] = model.suggest_labels(4)
    if hasattr(model, "novelty"):
        found["source"] = model.predict_proba(source, sample_domain="source")
        found["novelty"] = model.novelty(target)
        found["estimate"] = np.array(model.estimate_scores(target)["accuracy"])
    elif hasattr(model, "eta_"):
        found["source"] = np.array(model.predict(source, return_std=True, sample_domain="source"))
        found["deviations"] = model.predict(target, return_std=True)[1]
    return found


def main():
    import torch

    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    rng = np.random.default_rng(0)
    y = np.arange(14) % 2
    source, target = rng.normal(size=(14, 4)) + y[:, None], rng.normal(1, size=(10, 4))
    arrays = {"source": source, "y": y, "target": target}

    def store(name, model, kind=np.asarray):
        model.fit(kind(source), y, X_target=kind(target))
        arrays[f"{name} input"] = target if kind is sparse.csr_matrix else kind(target)
        arrays[name] = answer(model, kind(target))
        dump(model, folder / f"{name}.pkl.gz")

    with_source = {**SMALL, "keep_source": True}
    store("TCA", sdlk.TCA(2))
    store("SSTCA", sdlk.SSTCA(2, kernel="rbf", n_landmarks=8))
    store("IGLDA", sdlk.IGLDA(2, kernel="laplacian"))
    store("PDQKKernel", sdlk.PDQKKernel(**SMALL))
    store("SDLKTCA", sdlk.SDLKTCA(2, **with_source))
    store("SDLKSSTCA", sdlk.SDLKSSTCA(2, **with_source), sparse.csr_matrix)
    store("SDLKIGLDA", sdlk.SDLKIGLDA(2, rescale=False, base_kernel="rbf", **with_source))
    store("pipeline", sdlk.make_adaptation_pipeline(FunctionTransformer(), sdlk.TCA(2)))
    store("SDLKClassifier", sdlk.SDLKClassifier(**SMALL))
    store("SDLKClassifier-sparse", sdlk.SDLKClassifier(**SMALL), sparse.csr_matrix)
    store("SDLKRegressor", sdlk.SDLKRegressor(rank=5))
    store("DomainScaler", sdlk.DomainScaler())
    store("Pooled", sdlk.Pooled(FunctionTransformer()))
    pipe = sdlk.make_adaptation_pipeline(sdlk.SDLKClassifier(**SMALL))
    scorer = sdlk.make_reverse_validation_scorer(target, scoring="balanced_accuracy")
    store("search", GridSearchCV(pipe, {"sdlkclassifier__mu": [100]}, scoring=scorer, cv=2))

    steps = {"pretrain_steps": 3, "max_steps": 3, "random_state": 0, "device": "cpu"}
    store("GPTKL", sdlk.GPTKL(backbone=torch.nn.Identity(), **steps))
    run = sdlk.GPTKL(backbone=torch.nn.Identity(), checkpoint_dir=folder, **steps)
    run.fit(source, y, X_target=target)
    store("GPTKL-images", sdlk.GPTKL(**steps), lambda X: X.reshape(-1, 1, 2, 2))
    np.savez(folder / "expected.npz", **arrays)
    store_with_sites(folder / "sites", sdlk.GPTKL(backbone=torch.nn.Identity(), **steps))
    store_with_options(folder / "options")
    recorded_fits.store(
        folder / "recorded", ["classifier-labels", "regressor", "corrector-adapted"]
    )


if __name__ == "__main__":
    main()
