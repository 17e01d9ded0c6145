import numpy as np
import pytest
from helpers import assert_close, domains, mixed_table, small
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from sdlk import SDLKClassifier

X, y, _, _ = domains(800, n_features=8, n_classes=4)
SOURCE, Y = X[:400][y[:400] < 3], y[:400][y[:400] < 3]
TARGET, IS_NEW = X[400:], y[400:] == 3


def fit(target, **arguments):
    return small(SDLKClassifier).fit(SOURCE, Y, X_target=target, **arguments)


@pytest.mark.parametrize("target", [TARGET, 3 * TARGET + 20], ids=["as it is", "drifted"])
def test_a_class_that_the_source_lacks_is_marked_reported_and_suggested(target):
    model = fit(target)
    novelty = model.novelty(target)
    assert roc_auc_score(IS_NEW, novelty) > 0.9
    assert 0 <= novelty.min() < novelty.max() < 1
    assert model.report().novel_share == pytest.approx(np.mean(novelty > 0.95))
    assert "Novel rows" in str(model.report())
    picks = model.suggest_labels(6)
    assert IS_NEW[picks[[1, 4]]].all()
    assert len(set(picks)) == 6
    assert sorted(model.suggest_labels(400)) == list(range(400))


@pytest.mark.parametrize("offset", [0, 20])
def test_with_nothing_new_the_values_are_even_and_the_report_is_quiet(offset):
    known = TARGET[~IS_NEW] + offset
    model = fit(known[:150])
    for rows in (known[:150], known[150:]):
        values, error = model.novelty(rows), np.sqrt(1 / len(rows) + 1 / len(SOURCE))
        # The values are ranks among the source's rows, so each bound is a two-sample test's: three
        # standard errors, and Kolmogorov and Smirnov's critical value at 1%.
        assert abs(values.mean() - 0.5) < 3 * error * np.sqrt(1 / 12)
        assert np.mean(values > 0.95) < 0.05 + 3 * error * np.sqrt(0.05 * 0.95)
        # Under a drift they crowd toward the middle, which raises no false alarm.
        if not offset:
            assert stats.kstest(values, "uniform").statistic < 1.63 * error
    assert "Novel" not in str(model.report())


def test_a_rows_value_does_not_depend_on_the_others():
    model = fit(TARGET[:200])
    alone = [model.novelty(row[None])[0] for row in TARGET[195:205]]
    assert_close(alone, model.novelty(TARGET)[195:205])


def test_copies_of_the_source_rows_change_nothing():
    model = small(SDLKClassifier).fit(SOURCE.repeat(2, axis=0), Y.repeat(2), X_target=TARGET)
    assert_close(model.novelty(TARGET), fit(TARGET).novelty(TARGET), 0.01)


def test_frames_and_sites():
    (source, y), (target, _) = mixed_table(150), mixed_table(120, seed=1)
    targets = {"a": target[:60], "b": target[60:].assign(age=target.age + 30)}
    model = small(SDLKClassifier).fit(source, y > 0, X_target=targets)
    alone = small(SDLKClassifier).fit(source, y > 0, X_target=targets["b"])
    assert_close(model.novelty(targets["b"], sample_domain="b"), alone.novelty(targets["b"]))
    assert model.novelty(target[:1].assign(dose=30.0), sample_domain="a")[0] > 0.95


def test_a_tiny_source_is_refused():
    model = small(SDLKClassifier).fit(SOURCE[:6], Y[:6], X_target=TARGET)
    with pytest.raises(ValueError, match="needs 10 different source rows"):
        model.novelty(TARGET)


def test_a_columns_unit_changes_nothing_that_matters():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 400, 1)) * 1000
    source, target = np.c_[SOURCE, ours[: len(Y)]], np.c_[TARGET, theirs]
    model = small(SDLKClassifier).fit(source, Y, X_target=target)
    assert roc_auc_score(IS_NEW, model.novelty(target)) > 0.9


def test_a_drift_that_was_undone_is_not_novel():
    digits, labels = load_digits(return_X_y=True)
    target = digits[1:900:2] + np.tile(np.linspace(0, 12, 8), 8)
    report = SDLKClassifier().fit(digits[:900:2], labels[:900:2], X_target=target).report()
    assert report.novel_share < 0.12 and "Novel" not in str(report)


@pytest.mark.parametrize("offset", [0, 15], ids=["other shares", "two instruments"])
def test_known_rows_in_another_mix_are_not_novel(offset):
    known, codes = TARGET[~IS_NEW], y[400:][~IS_NEW]
    is_third = np.arange(len(known)) % 10 < 3
    target = known + offset * is_third[:, None] if offset else known[(codes == 0) | is_third]
    assert "Novel" not in str(fit(target).report())


def test_a_new_category_is_named_and_is_no_new_class():
    (source, y), (target, _) = mixed_table(400), mixed_table(400, seed=1)
    is_moved = np.arange(400) % 3 == 0
    target = target.assign(ward=target.ward.mask(is_moved, "South"))
    model = small(SDLKClassifier).fit(source, y > 0, X_target=target)
    assert np.mean(model.novelty(target)[is_moved] > 0.95) < 0.12
    notes = " ".join(model.report().notes)
    assert "ward has 'south' in 34% of the rows" in notes
    assert "Novel" not in notes and "missing values" not in notes


@pytest.mark.parametrize("label", [-1, "unknown"])
def test_outlier_label_goes_to_the_novel_rows(label):
    model = small(SDLKClassifier, outlier_label=label).fit(SOURCE, Y, X_target=TARGET + 5)
    found = model.predict(TARGET + 5)
    is_outlier = np.array([each == label for each in found])
    assert np.array_equal(is_outlier, model.novelty(TARGET + 5) > 0.95)
    assert is_outlier[IS_NEW].mean() > 0.8 and is_outlier[~IS_NEW].mean() < 0.1
    assert np.array_equal(found[~is_outlier], model.transduction_[~is_outlier])
    truth = np.array([label if each == 3 else each for each in y[400:].tolist()], dtype=object)
    if label == -1:
        assert model.score(TARGET + 5, truth) == np.mean(found == truth)
    assert label not in model.predict(SOURCE, sample_domain="source").tolist()


def test_a_value_in_a_column_that_was_constant_is_novel():
    source, target = (np.c_[rows, np.zeros(len(rows))] for rows in (SOURCE, TARGET[~IS_NEW]))
    model = small(SDLKClassifier).fit(source, Y, X_target=target)
    assert np.mean(model.novelty(target) > 0.95) < 0.1
    assert np.all(model.novelty(target + np.eye(9)[8]) > 0.95)
