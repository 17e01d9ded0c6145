"""What a GPU asks of GPTKL. In most tests the CPU and the meta device stand in for one."""

import pickle

import numpy as np
import pytest
from helpers import assert_close
from sklearn.datasets import load_digits

from sdlk import GPTKL

torch = pytest.importorskip("torch")
nn = torch.nn

DIGITS, CLASSES = load_digits(return_X_y=True)
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


class Mixed(nn.Linear):
    """A user's module with an autocast block of its own."""

    @torch.autocast("cpu", torch.bfloat16)
    def forward(self, rows):
        return super().forward(rows)


def test_a_module_under_autocast_uses_the_latest_weights():
    gaps, backbone = [], Mixed(64, 32)

    def compare(module, inputs, output):
        exact = nn.functional.linear(inputs[0], module.weight, module.bias)
        gaps.append(((output - exact).norm() / exact.norm()).item())

    backbone.register_forward_hook(compare)
    model = GPTKL(backbone=backbone, pretrain_steps=30, max_steps=5, random_state=0, device="cpu")
    model.fit(DIGITS[:300], CLASSES[:300], X_target=DIGITS[300:400])
    # bfloat16 keeps 8 bits.
    assert len(gaps) > 35 and np.max(gaps) < 2**-7


def short(**params):
    defaults = {"pretrain_steps": 60, "max_steps": 60, "random_state": 0, "device": "cpu"}
    return GPTKL(**defaults | params)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("shape", [(64,), (1, 8, 8)], ids=["rows", "images"])
def test_a_short_run_learns_and_answers_alike_on_the_cpu(shape, precision, device):
    X = DIGITS.reshape(-1, *shape)
    model = short(precision=precision, device=device).fit(X[:900], CLASSES[:900], X_target=X[900:])
    # A logistic regression gets 0.93.
    assert model.score(X[900:], CLASSES[900:]) > 0.9
    opened = pickle.loads(pickle.dumps(model)).set_params(device="cpu")
    assert_close(opened.predict_proba(X[900:]), model.predict_proba(X[900:]), 1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_only_training_takes_the_precision(precision, device):
    seen, backbone = set(), nn.Linear(64, 8)
    backbone.register_forward_hook(lambda module, _, out: seen.add((module.training, out.dtype)))
    model = short(backbone=backbone, precision=precision, device=device, max_steps=1)
    model.fit(DIGITS[:300], CLASSES[:300], X_target=DIGITS[300:400]).predict(DIGITS[:5])
    assert seen == {(True, getattr(torch, precision)), (False, torch.float32)}


@pytest.mark.parametrize("device", DEVICES)
def test_a_modules_raw_inputs_keep_their_digits(device):
    # The classes are 1 apart at 1,000, where bfloat16's numbers are 4 apart.
    y, noise = np.arange(200) % 2, np.random.default_rng(0).normal(size=(2, 200, 2, 16))
    source, target = 999.5 + y[:, None, None] + 0.3 * noise
    torch.manual_seed(0)
    backbone = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.ReLU())
    model = short(backbone=backbone, backbone_learning_rate=1e-9, pretrain_steps=150, device=device)
    assert model.fit(source, y, X_target=target).score(target, y) > 0.98


@pytest.mark.filterwarnings("ignore:.*CUDA is not available", "ignore:Please use the new API")
def test_cudnn_does_not_round_within_a_fit():
    from sdlk.deep._devices import own_modes

    with own_modes(torch.device("cuda")):
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32


class Rows(torch.utils.data.Dataset):
    """Makes each item on torch's default device."""

    def __len__(self):
        return 60

    def __getitem__(self, index):
        return torch.tensor(DIGITS[index]), torch.tensor(CLASSES[index])


def jitter(batch):
    return batch + torch.randn(batch.shape)


@pytest.mark.filterwarnings("ignore:The target's predictions have collapsed")
@pytest.mark.parametrize("default", ["meta", *DEVICES[1:]])
@pytest.mark.parametrize(
    ("X", "params"),
    [
        (DIGITS[:60], {"augment": jitter}),
        (DIGITS[:60].reshape(-1, 1, 8, 8), {}),
        (Rows(), {"backbone": nn.Linear(64, 8), "freeze_backbone": True}),
    ],
    ids=["rows", "images", "data set"],
)
def test_a_default_device_changes_nothing(X, params, default, tmp_path):
    def answers(folder):
        model = short(pretrain_steps=3, max_steps=3, checkpoint_dir=folder, **params)
        return pickle.loads(pickle.dumps(model.fit(X, CLASSES[:60], X_target=X))).transform(X)

    expected = answers(None)
    with torch.device(default):
        assert np.array_equal(answers(tmp_path), expected)
    torch.set_default_device(default)
    try:
        assert np.array_equal(answers(tmp_path), expected)
        assert torch.empty(0).device.type == default
    finally:
        torch.set_default_device(None)
