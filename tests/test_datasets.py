"""The loaders, on the real data, on generated folders, and against a local server."""

import hashlib
import http.server
import shutil
import threading
import unicodedata

import numpy as np
import pytest
from folders import write_faces, write_picture, write_svhn
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

from sdlk import datasets
from sdlk.datasets import _files

CONTENT = b"x" * 50_000
few_people = pytest.mark.filterwarnings("ignore:.*the cropped set has 100")


@pytest.fixture
def server(monkeypatch):
    """Serve one file on the loopback address, as well or as badly as ``answer`` says."""

    class Handler(http.server.BaseHTTPRequestHandler):
        answer, requests = "whole", 0

        def do_GET(self):
            Handler.requests += 1
            self.send_response(404 if self.answer == "missing" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            spoiled = {"cut off": CONTENT[:9000], "corrupt": CONTENT.upper()}
            spoiled["flaky"] = CONTENT[: 9000 if self.requests == 1 else None]
            self.wfile.write(spoiled.get(self.answer, CONTENT))

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("SDLK_DATA", raising=False)
        monkeypatch.setitem(_files.ADDRESSES, "set", f"http://127.0.0.1:{running.server_port}/")
        monkeypatch.setitem(_files.CHECKSUMS, "set/file", hashlib.sha256(CONTENT).hexdigest())
        yield Handler
        running.shutdown()


def test_a_download_is_cached_and_a_spoiled_cache_is_replaced(server, tmp_path):
    path = _files.locate("set", "file", tmp_path)
    assert (_files.locate("set", "file", tmp_path), server.requests) == (path, 1)
    path.write_bytes(b"spoiled")
    assert _files.locate("set", "file", tmp_path).read_bytes() == CONTENT


@pytest.mark.parametrize("answer", ["cut off", "corrupt", "missing"])
def test_a_bad_download_leaves_no_file_and_says_where_to_put_one(server, tmp_path, answer):
    server.answer = answer
    with pytest.raises(OSError, match="by hand") as caught:
        _files.locate("set", "file", tmp_path)
    assert str(tmp_path / "set" / "file") in str(caught.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_download_is_tried_again(server, tmp_path):
    server.answer = "flaky"
    assert (_files.locate("set", "file", tmp_path).read_bytes(), server.requests) == (CONTENT, 2)


def test_a_local_copy_is_checked_and_never_written(server, tmp_path, monkeypatch):
    local = tmp_path / "local" / "set" / "file"
    local.parent.mkdir(parents=True)
    monkeypatch.setenv("SDLK_DATA", str(tmp_path / "local"))
    assert _files.locate("set", "file", tmp_path / "cache").parents[1].name == "cache"
    assert not local.exists()
    local.write_bytes(CONTENT)
    assert _files.locate("set", "file", tmp_path / "cache") == local
    local.write_bytes(b"spoiled")
    with pytest.raises(OSError, match="checksum"):
        _files.locate("set", "file", tmp_path / "cache")
    assert local.read_bytes() == b"spoiled"


@pytest.mark.extras
def test_real_digit_images_and_their_labels_agree(real_data):
    real_data("mnist", "usps")
    pytest.importorskip("h5py")
    for fetch, sizes, side in (
        (datasets.fetch_mnist, (60_000, 10_000), 28),
        (datasets.fetch_usps, (7291, 2007), 16),
    ):
        (X, y), (X_test, y_test) = fetch(), fetch("test")
        assert (X.shape, X_test.shape) == tuple((size, 1, side, side) for size in sizes)
        assert (X.min(), X.max()) == (0, 1)
        classifier = KNeighborsClassifier(1).fit(X[:2000].reshape(2000, -1), y[:2000])
        assert classifier.score(X_test[:200].reshape(200, -1), y_test[:200]) > 0.8


def test_real_office_31(real_data):
    listed = [datasets.list_image_folder(d) for d in (real_data("office31") / "office31").iterdir()]
    assert sorted(len(paths) for paths, _ in listed) == [498, 795, 2817]
    assert {len(set(y)) for _, y in listed} == {31}


def test_svhn_has_channels_first_and_ten_means_zero(tmp_path, monkeypatch):
    pixels = write_svhn(tmp_path, monkeypatch)
    X, y = datasets.fetch_svhn("test")
    assert y[:10].tolist() == [*range(1, 10), 0]
    assert np.allclose(255 * X[5, 2], pixels[:, :, 2, 5])


@few_people
@pytest.mark.parametrize(
    ("pattern", "mode", "tolerance"),
    [
        ("{sex}-{person}-{number}.bmp", "RGB", 0),
        ("{lower}-{person}-{number}.pgm", "L", 0),
        ("{sex}/person {person}/{lower}-{person}-{number}.PNG", "L", 0),
        ("{number}/{sex}-{person}-{number}.jpg", "L", 6),
    ],
)
def test_ar_face_in_every_layout(tmp_path, pattern, mode, tolerance):
    write_faces(tmp_path / "clean", 4)
    write_faces(tmp_path / "copy", 4, pattern, mode)
    for stray in ("._M-001-01.bmp", ".trash/M-001-01.bmp", "M-001-01.txt", "overview.png"):
        (tmp_path / "copy" / stray).parent.mkdir(exist_ok=True)
        (tmp_path / "copy" / stray).write_text("stray")
    X, person, condition = datasets.load_ar_face(tmp_path / "copy")
    assert X.shape == (104, 60 * 43)
    assert np.abs(X - datasets.load_ar_face(tmp_path / "clean")[0]).mean() <= tolerance
    assert (person[55], condition[55]) == ("W-002", "2.a")
    with Image.open(tmp_path / "clean" / "W-002-14.bmp") as face:
        expected = np.asarray(face.convert("L").resize((43, 60)))
    assert np.abs(X[55].reshape(60, 43) - expected).mean() <= tolerance


def test_ar_face_names_missing_and_doubled_pictures_at_once(tmp_path):
    write_faces(tmp_path, 4)
    with pytest.warns(UserWarning, match="holds 4 people.*Absent: M-003"):
        datasets.load_ar_face(tmp_path, conditions=["1.a"])
    (tmp_path / "M-001-03.bmp").unlink()
    (tmp_path / "W-002-26.bmp").unlink()
    shutil.copy(tmp_path / "M-002-05.bmp", tmp_path / "m-002-05.png")
    expected = "Missing: M-001-03, W-002-26.\nDoubled: M-002-05.bmp and m-002-05.png"
    with pytest.raises(ValueError, match=expected):
        datasets.load_ar_face(tmp_path)


@pytest.mark.parametrize("inner", ["", "images"])
def test_image_folder_as_people_have_it(tmp_path, inner):
    root, accented = tmp_path / "real [world]", unicodedata.normalize("NFD", "café")
    names = ["desk lamp/a 1.JPG", "desk lamp/more/b.png", f"{accented}/c.Jpeg"]
    for name in [*names, "loose.png", ".cache/x.png", "desk lamp/._a 1.JPG"]:
        write_picture(root / inner / name)
    (root / inner / "desk lamp" / "Thumbs.db").write_text("stray")
    (root / inner / "empty").mkdir()
    paths, y = datasets.list_image_folder(root)
    assert set(paths) == {root / inner / name for name in names}
    assert y.tolist() == ["café", "desk lamp", "desk lamp"]


def test_pictures_of_any_mode_read_alike(tmp_path):
    grey = np.arange(240, dtype=np.uint8).reshape(12, 20)
    image, sideways = Image.fromarray(grey), Image.Exif()
    sideways[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "sideways.png", exif=sideways)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    for mode in ("L", "P", "RGB", "RGBA"):
        image.convert(mode).save(tmp_path / f"{mode}.png")
    for path in tmp_path.iterdir():
        assert np.array_equal(datasets.read_image(path), np.dstack([grey] * 3)), path.name


def test_a_truncated_picture_and_an_empty_folder_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no pictures"):
        datasets.list_image_folder(tmp_path)
    path = write_picture(tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=r"cut\.jpg"):
        datasets.read_image(path)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "L", "I;16"])
