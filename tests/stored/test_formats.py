"""What users stored with a release opens in every later one."""

import gzip
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import LEARNED, PLAIN, assert_close
from sklearn.base import clone

from sdlk import GPTKL, PDQKKernel, _stored

FORMATS = sorted(Path(__file__).parent.glob("format_*"))
PICKLES = [path for folder in FORMATS for path in sorted(folder.glob("*.pkl.gz"))]

pytestmark = pytest.mark.filterwarnings(
    "ignore:The target's predictions", "ignore::sklearn.exceptions.InconsistentVersionWarning"
)


def test_every_earlier_format_has_fixtures():
    expected = {f"format_{version + 1}" for version in range(_stored.FORMAT_VERSION - 1)}
    assert {folder.name for folder in FORMATS} >= expected


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_estimator_gives_its_stored_output(path):
    name = path.name.split(".")[0]
    if name.startswith("GPTKL"):
        pytest.importorskip("torch")
    model = pickle.loads(gzip.decompress(path.read_bytes()))
    arrays = {k: v for file in path.parent.glob("*.npz") for k, v in np.load(file).items()}
    assert_close(model.transform(arrays[f"{name} input"]), arrays[name], 1e-5)
    assert repr(clone(model)) == repr(model)
    if kernel := getattr(model, "kernel_", None):
        assert kernel.M_.shape == (kernel.anchors_.shape[0],) * 2
        assert kernel.transform(arrays["target"]).shape == (10, 14)
    source = arrays["source"].reshape(14, *arrays[f"{name} input"].shape[1:])
    model.fit(source, arrays["y"], X_target=arrays[f"{name} input"])
    # Training a network rounds differently from one processor to the next.
    tolerance = 0.1 if name.startswith("GPTKL") else 5e-3
    assert_close(model.transform(arrays[f"{name} input"]), arrays[name], tolerance)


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


@pytest.mark.parametrize("cls", [*PLAIN, *LEARNED, PDQKKernel, GPTKL])
def test_a_newer_format_is_refused(cls, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_stored, "FORMAT_VERSION", _stored.FORMAT_VERSION + 1)
        stored = pickle.dumps(cls())
    with pytest.raises(ValueError, match=f"This {cls.__name__} was stored .* by a newer sdlk"):
        pickle.loads(stored)
