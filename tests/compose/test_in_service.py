"""A pipeline from month to month, and the searches and comparisons that must not mislead."""

import numpy as np
import pytest
from helpers import assert_close, domains, small
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from sdlk import (
    SDLKTCA,
    TCA,
    BatchCorrector,
    DomainScaler,
    SDLKClassifier,
    cross_validate_domains,
    make_adaptation_pipeline,
    make_agreement_scorer,
)

ROWS, LABELS, _, _ = domains(450)
X, Y, JULY, AUGUST = 10 * ROWS[:150], LABELS[:150], 10 * ROWS[150:300] + 20, 10 * ROWS[300:] + 40


def ready(*steps):
    return make_adaptation_pipeline(*steps, small(SDLKClassifier))


def projecting():
    return make_adaptation_pipeline(StandardScaler(), small(SDLKTCA), KNeighborsClassifier())


@pytest.mark.parametrize("step", [StandardScaler, BatchCorrector])
def test_adapt_gives_a_new_fit_and_leaves_the_old_pipeline(step):
    july = ready(step()).fit(X, Y, X_target=JULY)
    before = july.predict_proba(JULY)
    august = july.adapt(AUGUST)
    expected = ready(step()).fit(X, Y, X_target=AUGUST).predict_proba(AUGUST)
    assert_close(august.predict_proba(AUGUST), expected, 1e-4)
    august.fit(2 * X, Y, X_target=JULY)
    assert np.array_equal(july.predict_proba(JULY), before)


def test_the_last_steps_methods_get_transformed_rows():
    pipe = ready(StandardScaler()).fit(X, Y, X_target=JULY).adapt({"a": JULY, "b": AUGUST})
    rows = pipe[0].transform(AUGUST)
    for method in "novelty", "estimate_scores":
        found, expected = (
            getattr(model, method)(each, sample_domain="b")
            for model, each in ((pipe, AUGUST), (pipe[-1], rows))
        )
        np.testing.assert_equal(found, expected)
    assert pipe.report("b") is pipe[-1].report("b")
    assert np.array_equal(pipe.suggest_labels(3), pipe[-1].suggest_labels(3))
    assert set(pipe.adapt(AUGUST, target_classes=[0, 1]).predict(AUGUST)) == {0, 1}
    assert not hasattr(projecting(), "adapt") and not hasattr(projecting(), "report")


def test_a_step_that_is_stuck_on_the_old_target_is_refused():
    with pytest.raises(ValueError, match="'domainscaler' was fitted for the old target"):
        ready(DomainScaler()).fit(X, Y, X_target=JULY).adapt(AUGUST)


def test_a_search_does_not_score_the_targets_fillers():
    rows, y, marks = np.r_[X, JULY], np.r_[Y, np.zeros(150, int)], np.repeat([1, -1], 150)
    pipe = make_adaptation_pipeline(small(TCA), KNeighborsClassifier())
    with pytest.raises(ValueError, match="choose by fillers"):
        GridSearchCV(pipe, {"tca__n_components": [2]}, cv=2).fit(rows, y, sample_domain=marks)
    with pytest.raises(ValueError, match="choose by fillers"):
        cross_val_score(pipe, rows, y, cv=2, params={"sample_domain": marks})
    folds = [(np.arange(start, 300, 2), np.arange(1 - start, 300, 2)) for start in (0, 1)]
    assert len(cross_val_predict(pipe, rows, y, cv=folds, params={"sample_domain": marks})) == 300


@pytest.mark.parametrize(
    "grid", [{"sdlktca__teacher": [None, "auto"]}, {"standardscaler__with_std": [False, True]}]
)
def test_the_agreement_scorer_refuses_a_grid_that_changes_the_teacher(grid):
    search = GridSearchCV(projecting(), grid, scoring=make_agreement_scorer(JULY[1:]), cv=2)
    with pytest.raises(ValueError, match="and with it the teacher"):
        search.fit(X, Y, X_target=JULY[1:])


def test_unadapted_is_the_pipeline_without_its_projection():
    rows, sites = 10 * ROWS[:300], np.repeat([0, 1], 150)
    pipe = projecting().set_params(sdlktca__n_components=1)
    found = cross_validate_domains(pipe, rows, LABELS[:300], groups=sites, verbose=0)
    plain = make_adaptation_pipeline(StandardScaler(), KNeighborsClassifier()).fit(X, Y)
    assert found["unadapted"][1] == plain.score(rows[150:], LABELS[150:300])
    assert isinstance(pipe[1], SDLKTCA)
