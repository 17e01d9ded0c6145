"""The displays draw what they are given."""

import numpy as np
import pytest
from helpers import domains, small
from matplotlib import pyplot
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from sdlk import SDLKTCA, TCA, DomainScaler, SDLKClassifier, make_adaptation_pipeline
from sdlk.plot import ConvergenceDisplay, DomainsDisplay, SearchDisplay

SOURCE, Y, TARGET, Y_TARGET = domains()
AWKWARD = np.array([r"$\bad{$", "_hidden", "from $5 to $6"])


@pytest.fixture
def pipe():
    yield make_adaptation_pipeline(small(SDLKTCA), KNeighborsClassifier()).fit(
        SOURCE, Y, X_target=TARGET
    )
    pyplot.close("all")


@pytest.mark.parametrize("y_target", [None, AWKWARD[Y_TARGET]])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_domains_are_drawn_before_and_after_with_names_as_text(pipe, y_target, container):
    data = container(SOURCE), AWKWARD[Y], container(TARGET), y_target
    display = DomainsDisplay.from_estimator(pipe, *data)
    display.figure_.canvas.draw()
    X = np.vstack([SOURCE, TARGET])
    for ax, rows in zip(display.axes_, (X, pipe[0].transform(X)), strict=True):
        drawn = np.vstack([points.get_offsets() for points in ax.collections])
        assert np.allclose(np.abs(drawn), np.abs(PCA(2).fit_transform(rows)), atol=1e-6)
    names = [text.get_text() for text in display.axes_[1].get_legend().get_texts()]
    assert names == ["source", "target", *AWKWARD]


def test_convergence(pipe):
    line = ConvergenceDisplay.from_estimator(pipe).ax_.lines[0]
    assert np.array_equal(line.get_ydata(), pipe[0].kernel_.loss_history_)
    with pytest.raises(ValueError, match="no learned kernel"):
        ConvergenceDisplay.from_estimator(TCA(2).fit(SOURCE, X_target=TARGET))


def test_search_shows_the_best_over_other_parameters(pipe):
    names = "tca__n_components", "kneighborsclassifier__n_neighbors"
    grid = {names[0]: [3, 1], names[1]: [1, 9, 20], "tca__whiten": [0, 1]}
    search = GridSearchCV(make_adaptation_pipeline(TCA(), KNeighborsClassifier()), grid, cv=2)
    display = SearchDisplay.from_search(search.fit(SOURCE, Y, X_target=TARGET), *names)
    best = search.cv_results_["mean_test_score"].reshape(3, 2, 2).max(axis=2)
    assert display.rows == [1, 3]
    assert np.array_equal(display.ax_.images[0].get_array(), best.T[::-1])
    with pytest.raises(ValueError, match="no param_mu"):
        SearchDisplay.from_search(search, "mu", names[1])


def test_search_labels_stay_text(pipe):
    display = SearchDisplay([[1, np.nan, 2]], ["$a"], AWKWARD, row_name=AWKWARD[0]).plot()
    display.figure_.canvas.draw()
    assert [text.get_text() for text in display.ax_.get_xticklabels()] == list(AWKWARD)
    assert [text.get_text() for text in display.ax_.texts] == ["1", "2"]


def test_a_panel_that_stops_ahead_of_the_adapting_step_says_so(pipe):
    scaled = make_adaptation_pipeline(DomainScaler(), SDLKClassifier())
    display = DomainsDisplay.from_estimator(
        scaled.fit(SOURCE, Y, X_target=TARGET + 9), SOURCE, Y, TARGET + 9
    )
    assert display.axes_[1].get_title() == "Ahead of SDLKClassifier"
    assert np.allclose(display.after[:45].mean(axis=0), 0)
    assert DomainsDisplay.from_estimator(pipe, SOURCE, Y, TARGET).axes_[1].get_title() == (
        "After adaptation"
    )
