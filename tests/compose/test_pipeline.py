"""make_adaptation_pipeline has neither of the plain Pipeline's traps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, small
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import DBSCAN, KMeans
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from sdlk import (
    SDLKTCA,
    SSTCA,
    TCA,
    AdaptationPipeline,
    DomainScaler,
    Pooled,
    make_adaptation_pipeline,
)

pytestmark = pytest.mark.usefixtures("routing")

SOURCE, Y, TARGET, _ = domains()
SOURCE, TARGET = 100 * SOURCE, 100 * TARGET
X, MARKS = np.vstack([TARGET, SOURCE]), np.repeat([-1, 1], [36, 45])
Y_ALL = np.r_[np.full(36, np.nan), Y]


def by_hand(rows):
    scaler = StandardScaler().fit(SOURCE)
    step = SSTCA(3).fit(scaler.transform(SOURCE), Y, X_target=scaler.transform(TARGET))
    return step.transform(scaler.transform(rows))


BUILDERS = {
    "flat": lambda: make_adaptation_pipeline(StandardScaler(), SSTCA(3)),
    "passthrough": lambda: make_adaptation_pipeline(
        "passthrough", StandardScaler(), None, SSTCA(3), "passthrough"
    ),
    "slice": lambda: make_adaptation_pipeline(StandardScaler(), SSTCA(3), KMeans())[:-1],
    "nested": lambda: make_adaptation_pipeline(
        make_adaptation_pipeline(StandardScaler()),
        make_adaptation_pipeline(SSTCA(3)),
        "passthrough",
    ),
    "nested plain": lambda: make_adaptation_pipeline(make_pipeline(StandardScaler(), SSTCA(3))),
}


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("kind", BUILDERS)
def test_equals_the_steps_taken_by_hand(kind, cached, tmp_path):
    pipe = BUILDERS[kind]().set_params(memory=str(tmp_path) if cached else None)
    assert isinstance(pipe, Pipeline)
    assert_close(clone(pipe).fit_transform(SOURCE, Y, X_target=TARGET), by_hand(SOURCE))
    assert_close(clone(pipe).fit_transform(X, Y_ALL, sample_domain=MARKS), by_hand(X))
    pipe.fit(SOURCE, Y, X_target=TARGET)
    assert_close(pickle.loads(pickle.dumps(pipe)).transform(TARGET), by_hand(TARGET))


def test_memory_tells_targets_apart(tmp_path):
    pipe = make_adaptation_pipeline(StandardScaler(), SSTCA(3), "passthrough", memory=tmp_path)
    pipe.fit(SOURCE, Y, X_target=TARGET + 50)
    assert_close(pipe.fit(SOURCE, Y, X_target=TARGET).transform(TARGET), by_hand(TARGET))
    assert len(list(tmp_path.rglob("output.pkl"))) == 4


@pytest.mark.parametrize(
    "container", [np.asarray, pd.DataFrame, sparse.coo_matrix, np.ndarray.tolist]
)
@pytest.mark.parametrize("y", [Y_ALL, [None] * 36 + Y.tolist(), [np.nan] * 36 + list("abc" * 15)])
def test_last_step_never_sees_target_rows(container, y):
    pipe = make_adaptation_pipeline(MaxAbsScaler(), TCA(3), KNeighborsClassifier())
    pipe.fit(container(X), y, sample_domain=MARKS)
    assert (pipe[-1].n_samples_fit_, len(pipe.classes_)) == (45, 3)


def test_other_fit_arguments_follow_the_source_rows(routing):
    weights, last = np.linspace(0.1, 3, len(X)), LogisticRegression()
    steps = [StandardScaler(), SSTCA(3), last]
    if routing:
        last.set_fit_request(sample_weight=True)
        steps[0].set_fit_request(sample_weight=False)
    key = "sample_weight" if routing else "logisticregression__sample_weight"
    make_adaptation_pipeline(*steps).fit(X, Y_ALL, sample_domain=MARKS, **{key: weights})
    expected = LogisticRegression().fit(by_hand(SOURCE), Y, sample_weight=weights[36:])
    assert_close(last.coef_, expected.coef_, 1e-5)


def test_fit_predict():
    pipe = make_adaptation_pipeline(StandardScaler(), SSTCA(3), KMeans(3, random_state=0))
    expected = KMeans(3, random_state=0).fit(by_hand(SOURCE)).predict(by_hand(X))
    assert np.array_equal(pipe.fit_predict(SOURCE, Y, X_target=TARGET), expected[36:])
    assert np.array_equal(pipe.fit_predict(X, Y_ALL, sample_domain=MARKS), expected)
    with pytest.raises(ValueError, match="has no predict"):
        make_adaptation_pipeline(TCA(3), DBSCAN()).fit_predict(X, sample_domain=MARKS)


def test_target_columns_in_another_order():
    source, target = (pd.DataFrame(rows, columns=list("abcdef")) for rows in (SOURCE, TARGET))
    pipe = make_adaptation_pipeline(StandardScaler(), SSTCA(3)).set_output(transform="pandas")
    pipe.fit(source, Y, X_target=target.iloc[:, ::-1])
    assert_close(pipe.transform(target), by_hand(TARGET))
    with pytest.raises(ValueError, match="same order"):
        pipe.transform(target.iloc[:, ::-1])


def test_raw_text():
    source, target = ["good film", "bad film", "good plot", "bad plot"], ["good book", "bad book"]
    pipe = make_adaptation_pipeline(TfidfVectorizer(), small(SDLKTCA), KNeighborsClassifier(1))
    assert pipe.fit(source, [1, 0, 1, 0], X_target=target).predict(target).tolist() == [1, 0]


def test_a_step_that_would_hide_the_target_is_refused():
    pipe = make_adaptation_pipeline(make_column_transformer((TCA(2), [0, 1, 2])), KMeans(2))
    with pytest.raises(ValueError, match="ColumnTransformer cannot hand the target to the TCA"):
        pipe.fit(SOURCE, Y, X_target=TARGET)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_target": TARGET, "sample_domain": MARKS[:45]}, "not both"),
        ({"tca__X_target": TARGET}, "to the pipeline itself"),
        ({"X_target": TARGET.T}, "transposed"),
        ({"X_target": TARGET[:0]}, "X_target is empty"),
        ({"sample_domain": MARKS}, "sample_domain has shape"),
        ({"X_targt": TARGET}, "X_targt"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_adaptation_pipeline(StandardScaler(), TCA(3)).fit(SOURCE, Y, **arguments)


def test_inside_a_plain_pipeline(routing):
    pipe = Pipeline([("inner", BUILDERS["flat"]()), ("knn", KNeighborsClassifier())])
    pipe.fit(SOURCE, Y, **{"X_target" if routing else "inner__X_target": TARGET})
    assert_close(pipe[0].transform(TARGET), by_hand(TARGET))


class Validated(BaseEstimator):
    def fit(self, X, y, X_val=None):
        self.X_val_ = X_val
        return self


@pytest.mark.parametrize("X_val", [TARGET, X, (TARGET, SOURCE)], ids=["one", "as long", "two"])
def test_a_validation_set_is_transformed(routing, X_val):
    last = Validated().set_fit_request(X_val=True) if routing else Validated()
    pipe = make_adaptation_pipeline(StandardScaler(), "passthrough", SSTCA(3), last)
    # The default from scikit-learn 1.10 on.
    pipe.set_params(transform_input=pipe.transform_input or ["X_val"])
    pipe.fit(X, Y_ALL, sample_domain=MARKS, **{"X_val" if routing else "validated__X_val": X_val})
    assert_close(np.vstack(last.X_val_), by_hand(np.vstack(X_val)))


def test_callbacks_are_refused():
    with pytest.raises(AttributeError, match="does not support set_callbacks"):
        make_adaptation_pipeline(TCA(3)).set_callbacks()


@pytest.mark.parametrize("owner", ["step", "adaptation pipeline", "plain pipeline"])
def test_memory_never_serves_what_another_sdlk_computed(owner, tmp_path, monkeypatch, routing):
    step = small(SDLKTCA, memory=tmp_path if owner == "step" else None)
    build = make_pipeline if owner == "plain pipeline" else make_adaptation_pipeline
    pipe = build(step, KNeighborsClassifier(), memory=None if owner == "step" else str(tmp_path))
    key = "sdlktca__X_target" if build is make_pipeline and not routing else "X_target"

    def count_results():
        clone(pipe).fit(SOURCE, Y, **{key: TARGET})
        return len(list(tmp_path.rglob("output.pkl")))

    first = count_results()
    assert count_results() == first > 0
    monkeypatch.setattr("sdlk.__version__", "99")
    assert count_results() == 2 * first


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_a_pooled_step_keeps_the_targets_own_words(container):
    source, target = (
        container(["good film", "bad film"]),
        container(["good book", "bad book", "a book"]),
    )
    pipe = make_adaptation_pipeline(Pooled(TfidfVectorizer()), KNeighborsClassifier(1))
    pipe.fit(source, [1, 0], X_target=target)
    assert pipe[0].get_feature_names_out().tolist() == ["bad", "book", "film", "good"]
    assert (pipe[-1].n_samples_fit_, pipe.predict(target)[:2].tolist()) == (2, [1, 0])


def test_masked_rows_are_refused_at_predict_too():
    pipe = make_adaptation_pipeline(StandardScaler(), TCA(3), KNeighborsClassifier())
    with pytest.raises(ValueError, match="X has masked"):
        pipe.fit(SOURCE, Y, X_target=TARGET).predict(np.ma.masked_less(TARGET, 0))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.slow
def test_a_cached_search_equals_a_plain_one_and_predictions_add_nothing(tmp_path, container):
    def search(memory):
        pipe = make_adaptation_pipeline(small(SDLKTCA, memory=memory), LogisticRegression())
        grid = {"sdlktca__mu": [10, 1000], "sdlktca__eta": [0.5, 2]}
        model = GridSearchCV(pipe, grid, scoring="neg_log_loss", cv=3)
        return model.fit(container(SOURCE), Y, X_target=container(TARGET))

    cached, plain = search(tmp_path), search(None)
    assert_close(*(each.cv_results_["mean_test_score"] for each in (cached, plain)), 1e-9)
    stored = set(tmp_path.rglob("output.pkl"))
    assert_close(cached.predict_proba(TARGET), plain.predict_proba(TARGET), 1e-9)
    assert stored
    assert set(tmp_path.rglob("output.pkl")) == stored


class BareMemory:
    """The least that scikit-learn's check_memory accepts."""

    def cache(self, function):
        return function


