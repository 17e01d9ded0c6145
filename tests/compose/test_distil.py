import pickle

import numpy as np
import polars as pl
import pytest
from helpers import assert_close, domains, mixed_table, run_python, small
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sdlk import (
    SDLKTCA,
    DomainScaler,
    SDLKClassifier,
    SDLKRegressor,
    distil,
    make_adaptation_pipeline,
)
from sdlk._compose.distillation import _as_weighted_rows

SOURCE, Y, ROWS, _ = domains(120, 240)
TARGET, UNSEEN = np.split(2 * ROWS + 5, 2)
NAMES = np.array(["c", "a", "b"])[Y]


@pytest.fixture(scope="module")
def teacher():
    return small(SDLKClassifier).fit(SOURCE, NAMES, X_target=TARGET)


@pytest.mark.parametrize(
    "student", [HistGradientBoostingClassifier(max_iter=30), KNeighborsClassifier()], ids=repr
)
def test_the_student_answers_as_the_teacher_and_holds_no_source_row(teacher, student):
    plain = distil(teacher, student, TARGET)
    assert type(plain) is type(student) and not hasattr(student, "classes_")
    assert plain.score(UNSEEN, teacher.predict(UNSEEN)) > 0.93
    stored, control = pickle.dumps(plain), pickle.dumps(KNeighborsClassifier().fit(SOURCE, Y))
    assert all(value.tobytes() in control for value in SOURCE.flat)
    assert not any(value.tobytes() in stored for value in SOURCE.flat)


def test_it_loads_where_sdlk_cannot_be_imported(teacher, tmp_path):
    plain = distil(teacher, HistGradientBoostingClassifier(max_iter=5), TARGET)
    (tmp_path / "model").write_bytes(pickle.dumps((plain, UNSEEN)))
    code = """
import pathlib, pickle, sys
sys.modules["sdlk"] = None
model, rows = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
print(*model.predict(rows))
"""
    assert run_python("-c", code, tmp_path / "model").stdout.split() == list(plain.predict(UNSEEN))


def test_the_weighted_rows_are_the_probabilities_on_average():
    probabilities = np.tile([0.4, 0.3, 0.2, 0.07, 0.03], (20_000, 1))
    rows, codes, weights = _as_weighted_rows(probabilities, np.random.default_rng(0))
    assert_close(np.bincount(rows, weights), np.ones(20_000))
    assert_close(np.bincount(codes, weights) / 20_000, probabilities[0], 0.01)


def test_a_regressor_with_two_outputs():
    outputs = SOURCE[:, :2] + SOURCE[:, 2:4]
    model = small(SDLKRegressor).fit(SOURCE, outputs, X_target=TARGET)
    assert distil(model, Ridge(), TARGET).score(UNSEEN, model.predict(UNSEEN)) > 0.95


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_an_adaptation_pipeline(kind):
    pipe = make_adaptation_pipeline(small(SDLKTCA), KNeighborsClassifier(1))
    pipe.fit(kind(SOURCE), NAMES, X_target=kind(ROWS[:120]))
    plain = distil(pipe, KNeighborsClassifier(), kind(ROWS[:120]))
    assert plain.score(kind(ROWS[120:]), pipe.predict(kind(ROWS[120:]))) > 0.9


@pytest.mark.parametrize("kind", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_the_student_gets_frames_as_they_are(kind):
    (source, y), (target, _) = mixed_table(200), mixed_table(150, 8, seed=1)
    model = small(SDLKClassifier).fit(kind(source), y > 0, X_target=kind(target))
    columns = (StandardScaler(), ["age"]), (OneHotEncoder(sparse_output=False), ["ward", "smokes"])
    student = make_pipeline(make_column_transformer(*columns), LogisticRegression())
    assert (
        distil(model, student, kind(target)).score(kind(target), model.predict(kind(target))) > 0.75
    )


def test_each_site_is_taught_by_its_own_committee():
    targets = {"near": ROWS[:120], "far": TARGET}
    for first in ([], [DomainScaler()]):
        model = make_adaptation_pipeline(*first, small(SDLKClassifier))
        model.fit(SOURCE, Y, X_target=targets, sample_domain=np.repeat(["a", "b"], 60))
        plain = distil(model, KNeighborsClassifier(), TARGET, sample_domain="far")
        assert plain.score(UNSEEN, model.predict(UNSEEN, sample_domain="far")) > 0.93
        with pytest.raises(ValueError, match="'a' marks source rows"):
            distil(model, KNeighborsClassifier(), SOURCE, sample_domain="a")


def test_refusals(teacher):
    with pytest.raises(NotFittedError, match="distil needs a fitted model"):
        distil(SDLKClassifier(), LogisticRegression(), TARGET)
    with pytest.warns(UserWarning, match="nothing to adapt to"):
        alone = small(SDLKClassifier).fit(SOURCE, Y)
    with pytest.raises(ValueError, match="distil needs a target"):
        distil(alone, LogisticRegression(), TARGET)
    with pytest.raises(ValueError, match="must be a classifier"):
        distil(teacher, Ridge(), TARGET)
    with pytest.raises(ValueError, match="would not load without sdlk"):
        distil(teacher, make_pipeline(DomainScaler(), LogisticRegression()), TARGET)


def test_the_student_learns_the_probabilities_and_not_only_the_answers():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    source, target = rng.normal(0.7 * y[:, None], size=(2, 200, 2))
    model = small(SDLKClassifier, estimator=LogisticRegression()).fit(source, y, X_target=target)
    student = distil(model, LogisticRegression(), target)
    assert_close(student.predict_proba(target), model.predict_proba(target), 0.02)


@pytest.mark.extras
@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])
def test_a_student_becomes_an_onnx_model_with_its_answers(cls):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    source, y, target, _ = domains(90, 60)
    model, rows = small(cls).fit(source, y, X_target=target), target.astype(np.float32)
    student = distil(model, LogisticRegression() if cls is SDLKClassifier else Ridge(), rows)
    options = {"zipmap": False} if cls is SDLKClassifier else None
    stored = skl2onnx.to_onnx(student, rows[:1], options=options).SerializeToString()
    found = runtime.InferenceSession(stored, providers=["CPUExecutionProvider"]).run(
        None, {"X": rows}
    )
    assert_close(found[0].ravel(), student.predict(rows), 1e-5)
    if cls is SDLKClassifier:
        assert_close(found[1], student.predict_proba(rows), 1e-5)
