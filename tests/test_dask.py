"""Dask arrays give the local result, on a cluster of separate processes."""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, embed, every_estimator, mixed_table, small
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sdlk import (
    SDLKTCA,
    SSTCA,
    TCA,
    BatchCorrector,
    SDLKClassifier,
    SDLKRegressor,
    make_adaptation_pipeline,
    make_reverse_validation_scorer,
)
from sdlk._ops import Forest

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("client")]
SOURCE, Y, TARGET, _ = domains(300, 240)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    # Two tests each kill a worker. A nanny would start another while the cluster closes.
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, ExitStack() as stack:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
        command += ["--local-directory", tmp_path_factory.mktemp("workers")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        for _ in range(3):
            worker = stack.enter_context(subprocess.Popen(command, env=environment))
            stack.callback(worker.kill)
        client = stack.enter_context(distributed.Client(cluster))
        client.wait_for_workers(3, timeout=120)
        yield client


def chunked(X):
    return da.from_array(X, chunks=(47, 4))


@every_estimator
def test_dask_arrays_give_the_local_result(cls):
    params = {"n_landmarks": 60} if "n_landmarks" in cls().get_params() else {}
    model = small(cls, **params).fit(chunked(SOURCE), da.from_array(Y), X_target=chunked(TARGET))
    lazy = model.transform(chunked(TARGET))
    assert isinstance(lazy, da.Array)
    assert_close(lazy.compute(), embed(small(cls, **params), SOURCE, Y, TARGET), 1e-6)


@pytest.mark.parametrize("n_landmarks", [None, 60])
def test_sample_domain(n_landmarks):
    marks = np.where(np.arange(300) % 3, 1, -1)
    model = SSTCA(3, kernel="rbf", n_landmarks=n_landmarks)
    expected = model.fit_transform(SOURCE, Y, sample_domain=marks)
    assert_close(model.fit_transform(chunked(SOURCE), Y, sample_domain=marks).compute(), expected)


def test_nan_on_a_worker_is_named():
    with pytest.raises(ValueError, match="X_target contains NaN"):
        TCA(3, n_landmarks=60).fit(chunked(SOURCE), X_target=chunked(TARGET) * np.nan)


def test_a_search_runs_on_the_workers():
    pipe = make_adaptation_pipeline(small(SDLKTCA, solver="closed-form"), KNeighborsClassifier(1))
    scoring = {"score": make_reverse_validation_scorer(TARGET), "process": lambda *_: os.getpid()}
    search = GridSearchCV(pipe, {"sdlktca__mu": [1, 1000]}, scoring=scoring, cv=2, refit=False)
    local = search.fit(SOURCE, Y, X_target=TARGET).cv_results_
    with joblib.parallel_config(backend="dask"):
        remote = search.set_params(n_jobs=2).fit(SOURCE, Y, X_target=TARGET).cv_results_
    assert_close(remote["mean_test_score"], local["mean_test_score"])
    assert os.getpid() not in remote["split0_test_process"]


def test_a_worker_lost_while_summing_blocks(tmp_path):
    here, marker = os.getpid(), tmp_path / "died"

    def fatal_once(X, Z):
        if os.getpid() != here:
            with suppress(FileExistsError):
                marker.touch(exist_ok=False)
                os._exit(1)
        return np.exp(-0.05 * ((X[:, None] - Z) ** 2).sum(axis=2))

    model = TCA(3, kernel=fatal_once, n_landmarks=60)
    found = model.fit(chunked(SOURCE), X_target=chunked(TARGET)).transform(TARGET)
    assert marker.exists()
    assert_close(found, embed(model, SOURCE, Y, TARGET))


def test_masks_and_objects_are_checked_too():
    with pytest.raises(ValueError, match="X_target has masked"):
        TCA(3).fit(SOURCE, X_target=da.ma.masked_less(chunked(TARGET), 0))
    with pytest.raises(ValueError, match="y has masked"):
        SSTCA(3).fit(SOURCE, da.ma.masked_less(da.from_array(Y), 1), X_target=TARGET)
    with pytest.raises(ValueError, match="X_target contains NaN"):
        TCA(3).fit(SOURCE, X_target=chunked(np.where(TARGET > 3, np.nan, TARGET).astype(object)))


def test_a_dask_frame_and_series():
    dd = pytest.importorskip("dask.dataframe")
    table = dd.from_pandas(pd.DataFrame(SOURCE).rename(columns=str).assign(y=Y), npartitions=3)
    target = pd.DataFrame(TARGET).rename(columns=str).iloc[:, ::-1]
    found = embed(SSTCA(3), table.drop(columns="y"), table.y, target)
    assert_close(found, embed(SSTCA(3), SOURCE, Y, TARGET))


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])
def test_predictions_are_lazy_and_made_on_the_workers(cls):
    targets, sites = {"a": TARGET[:100], "b": TARGET[100:] + 2}, np.repeat(["a", "b"], 120)
    model, rows = small(cls).fit(SOURCE, Y, X_target=targets), np.where(TARGET > 4, np.nan, TARGET)
    with mock.patch.object(Forest, "__call__", side_effect=AssertionError):
        lazy = model.predict(chunked(rows), sample_domain=sites)
        assert isinstance(lazy, da.Array)
        found = lazy.compute()
    assert_close(found, model.predict(rows, sample_domain=sites))
    assert model.score(chunked(SOURCE), Y, sample_domain="source") > 0.8
    with pytest.raises(ValueError, match="sample_domain is needed"):
        model.predict(chunked(rows))


