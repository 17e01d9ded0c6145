"""Frames that hold dates, and Dask's frames."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, small
from sklearn.preprocessing import StandardScaler

from sdlk import TCA, Pooled, SDLKClassifier, cross_validate_domains, make_adaptation_pipeline

SOURCE, Y, TARGET, Y_TARGET = domains()
FRAME, TARGET_FRAME = (pd.DataFrame(X, columns=list("abcdef")) for X in (SOURCE, TARGET))


def test_a_projection_names_a_date_column():
    dated = FRAME.assign(seen=pd.date_range("2024-01-01", periods=len(FRAME)))
    with pytest.raises(ValueError, match=r"dates or times in the columns \['seen'\]"):
        TCA(2).fit(dated, X_target=dated)


def test_dask_frames_as_target_sites():
    dd = pytest.importorskip("dask.dataframe")
    sites = {"a": TARGET_FRAME[:18], "b": TARGET_FRAME[18:]}
    lazy = {name: dd.from_pandas(rows, npartitions=2) for name, rows in sites.items()}
    found, expected = (TCA(2).fit_transform(FRAME, X_target=each) for each in (lazy, sites))
    assert_close(found, expected)


def test_a_dask_frame_is_cross_validated():
    dd = pytest.importorskip("dask.dataframe")
    X, y = pd.concat([FRAME, TARGET_FRAME], ignore_index=True), np.r_[Y, Y_TARGET]
    options = {"groups": np.arange(len(y)) < len(Y), "verbose": 0, "scoring": "neg_log_loss"}
    found, expected = (
        cross_validate_domains(small(SDLKClassifier), rows, y, **options)["adapted"]
        for rows in (dd.from_pandas(X, npartitions=3), X)
    )
    assert_close(found, expected, 1e-3)


def test_every_fitted_step_knows_its_columns_and_can_give_frames():
    pipe = make_adaptation_pipeline(Pooled(StandardScaler()), TCA(2))
    pipe.fit(FRAME, X_target=TARGET_FRAME)
    assert pipe.feature_names_in_.tolist() == list("abcdef")
    pipe.set_output(transform="pandas").fit(FRAME, X_target=TARGET_FRAME)
    assert [list(step.feature_names_in_) for step in pipe] == [list("abcdef")] * 2
    assert list(pipe.transform(TARGET_FRAME)) == ["tca0", "tca1"]
