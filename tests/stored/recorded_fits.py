"""Fits of every public estimator, and all that each says. They compare releases and environments.

PYTHONPATH=tests python tests/stored/recorded_fits.py store FOLDER [NAME ... | --defaults]
PYTHONPATH=tests python tests/stored/recorded_fits.py open FOLDER
PYTHONPATH=tests python tests/stored/recorded_fits.py refit FOLDER

``store`` writes the fitted models and their answers; ``--defaults`` leaves out those that hold an
estimator of scikit-learn's. ``open`` checks that the stored models still give those answers, and
``refit`` that new fits do. Fixtures were made from these rows, so they must stay.
"""

import gzip
import pickle
import sys
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import domains, mixed_table, small
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sdlk
from sdlk import BatchCorrector, SDLKClassifier, SDLKRegressor


@dataclass
class Fit:
    model: object
    X: object
    y: object
    target: object
    # Rows that the fit never saw. They are also the batch that `adapt` gets.
    later: object
    arguments: dict = field(default_factory=dict)
    # The site that ``later`` is from, where there are several.
    site: object = None
    is_adapted: bool = False

    def run(self):
        model = self.model.fit(self.X, self.y, X_target=self.target, **self.arguments)
        return model.adapt(self.later) if self.is_adapted else model


def raw_table(n_rows, shift, seed):
    """Add an identifier, a name, a numeric code, many categories, and numbers as text."""
    table, y = mixed_table(n_rows, shift, seed)
    rng = np.random.default_rng(seed)
    return table.assign(
        record=1000 * seed + np.arange(n_rows),
        name=[f"Person {seed}-{row}" for row in range(n_rows)],
        clinic=rng.choice([110, 250, 370, 420, 580, 690, 730], n_rows),
        town=[f"town {code}" for code in rng.integers(55 + seed, size=n_rows)],
        pulse=[f"{each:.1f}" if each < 90 else "N/A" for each in rng.normal(70, 12, n_rows)],
    ), y


