"""Each benchmark runs from end to end on tiny input."""

import importlib
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from common.tasks import Task
from helpers import ROOT, domains

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
TINY = Task("tiny", *domains(60, 66, n_features=40))


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Give a function that runs a benchmark in this process, with tiny data for the real."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        with sklearn.config_context():
            module = importlib.import_module(name)
        for attribute, stand_in in {
            "load_sets": lambda options: [("first", TINY), ("second", TINY)],
            "load_task": lambda name: TINY,
            "load": lambda n_rows: domains(n_rows, n_features=40)[:2],
            "in_own_process": lambda function, *arguments: function(*arguments),
        }.items():
            monkeypatch.setattr(module, attribute, stand_in, raising=False)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        module.main()
        return capsys.readouterr().out

    return run


@pytest.fixture
def fields(tmp_path):
    rows = []
    for name, kind in (("blobs", "classes"), ("line", "regression")):
        arrays = {}
        for shift, domain in enumerate("abc"):
            X, y = domains(150, n_features=4, n_classes=2)[:2]
            X, y = X[50 * shift :][:50], y[:50]
            arrays |= {
                f"X_{domain}": X + shift / 3,
                f"y_{domain}": y if kind == "classes" else X[:, 0],
            }
        np.savez(tmp_path / f"{name}.npz", **arrays)
        rows += [(name, kind, "standard", "a", target) for target in "bc"]
    table = pd.DataFrame(rows, columns=["set", "kind", "prepare", "source", "target"])
    table.to_csv(tmp_path / "tasks.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("name", ["ablation", "accuracy", "defaults"])
def test_the_accuracy_benchmarks(run, tmp_path, name):
    if name == "accuracy":
        with sklearn.config_context():
            pytest.importorskip("skada")
    assert "second" in run(name, "--n-jobs", 1)
    (table,) = (tmp_path / "results" / name).glob("*.csv")
    assert pd.read_csv(table).accuracy.median() > 90


def test_fields(run, fields):
    with sklearn.config_context():
        pytest.importorskip("skada")
    output = run("fields", "--data", fields, "--n-jobs", 1)
    assert "several targets, kept apart" in output
    results = fields / "results" / "fields"
    assert len(list(results.glob("*.csv"))) == 8
    assert (
        pd.read_csv(results / "found.csv").query("method == 'SDLKClassifier'").accuracy.min() > 80
    )


def test_the_baselines_have_their_known_figures(run, real_data, tmp_path):
    folder = real_data("fields") / "fields"
    options = "--parts", "found", "thinned", "--methods", "cosine 1-NN", "--n-jobs", 1
    run("fields", "--data", folder, *options)
    for part, expected in (("found", 66.8), ("thinned", 64.7)):
        scores = pd.read_csv(tmp_path / "results" / "fields" / f"{part}.csv")
        assert scores.groupby("set").accuracy.mean().mean() == pytest.approx(expected, abs=0.06)


def test_committee(run, fields):
    assert "left out" in run("committee", "--data", fields, "--no-generated", "--n-jobs", 1)
    assert pd.read_csv(fields / "results" / "committee" / "committee.csv")["left out"].median() > 90


def test_speed(run):
    with sklearn.config_context():
        pytest.importorskip("skada")
    output = run("speed", "--rows", 100, "--repeats", 1, "--search-rows", 80)
    assert "SDLKClassifier" in output
    assert "search with memory takes" in output


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("scale", ["--rows", 300, 600], "Landmarks against the exact method"),
        ("solvers", ["--rows", 300, "--repeats", 1], "lobpcg"),
        ("footprint", ["--rows", 100, "--repeats", 1], "fresh process that fits SDLKClassifier"),
        ("gptkl_step", ["--backbones", "MLP"], "times a cross-entropy step"),
    ],
)
def test_the_other_benchmarks(run, name, arguments, expected):
    if name == "gptkl_step":
        pytest.importorskip("timm")
    assert expected in run(name, *arguments)


def test_a_table_of_tasks_in_another_form_is_named(run, fields):
    (fields / "tasks.csv").write_text("set;kind;prepare;source;target\n")
    with pytest.raises(SystemExit, match=r"tasks\.csv lacks .* comma-separated"):
        run("fields", "--data", fields)