def test_black_art_on_a_transparent_ground_is_laid_on_white(tmp_path, mode):
    if mode == "I;16":
        # Older ones cannot write it.
        pytest.importorskip("PIL", minversion="11")
    art = np.eye(5, dtype=np.uint8)
    if "A" in mode:
        image = Image.fromarray(np.dstack([0 * art] * (len(mode) - 1) + [255 * art]))
    else:
        image = Image.fromarray((1 - art).astype(np.uint16 if mode == "I;16" else np.uint8))
        image.info["transparency"] = 1
        if mode == "P":
            image.putpalette([0] * 6)
    image.save(tmp_path / "art.png", **image.info)
    assert np.array_equal(datasets.read_image(tmp_path / "art.png", "L"), 255 * (1 - art))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_pixels_of_unknown_range_are_refused(tmp_path, dtype):
    Image.fromarray(np.eye(5, dtype=dtype)).save(tmp_path / "scan.tif")
    with pytest.raises(ValueError, match=r"scan\.tif: its pixels are float, signed or 32-bit"):
        datasets.read_image(tmp_path / "scan.tif")


def test_real_heart_disease(real_data):
    real_data("heart")
    X, y, hospital = datasets.fetch_heart_disease()
    assert np.unique(hospital, return_counts=True)[1].tolist() == [303, 294, 123, 200]
    assert [round(y[hospital == name].mean(), 2) for name in ("hungary", "switzerland")] == [
        0.36,
        0.93,
    ]
    assert np.isnan(X[hospital == "switzerland", 4]).all()
    assert np.array_equal(
        X[303], [40, 1, 2, 140, 289, 0, 0, 172, 0, 0, *[np.nan] * 3], equal_nan=True
    )
    frame = datasets.fetch_heart_disease(as_frame=True)[0]
    assert set(frame.vessels.dropna()) == {0, 1, 2, 3}
    assert np.array_equal(frame.isna(), np.isnan(X))
    assert frame.loc[0, ["sex", "chest_pain", "thallium"]].tolist() == [
        "male",
        "typical",
        "fixed defect",
    ]


def test_real_corn(real_data):
    real_data("corn")
    (first, y), (second, same) = datasets.fetch_corn("m5"), datasets.fetch_corn("mp6")
    assert (first.shape, y.shape) == ((80, 700), (80, 4))
    assert np.array_equal(y, same)
    assert np.corrcoef(first[:, 300], second[:, 300])[0, 1] > 0.9
    assert (first - second).mean() > 0.01


def test_gas_batches_are_read_without_their_concentrations(tmp_path, monkeypatch):
    content = b"Ethanol,10.0,1.5,-2\nToluene,75.0,3,4\n"
    (tmp_path / "gas").mkdir()
    (tmp_path / "gas" / "batch4.dat").write_bytes(content)
    monkeypatch.setenv("SDLK_DATA", str(tmp_path))
    monkeypatch.setitem(_files.CHECKSUMS, "gas/batch4.dat", hashlib.sha256(content).hexdigest())
    X, y = datasets.fetch_gas_sensors(4)
    assert X.tolist() == [[1.5, -2], [3, 4]] and y.tolist() == ["Ethanol", "Toluene"]
    with pytest.raises(ValueError, match="batch must be one of"):
        datasets.fetch_gas_sensors(7)
