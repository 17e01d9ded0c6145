"""GPTKL as an estimator."""

import copy
import pickle
import random
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from sdlk import GPTKL, make_adaptation_pipeline, make_reverse_validation_scorer

torch = pytest.importorskip("torch")
nn, TensorDataset = torch.nn, torch.utils.data.TensorDataset

pytestmark = [
    pytest.mark.torch,
    pytest.mark.filterwarnings("ignore:The target's predictions have collapsed"),
]
SOURCE, Y, TARGET, Y_TARGET = domains(n_classes=2)
PIXELS = np.random.default_rng(0).integers(256, size=(50, 1, 9, 10), dtype=np.uint8)
IMAGES = PIXELS[:45], Y, PIXELS[45:]


def quick(**params):
    defaults = {"pretrain_steps": 4, "max_steps": 4, "batch_size": 8, "device": "cpu"}
    return GPTKL(**defaults | {"random_state": 0} | params)


def features(model, X, y, X_target):
    return model.fit(X, y, X_target=X_target).transform(X_target)


@pytest.mark.filterwarnings("ignore:fit got neither")
@parametrize_with_checks([GPTKL(pretrain_steps=20, max_steps=20)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_adaptation_beats_the_source_alone():
    source, y, target, y_target = domains(300, 300, n_features=10, n_classes=6)
    target += 4

    def accuracy(**weights):
        model = GPTKL(pretrain_steps=60, max_steps=200, random_state=0, **weights)
        return model.fit(source, y, X_target=target).score(target, y_target)

    assert accuracy() > accuracy(tkl_weight=0, mi_weight=0) + 0.1


def test_with_both_weights_zero_the_target_is_unused():
    first, second = (
        quick(tkl_weight=0, mi_weight=0).fit(SOURCE, Y, X_target=X) for X in (TARGET, -TARGET)
    )
    assert np.array_equal(first.transform(TARGET), second.transform(TARGET))


@pytest.mark.parametrize("data", [(SOURCE, Y, TARGET), IMAGES], ids=["rows", "images"])
def test_a_seed_repeats_and_global_generators_are_left_alone(data):
    def states():
        return (
            random.getstate(),
            pickle.dumps(np.random.get_state()),
            torch.get_rng_state().tolist(),
        )

    before = states()
    first, again, other, unseeded = (
        features(quick(random_state=s), *data) for s in (0, 0, 1, None)
    )
    assert states() == before
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert not np.allclose(first, unseeded)


def test_images_in_any_container():
    expected = features(quick(), *IMAGES)
    source, target = torch.tensor(IMAGES[0]), torch.tensor(IMAGES[2])
    never_read = torch.full((5,), torch.nan)
    for data in [
        (IMAGES[0].astype(float), Y, IMAGES[2].astype(np.float32)),
        (list(IMAGES[0]), Y, list(IMAGES[2])),
        (source, torch.tensor(Y), target),
        (TensorDataset(source), Y, TensorDataset(target)),
        (TensorDataset(source, torch.tensor(Y)), None, TensorDataset(target, never_read)),
    ]:
        assert np.array_equal(features(quick(), *data), expected)


def test_rows_and_labels_as_people_have_them():
    expected = features(quick(), SOURCE, Y, TARGET)
    source, target = (pd.DataFrame(X, columns=list("abcdef")) for X in (SOURCE, TARGET))
    labels = [np.array(["a", "b"])[Y], Y == 1, pd.Categorical(Y), 2 * Y - 1, Y.astype(float)]
    for data in [
        (source, Y, target.iloc[:, ::-1]),
        (sparse.csr_array(SOURCE), Y, sparse.coo_matrix(TARGET)),
        (1e8 * SOURCE + 1e12, Y, 1e8 * TARGET + 1e12),
        *((SOURCE, y, TARGET) for y in labels),
    ]:
        model = quick()
        assert_close(features(model, *data), expected, 1e-3)
        assert set(model.predict(data[0])) <= set(data[1])
    marks, y = np.repeat([-1, 1], [36, 45]), np.r_[np.full(36, np.nan), Y]
    model = quick().fit(np.vstack([TARGET, SOURCE]), y, sample_domain=marks)
    assert np.array_equal(model.transform(TARGET), expected)


@pytest.mark.parametrize(
    "data",
    [
        (SOURCE, Y, TARGET[:1]),
        (SOURCE, 0 * Y, TARGET),
        (SOURCE, Y, SOURCE),
        (np.zeros((45, 6)), Y, np.zeros((3, 6))),
        (sparse.eye(45, 100_000), Y, sparse.eye(9, 100_000)),
    ],
    ids=["one target row", "one class", "identical domains", "zeros", "wide and sparse"],
)
def test_degenerate_input_gives_probabilities(data):
    model = quick(pretrain_steps=1, max_steps=1).fit(*data[:2], X_target=data[2])
    assert np.allclose(model.predict_proba(data[2]).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((SOURCE, Y, TARGET.T), "transposed"),
        ((SOURCE.T, Y, TARGET.T), "transposed"),
        ((SOURCE, Y, TARGET * np.nan), "X_target contains NaN"),
        ((SOURCE, Y, TARGET[:0]), "X_target is empty"),
        ((IMAGES[0], Y, PIXELS * np.nan), "X_target contains NaN"),
        ((IMAGES[0][:, 0], Y, PIXELS[:, 0]), "channel axis"),
        ((np.moveaxis(IMAGES[0], 1, -1), Y, PIXELS), "channels first"),
        ((IMAGES[0], Y, PIXELS.repeat(3, axis=1)), r"shape \(3, 9, 10\)"),
        ((np.zeros((45, 1, 200, 5)), Y, np.zeros((2, 1, 200, 5))), "up to 128 pixels"),
        ((TensorDataset(torch.tensor(SOURCE)), None, TARGET), "requires y"),
        ((TensorDataset(torch.tensor(SOURCE)), Y[1:], TARGET), "45 rows"),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(ValueError, match=message):
        features(quick(), *data)


def test_every_parameter_is_checked():
    for name in GPTKL().get_params():
        for value in (-1, np.nan):
            with pytest.raises(ValueError, match=name):
                features(quick(**{name: value}), SOURCE, Y, TARGET)


@pytest.mark.parametrize("frozen", [False, True])
def test_the_users_module_is_copied_and_learns_unless_frozen(frozen):
    backbone = nn.Sequential(nn.Linear(6, 5), nn.BatchNorm1d(5))
    original = copy.deepcopy(backbone.state_dict())
    model = quick(backbone=backbone, freeze_backbone=frozen).fit(SOURCE, Y, X_target=TARGET)

    def unchanged(module):
        return all(torch.equal(value, original[key]) for key, value in module.state_dict().items())

    assert unchanged(backbone)
    assert backbone.training
    assert unchanged(model._network.backbone) == frozen
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).transform(TARGET), model.transform(TARGET)
    )


def test_a_timm_name_asks_for_pretrained_weights_and_normalises_pixels(monkeypatch):
    timm = pytest.importorskip("timm")
    create, requests = timm.create_model, []

    def create_offline(name, pretrained, **options):
        requests.append(pretrained)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", create_offline)
    model = quick(backbone="test_resnet", pretrain_steps=1, max_steps=1)
    from_bytes = features(model, *IMAGES)
    assert requests == [True]
    assert_close(model.transform(IMAGES[2].repeat(3, axis=1)[:, :1] / 255), from_bytes, 1e-4)
    with pytest.raises(ValueError, match="floats from 0 to 1"):
        model.transform(IMAGES[2].astype(float))
    with pytest.raises(ValueError, match="timm name"):
        features(quick(backbone="no_such_net"), *IMAGES)


def test_last_step_of_either_pipeline_and_in_a_search(routing):
    expected = quick().fit(SOURCE, Y, X_target=TARGET).predict_proba(TARGET)
    plain = Pipeline([("gptkl", quick())])
    plain.fit(SOURCE, Y, **{"X_target" if routing else "gptkl__X_target": TARGET})
    assert np.array_equal(plain.predict_proba(TARGET), expected)
    pipe = make_adaptation_pipeline(StandardScaler(), quick(pretrain_steps=20))
    scorer = make_reverse_validation_scorer(TARGET)
    search = GridSearchCV(
        pipe, {"gptkl__mi_weight": [0, 1]}, scoring=scorer, cv=2, error_score="raise"
    )
    assert search.fit(SOURCE, Y, X_target=TARGET).best_estimator_.score(TARGET, Y_TARGET) > 0.8


def test_history_progress_bar_and_silence(capfd):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = quick(pretrain_steps=30).fit(SOURCE, Y, X_target=TARGET)
    assert capfd.readouterr() == ("", "")
    assert {k: len(v) for k, v in model.history_.items()} == {
        "cross_entropy": 34,
        "tkl": 4,
        "mi": 4,
    }
    quick(verbose=1).fit(SOURCE, Y, X_target=TARGET)
    assert "8/8" in capfd.readouterr().err


def test_collapse_warns_and_a_non_finite_loss_is_an_error():
    with pytest.warns(UserWarning, match="collapsed to about 1.0 classes"):
        quick(teacher=None).fit(SOURCE, Y, X_target=TARGET[[0] * 30])
    with pytest.raises(ValueError, match="loss is not finite"):
        quick(augment=lambda batch: batch * torch.nan).fit(SOURCE, Y, X_target=TARGET)


def test_a_model_that_asks_for_an_absent_gpu_still_predicts():
    model = quick().fit(SOURCE, Y, X_target=TARGET)
    expected = model.predict_proba(TARGET)
    assert np.array_equal(model.set_params(device="cuda:99").predict_proba(TARGET), expected)
    with pytest.raises(ValueError, match="not available"):
        model.fit(SOURCE, Y, X_target=TARGET)


def test_fits_in_threads_equal_fits_in_turn():
    def fit(seed):
        return features(quick(random_state=seed, max_steps=30), SOURCE, Y, TARGET)

    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(list(pool.map(fit, [0, 1])), [fit(0), fit(1)])


@pytest.mark.parametrize("data", [(SOURCE, Y, TARGET), IMAGES], ids=["rows", "images"])
def test_the_callers_modes_change_nothing(data):
    expected = features(quick(), *data)
    for mode in (torch.autocast("cpu"), torch.inference_mode(), torch.no_grad()):
        with mode:
            assert np.array_equal(features(quick(), *data), expected)
    torch.set_default_dtype(torch.float64)
    try:
        assert np.array_equal(features(quick(), *data), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_listed_gpu_that_does_not_work_is_passed_over(monkeypatch):
    expected = features(quick(), SOURCE, Y, TARGET)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert np.array_equal(features(quick(device="auto"), SOURCE, Y, TARGET), expected)


class OnDisk(torch.utils.data.Dataset):
    """Opens its file on first use, and holds a lambda."""

    def __init__(self, rows, path):
        rows.tofile(path)
        self.path, self.file, self.length = path, None, len(rows)
        self.decode = lambda data: np.frombuffer(data)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.file = self.file or open(self.path, "rb", buffering=0)  # noqa: SIM115
        self.file.seek(48 * index)
        time.sleep(1e-4)
        return self.decode(self.file.read(48))


def test_workers_change_no_result_and_share_no_file(tmp_path):
    data = OnDisk(SOURCE, tmp_path / "source"), Y, OnDisk(TARGET, tmp_path / "target")
    found = features(quick(n_workers=2), *data)
    assert np.array_equal(found, features(quick(), *data))
    with pytest.raises(ValueError, match=r"cannot be pickled.*n_workers=0"):
        features(quick(n_workers=2), *data)


@pytest.mark.parametrize("labels_in_items", [False, True])
def test_a_data_set_in_cross_validation(labels_in_items):
    data = TensorDataset(torch.tensor(SOURCE), *[torch.tensor(Y)] * labels_in_items)
    found, expected = (
        cross_val_predict(quick(), X, Y, cv=2, params={"X_target": TARGET}, method="predict_proba")
        for X in (data, SOURCE)
    )
    assert np.array_equal(found, expected)


def test_the_users_network_gets_series_as_they_are_and_its_own_rate():
    source, target = SOURCE.reshape(-1, 2, 3), TARGET.reshape(-1, 2, 3)
    backbone, moves = nn.Conv1d(2, 4, 3), []
    for rate in ("auto", 1e-5):
        model = quick(backbone=backbone, backbone_learning_rate=rate)
        assert features(model, source, Y, target).shape == (36, 256)
        moves.append((model._network.backbone.weight - backbone.weight).abs().max().item())
    assert 50 < moves[0] / moves[1] < 200


def test_timm_models_of_a_fixed_size_and_bad_tags(monkeypatch):
    timm = pytest.importorskip("timm")
    with pytest.raises(ValueError, match=r"no_such_tag.*resnet18\.a1_in1k"):
        features(quick(backbone="resnet18.no_such_tag"), *IMAGES)
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **k: create(name, **k))
    assert features(quick(backbone="test_vit", max_steps=1), *IMAGES).shape == (5, 256)


def test_too_many_features_and_lists_of_domains_are_refused():
    with pytest.raises(ValueError, match="limit is 250,000"):
        features(quick(), sparse.eye(45, 10**6), Y, sparse.eye(9, 10**6))
    with pytest.raises(ValueError, match="sample_domain"):
        features(quick(), SOURCE, Y, [TARGET, TARGET[:5]])


@pytest.mark.parametrize("cell", [1e-3, 0.1])
def test_a_column_that_hardly_varies_in_the_source(cell):
    X, y = load_digits(return_X_y=True)
    source, target = X[::2].copy(), X[1::2] + 2
    source[5, 0] = cell
    model = GPTKL(pretrain_steps=100, max_steps=200, random_state=0)
    assert model.fit(source, y[::2], X_target=target).score(target, y[1::2]) > 0.9


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "params", "expected"),
    [
        (60, 2, {}, (20, 100)),
        (60, 3, {"max_steps": 7}, (30, 7)),
        (100, 2, {"batch_size": 4}, (25, 125)),
        (1200, 2, {"batch_size": 2, "max_steps": 1}, (500, 1)),
        (60, 2, {"backbone": nn.Identity(), "max_steps": 1}, (500, 1)),
    ],
)
def test_the_small_mlps_steps_follow_the_rows_and_classes(n_rows, n_classes, params, expected):
    source, y, target, _ = domains(n_rows, n_classes=n_classes)
    history = GPTKL(**params, random_state=0).fit(source, y, X_target=target).history_
    assert (len(history["cross_entropy"]) - len(history["tkl"]), len(history["tkl"])) == expected


@pytest.mark.slow
def test_on_few_wide_rows_it_keeps_up_with_a_logistic_regression(real_data):
    folder, gaps = real_data("fields") / "fields", []
    tasks = pd.read_csv(folder / "tasks.csv").query("set in ('sentences', 'amazon')")
    for task in tasks.itertuples():
        arrays = np.load(folder / f"{task.set}.npz")
        X, Z = (normalize(arrays[f"X_{name}"].astype(float)) for name in (task.source, task.target))
        y, z = (arrays[f"y_{name}"] for name in (task.source, task.target))
        ours = GPTKL(random_state=0).fit(X, y, X_target=Z).score(Z, z)
        gaps.append(ours - LogisticRegression().fit(X, y).score(Z, z))
    assert len(gaps) == 6 and np.mean(gaps) > -0.01