@pytest.mark.parametrize("owner", ["step", "pipeline"])
def test_a_memory_needs_only_a_plain_cache_method(owner):
    def predict(step=None, pipeline=None):
        steps = small(SDLKTCA, memory=step), LogisticRegression()
        pipe = make_adaptation_pipeline(*steps, memory=pipeline)
        return pipe.fit(SOURCE, Y, X_target=TARGET).predict_proba(TARGET)

    assert_close(predict(**{owner: BareMemory()}), predict())


def test_a_refit_that_fails_leaves_the_pipeline_unfitted():
    source, y, target, _ = domains()
    pipe = make_adaptation_pipeline(StandardScaler(), TCA(3), KNeighborsClassifier(1))
    expected = pipe.fit(source, y, X_target=target).predict(target)
    with pytest.raises(ValueError, match="whiten"):
        pipe.set_params(tca__whiten=-1).fit(3 * source + 9, y, X_target=target)
    for part, method in ((pipe, "predict"), (pipe[:1], "transform")):
        with pytest.raises(NotFittedError):
            getattr(part, method)(target)
    pipe.set_params(tca__whiten=0.5).fit(source, y, X_target=target)
    assert np.array_equal(pipe.predict(target), expected)


@pytest.mark.parametrize("step", [TCA(3), DomainScaler()], ids=["TCA", "DomainScaler"])
def test_a_frozen_step_acts_as_it_did_when_it_was_fitted(step):
    source, y, target, _ = domains()
    frozen = FrozenEstimator(clone(step).fit(source, y, X_target=target))
    found, expected = (
        make_adaptation_pipeline(first, LogisticRegression())
        .fit(source, y, X_target=target)
        .predict_proba(target)
        for first in (frozen, step)
    )
    assert_close(found, expected, 1e-6)


def test_the_class_has_pipelines_constructor():
    steps = [("scale", StandardScaler()), ("adapt", TCA(3)), ("knn", KNeighborsClassifier())]
    named, made = AdaptationPipeline(steps), make_adaptation_pipeline(*dict(steps).values())
    assert type(made) is AdaptationPipeline
    assert named.get_params(deep=False) == Pipeline(steps).get_params(deep=False)
    found = [clone(each).fit(SOURCE, Y, X_target=TARGET).predict(TARGET) for each in (named, made)]
    assert np.array_equal(*found)
