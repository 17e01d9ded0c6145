"""Embedder, on models that the tests make, and on one from the Hub."""

import json
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, small
from PIL import Image
from tiny_models import save_picture_model, save_text_model

from sdlk import Embedder, SDLKClassifier, make_adaptation_pipeline
from sdlk.datasets import list_image_folder

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("sentence_transformers")
pytestmark = pytest.mark.torch
TEXTS = ["good film", "bad", "a good good book", ""]


@pytest.fixture(scope="module")
def of_pictures(tmp_path_factory):
    return save_picture_model(tmp_path_factory.mktemp("pictures"))


@pytest.fixture(scope="module")
def of_texts(tmp_path_factory):
    return save_text_model(tmp_path_factory.mktemp("texts"))


def write_pictures(folder, count, seed=0):
    """Give a flat folder's paths. Every second picture is red, and the others are blue."""
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(seed)
    for place in range(count):
        pixels = rng.integers(60, size=(12 + place, 20, 3)) + 190 * np.eye(3)[2 * (place % 2)]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{place:02}.png")
    paths, y = list_image_folder(folder)
    assert y is None
    return paths


def test_pictures_get_the_models_own_preprocessing_and_pooling(of_pictures, tmp_path):
    paths = write_pictures(tmp_path, 5)
    pictures = [Image.open(path).convert("RGB") for path in paths]
    inputs = transformers.AutoImageProcessor.from_pretrained(of_pictures)(
        pictures, return_tensors="pt"
    )
    pooled = transformers.AutoModel.from_pretrained(of_pictures)(**inputs).pooler_output.detach()
    expected = torch.nn.functional.normalize(pooled).numpy()
    embedder = Embedder(of_pictures, batch_size=2, verbose=0).fit()
    for X in paths, pictures, pd.Series(map(str, paths)), pd.DataFrame({"path": paths}):
        assert_close(embedder.transform(X), expected, 1e-5)


def test_a_pooler_that_the_files_lack_is_not_drawn_at_random(tmp_path):
    paths = write_pictures(tmp_path / "pictures", 2)
    folder = save_picture_model(tmp_path / "model", "ViTForImageClassification")
    first = Embedder(folder, verbose=0).fit_transform(paths)
    assert_close(Embedder(folder.rename(tmp_path / "copy"), verbose=0).fit_transform(paths), first)


def test_texts_are_unit_rows_whatever_their_batch_and_the_pickle_has_no_weights(of_texts):
    embedder = Embedder(of_texts, verbose=0).fit()
    rows = embedder.transform(np.array(TEXTS))
    assert_close(np.linalg.norm(rows, axis=1), np.ones(4), 1e-5)
    assert len(np.unique(rows, axis=0)) == 4 and len(embedder.get_feature_names_out()) == 16
    stored = pickle.dumps(embedder.set_params(batch_size=1))
    assert len(stored) < 1000
    assert_close(pickle.loads(stored).transform(TEXTS), rows, 1e-5)
    for X, message in (["good", None], "holds None"), ("good", "a list or one column"):
        with pytest.raises(ValueError, match=message):
            embedder.transform(X)


def test_memory_serves_until_a_file_changes_and_a_bad_file_is_named(of_pictures, tmp_path):
    paths = write_pictures(tmp_path / "pictures", 3)
    embedder = Embedder(of_pictures, memory=tmp_path / "cache", verbose=0).fit()
    rows = embedder.transform(paths)
    with mock.patch.object(Embedder, "_embed", side_effect=AssertionError):
        assert np.array_equal(embedder.transform(paths), rows)
    paths[1].write_bytes(b"no picture")
    with pytest.raises(ValueError, match=r"Cannot read the picture .*01\.png"):
        embedder.transform(paths)


def test_a_repositorys_code_is_not_run(tmp_path):
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "mine.py").write_text("raise SystemExit")
    with pytest.raises(ValueError, match="custom code"):
        Embedder(tmp_path).fit()


@pytest.mark.parametrize("read", [lambda path: path, lambda path: Image.open(path).copy()])
def test_from_two_folders_to_predictions(of_pictures, tmp_path, read):
    source, july, august = (
        list(map(read, write_pictures(tmp_path / name, 16, seed)))
        for seed, name in enumerate("abc")
    )
    y = ["red", "blue"] * 8
    pipe = make_adaptation_pipeline(Embedder(of_pictures, verbose=0), small(SDLKClassifier))
    pipe = pipe.fit(source, y, X_target=july).adapt(august)
    assert pipe.predict(august).tolist() == y and pipe.report().n_target == 16


@pytest.mark.slow
@pytest.mark.hub
def test_a_model_from_the_hub_is_pinned_and_knows_what_texts_mean():
    embedder = Embedder("sentence-transformers/all-MiniLM-L6-v2", verbose=0).fit()
    assert len(embedder.revision_) == 40
    texts = ["The cat sleeps.", "A kitten is napping.", "Interest rates rose."]
    cat, kitten, rates = pickle.loads(pickle.dumps(embedder)).transform(texts)
    assert cat @ kitten > 0.5 > 0.2 > cat @ rates
