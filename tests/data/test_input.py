"""Input as people have it gives the clean result, or a message that names the cause."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    LEARNED,
    assert_close,
    domains,
    embed,
    every_estimator,
    every_subspace,
    low_rank_is_expected,
    small,
)
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import sdlk
from sdlk import (
    IGLDA,
    SDLKIGLDA,
    SDLKSSTCA,
    SDLKTCA,
    SSTCA,
    TCA,
    PDQKKernel,
    make_adaptation_pipeline,
    make_reverse_validation_scorer,
)
from sdlk._data.rows import spread_positions

SOURCE, Y, TARGET, _ = domains(n_classes=2)
X, MARKS = np.vstack([SOURCE, TARGET]), np.repeat([1, -1], [45, 36])
COLUMNS = list("abcdef")


def frame(rows):
    return pd.DataFrame(rows, columns=COLUMNS)


def spoiled(rows, value):
    return np.where(np.arange(rows.size).reshape(rows.shape) == 7, value, rows)


@every_estimator
@pytest.mark.parametrize(
    ("as_source", "as_target"),
    [
        (sparse.csr_matrix, sparse.csr_matrix),
        (sparse.coo_array, np.asarray),
        (np.asfortranarray, sparse.csc_array),
        (np.ndarray.tolist, np.ndarray.tolist),
        (frame, frame),
        (frame, lambda rows: frame(rows)[COLUMNS[::-1]]),
    ],
)
def test_containers(cls, as_source, as_target):
    found = embed(small(cls), as_source(SOURCE), Y, as_target(TARGET))
    assert_close(found, embed(small(cls), SOURCE, Y, TARGET), 1e-6)


@every_estimator
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float32])
def test_pixels_of_any_type(cls, dtype):
    source, target = (np.clip(128 + 30 * rows, 0, 255).round() for rows in (SOURCE, TARGET))
    found = embed(small(cls), source.astype(dtype), Y, target.astype(dtype))
    assert found.dtype == (np.float32 if dtype is np.float32 else np.float64)
    assert_close(found, embed(small(cls), source, Y, target), 1e-6)


@pytest.mark.parametrize("cls", [SSTCA, IGLDA, *LEARNED, PDQKKernel])
@pytest.mark.parametrize(
    "y",
    [
        np.array(["dog", "cat"])[Y],
        Y == 1,
        pd.Categorical.from_codes(Y, ["b", "a", "unused"]),
        pd.Series(Y, index=np.arange(len(Y))[::-1], dtype="Int64"),
        2 * Y - 1,
        Y.astype(float),
        Y[:, None],
        Y.tolist(),
        np.eye(2)[Y],
    ],
    ids=[
        "strings",
        "booleans",
        "categorical",
        "nullable",
        "signs",
        "floats",
        "column",
        "list",
        "one-hot",
    ],
)
def test_labels_of_any_type(cls, y):
    # Another order of the classes rounds otherwise, and the teacher's solvers stop at a tolerance.
    assert_close(embed(small(cls), SOURCE, y, TARGET), embed(small(cls), SOURCE, Y, TARGET), 1e-6)


@every_subspace
def test_constant_features_change_nothing(cls):
    value = 0 if cls not in LEARNED else 0.1
    source, target = (np.pad(r, ((0, 0), (0, 2)), constant_values=value) for r in (SOURCE, TARGET))
    assert_close(embed(small(cls), source, Y, target), embed(small(cls), SOURCE, Y, TARGET), 1e-6)


@low_rank_is_expected
@every_estimator
@pytest.mark.parametrize(
    "data",
    [
        (np.repeat(SOURCE, 2, axis=0), np.repeat(Y, 2), np.repeat(TARGET, 3, axis=0)),
        (SOURCE * (np.arange(45) > 5)[:, None], Y, TARGET * (np.arange(36) > 5)[:, None]),
        (SOURCE, Y, SOURCE),
        (SOURCE, Y, TARGET[:1]),
        (SOURCE, 0 * Y, TARGET),
    ],
    ids=["duplicate rows", "zero rows", "identical domains", "one target row", "one class"],
)
def test_degenerate_domains_still_separate_the_classes(cls, data):
    embedding = cls().fit(*data[:2], X_target=data[2]).transform(SOURCE)
    if cls is SDLKIGLDA and not data[1].any():
        # It keeps each class tight, and here that is the whole source.
        assert np.isfinite(embedding).all()
        return
    classifier = KNeighborsClassifier(1).fit(embedding[:20], Y[:20])
    assert classifier.score(embedding[20:], Y[20:]) >= 0.8


@every_subspace
@pytest.mark.parametrize("value", [0, 0.1])
def test_identical_rows_give_zeros(cls, value):
    with pytest.warns(UserWarning, match="allows only 0 components"):
        embedding = embed(small(cls), np.full((45, 6), value), Y, np.full((36, 6), value))
    assert embedding.shape == (36, 3)
    assert not embedding.any()


@every_estimator
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": spoiled(SOURCE, np.nan)}, "X contains NaN"),
        ({"X_target": spoiled(TARGET, -np.inf)}, "X_target contains infinity"),
        ({"X_target": sparse.csr_matrix(spoiled(TARGET, np.nan))}, "X_target contains NaN"),
        ({"X_target": np.ma.masked_less(TARGET, 0)}, "masked"),
        ({"X": SOURCE * 1e40}, "Scale the features"),
        ({"X": SOURCE * 1e-40, "X_target": TARGET * 1e-40}, "Scale the features"),
        ({"X": SOURCE[:0], "y": Y[:0]}, "X is empty"),
        ({"X_target": TARGET[:0]}, "X_target is empty"),
        ({"X_target": TARGET[:, :5]}, "X_target has 5 features, but the source has 6"),
        ({"X_target": TARGET.T}, "transposed"),
        ({"X": SOURCE.T, "X_target": TARGET.T}, "transposed"),
        ({"X": SOURCE.T}, "transposed"),
        ({"X": SOURCE.T, "X_target": SOURCE.T + 1}, "transposed"),
        ({"y": Y[None]}, "transposed"),
        ({"X": frame(SOURCE), "X_target": frame(TARGET).drop(columns="c")}, r"Missing: \['c'\]"),
        ({"X": pd.DataFrame(SOURCE), "X_target": pd.DataFrame(TARGET).iloc[:, ::-1]}, "order"),
        ({"sample_domain": MARKS[-45:]}, "not both"),
    ],
)
def test_bad_domains(cls, arguments, message):
    with pytest.raises(ValueError, match=message):
        small(cls).fit(**{"X": SOURCE, "y": Y, "X_target": TARGET} | arguments)


@every_estimator
@pytest.mark.parametrize(
    ("marks", "message"),
    [
        (MARKS[1:], r"shape \(80,\), but X has 81 rows"),
        (MARKS > 0, "booleans"),
        (np.where(MARKS > 0, "source", "target"), "strings"),
        (pd.Series(np.where(MARKS > 0, "source", "target")), "strings"),
        ((MARKS > 0).astype(int), "no target row"),
        (-np.abs(MARKS), "no source row"),
        (np.where(MARKS > 0, 1, np.nan), "NaN"),
    ],
)
def test_bad_sample_domain(cls, marks, message):
    with pytest.raises(ValueError, match=message):
        small(cls).fit(X, np.arange(81) % 2, sample_domain=marks)


@pytest.mark.parametrize("cls", [SSTCA, IGLDA, *LEARNED, PDQKKernel])
@pytest.mark.parametrize("y", [spoiled(Y, np.nan), [None, *"ab" * 22], [np.nan, *"ab" * 22]])
def test_missing_source_labels(cls, y):
    with pytest.raises(ValueError, match="NaN"):
        small(cls).fit(SOURCE, y, X_target=TARGET)


@pytest.mark.parametrize("cls", [TCA, SSTCA, IGLDA, *LEARNED, PDQKKernel])
def test_every_parameter_is_checked(cls):
    for name in cls().get_params():
        for value in (-1, np.nan) if name == "memory" else (-1, np.nan, "nonsense"):
            with pytest.raises(ValueError, match=name):
                small(cls, **{name: value}).fit(SOURCE, Y, X_target=TARGET)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PDQKKernel(objective="gp", solver="closed-form"), "no closed form"),
        (PDQKKernel(objective="frobenius", solver="closed-form"), "no closed form"),
        (PDQKKernel(anchors=TARGET[:, :2]), "anchors has 2 features"),
        (PDQKKernel(beta_kernel_params={"gamma": -1}), "gamma in beta_kernel_params"),
        (TCA(kernel="rbf", kernel_params={"gama": 1}), "kernel_params"),
        (TCA(kernel=PDQKKernel(), kernel_params={"mu": 1}), "kernel_params"),
    ],
)
def test_parameters_that_do_not_go_together(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(SOURCE, Y, X_target=TARGET)


@pytest.mark.parametrize(
    ("cls", "name"),
    [(TCA, "kernel"), (SSTCA, "kernel"), (IGLDA, "kernel")]
    + [(cls, name) for cls in (*LEARNED, PDQKKernel) for name in ("base_kernel", "beta_kernel")],
)
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda A, B: rbf_kernel(B, A), "returned shape"),
        (lambda a, b: np.sum(a[0] * b[0]), "returned shape"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), "returned NaN"),
        (lambda A, B: A @ (B + 1).T, "is not symmetric"),
    ],
)
def test_faulty_callable_kernels(cls, name, function, message):
    with pytest.raises(ValueError, match=f"^{name} {message}"):
        small(cls, **{name: function}).fit(SOURCE, Y, X_target=TARGET)


@every_estimator
def test_a_target_on_another_scale_warns(cls):
    with pytest.warns(UserWarning, match="same units"):
        small(cls).fit(SOURCE, Y, X_target=100 * TARGET)


@every_estimator
def test_a_search_that_slices_the_target_warns(cls):
    pipe = make_adaptation_pipeline(small(cls), KNeighborsClassifier(1))
    options = {"cv": 2, "scoring": make_reverse_validation_scorer(SOURCE + 1)}
    with pytest.warns(UserWarning, match="X_target is as long as X"):
        cross_validate(pipe, SOURCE, Y, params={"X_target": SOURCE + 1}, **options)
    cross_validate(pipe, SOURCE, Y, params={"X_target": SOURCE[:-1] + 1}, **options)


@every_estimator
def test_a_good_fit_is_silent(cls, capfd):
    source, y, target, _ = domains(60, 60, n_features=40)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        cls().fit(source, y, X_target=target).transform(target)
    assert capfd.readouterr() == ("", "")


@low_rank_is_expected
@pytest.mark.parametrize("cls", [SDLKTCA, SDLKSSTCA])
def test_regression_targets_of_any_scale(cls):
    y = SOURCE[:, 0]
    assert_close(
        embed(small(cls), SOURCE, 1e3 * y + 7, TARGET), embed(small(cls), SOURCE, y, TARGET)
    )


@every_estimator
def test_a_failed_refit_leaves_no_old_model(cls):
    model = small(cls).fit(SOURCE, Y, X_target=TARGET)
    with pytest.raises(ValueError, match="features"):
        model.fit(SOURCE[:, :4], Y, X_target=TARGET)
    with pytest.raises(NotFittedError):
        model.transform(TARGET)


@pytest.mark.parametrize(
    "call",
    [
        lambda: TCA(3).fit(SOURCE),
        lambda: TCA(3).fit(SOURCE, X_target=TARGET).transform(frame(TARGET)),
        lambda: TCA(30).fit_transform(SOURCE, X_target=TARGET),
        lambda: small(SDLKTCA, max_iter=1, tol=1e-12).fit(SOURCE, Y, X_target=TARGET),
        lambda: make_adaptation_pipeline(TCA(3), None).fit(SOURCE, X_target=100 * TARGET),
        lambda: cross_validate(make_adaptation_pipeline(TCA(3), KNeighborsClassifier()), SOURCE, Y),
    ],
)
def test_warnings_name_the_callers_line(call):
    with pytest.warns(UserWarning) as caught:
        call()
    assert {(w.filename, w.lineno) for w in caught} == {(__file__, call.__code__.co_firstlineno)}


@every_estimator
def test_sparse_rows_with_repeated_and_unsorted_entries(cls):
    def halved(rows):
        columns = np.tile(np.arange(6)[::-1], 2 * len(rows))
        values = np.tile(rows[:, ::-1] / 2, 2).ravel()
        return sparse.csr_matrix((values, columns, 12 * np.arange(len(rows) + 1)))

    source, target = halved(SOURCE), halved(TARGET)
    assert_close(embed(small(cls), source, Y, target), embed(small(cls), SOURCE, Y, TARGET), 1e-6)
    assert np.array_equal(source.indices, halved(SOURCE).indices)
    assert np.array_equal(target.data, halved(TARGET).data)


@pytest.mark.parametrize("cls", [SSTCA, IGLDA, *LEARNED, PDQKKernel])
def test_masks_are_refused_except_on_target_labels(cls):
    masked = np.ma.masked_array(Y, np.arange(45) == 3)
    for model in (small(cls), make_adaptation_pipeline(TCA(3), KNeighborsClassifier())):
        with pytest.raises(ValueError, match="y has masked"):
            model.fit(SOURCE, masked, X_target=TARGET)
        with pytest.raises(ValueError, match="X_target has masked"):
            model.fit(SOURCE, Y, X_target=list(np.ma.masked_less(TARGET, 0)))
        with pytest.raises(ValueError, match="sample_domain has masked"):
            model.fit(X, np.arange(81) % 2, sample_domain=np.ma.masked_less(MARKS, 0))
    y = np.ma.masked_array(np.r_[Y, np.zeros(36)], MARKS < 0)
    found = small(cls).fit(X, y, sample_domain=MARKS).transform(TARGET)
    assert_close(found, embed(small(cls), SOURCE, Y, TARGET))


@every_estimator
def test_arrow_tables(cls):
    pa = pytest.importorskip("pyarrow")
    source, target = pa.table(frame(SOURCE)), pa.table(frame(TARGET)[COLUMNS[::-1]])
    expected = embed(small(cls), SOURCE, Y, TARGET)
    assert_close(embed(small(cls), source, pa.chunked_array([Y]), target), expected)
    pipe = make_adaptation_pipeline(small(cls))
    pipe.fit(pa.table(frame(X)), np.r_[Y, np.zeros(36)], sample_domain=MARKS)
    assert_close(pipe.transform(target), expected)


def test_chi2_on_read_only_rows():
    source, target = np.abs(SOURCE), np.abs(TARGET)
    expected = embed(TCA(3, kernel="chi2"), source, Y, target)
    source.flags.writeable = target.flags.writeable = False
    assert_close(embed(TCA(3, kernel="chi2"), source, Y, target), expected)


@pytest.mark.parametrize("model", [TCA(3), make_adaptation_pipeline(StandardScaler(), TCA(3))])
def test_a_list_of_domains_points_to_sample_domain(model):
    with pytest.raises(ValueError, match=r"X_target is a list of 2 .* sample_domain"):
        model.fit(SOURCE, Y, X_target=[TARGET, TARGET[:9]])
    with pytest.raises(ValueError, match=r"X is a list of 2 .* sample_domain"):
        model.fit([SOURCE, SOURCE[:9]], [Y, Y[:9]], X_target=TARGET)


@pytest.mark.parametrize("model", [TCA(3, whiten=0), small(PDQKKernel, rescale=False)])
@pytest.mark.parametrize("scale", [1e-28, 1e28])
def test_results_past_the_range_of_float32_come_as_float64(model, scale):
    source, target = (np.float32(scale * rows) for rows in (SOURCE, TARGET))
    expected = model.fit_transform(source.astype(float), Y, X_target=target.astype(float))
    assert_close(model.fit_transform(source, Y, X_target=target), expected, 1e-6)
    assert_close(model.transform(source), expected, 1e-6)


@every_estimator
def test_columns_that_a_scaler_blew_up_are_named(cls):
    source, target = frame(SOURCE), frame(TARGET)
    source["c"], target["c"] = 1e-3 * source["c"], target["c"] + 5
    pipe = make_adaptation_pipeline(StandardScaler().set_output(transform="pandas"), small(cls))
    with pytest.warns(
        UserWarning, match=r"In columns \['c'\].*hardly vary in the source"
    ) as caught:
        pipe.fit(source, Y, X_target=target)
    assert len(caught) == 1


@every_estimator
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("domain", ["source", "target"])
def test_one_huge_outlier_is_named(cls, kind, domain):
    rows = {"source": SOURCE, "target": TARGET}
    rows[domain] = spoiled(rows[domain], 1e12)
    with pytest.warns(UserWarning, match=rf"{domain} has outliers.*Row 1 .* column 1") as caught:
        small(cls).fit(kind(rows["source"]), Y, X_target=kind(rows["target"]))
    assert len(caught) == 1


def test_our_pipeline_is_not_called_a_plain_one():
    with pytest.warns(UserWarning, match=r"in the same units\.$"):
        make_adaptation_pipeline(TCA(3)).fit(SOURCE, X_target=100 * TARGET)


@pytest.mark.parametrize("cls", [SSTCA, SDLKTCA, SDLKSSTCA, PDQKKernel])
def test_whole_number_regression_targets(cls):
    y = np.round(20 * SOURCE[:, 0])
    expected = embed(small(cls), SOURCE, y + 0.5, TARGET)
    assert_close(embed(small(cls, target_type="continuous"), SOURCE, y, TARGET), expected)
    pipe = make_adaptation_pipeline(make_adaptation_pipeline(small(cls)), Ridge())
    assert_close(pipe.fit(SOURCE, y, X_target=TARGET)[0].transform(TARGET), expected)
    with pytest.warns(UserWarning, match="look like measurements"):
        as_classes = embed(small(cls), SOURCE, y, TARGET)
    assert_close(embed(small(cls, target_type="classes"), SOURCE, y + 0.5, TARGET), as_classes)


def test_one_row_a_class_stays_classes_and_iglda_keeps_its_classes():
    people = 100 + np.arange(45)
    assert_close(
        embed(SSTCA(3), SOURCE, people, TARGET), embed(SSTCA(3), SOURCE, people.astype(str), TARGET)
    )
    pipe = make_adaptation_pipeline(IGLDA(3), Ridge()).fit(SOURCE, Y, X_target=TARGET)
    assert_close(pipe[0].transform(TARGET), embed(IGLDA(3), SOURCE, Y, TARGET))


@low_rank_is_expected
def test_many_identical_rows_are_not_called_indefinite():
    rows = np.full((262, 1), -0.0435179)
    assert not embed(SDLKTCA(1, beta_kernel="linear"), rows[2:], np.zeros(260), rows[:2]).any()


def test_warnings_about_data_can_be_filtered_by_one_class():
    with pytest.warns(sdlk.AdaptationWarning, match="scale"):
        sdlk.TCA(2).fit(SOURCE, X_target=1000 * TARGET)
    assert issubclass(sdlk.AdaptationWarning, UserWarning)
    paths = Path(sdlk.__file__).parent.rglob("*.py")
    assert [path.name for path in paths if "warnings.warn(" in path.read_text("utf-8")] == [
        "warn.py"
    ]


def test_spread_positions_do_not_overflow_32_bits():
    found = spread_positions(np.int32(10**7), np.int32(10**4))
    assert np.array_equal(found, 1000 * np.arange(10**4))
