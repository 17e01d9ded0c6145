"""GPTKL's teacher on feature rows, and the inputs that reach a backbone."""

import pickle

import numpy as np
import pytest
from helpers import assert_close
from PIL import Image

from sdlk import GPTKL

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.torch,
    pytest.mark.filterwarnings("ignore:The target's predictions have collapsed"),
]
LABELS = np.arange(1200) % 2
ROWS = np.random.default_rng(0).normal(size=(1200, 6)) + LABELS[:, None]
X, Y = ROWS[:400], LABELS[:400]


def quick(**params):
    return GPTKL(
        **{"pretrain_steps": 4, "max_steps": 4, "device": "cpu", "random_state": 0} | params
    )


def test_a_rare_class_is_not_forced_up_to_a_half():
    is_kept = (LABELS[400:] == 0) | (np.arange(800) % 19 == 0)
    target, truth = ROWS[400:][is_kept], LABELS[400:][is_kept]
    taught, alone = (
        quick(teacher=teacher, pretrain_steps=30, max_steps=300).fit(X, Y, X_target=target)
        for teacher in ("auto", None)
    )
    assert taught.score(target, truth) > alone.score(target, truth) + 0.03
    assert np.array_equal(
        pickle.loads(pickle.dumps(taught)).predict(1e6 * X), taught.predict(1e6 * X)
    )


@pytest.mark.filterwarnings("ignore:The target has outliers")
def test_a_wild_cell_is_clipped_however_wild():
    found = []
    for value in (1e5, 1e9):
        target = ROWS[400:800].copy()
        target[0, 0] = value
        found.append(quick(max_steps=40).fit(X, Y, X_target=target).predict_proba(target[1:]))
    assert_close(*found, 0.05)


def test_the_soft_label_gradient_is_autograds():
    from sdlk.deep._losses import soft_label_gradient

    logits = torch.randn(7, 3, dtype=torch.float64, requires_grad=True)
    targets = torch.randn(7, 3, dtype=torch.float64).softmax(dim=1)
    expected = torch.nn.functional.cross_entropy(logits, targets)
    expected.backward()
    loss, gradient = soft_label_gradient(logits, targets)
    assert_close(loss, expected.item())
    assert_close(gradient, logits.grad)


def test_a_checkpoint_from_before_the_teacher_goes_on_without_one(tmp_path):
    data = {"X": X, "y": Y, "X_target": ROWS[400:500]}
    expected = quick(teacher=None, checkpoint_dir=tmp_path).fit(**data).predict_proba(X)
    with pytest.raises(ValueError, match="other settings or data: teacher"):
        quick(checkpoint_dir=tmp_path).fit(**data)
    state = torch.load(tmp_path / "checkpoint.pt")
    del state["identity"]["teacher"]
    torch.save(state, tmp_path / "checkpoint.pt")
    assert_close(quick(checkpoint_dir=tmp_path).fit(**data).predict_proba(X), expected)


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor])
def test_token_ids_reach_a_backbone_as_integers_and_counts_as_floats(kind):
    ids = kind(np.random.default_rng(0).integers(20, size=(400, 12)) + 20 * Y[:, None])
    for backbone in torch.nn.EmbeddingBag(40, 16), torch.nn.Linear(12, 16):
        model = quick(backbone=backbone, pretrain_steps=40).fit(ids, Y, X_target=ids[:99])
        assert model.score(ids, Y) > 0.9


def test_paths_and_pil_pictures_give_what_their_pixels_do(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(20, 9, 10, 3), dtype=np.uint8)
    pictures = list(map(Image.fromarray, pixels))
    paths = [str(tmp_path / f"{place}.png") for place in range(20)]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path)
    models = [
        quick().fit(each[:12], Y[:12], X_target=each[12:])
        for each in (np.moveaxis(pixels, -1, 1), pictures, paths)
    ]
    for model in models[1:]:
        assert_close(model.predict_proba(paths), models[0].predict_proba(pictures), 1e-4)
    assert models[2].predict([Image.new("L", (50, 20))]).shape == (1,)


@pytest.mark.parametrize("name", ["test_resnet", "timm/test_resnet", "hf-hub:timm/test_resnet"])
def test_a_timm_name_may_have_its_hub_prefix(name, monkeypatch):
    timm = pytest.importorskip("timm")
    create, asked = timm.create_model, []
    monkeypatch.setattr(
        timm, "create_model", lambda name, **_: asked.append(name) or create("test_resnet")
    )
    images = np.zeros((4, 3, 32, 32), np.uint8)
    quick(backbone=name, max_steps=1, pretrain_steps=0).fit(images, [0, 1] * 2, X_target=images)
    assert asked == ["hf-hub:timm/test_resnet" if "/" in name else name]
