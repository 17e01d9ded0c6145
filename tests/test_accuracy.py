"""The protocols, a quick part of the accuracy benchmark, and doing no harm."""

import numpy as np
import pytest
from common.methods import with_defaults
from common.tasks import OFFICE_CALTECH, Task, load_task
from helpers import low_rank_is_expected
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from sdlk import SDLKTCA, TCA, make_adaptation_pipeline

pytestmark = pytest.mark.slow


def accuracy(model, tasks):
    return 100 * np.mean(
        [
            model.fit(t.X_source, t.y_source, X_target=t.X_target).score(t.X_target, t.y_target)
            for t in tasks
        ]
    )


def halves(X, y, seed=0):
    rows = np.random.default_rng(seed).permutation(len(y))
    return Task("halves", X[rows[::2]], y[rows[::2]], X[rows[1::2]], y[rows[1::2]])


def test_no_adaptation_gives_the_published_figures(real_data):
    real_data("office_caltech_surf", "mnist_usps_2000")
    model = make_adaptation_pipeline(KNeighborsClassifier(1))
    assert accuracy(model, map(load_task, OFFICE_CALTECH)) == pytest.approx(31.4, abs=0.05)
    for name, published in (("mnist-usps", 65.9), ("usps-mnist", 44.7)):
        assert accuracy(model, [load_task(name).with_unit_rows()]) == pytest.approx(
            published, abs=0.05
        )


@pytest.mark.parametrize(
    ("folder", "names", "floor"),
    [
        ("office_caltech_surf", OFFICE_CALTECH, 51.5),
        ("mnist_usps_2000", ["mnist-usps", "usps-mnist"], 77),
        ("reuters", ["orgs-people", "orgs-places", "people-places"], 70),
    ],
)
def test_defaults_beat_tca_and_reach_their_floor(real_data, folder, names, floor):
    real_data(folder)
    tasks = [load_task(name) for name in names]
    assert accuracy(with_defaults(SDLKTCA()), tasks) > max(
        floor, accuracy(with_defaults(TCA()), tasks)
    )


def assert_no_harm(tasks, raw_too=True, slack=2):
    pairs = [(with_defaults(), with_defaults(SDLKTCA()))]
    if raw_too:
        count = min(5, np.unique(tasks[0].y_source, return_counts=True)[1].min())
        last = KNeighborsClassifier(count)
        pairs += [(make_adaptation_pipeline(last), make_adaptation_pipeline(SDLKTCA(), last))]
    for plain, adapted in pairs:
        assert accuracy(adapted, tasks) >= accuracy(plain, tasks) - slack


@pytest.fixture(params=["bundled digits", "real data"])
def shifted(request, real_data):
    if request.param == "real data":
        real_data("office_caltech_surf", "mnist_usps_2000")
        digits = load_task("mnist-usps").with_source(np.arange(600)).with_target(np.arange(900))
        return [load_task("A-W"), load_task("W-D"), digits]
    task = halves(*load_digits(return_X_y=True))
    glare = np.tile(np.linspace(0, 8, 8), 8)
    return [Task("glare", task.X_source, task.y_source, task.X_target + glare, task.y_target)]


def test_no_harm_without_a_shift(shifted):
    assert_no_harm([halves(task.X_source, task.y_source) for task in shifted])


@pytest.mark.parametrize("share", [0.1, 0], ids=["ten to one", "half are missing"])
def test_no_harm_when_the_targets_classes_are_uneven(shifted, share):
    rng = np.random.default_rng(0)

    def thinned(task):
        common = np.isin(task.y_target, np.unique(task.y_target)[::2])
        return task.with_target(np.flatnonzero(common | (rng.random(len(common)) < share)))

    # One draw's result varies by several points, so a single task is drawn three times.
    assert_no_harm([thinned(task) for task in (3 * shifted)[:3]])


def test_no_harm_with_ten_target_rows(shifted):
    rng = np.random.default_rng(0)
    # Each fit is scored on ten rows, so it takes many fits to resolve a few points.
    tasks = [shifted[draw % len(shifted)] for draw in range(24)]
    tasks = [task.with_source(rng.permutation(len(task.y_source))[:250]) for task in tasks]
    tasks = [task.with_target(rng.permutation(len(task.y_target))[:10]) for task in tasks]
    assert_no_harm(tasks, slack=2.5)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("shift", [0, 1])
def test_no_harm_with_one_source_row_in_each_of_100_classes(shift):
    def faces(seed):
        rng = np.random.default_rng(seed)
        traits, people = rng.normal(size=(150, 600)), rng.normal(size=(100, 150))
        traits /= np.arange(1, 151)[:, None] ** 0.6
        first, second = (2 + (people + 0.7 * rng.normal(size=people.shape)) @ traits for _ in "12")
        y = np.arange(100)
        return Task("faces", first, y, second + shift * rng.normal(size=600), y)

    assert_no_harm([faces(seed) for seed in range(3)])


@low_rank_is_expected
@pytest.mark.parametrize("shift", [0, 0.5])
def test_no_harm_on_tables_of_five_features(shift):
    tables = [load_wine(return_X_y=True), load_breast_cancer(return_X_y=True)]
    tables += [make_classification(600, 5, n_informative=3, n_classes=3, random_state=0)]
    tasks = [halves(scale(X[:, :5]), y) for X, y in tables]
    assert_no_harm(
        [Task("", t.X_source, t.y_source, t.X_target + shift, t.y_target) for t in tasks]
    )
