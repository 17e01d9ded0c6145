"""Write the current format's fixtures. Run it once for a new format; never rewrite an old one."""

import gzip
import pickle
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer

import sdlk
from sdlk._stored import FORMAT_VERSION

SMALL = {"rank": 5, "n_rounds": 1}


def answer(model, X):
    method = next(
        name for name in ("transform", "predict_proba", "predict") if hasattr(model, name)
    )
    return getattr(model, method)(X)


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
        (folder / f"{name}.pkl.gz").write_bytes(gzip.compress(pickle.dumps(model, 5), mtime=0))

    store("TCA", sdlk.TCA(2))
    store("SSTCA", sdlk.SSTCA(2, kernel="rbf", n_landmarks=8))
    store("IGLDA", sdlk.IGLDA(2, kernel="laplacian"))
    store("PDQKKernel", sdlk.PDQKKernel(**SMALL))
    store("SDLKTCA", sdlk.SDLKTCA(2, **SMALL))
    store("SDLKSSTCA", sdlk.SDLKSSTCA(2, **SMALL), sparse.csr_matrix)
    store("SDLKIGLDA", sdlk.SDLKIGLDA(2, rescale=False, base_kernel="rbf", **SMALL))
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


if __name__ == "__main__":
    main()