def all_fits():
    X, y, rows, truth = domains(90, 120, seed=6)
    numbers = np.c_[np.sin(X[:, 0]) + X[:, 1], X[:, 2]]
    # No one map undoes this shift, so all members vote.
    target, later = np.split(1.2 * rows + 2 * (truth == 0)[:, None] + 1, 2)
    plain, words = (target, later), np.array(["cat", "dog", "eel"])
    is_shown = np.arange(60) < 15
    labels = np.where(is_shown, truth[:60], np.nan)
    assays = np.where(is_shown, 3 * np.abs(target[:, 3]), np.nan)
    (table, amounts), *tables = (raw_table(120, 12 * seed, seed) for seed in range(3))
    tables = [each for each, _ in tables]
    named = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["smokes"]))
    logistic, ridge = (make_pipeline(named, last) for last in (LogisticRegression(), Ridge()))
    sites = {"north": target, "south": rows[:60] - 2}
    by_site = {"sample_domain": np.repeat(["a", "b"], 45)}
    weights = {"sample_weight": np.linspace(0.5, 2, 90)}
    thin = [sparse.csr_matrix(each * (each > 0)) for each in (X, *plain)]
    flawed = [each.astype(np.float32) for each in (X, *plain)]
    for each in flawed:
        each[::7, 1], each[3, 2] = np.nan, -999
    dead = [each * (np.arange(6) > 0) for each in plain]
    old, old_y, _, _ = domains(360, seed=6)
    mixed = [np.r_[old[start : start + 60], old[start + 60 : start + 120] + 9] for start in (0, 9)]

    def classifier(**arguments):
        return small(SDLKClassifier, **arguments)

    def regressor(**arguments):
        return small(SDLKRegressor, **arguments)

    pipeline = sdlk.make_adaptation_pipeline(
        sdlk.DomainScaler(), small(sdlk.SDLKTCA), KNeighborsClassifier()
    )
    shares = {"cat": 2, "dog": 1, "eel": 1}
    return {
        "classifier": Fit(classifier(), X, words[y], *plain),
        "classifier-adapted": Fit(classifier(), X, y, *plain, weights, is_adapted=True),
        "classifier-table": Fit(classifier(), table, amounts > 0, *tables),
        "classifier-estimator": Fit(classifier(estimator=logistic), table, amounts > 0, *tables),
        "classifier-dead": Fit(classifier(estimator=LogisticRegression()), X, y, *dead),
        "classifier-sites": Fit(classifier(), X, y, sites, later, by_site, "north"),
        "classifier-labels": Fit(classifier(), X, y, *plain, {"y_target": labels}),
        "classifier-sparse": Fit(classifier(), thin[0], y, *thin[1:]),
        "classifier-flawed": Fit(classifier(), flawed[0], y, *flawed[1:]),
        "classifier-mixed": Fit(classifier(), old[180:], old_y[180:], *mixed),
        "classifier-told": Fit(
            classifier(class_shares=shares, base_kernel="laplacian"), X, words[y], *plain
        ),
        "regressor": Fit(regressor(), X, numbers, *plain),
        "regressor-adapted": Fit(regressor(), X, numbers, *plain, weights, is_adapted=True),
        "regressor-table": Fit(regressor(), table, amounts, *tables),
        "regressor-estimator": Fit(regressor(estimator=ridge), table, amounts, *tables),
        "regressor-sites": Fit(regressor(), X, numbers[:, 0], sites, later, by_site, "north"),
        "regressor-labels": Fit(regressor(), X, numbers[:, 0], *plain, {"y_target": assays}),
        "regressor-sparse": Fit(regressor(), thin[0], numbers[:, 0], *thin[1:]),
        "corrector": Fit(BatchCorrector(), X, None, *plain),
        "corrector-adapted": Fit(BatchCorrector(), flawed[0], y, *flawed[1:], is_adapted=True),
        "corrector-table": Fit(BatchCorrector(), table, amounts > 0, *tables),
        "corrector-sites": Fit(BatchCorrector(), X, y, sites, later, by_site, "north"),
        "corrector-labelled": Fit(BatchCorrector(), X, y, *plain, {"y_target": truth[:60]}),
        "scaler": Fit(sdlk.DomainScaler(), old[180:], None, *mixed),
        "scaler-sparse": Fit(sdlk.DomainScaler(), thin[0], None, *thin[1:]),
        "TCA": Fit(small(sdlk.TCA), thin[0], y, *thin[1:]),
        "SSTCA": Fit(small(sdlk.SSTCA, kernel="rbf", n_landmarks=20), X, y, *plain),
        "IGLDA": Fit(small(sdlk.IGLDA, kernel="poly", kernel_params={"degree": 2}), X, y, *plain),
        "SDLKTCA": Fit(small(sdlk.SDLKTCA), X, y, *plain),
        "SDLKSSTCA": Fit(small(sdlk.SDLKSSTCA), thin[0], y, *thin[1:]),
        "SDLKIGLDA": Fit(small(sdlk.SDLKIGLDA, base_kernel="rbf"), X, y, *plain),
        "PDQKKernel": Fit(small(sdlk.PDQKKernel, n_anchors=40), X, y, *plain),
        "PDQKKernel-sparse": Fit(small(sdlk.PDQKKernel, n_anchors=40), thin[0], y, *thin[1:]),
        "pipeline": Fit(pipeline, X, y, *plain),
    }


def as_numbers(answer):
    if isinstance(answer, pd.DataFrame):
        answer = answer.select_dtypes("number")
    return answer.toarray() if sparse.issparse(answer) else np.asarray(answer, dtype=float)


def predict(model, X, site=None):
    marks = {} if site is None else {"sample_domain": site}
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X, **marks)
    if hasattr(model, "predict"):
        return np.array(model.predict(X, return_std=True, **marks))
    return as_numbers(model.transform(X, **marks))


def answers(model, fit):
    """Give, by name, all that a fitted model says without learning anew."""
    target = fit.target[fit.site] if fit.site else fit.target
    found = {
        "target": predict(model, target, fit.site),
        "later": predict(model, fit.later, fit.site),
    }
    if hasattr(model, "target_sites_") or hasattr(model, "sites_"):
        found["source"] = predict(model, fit.X, "source")
        found["unmarked source"] = predict(model, fit.X, fit.site)
    if hasattr(model, "report"):
        found["report"] = np.array(str(model.report()))
        found["suggestions"] = model.suggest_labels(5)
    if hasattr(model, "novelty"):
        found["novelty"] = model.novelty(fit.later, sample_domain=fit.site)
        scores = model.estimate_scores(target, sample_domain=fit.site)
        found["estimate"] = np.array(scores["accuracy"])
    return found


