import pickle

import numpy as np
import pytest
from helpers import domains, small
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sdlk import SDLKTCA, TCA, make_adaptation_pipeline, make_agreement_scorer

X, y, Z, z = domains()
NAMES = np.array(["c", "a", "b"])[y]


def pipeline(step):
    return make_adaptation_pipeline(StandardScaler(), step, KNeighborsClassifier(1))


def test_the_score_is_the_mean_probability_of_the_answers():
    pipe = pipeline(small(SDLKTCA)).fit(X, NAMES, X_target=Z)
    scores, codes = (
        pipe[1].kernel_.label_distributions_,
        np.searchsorted(list("abc"), pipe.predict(Z)),
    )
    expected, scorer = scores[np.arange(len(Z)), codes].mean(), make_agreement_scorer(Z)
    assert scorer(pipe, X, NAMES) == pytest.approx(expected)
    assert scorer(make_pipeline(pipe), X, NAMES) == pytest.approx(expected)


def test_a_search_rejects_a_setting_that_loses_the_classes_and_can_be_stored():
    grid = {"kneighborsclassifier__n_neighbors": [30, 1]}
    search = GridSearchCV(pipeline(small(SDLKTCA)), grid, scoring=make_agreement_scorer(Z), cv=3)
    search = pickle.loads(pickle.dumps(search.fit(X, NAMES, X_target=Z)))
    assert search.best_params_ == {"kneighborsclassifier__n_neighbors": 1}
    assert search.score(X, NAMES) > 0.5


def test_a_model_or_a_target_that_it_cannot_judge_is_refused():
    with pytest.raises(ValueError, match="use make_reverse_validation_scorer"):
        make_agreement_scorer(Z)(pipeline(TCA(3)).fit(X, y, X_target=Z), X, y)
    with pytest.raises(ValueError, match="had 36 target rows, and the scorer has 35"):
        make_agreement_scorer(Z[1:])(pipeline(small(SDLKTCA)).fit(X, y, X_target=Z), X, y)
