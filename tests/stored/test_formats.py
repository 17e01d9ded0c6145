"""What users stored with a release opens in every later one."""

import gzip
import io
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, assert_close, domains, run_python, small
from make_fixtures import all_answers, answer, answers_with_options, fits_with_options
from recorded_fits import all_fits, check_stored
from sklearn.base import BaseEstimator, clone

import sdlk
from sdlk import GPTKL, _stored

FORMATS = sorted(Path(__file__).parent.glob("format_*"))
PICKLES = [path for folder in FORMATS for path in sorted(folder.glob("*.pkl.gz"))]
WITH_SITES = [path for folder in FORMATS for path in sorted(folder.glob("sites/*.pkl.gz"))]
WITH_OPTIONS = [path for folder in FORMATS for path in sorted(folder.glob("options/*.pkl.gz"))]

RECORDED = [path for folder in FORMATS for path in sorted(folder.glob("recorded/*.pkl.gz"))]
# These were stored under the oldest dependencies.
RECORDED += [path for folder in FORMATS for path in sorted(folder.glob("oldest/*.pkl.gz"))]
FITS = all_fits()
needs_numpy_2 = pytest.mark.skipif(
    int(np.__version__.split(".")[0]) < 2, reason="NumPy 1 cannot open the arrays that 2 pickles"
)
pytestmark = pytest.mark.filterwarnings(
    "ignore:The target's predictions", "ignore::sklearn.exceptions.InconsistentVersionWarning"
)


def skip_frames_of_a_newer_pandas(path):
    if "format_4" in path.parts and "oldest" not in path.parts and "-estimator" in path.name:
        pytest.importorskip("pandas", "3", reason="The user's frame was pickled by pandas 3.")


def test_every_format_has_fixtures():
    expected = {f"format_{version + 1}" for version in range(_stored.FORMAT_VERSION)}
    assert {folder.name for folder in FORMATS} == expected


@pytest.mark.torch
@needs_numpy_2
@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_estimator_gives_its_stored_output(path):
    name = path.name.split(".")[0]
    if name.startswith("GPTKL"):
        pytest.importorskip("torch")
    model = pickle.loads(gzip.decompress(path.read_bytes()))
    arrays = {k: v for file in path.parent.glob("*.npz") for k, v in np.load(file).items()}
    assert_close(answer(model, arrays[f"{name} input"]), arrays[name], 1e-5)
    assert repr(clone(model)) == repr(model)
    if kernel := getattr(model, "kernel_", None):
        assert kernel.M_.shape == (kernel.anchors_.shape[0],) * 2
        assert kernel.transform(arrays["target"]).shape == (10, 14)
    if name.startswith("SDLKClassifier"):
        assert "Expected accuracy" in str(model.report())
        assert len(model.suggest_labels(2)) == 2
    source = arrays["source"].reshape(14, *arrays[f"{name} input"].shape[1:])
    # A new fit may give better answers than the stored one, but nothing stored may linger in it.
    rows = arrays[f"{name} input"]
    refits = [
        answer(m.fit(source, arrays["y"], X_target=rows), rows) for m in (clone(model), model)
    ]
    assert_close(*refits, 1e-5)


@pytest.mark.torch
@needs_numpy_2
@pytest.mark.parametrize("path", WITH_SITES, ids=lambda path: f"{path.parts[-3]}/{path.name}")
def test_a_fit_with_sites_and_target_labels_gives_its_stored_answers(path):
    name, arrays = path.name.split(".")[0], np.load(path.parent / "expected.npz")
    if name == "GPTKL":
        pytest.importorskip("torch")
    model = pickle.loads(gzip.decompress(path.read_bytes()))
    for each in (model, pickle.loads(pickle.dumps(model))):
        for key, found in all_answers(each, arrays["rows"]).items():
            assert_close(found, arrays[f"{name} {key}"], 1e-5)


@needs_numpy_2
@pytest.mark.parametrize("path", WITH_OPTIONS, ids=lambda path: f"{path.parts[-3]}/{path.name}")
def test_a_fit_with_tables_weights_or_an_estimator_gives_its_stored_answers(path):
    skip_frames_of_a_newer_pandas(path)
    name, arrays = path.name.split(".")[0], np.load(path.parent / "expected.npz")
    _, source, _, arguments = fits_with_options()[name]
    model = pickle.loads(gzip.decompress(path.read_bytes()))
    for each in (model, pickle.loads(pickle.dumps(model))):
        for key, found in answers_with_options(each, source, arguments["X_target"]).items():
            assert_close(found, arrays[f"{name} {key}"], 1e-5)


@needs_numpy_2
@pytest.mark.filterwarnings("ignore::sdlk.AdaptationWarning")
@pytest.mark.parametrize("path", RECORDED, ids=lambda path: "/".join(path.parts[-3:]))
def test_a_recorded_fit_says_what_it_did_and_adapts(path):
    skip_frames_of_a_newer_pandas(path)
    check_stored(path, FITS[path.name.split(".")[0]])


