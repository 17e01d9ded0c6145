"""The scripts, run as users run them, on small settings."""

import argparse
import re
import sys
import warnings
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from common import methods, report, runner
from common.tasks import Task
from folders import generated_faces, write_faces, write_picture, write_svhn
from helpers import ROOT, run_python
from tiny_models import save_picture_model

from sdlk import SDLKSSTCA

pytestmark = pytest.mark.slow
EXAMPLES = ROOT / "examples"


def run_main(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, "--n-jobs", "1", *map(str, arguments)])
    __import__(name).main()


def test_quickstart_shows_a_gain():
    output = run_python(EXAMPLES / "quickstart.py").stdout
    assert "With 30 labels" in output and len(output.splitlines()) < 24
    before, step, classifier = map(float, re.findall(r"([\d.]+)%", output)[:3])
    assert min(step, classifier) > before + 10


def test_the_readmes_code_runs_and_prints_what_it_says(capsys):
    text = (ROOT / "README.rst").read_text(encoding="utf-8")
    code = dedent("".join(re.findall(r"code-block:: python\n((?:\n|    .*\n)+)", text)))
    with warnings.catch_warnings(action="error"):
        exec(code, {})
    printed = np.array(re.findall(r"(\d+)%", capsys.readouterr().out), int)
    promised = np.array(re.findall(r"# (\d+)%", code), int)
    assert len(promised) == 3 and np.abs(printed - promised).max() <= 1


def test_office_caltech_has_three_blocks_and_goes_on_where_it_stopped(real_data, tmp_path):
    real_data("office_caltech_surf")
    command = EXAMPLES / "office_caltech.py", "--tasks", "D-W", "--n-jobs", 1, "--output", tmp_path
    first = run_python(*command, "--repeats", 1)
    assert "1/1" in first.stderr
    (finished,) = (tmp_path / "finished").rglob("output.pkl")
    written = finished.stat().st_mtime_ns
    assert " +- " in run_python(*command, "--repeats", 2).stdout.splitlines()[-3]
    assert finished.stat().st_mtime_ns == written
    table = pd.read_csv(tmp_path / "office_caltech_sampled.csv").query("task == 'D-W'")
    assert table.groupby("block", sort=False).size().tolist() == [3, 6, 6]
    assert table[table.block == methods.DEFAULTS]["mean"].min() > 70
    assert (tmp_path / "office_caltech_sampled.png").exists()


def add(first, second):
    return np.sum(first) + second


def test_results_of_other_settings_or_data_are_never_reused(tmp_path):
    options = argparse.Namespace(output=tmp_path, n_jobs=1)
    assert runner.run_jobs(add, [(np.ones(3), 1)], options) == [4]
    jobs = [(np.ones(3), 2), (np.ones(3), 1), (np.zeros(3), 1)]
    assert runner.run_jobs(add, jobs, options) == [5, 4, 1]


def test_a_cut_off_result_is_redone(tmp_path, caplog):
    options = argparse.Namespace(output=tmp_path, n_jobs=1)
    runner.run_jobs(add, [(np.ones(3), 1)], options)
    (result,) = tmp_path.rglob("output.pkl")
    result.write_bytes(result.read_bytes()[:20])
    assert runner.run_jobs(add, [(np.ones(3), 1)], options) == [4]
    assert not caplog.text


def test_an_unwritable_output_folder_gets_one_line(tmp_path):
    (tmp_path / "file").touch()
    options = argparse.Namespace(output=tmp_path / "file" / "results", n_jobs=1)
    with pytest.raises(SystemExit, match=r"^error: cannot write to .* another --output\.$"):
        runner.run_jobs(add, [], options)


def test_oracle_picks_one_cell_a_task_by_its_mean():
    rows = [
        ("a", "M 1 1", 0, 90),
        ("a", "M 1 1", 1, 10),
        ("a", "M 2 1", 0, 60),
        ("a", "M 2 1", 1, 50),
    ]
    rows += [("b", "M 1 1", 0, 30), ("b", "M 2 1", 0, 20)]
    scores = pd.DataFrame(rows, columns=["task", "method", "repeat", "accuracy"])
    picked = methods.pick_by_target_accuracy(scores.assign(block=methods.GRID))
    assert picked.accuracy.tolist() == [60, 50, 30]
    assert picked.block.str.contains("TARGET accuracy").all()