def test_a_parquet_folder_with_missing_values_is_predicted_by_name(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    (source, y), (target, _) = mixed_table(150), mixed_table(120, 8, seed=1)
    named = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["smokes"]))
    model = small(SDLKClassifier, estimator=make_pipeline(named, LogisticRegression()))
    model.fit(source, np.where(y > 0, "ill", "well"), X_target=target)
    dd.from_pandas(target.assign(other=1), npartitions=3).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)[list(target)[::-1]]
    assert_close(model.predict_proba(table).compute(), model.predict_proba(target))
    assert model.predict(table).compute().tolist() == model.predict(target).tolist()


def test_chosen_columns_of_a_parquet_folder_are_fitted_on(tmp_path):
    dd, table = pytest.importorskip("dask.dataframe"), pd.DataFrame(SOURCE, columns=list("abcdef"))
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    found, expected = (
        embed(TCA(2), X[list("abc")], Y, table[list("abc")] + 1)
        for X in (dd.read_parquet(tmp_path), table)
    )
    assert_close(found, expected)


def parquet_folder(table, folder):
    dd = pytest.importorskip("dask.dataframe")
    dd.from_pandas(table, npartitions=3).to_parquet(folder)
    return dd.read_parquet(folder)


@pytest.mark.parametrize("has_estimator", [False, True])
def test_a_parquet_folder_with_missing_values_and_ids_is_fitted_on(has_estimator, tmp_path):
    (source, y), (target, _) = mixed_table(150), mixed_table(120, 8, seed=1)
    whole = pd.concat([source, target], ignore_index=True).assign(id=np.arange(270))
    y, marks = np.r_[np.where(y > 0, "ill", "well"), ["?"] * 120], np.repeat([0, -1], [150, 120])
    table = parquet_folder(whole.assign(y=y, mark=marks), tmp_path)
    named = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["smokes"]))
    estimator = make_pipeline(named, LogisticRegression()) if has_estimator else None
    lazy, local = (small(SDLKClassifier, estimator=estimator) for _ in range(2))
    lazy.fit(table[list(whole)], table.y, sample_domain=table.mark)
    local.fit(whole, y, sample_domain=marks)
    assert_close(lazy.label_distributions_, local.label_distributions_)
    later, rows = table[table.mark < 0][list(whole)], whole[150:]
    assert_close(lazy.adapt(later).predict_proba(rows), local.adapt(rows).predict_proba(rows))
    assert_close(lazy.novelty(later), local.novelty(rows))
    assert_close(*(m.estimate_scores(X)["accuracy"] for m, X in ((lazy, later), (local, rows))))


def test_a_dask_frame_is_corrected_lazily_in_its_own_columns(tmp_path):
    (source, y), (target, _) = mixed_table(150), mixed_table(120, 25, seed=1)
    folders = parquet_folder(source, tmp_path / "s"), parquet_folder(target, tmp_path / "t")
    found = BatchCorrector().fit(folders[0], y > 0, X_target=folders[1]).transform(folders[1])
    expected = BatchCorrector().fit(source, y > 0, X_target=target).transform(target)
    assert found.npartitions == 3 and abs(expected.age.mean() - target.age.mean()) > 10
    pd.testing.assert_frame_equal(
        found.compute(), expected, check_dtype=False, check_categorical=False
    )


def test_a_worker_lost_while_a_predictor_reads_its_rows(tmp_path):
    cls, here, marker = SDLKClassifier, os.getpid(), tmp_path / "died"

    def fatal_once(block):
        if os.getpid() != here:
            with suppress(FileExistsError):
                marker.touch(exist_ok=False)
                os._exit(1)
        return block

    source = np.where(SOURCE > 4, np.nan, SOURCE)
    model = small(cls).fit(chunked(source), Y, X_target=chunked(TARGET).map_blocks(fatal_once))
    assert marker.exists()
    assert_close(model.predict(TARGET), small(cls).fit(source, Y, X_target=TARGET).predict(TARGET))


def test_the_step_sets_an_id_column_aside_on_dask_too():
    source, target = np.c_[SOURCE, np.arange(300)], np.c_[TARGET, 300 + np.arange(240)]
    model = small(SDLKTCA).fit(chunked(source), Y, X_target=chunked(target))
    found = model.transform(chunked(target)).compute()
    assert_close(found, embed(small(SDLKTCA), np.c_[SOURCE, 0 * Y], Y, target * (np.arange(7) < 6)))
