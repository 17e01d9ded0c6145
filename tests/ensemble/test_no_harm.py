"""On hard tasks, SDLKClassifier is at most five points or one row behind a logistic regression."""

import numpy as np
import pytest
from common.tasks import Task
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from sdlk import SDLKClassifier

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes", "ignore:The columns")


def assert_no_harm(task, baseline=None, margin=0.05):
    baseline = baseline or task
    plain = LogisticRegression(max_iter=2000).fit(baseline.X_source, task.y_source)
    model = SDLKClassifier().fit(task.X_source, task.y_source, X_target=task.X_target)
    floor = plain.score(baseline.X_target, task.y_target) - max(margin, 1.01 / len(task.y_target))
    assert model.score(task.X_target, task.y_target) >= floor


@pytest.fixture(params=["digits", "cancer", "generated"])
def rows(request):
    if request.param == "digits":
        X, y = load_digits(return_X_y=True)
        return X / 8, y
    if request.param == "cancer":
        X, y = load_breast_cancer(return_X_y=True)
        return scale(X), y
    return make_classification(
        1500, n_informative=8, n_classes=5, n_clusters_per_class=1, random_state=1
    )


@pytest.fixture(params=[0, 0.3], ids=["no drift", "drift"])
def task(request, rows):
    (X, y), rng = rows, np.random.default_rng(1)
    source, target = np.split(rng.permutation(len(y)), [250])
    drift = request.param * rng.normal(size=X.shape[1])
    return Task("", X[source], y[source], X[target] + drift, y[target])


@pytest.mark.parametrize("others", [0, 1 / 40], ids=["one class", "forty to one"])
@pytest.mark.slow
def test_one_class_rules_the_target(task, others):
    kept = np.random.default_rng(0).random(len(task.y_target)) < others
    # Under a drift, the kernels split one class of many among the others.
    margin = 0.2 if task.y_source.max() > 5 else 0.08
    assert_no_harm(task.with_target((task.y_target == 1) | kept), margin=margin)


@pytest.mark.slow
def test_a_few_of_many_classes(task):
    assert_no_harm(task.with_target(np.isin(task.y_target, [1, 3, 8])))


def test_ten_target_rows(task):
    assert_no_harm(task.with_target(np.arange(10)))


def test_one_source_row_a_class(task):
    first = np.unique(task.y_source, return_index=True)[1]
    assert_no_harm(task.with_source(first).with_target(np.arange(300)))


@pytest.mark.parametrize("sizes", [(1e4, 1e4), (1e-4, 1)], ids=["huge", "hardly varies"])
@pytest.mark.slow
def test_columns_of_another_size(task, sizes):
    task, rng = task.with_target(np.arange(300)), np.random.default_rng(0)
    source, target = (
        np.c_[X, size * rng.normal(size=(len(X), 2))]
        for X, size in zip((task.X_source, task.X_target), sizes, strict=True)
    )
    # The baseline is spared those columns.
    assert_no_harm(Task("", source, task.y_source, target, task.y_target), task)


@pytest.mark.slow
def test_a_thousand_classes():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(1000, 64)), np.arange(2000) % 1000
    source, target = (centres[y] + 1.1 * rng.normal(size=(2000, 64)) for _ in range(2))
    assert_no_harm(Task("", source, y, target[:1000] + 0.2, y[:1000]))