def test_names_in_a_csv_file_stay_text(tmp_path):
    report.write_csv(
        pd.DataFrame({"task": ["=A-B", "a,b"], "gain": [-1.0, 2.0]}), tmp_path / "t.csv"
    )
    assert (tmp_path / "t.csv").read_text().splitlines() == ["task,gain", "'=A-B,-1", '"a,b",2']


@pytest.mark.filterwarnings("ignore:.*the cropped set has 100", "ignore:The data's rank")
def test_ar_face_makes_both_tables_and_the_figure(tmp_path, monkeypatch, capsys):
    write_faces(tmp_path / "faces", 6, "{sex}/{lower}-{person}-{number}.pgm", "L")
    options = "--repeats", 1, "--tasks", "2.c", "2.e", "--select", "oracle", "--output", tmp_path
    run_main(monkeypatch, "ar_face", "--data", tmp_path / "faces", *options)
    assert "ORACLE" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "table_1.csv")
    assert (len(table), set(table.task)) == (21 * 3, {"2.c", "2.e", "mean"})
    assert set(table[table.block == methods.CONTROL].method) == {"TCA", "SSTCA", "IGLDA"}
    assert table["mean"].median() == 100
    for suffix in ("", "_defaults"):
        assert len(pd.read_csv(tmp_path / f"figure_2{suffix}.csv")) == 6 * 10
        assert len(pd.read_csv(tmp_path / f"table_2{suffix}.csv")) == 25
    assert len(list(tmp_path.glob("*.png"))) == 5


def test_table_2_is_alive_on_faces_of_the_real_shape():
    task, ar_face = Task("2.e", *generated_faces()), __import__("ar_face")
    settings = methods.PaperSettings(1000, 1e-7, False, 0.5, 0.1, "marginal")
    models = ar_face.by_mu_and_eta(settings, task)
    # Without its learned term, the rescaled kernel must give the plain method.
    models[methods.PAPER, "no term"] = settings.build(SDLKSSTCA, task, "both", eta=0)
    scores = pd.DataFrame(ar_face.score_faces(task, models)).groupby("block").accuracy
    assert scores.nunique()[[methods.GRID, methods.DEFAULTS_GRID]].min() >= 3
    assert np.ptp(scores.get_group(methods.PAPER)) <= 2


def test_ar_face_says_how_to_get_the_set_and_what_is_missing(tmp_path):
    assert "Martinez" in run_python(EXAMPLES / "ar_face.py", succeeds=False).stderr
    write_faces(tmp_path, 2)
    (tmp_path / "W-001-23.bmp").unlink()
    error = run_python(EXAMPLES / "ar_face.py", "--data", tmp_path, succeeds=False).stderr
    assert "Missing: W-001-23." in error
    assert "Traceback" not in error


@pytest.mark.parametrize(
    ("name", "task", "folder"),
    [("digits", "usps-mnist", "mnist_usps_2000"), ("reuters", "orgs-places", "reuters")],
)
def test_the_papers_other_tasks(real_data, tmp_path, name, task, folder):
    real_data(folder)
    options = "--repeats", 1, "--tasks", task, "--output", tmp_path
    assert "the usual protocol" in run_python(EXAMPLES / f"{name}.py", *options).stdout
    table = pd.read_csv(tmp_path / f"{name}.csv").query("task == 'mean'")
    adapted = table[(table.block == methods.DEFAULTS) & (table.method == "SDLKTCA")]["mean"].item()
    assert adapted > table[table.block == methods.NONE]["mean"].max()


def test_grid_search_draws_both_maps(real_data, tmp_path, monkeypatch):
    real_data("office_caltech_surf")
    monkeypatch.setitem(__import__("grid_search").GRID, "sdlktca__mu", [3e1, 3e3])
    run_main(monkeypatch, "grid_search", "--tasks", "D-W", "--output", tmp_path)
    cells, choices = pd.read_csv(tmp_path / "cells.csv"), pd.read_csv(tmp_path / "choices.csv")
    chosen = choices.query("method == 'chosen cell' and task == 'D-W'")["mean"].item()
    assert chosen == pytest.approx(cells.accuracy[cells.score.idxmax()])
    assert (tmp_path / "heat_maps.png").exists()