def adapted_answers(model, fit, labeller=None):
    if not hasattr(model, "adapt"):
        return {}
    found = {"adapted": predict(model.adapt(fit.later), fit.later)}
    if hasattr(model, "classes_"):
        labels = (labeller or model).predict(fit.later, sample_domain="source").astype(object)
        labels[12:] = None
        found["adapted with labels"] = predict(model.adapt(fit.later, y_target=labels), fit.later)
    return found


def in_todays_words(report):
    """A report's figures are stored, but its headings are written as it is shown."""
    text = " ".join(str(report).split())
    for old, new in (
        ("Class shares,", "Class priors,"),
        ("Answers:", "Predictions:"),
        ("the vote", "the weight"),
    ):
        text = text.replace(old, new)
    return text


def assert_as_recorded(found, path, tolerance=1e-7):
    with np.load(path.with_suffix("").with_suffix(".npz")) as recorded:
        for key, value in found.items():
            expected, where = recorded[key], f"{path.name}: {key}"
            if expected.dtype.kind == "U":
                assert in_todays_words(value) == in_todays_words(expected), where
            else:
                # float32 rows come back as float32.
                least = 1e-6 if np.array_equal(expected, expected.astype("f4"), True) else 0
                allowed = max(tolerance, least) * np.nanmax(np.abs(expected))
                np.testing.assert_allclose(value, expected, rtol=0, atol=allowed, err_msg=where)


def assert_adapts_as_a_new_fit(model, fit):
    """`adapt` learns by today's method. Trees differ a little between versions of scikit-learn."""
    if not hasattr(model, "adapt"):
        return
    expected = adapted_answers(new := fit.run(), fit, labeller=model)
    # A stored model keeps the roles that its own release guessed.
    old_roles, new_roles = (getattr(each, "column_roles_", None) for each in (model, new))
    allowed = 0.02 if old_roles == new_roles else 0.08
    for key, value in adapted_answers(model, fit).items():
        error = np.nanmean(np.abs(value - expected[key])) / np.nanmax(np.abs(expected[key]))
        assert error < allowed, f"{key} is off by {error}"


def check_stored(path, fit):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", InconsistentVersionWarning)
        model = open_model(path)
    # A user's own estimator from another scikit-learn may not be fit to be cloned.
    is_outdated = any(each.category is InconsistentVersionWarning for each in warned)
    assert_as_recorded(answers(model, fit), path)
    if not (is_outdated and getattr(model, "estimator", None) is not None):
        model = pickle.loads(pickle.dumps(model))
        assert_as_recorded(answers(model, fit), path)
        assert_adapts_as_a_new_fit(model, fit)


def check_new_fit(path, fit):
    model = fit.run()
    assert_as_recorded(answers(model, fit) | adapted_answers(model, fit), path)


def open_model(path):
    return pickle.loads(gzip.decompress(path.read_bytes()))


def store(folder, names=()):
    folder.mkdir(parents=True)
    for name, fit in all_fits().items():
        is_default = not any(word in name for word in ("estimator", "dead", "pipeline"))
        if not names or name in names or (is_default and "--defaults" in names):
            model = fit.run()
            stored = gzip.compress(pickle.dumps(model, 5), mtime=0)
            (folder / f"{name}.pkl.gz").write_bytes(stored)
            found = answers(model, fit) | adapted_answers(model, fit)
            np.savez_compressed(folder / f"{name}.npz", **found)


def main(command, folder, *names):
    warnings.simplefilter("ignore", sdlk.AdaptationWarning)
    if command == "store":
        store(Path(folder), names)
        return
    fits, paths = all_fits(), sorted(Path(folder).glob("*.pkl.gz"))
    assert paths, f"{folder} holds no model."
    for path in paths:
        fit = fits[path.name.split(".")[0]]
        {"open": check_stored, "refit": check_new_fit}[command](path, fit)
    print(f"{len(paths)} models give their recorded answers.")


if __name__ == "__main__":
    main(*sys.argv[1:])
