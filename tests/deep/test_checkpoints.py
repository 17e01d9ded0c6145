"""A killed run goes on, and only from its own checkpoint."""

from functools import partial

import numpy as np
import pytest
from helpers import domains

from sdlk import GPTKL

torch = pytest.importorskip("torch")

from sdlk._stored import FORMAT_VERSION  # noqa: E402
from sdlk.deep import _checkpoints, _training  # noqa: E402

SOURCE, Y, TARGET, _ = domains()
pytestmark = [
    pytest.mark.torch,
    pytest.mark.filterwarnings("ignore:The target's predictions have collapsed"),
]


class Noisy(torch.utils.data.Dataset):
    """Rows with a random transform, as image data sets have."""

    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index] + np.random.rand() + torch.rand(1).item()


def run(folder, data=(SOURCE, Y, TARGET), **params):
    settings = {"pretrain_steps": 7, "max_steps": 13, "random_state": 0, "device": "cpu"}
    return GPTKL(checkpoint_dir=folder, **settings | params).fit(*data[:2], X_target=data[2])


@pytest.mark.parametrize("data", [(SOURCE, Y, TARGET), (Noisy(SOURCE), Y, Noisy(TARGET))])
def test_a_run_killed_while_saving_goes_on_to_the_same_model(tmp_path, monkeypatch, data):
    expected, save = run(None, data), torch.save
    monkeypatch.setattr(_training, "_READ_EVERY", 5)
    monkeypatch.setattr(_training, "_SAVE_EVERY", 5)

    def dying_save(state, file):
        if len(state["history"]["cross_entropy"]) == 15:
            file.write(b"half a checkpoint")
            raise KeyboardInterrupt
        save(state, file)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", dying_save)
        run(tmp_path, data)
    assert torch.load(tmp_path / "checkpoint.pt", weights_only=True)["format"] == FORMAT_VERSION
    assert len(list(tmp_path.iterdir())) == 1

    steps, step = [], _training.Trainer.step
    monkeypatch.setattr(_training.Trainer, "step", lambda *a: steps.append(a[1]) or step(*a))
    resumed = run(tmp_path, data)
    assert steps == list(range(10, 20))
    assert np.array_equal(resumed.transform(TARGET), expected.transform(TARGET))
    assert np.array_equal(resumed.history_["tkl"], expected.history_["tkl"])


def test_an_unseeded_run_goes_on_too(tmp_path):
    first, second = (run(tmp_path, random_state=None).transform(TARGET) for _ in range(2))
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"noise": 0.1}, "noise"),
        ({"precision": "bfloat16"}, "precision"),
        ({"random_state": 1}, "random_state"),
        ({"backbone": torch.nn.Linear(6, 4)}, "backbone"),
        ({"data": (SOURCE + (np.arange(45) == 44)[:, None], Y, TARGET)}, "X"),
        ({"data": (SOURCE, np.roll(Y, 1), TARGET)}, "y"),
        ({"data": (SOURCE, Y, TARGET[1:])}, "X_target"),
    ],
)
def test_other_settings_or_data_are_refused(tmp_path, change, name):
    run(tmp_path)
    with pytest.raises(ValueError, match=rf"other settings or data: {name}\."):
        run(tmp_path, **change)


def test_newer_and_damaged_checkpoints_are_refused(tmp_path):
    path = tmp_path / "checkpoint.pt"
    torch.save({"format": FORMAT_VERSION + 1}, path)
    with pytest.raises(ValueError, match="by a newer sdlk"):
        run(tmp_path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="damaged"):
        run(tmp_path)


def test_a_zeroed_stretch_is_found(tmp_path):
    run(tmp_path)
    contents = bytearray((tmp_path / "checkpoint.pt").read_bytes())
    contents[len(contents) // 2 : len(contents) // 2 + 64] = bytes(64)
    (tmp_path / "checkpoint.pt").write_bytes(contents)
    with pytest.raises(ValueError, match="damaged"):
        run(tmp_path)


def add_noise(batch, size):
    return batch + size * torch.randn_like(batch)


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("augment", torch.nn.Dropout),
        ("augment", lambda size: partial(add_noise, size=size)),
        ("augment", lambda size: lambda batch: add_noise(batch, size)),
        ("augment", lambda size: lambda batch, size=size: add_noise(batch, size)),
        ("backbone", lambda size: torch.nn.Sequential(torch.nn.LeakyReLU(size))),
    ],
)
def test_the_settings_inside_a_module_or_function_count(tmp_path, name, build):
    run(tmp_path, **{name: build(0.1)})
    run(tmp_path, **{name: build(0.1)})
    with pytest.raises(ValueError, match=f"other settings or data: {name}"):
        run(tmp_path, **{name: build(0.5)})


def test_a_run_of_format_3_keeps_the_steps_that_were_then_the_default(tmp_path, monkeypatch):
    path, save = tmp_path / "checkpoint.pt", _checkpoints.Checkpoint.save

    def save_and_die(checkpoint, state):
        save(checkpoint, state)
        raise KeyboardInterrupt

    monkeypatch.setattr(_checkpoints.Checkpoint, "save", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, pretrain_steps=500)
    state = torch.load(path, weights_only=True)
    del state["steps"], state["identity"]["precision"]
    torch.save(state | {"format": 3}, path)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, pretrain_steps="auto")
    monkeypatch.undo()
    resumed, expected = run(tmp_path, pretrain_steps="auto"), run(None, pretrain_steps=500)
    assert np.array_equal(resumed.transform(TARGET), expected.transform(TARGET))
