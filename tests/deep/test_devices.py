"""What a GPU asks of GPTKL. In most tests the CPU and the meta device stand in for one."""

import io
import pickle
from functools import partial

import numpy as np
import pytest
from helpers import assert_close, run_python
from sklearn.datasets import load_digits

from sdlk import GPTKL

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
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


def test_nothing_rounds_within_a_fit_and_the_users_settings_come_back():
    if not hasattr(torch.backends, "fp32_precision"):
        pytest.skip("needs torch 2.9")
    code = """
import torch
from sdlk.deep._devices import own_modes
B = torch.backends
def show():
    print(B.cudnn.conv.fp32_precision, B.cuda.matmul.fp32_precision)
torch.set_float32_matmul_precision("high")
with own_modes(torch.device("cpu")):
    show()
show()
B.fp32_precision = "ieee"
show()
"""
    assert run_python("-c", code).stdout.split() == ["ieee", "ieee", "tf32", "tf32", "ieee", "tf32"]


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


class Cached(nn.Linear):
    """Keeps tensors that `Module.to` does not know of, as timm's LeViT does."""

    def __init__(self):
        super().__init__(64, 64)
        self.register_buffer("size", torch.tensor([0.1]))
        self.offset, self.cache = torch.ones(64), {"doubled": 2 * self.bias}

    def forward(self, rows):
        return rows + self.size * super().forward(rows.float() + self.offset)


def apply(module, batch):
    return module(batch)


HOLDERS = {
    "module": lambda module: module,
    "method": lambda module: module.forward,
    "partial": lambda module: partial(apply, module),
}


def devices_in(value):
    """Give the device of each tensor that a pickle of this would hold."""
    found = []

    class Watching(pickle.Pickler):
        def persistent_id(self, item):
            if isinstance(item, torch.Tensor):
                found.append(item.device.type)
                return len(found)

    Watching(io.BytesIO()).dump(value)
    return set(found)


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_a_copy_takes_every_tensor_to_the_device(hold):
    from sdlk.deep._copies import copy_to

    held = hold(Cached())
    assert devices_in(copy_to(held, "meta")) == {"meta"}
    assert devices_in(held) == {"cpu"}


def test_a_step_runs_the_users_modules_on_the_device():
    from sdlk.deep._fitting import make_recipe
    from sdlk.deep._networks import Network
    from sdlk.deep._training import Trainer

    rows = torch.tensor(DIGITS[:8])
    network = Network(nn.Identity(), nn.Identity(), rows, 10)
    trainer = Trainer(
        network, make_recipe(GPTKL(augment=Cached()), (1, 1), False), torch.device("meta")
    )
    # The fused optimiser needs real numbers.
    trainer.optimiser.step = lambda: None
    assert trainer.step(0, rows, torch.arange(8)).is_meta


@pytest.mark.parametrize("name", ["backbone", "augment"])
def test_the_users_modules_are_brought_to_the_cpu_for_a_pickle(name):
    with torch.device("meta"):
        model = GPTKL(**{name: Cached()})
    # The meta device stands in for a GPU, but has no numbers to bring back.
    with pytest.raises(NotImplementedError, match="copy out of meta"):
        pickle.dumps(model)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("home", DEVICES)
def test_a_fit_with_the_users_modules_opens_on_the_cpu(home, device):
    with torch.device(home):
        model = short(backbone=Cached(), augment=Cached(), device=device)
    model.fit(DIGITS[:900], CLASSES[:900], X_target=DIGITS[900:])
    assert model.score(DIGITS[900:], CLASSES[900:]) > 0.9
    assert devices_in(model) == {"cpu"}
    opened = pickle.loads(pickle.dumps(model)).set_params(device="cpu")
    assert_close(opened.predict_proba(DIGITS[900:]), model.predict_proba(DIGITS[900:]), 1e-4)


@pytest.mark.parametrize("name", ["levit_128s", "tiny_vit_5m_224"])
def test_timms_cached_attention_biases_follow_the_module(name):
    from sdlk.deep._copies import copy_to

    backbone = pytest.importorskip("timm").create_model(name, num_classes=0).eval()
    with torch.no_grad():
        backbone(torch.zeros(1, 3, 224, 224))
    assert any(getattr(layer, "attention_bias_cache", None) for layer in backbone.modules())
    assert devices_in(copy_to(backbone, "meta")) == {"meta"}