def test_dask_cluster(tmp_path):
    pytest.importorskip("distributed")
    output = run_python(EXAMPLES / "dask_cluster.py", "--rows", 600, "--output", tmp_path).stdout
    assert float(re.search(r"Accuracy: ([\d.]+)%", output)[1]) > 85
    assert sorted(pd.read_parquet(tmp_path / "predictions").id) == list(range(600, 1200))


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore:The target's predictions have collapsed")
def test_gptkl_digits_from_a_generated_svhn(real_data, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    (tmp_path / "mnist").symlink_to(real_data("mnist").resolve() / "mnist")
    write_svhn(tmp_path, monkeypatch)
    monkeypatch.setattr(__import__("gptkl_digits"), "PLOTTED", 30)
    options = "--repeats", 1, "--pretrain-steps", 1, "--max-steps", 1, "--output", tmp_path
    run_main(monkeypatch, "gptkl_digits", "--tasks", "svhn-mnist", "--ablation", *options)
    assert pd.read_csv(tmp_path / "gptkl_digits.csv").method.nunique() == 4
    assert (tmp_path / "features_svhn-mnist.png").exists()


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore:The target's predictions have collapsed")
@pytest.mark.parametrize("flags", [["--freeze"], ["--per-class", "--tasks", "real world-clip art"]])
def test_gptkl_images_on_untidy_folders(tmp_path, monkeypatch, capsys, flags):
    timm = pytest.importorskip("timm")
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **k: create(name, **k))
    data = tmp_path / "data"
    for seed, name in enumerate(["a cup/1.JPG", "a cup/2.png", "pen/1.jpg", "pen/2.bmp"]):
        write_picture(data / "clip art" / name, "L" if seed % 2 else "RGB", seed)
        write_picture(data / "real world" / "images" / name, "RGB", seed)
    write_picture(data / "clip art" / "ruler" / "1.png")
    (data / ".DS_Store").write_text("stray")
    backbone = save_picture_model(tmp_path / "model") if "--freeze" in flags else "test_resnet"
    options = ["--data", data, "--backbone", backbone, "--output", tmp_path / "out", *flags]
    options += ["--repeats", 1, "--pretrain-steps", 0, "--max-steps", 1]
    run_main(monkeypatch, "gptkl_images", *options)
    assert "real world lacks clip art's classes ['ruler']" in capsys.readouterr().out
    assert "real world-clip art" in set(pd.read_csv(tmp_path / "out" / "gptkl_images.csv").task)
    if "--per-class" in flags:
        by_class = pd.read_csv(tmp_path / "out" / "gptkl_images_classes.csv")
        assert set(by_class["class"]) == {"a cup", "pen", "ruler"}

    cut = data / "clip art" / "pen" / "1.jpg"
    cut.write_bytes(cut.read_bytes()[:-200])
    with pytest.raises(SystemExit, match=r"Cannot read the picture .*pen.1\.jpg"):
        run_main(monkeypatch, "gptkl_images", *options)


@pytest.mark.torch
def test_pictures_from_two_folders(tmp_path, monkeypatch):
    model = save_picture_model(tmp_path / "model")
    for seed, name in enumerate(["a/cup/1", "a/cup/2", "a/pen/1", "a/pen/2", "b/1", "b/2", "b/3"]):
        write_picture(tmp_path / f"{name}.png", "RGB", seed)
    folders = tmp_path / "a", tmp_path / "b"
    arguments = *folders, "--model", model, "--output", tmp_path / "out"
    monkeypatch.setattr(sys, "argv", ["pictures", *map(str, arguments)])
    __import__("pictures").main()
    found = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert len(found) == 3 and set(found.prediction) <= {"cup", "pen"}


@pytest.mark.torch
def test_a_large_source_gets_more_steps():
    pytest.importorskip("timm")
    count_steps = __import__("gptkl_images").count_steps
    assert [count_steps(n, None, 2500, 5) for n in (2817, 152_000)] == [2500, 23_750]


def test_a_gallery_script_runs_from_any_folder(tmp_path):
    script = EXAMPLES / "gallery" / "plot_06_when_it_fails.py"
    code = f"import os, runpy; os.chdir({str(tmp_path)!r}); runpy.run_path({str(script)!r})"
    output = run_python("-c", code, MPLBACKEND="Agg").stdout
    glare, mirrored = np.array(re.findall(r"agree on (\d+)%; expected (\d+)%", output), int)
    # The page says that both are lower on the mirrored digits, so a reader must see them differ.
    assert np.all(glare > mirrored + 5)