@pytest.mark.torch
@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_checkpoint_is_resumed(folder, tmp_path):
    torch = pytest.importorskip("torch")
    shutil.copy(folder / "checkpoint.pt", tmp_path)
    arrays = np.load(folder / "expected.npz")
    model = GPTKL(backbone=torch.nn.Identity(), checkpoint_dir=tmp_path, device="cpu")
    model.set_params(pretrain_steps=3, max_steps=3, random_state=0)
    model.fit(arrays["source"], arrays["y"], X_target=arrays["target"])
    assert_close(model.transform(arrays["target"]), arrays["GPTKL"], 1e-5)
    assert (tmp_path / "checkpoint.pt").read_bytes() == (folder / "checkpoint.pt").read_bytes()


def one_of_each():
    estimators = [
        cls()
        for cls in (getattr(sdlk, name) for name in sdlk.__all__)
        if isinstance(cls, type)
        and issubclass(cls, BaseEstimator)
        and cls not in (sdlk.Pooled, sdlk.AdaptationPipeline, sdlk.Embedder)
    ]
    return [
        *estimators,
        sdlk.Pooled(None),
        sdlk.Embedder("name"),
        sdlk.make_adaptation_pipeline(None),
        sdlk.make_reverse_validation_scorer([[1]]),
    ]


@pytest.mark.parametrize("item", one_of_each(), ids=lambda item: type(item).__name__)
def test_a_newer_format_is_refused(item, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_stored, "FORMAT_VERSION", _stored.FORMAT_VERSION + 1)
        stored = pickle.dumps(item)
    with pytest.raises(ValueError, match=f"This {type(item).__name__} was stored .* newer sdlk"):
        pickle.loads(stored)


@pytest.mark.parametrize("release", ["723c571", "5f6f18e", "de22132", "edbc00a"])
def test_an_older_release_refuses_this_format_by_name(tmp_path, release):
    command = ["git", "-C", ROOT, "archive", "--format=zip", "-o", tmp_path / "old.zip", release]
    if not shutil.which("git") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the git history")
    source, y, target, _ = domains()
    items = [*one_of_each(), small(sdlk.SDLKTCA).fit(source, y, X_target=target)]
    (tmp_path / "stored").write_bytes(pickle.dumps([pickle.dumps(item) for item in items]))
    code = """
import pathlib, pickle, sys
sys.path.insert(0, sys.argv[1] + "/old.zip")
for stored in pickle.loads(pathlib.Path(sys.argv[1], "stored").read_bytes()):
    try:
        pickle.loads(stored)
    except ValueError as error:
        print(str(error).partition(" by a newer sdlk")[0])
"""
    expected = [
        f"This {type(item).__name__} was stored in format {_stored.FORMAT_VERSION}"
        for item in items
    ]
    assert run_python("-c", code, tmp_path).stdout.splitlines() == expected


@pytest.mark.torch
@needs_numpy_2
@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_pickle_names_no_module_that_could_move(path):
    if path.name.startswith("GPTKL"):
        pytest.importorskip("torch")
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps(pickle.loads(gzip.decompress(path.read_bytes()))))).load()
    assert {module for module in named if module.startswith("sdlk")} == {"sdlk._stored"}


class Subclass(sdlk.TCA):
    def __init__(self):
        super().__init__(2)


def test_a_users_subclass_stays_itself():
    assert type(pickle.loads(pickle.dumps(Subclass()))) is Subclass


@needs_numpy_2
@pytest.mark.parametrize("name", ["SDLKClassifier", "SDLKRegressor"])
def test_a_predictor_of_format_2_says_what_it_cannot_do(name):
    opened = pickle.loads(gzip.decompress((FORMATS[1] / f"{name}.pkl.gz").read_bytes()))
    rows = np.load(FORMATS[1] / "expected.npz")["target"]
    for model in (opened, pickle.loads(pickle.dumps(opened))):
        with pytest.warns(UserWarning, match="treats source rows as the target's"):
            assert_close(model.predict(rows, sample_domain="source"), model.predict(rows))
        with pytest.raises(ValueError, match="contains NaN"):
            model.predict(np.nan * rows)
        with pytest.raises(ValueError, match="needs a new fit"):
            model.novelty(rows) if name == "SDLKClassifier" else model.report()
        if name == "SDLKClassifier":
            assert "Expected accuracy: about" in str(model.report())


def test_a_stored_target_type_that_is_gone_becomes_auto(monkeypatch):
    source, y, target, _ = domains()
    model = sdlk.SSTCA(2, target_type="by-value")
    with pytest.raises(ValueError, match="target_type"):
        model.fit(source, y, X_target=target)
    with monkeypatch.context() as patch:
        patch.setattr(_stored, "FORMAT_VERSION", 3)
        stored = pickle.dumps(model)
    assert pickle.loads(stored).fit(source, y, X_target=target).target_type == "auto"


@needs_numpy_2
@pytest.mark.parametrize("folder", FORMATS[1:], ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", ["SDLKClassifier", "SDLKRegressor"])
def test_a_stored_predictor_adapts_or_asks_for_a_new_fit(name, folder):
    model = pickle.loads(gzip.decompress((folder / f"{name}.pkl.gz").read_bytes()))
    arrays = np.load(folder / "expected.npz")
    if folder.name < "format_4":
        with pytest.raises(ValueError, match="adapt needs a new fit"):
            model.adapt(arrays["target"])
    else:
        assert model.adapt(arrays["target"][:8]).report().n_target == 8
