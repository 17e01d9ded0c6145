"""A plain Pipeline is refused where it would fit our step wrongly, and only there."""

import numpy as np
import pytest
import sklearn
from helpers import assert_close, domains, small
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import sdlk
from sdlk import TCA, AdaptationPipeline, DomainScaler, SDLKClassifier, make_adaptation_pipeline

SOURCE, Y, TARGET, Y_TARGET = domains()
X, MARKS, FILLED = np.r_[SOURCE, TARGET], np.repeat([1, -1], [45, 36]), np.r_[Y, np.zeros(36, int)]
KINDS = TCA, sdlk.SDLKTCA, sdlk.PDQKKernel, DomainScaler, SDLKClassifier, sdlk.SDLKRegressor
OURS = [*map(small, KINDS), sdlk.Pooled(PCA(2)), make_adaptation_pipeline(TCA(2))]
RAW_TARGET = r"(?s)its step 'first'.*AdaptationPipeline\(steps\).*transform_input"


@pytest.mark.parametrize("step", OURS, ids=lambda step: type(step).__name__)
@pytest.mark.parametrize("first", [StandardScaler(), PCA(3)], ids=["scaler", "other width"])
def test_a_step_ahead_of_ours_is_refused(first, step, routing):
    pipe = Pipeline([("first", first), ("ours", step)])
    with pytest.raises(ValueError, match=RAW_TARGET):
        pipe.fit(SOURCE, Y, **{"X_target" if routing else "ours__X_target": TARGET})


def test_it_is_refused_with_a_memory_in_a_search_and_from_an_inner_pipeline(tmp_path):
    steps = [("first", StandardScaler()), ("ours", TCA(2)), ("knn", KNeighborsClassifier())]
    search = GridSearchCV(Pipeline(steps), {}, error_score="raise")
    for model in (Pipeline(steps, memory=str(tmp_path)), search):
        with pytest.raises(ValueError, match=RAW_TARGET):
            model.fit(SOURCE, Y, ours__X_target=TARGET)
    with pytest.raises(ValueError, match=RAW_TARGET):
        Pipeline([steps[0], ("in", Pipeline(steps[1:]))]).fit(SOURCE, Y, in__ours__X_target=TARGET)


@pytest.mark.parametrize(
    "later",
    [KNeighborsClassifier(), SelectKBest(k=1), make_pipeline(PCA(), KNeighborsClassifier())],
)
def test_marks_ahead_of_a_step_that_learns_from_y_are_refused(later, routing):
    pipe = Pipeline([("ours", TCA(2)), ("later", later)])
    with pytest.raises(ValueError, match=r"its step 'later' on the y .*AdaptationPipeline"):
        pipe.fit(X, FILLED, **{"sample_domain" if routing else "ours__sample_domain": MARKS})


def test_marks_that_mislead_no_step_are_let_through():
    projected = make_pipeline(TCA(2), PCA()).fit_transform(X, FILLED, tca__sample_domain=MARKS)
    assert_close(projected, PCA().fit_transform(TCA(2).fit_transform(X, sample_domain=MARKS)))
    pipe = make_pipeline(StandardScaler(), small(SDLKClassifier))
    assert pipe.fit(X, FILLED, sdlkclassifier__sample_domain=MARKS).score(TARGET, Y_TARGET) > 0.9


@pytest.mark.parametrize("first", ["passthrough", None, StandardScaler()])
def test_a_target_that_has_passed_through_the_earlier_steps_is_let_through(first):
    steps = [("first", first), ("ours", TCA(2))]
    expected = AdaptationPipeline(steps).fit(SOURCE, Y, X_target=TARGET).transform(TARGET)
    carried = ["X_target"] if isinstance(first, StandardScaler) else None
    with sklearn.config_context(enable_metadata_routing=True):
        pipe = Pipeline(steps, transform_input=carried).fit(SOURCE, Y, X_target=TARGET)
        assert_close(pipe.transform(TARGET), expected)


class Halves(TransformerMixin, BaseEstimator):
    """A user's step, which makes its own target."""

    def fit(self, X, y=None):
        self.inner_ = TCA(2).fit(X[::2], X_target=X[1::2])
        return self

    def transform(self, X):
        return self.inner_.transform(X)


def test_a_steps_own_code_is_let_through():
    expected = Halves().fit_transform(StandardScaler().fit_transform(SOURCE))
    assert_close(make_pipeline(StandardScaler(), Halves()).fit_transform(SOURCE), expected)
