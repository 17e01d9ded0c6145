"""Each term of the ensemble, by the behaviour that it exists for."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_close, domains, small
from scipy.spatial.distance import cdist
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from tasks import task_of

from sdlk import SDLKTCA, SDLKClassifier, SDLKRegressor, make_adaptation_pipeline
from sdlk._data.labels import read_labels
from sdlk._ensemble import ensemble, members
from sdlk._ensemble.ensemble import AdaptiveEnsemble
from sdlk._ensemble.settings import assuming
from sdlk._ensemble.shift import measure_shift
from sdlk._ensemble.target_labels import stack_members
from sdlk._ensemble.weights import Constants, discount, find_traits, load_constants
from sdlk._ops.gaussian import mix
from sdlk._shift.distance import log_chamfer_distance
from sdlk._shift.drift import median_unexplained_difference
from sdlk._shift.two_sample import TwoSampleTest

SOURCE, Y, TARGET, Y_TARGET = domains(120, 90, seed=6)
# No one map undoes this, so the vote stays open.
BENT = TARGET + 2 * (Y_TARGET == 0)[:, None]


ASSUMPTIONS = [assuming(drift=False), assuming(drift=False, label_shift=True), assuming(drift=True)]


class NaiveBayes(members.Member):
    """The member that CONTRIBUTING.rst describes."""

    name = "naive Bayes"
    assumes = frozenset()

    def fit(self, task, shift):
        model = GaussianNB().fit(task.sample.source, task.sample.y.values)
        self.steps_ = task.clip, task.scaling, model.predict_proba
        self.predictions_ = model.predict_proba(task.sample.target)
        return self


def test_a_new_member_needs_only_its_class_and_its_line(monkeypatch):
    before = small(SDLKClassifier).fit(SOURCE, Y, X_target=BENT)
    monkeypatch.setattr(
        ensemble, "class_members", lambda task: [*members.class_members(task), NaiveBayes()]
    )
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=BENT)
    assert "naive Bayes" in model.report().members
    assert np.abs(model.predict_proba(BENT) - before.predict_proba(BENT)).max() > 1e-3
    assert_close(model.predict_proba(BENT), model.label_distributions_)


def test_a_log_weight_is_the_sum_of_slopes_times_clipped_statistics():
    slopes = {"bias": {"adapts": -1.0}, "distance": {"drift": 0.5}}
    constants, prior = Constants({"distance": (1, 2)}, slopes), np.exp([0, 2, 0])
    weights = constants.weigh(ASSUMPTIONS, {"distance": 99}, prior)
    assert_close(np.log(weights / weights[0]), [0, -1 + 2, -1 + 0.5 * 2.5])
    assert_close(discount(np.array([0.2, 0.8]), 0.25), [0.8, 0.2])


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])
def test_with_no_shift_the_own_model_answers_alone(cls):
    X, y = domains(240, seed=6)[:2]
    report = small(cls).fit(X[:120], y[:120], X_target=X[120:]).report()
    assert report.members == ("unadapted",)
    assert report.shift_kind == "none"


def test_the_vote_follows_the_kind_of_shift():
    X, y = domains(600, n_features=8, seed=6)[:2]
    drifted, thinned = (
        small(SDLKClassifier).fit(X[:150], y[:150], X_target=target).report()
        for target in (X[150:] + 8, X[150:][y[150:] > 0])
    )
    assert drifted.scaled_weight > 0.8 > 0.3 > thinned.scaled_weight


@pytest.mark.parametrize("slopes", [{"bias": {"kernal": 1.0}}, {"varity": {"kernel": 1.0}}])
def test_an_unknown_statistic_or_trait_is_an_error(slopes):
    with pytest.raises(KeyError):
        Constants({"variety": (0, 1)}, slopes).weigh(ASSUMPTIONS, {"variety": 1}, np.ones(3))


@pytest.mark.parametrize("kind", ["classes", "teacher", "numbers"])
def test_the_shipped_constants_have_only_known_keys(kind):
    constants = load_constants(kind)
    model = small(SDLKRegressor if kind == "numbers" else SDLKClassifier)
    known = measure_shift(task_of(model, SOURCE, Y, TARGET)).statistics
    assert set(constants.scales) <= set(known)
    assert {*constants.slopes, *constants.log_temperature} <= {*known, "bias", "kernel weight"}
    assert {trait for slopes in constants.slopes.values() for trait in slopes} <= set(
        find_traits(ASSUMPTIONS)
    )


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])
def test_the_members_and_their_weights_make_the_prediction(cls):
    model = small(cls).fit(SOURCE, Y, X_target={"a": BENT, "b": TARGET + 9})
    assert len(model.estimators_) == len(model.weights_) == 2
    for site, alone, weights in zip("ab", model.estimators_, model.weights_, strict=True):
        rows = BENT if site == "a" else TARGET + 9
        assert list(alone) == list(weights) and sum(weights.values()) == pytest.approx(1)
        assert set(alone) <= set(model.report(site).members) and len(alone) > 1
        method = "predict_proba" if cls is SDLKClassifier else "predict"
        mean = sum(weights[name] * getattr(alone[name], method)(rows) for name in alone)
        expected = model.predict(rows, sample_domain=site)
        assert_close(mean.argmax(axis=1) if cls is SDLKClassifier else mean, expected)
        with pytest.raises(ValueError, match="whole ensemble"):
            next(iter(alone.values())).report()


def test_the_scaled_kernel_for_the_same_shares_serves_only_where_those_are_stated():
    auto, same = (
        small(SDLKClassifier, class_shares=shares).fit(SOURCE, Y, X_target=TARGET).report().members
        for shares in ("auto", "same")
    )
    assert "scaled kernel" in set(same) - set(auto)


def test_ordered_classes_survive_a_huge_offset():
    y = np.arange(180) % 3
    source, target = np.random.default_rng(4).normal(size=(2, 180, 4)) + 2.5 * y[:, None]
    assert SDLKClassifier().fit(source, y, X_target=target - 30).score(target - 30, y) > 0.93


@pytest.mark.parametrize("cls", [SDLKClassifier, SDLKRegressor])
def test_columns_that_are_constant_in_the_target_are_left_out(cls):
    source, target = SOURCE + 20, (TARGET + 20) * [0, 1, 1, 0, 1, 1]
    with pytest.warns(UserWarning, match=r"columns \[0, 3\] .* left out"):
        model = small(cls).fit(source, Y, X_target=target)
    kept = [1, 2, 4, 5]
    without = small(cls).fit(source[:, kept], Y, X_target=target[:, kept])
    assert model.score(target, Y_TARGET) > without.score(target[:, kept], Y_TARGET) - 0.05
    assert any("constant or missing" in note for note in model.report().notes)


def test_a_class_that_one_site_labels_has_no_probability_at_the_others():
    targets, known = {"a": TARGET[:45], "b": TARGET[45:]}, {"a": [7, 7] + [None] * 43}
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=targets, y_target=known)
    found = model.predict_proba(TARGET[45:], sample_domain="b")
    assert_close(found.sum(axis=1), np.ones(45))
    assert found[:, -1].max() < 0.05


def test_labelled_rows_hand_the_vote_to_the_member_that_predicts_them():
    likelihoods = np.repeat([[0.1], [0.9], [0.1]], 30, axis=1)
    assert stack_members(np.array([0.4, 0.2, 0.4]), likelihoods)[1] > 0.85
    assert_close(stack_members(np.array([0.4, 0.2, 0.4]), np.ones((3, 9))), [0.4, 0.2, 0.4])


def test_labelled_rows_are_no_evidence_of_the_shares():
    y, other = np.arange(200) % 2, np.arange(300) % 2
    X, target = (
        np.random.default_rng(len(v)).normal(0.4 * v[:, None], size=(len(v), 4)) for v in (y, other)
    )
    known = np.where((other == 1) & (np.arange(300) < 30), 1, np.nan)
    model = small(SDLKClassifier).fit(X, y, X_target=target, y_target=known)
    assert model.predict_proba(target)[:, 1].mean() == pytest.approx(0.5, abs=0.05)


def test_a_mixtures_variance_holds_the_members_disagreement():
    votes = [
        (np.full((1, 1), mean), np.full((1, 1), variance)) for mean, variance in [(0, 1), (4, 3)]
    ]
    mean, variance = mix(votes, np.array([0.75, 0.25]), 0.0, np.array([0.75, 0.25]))
    assert (mean.item(), variance.item()) == pytest.approx((1, 0.75 * (1 + 1) + 0.25 * (3 + 9)))


def test_a_few_far_rows_do_not_make_a_drift_certain():
    source, y, target, _ = domains(90, 90, 20)
    labels, moved = read_labels(y), source + 30 * (np.arange(90) % 4 == 0)[:, None]
    assert median_unexplained_difference(source, moved, labels) < 1
    assert median_unexplained_difference(source, target + 30, labels) > 2


def test_where_class_shares_explain_the_shift_the_own_model_has_most_of_the_vote():
    X, y, _, _ = domains(600)
    target = X[300:][(y[300:] == 0) | (np.arange(300) % 10 == 1)]
    report = small(SDLKClassifier).fit(X[:300], y[:300], X_target=target).report()
    assert report.members[:2] == ("unadapted", "baseline, label shift")
    assert report.weights[:2].sum() > 0.5


def evidence_of(source, y, target, y_target=None):
    task = task_of(small(SDLKClassifier), source, y, target, y_target)
    return AdaptiveEnsemble().fit(task).evidence_


def test_the_statistics_have_the_signs_that_their_names_say():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    # One column of thirty tells the class.
    source, target = rng.normal(size=(2, 300, 30)) + 3 * (y[:, None] - 0.5) * (np.arange(30) == 0)
    blurred = evidence_of(source, y, target * np.where(np.arange(30) == 0, 0.2, 1)).statistics
    assert blurred["fall in confidence"] > 0.1
    assert blurred["skill"] > 0.7 and blurred["balance"] == pytest.approx(1)
    drifted, thinned = (evidence_of(source, y, Z).statistics for Z in (target + 2, target[y == 0]))
    assert drifted["gain from map"] > 1 > 0 > thinned["gain from map"]
    assert drifted["undone by map"] > 0.6 and thinned["undone by map"] == 0
    assert thinned["label shift"] > 0.1 > drifted["label shift"]


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("seed", range(3))
def test_a_test_with_no_power_is_no_evidence_of_label_shift(seed):
    """One picture a person: some mix of the people has the brighter target's mean."""
    rng, people = np.random.default_rng(seed), np.arange(60)
    patterns = rng.normal(size=(20, 50)) / np.arange(1, 21)[:, None] ** 0.7
    faces = rng.normal(size=(60, 20))
    source, target = (faces + 0.3 * rng.normal(size=(2, 60, 20))) @ patterns
    target += 1.5 * patterns[0] + patterns[1]
    assert evidence_of(source, people, target).statistics["label shift"] == 0
    step = make_adaptation_pipeline(SDLKTCA(), KNeighborsClassifier(1))
    for model in (SDLKClassifier(), step):
        assert model.fit(source, people, X_target=target).score(target, people) > 0.85


def test_the_chamfer_distance_is_its_formula():
    squares = cdist(SOURCE, TARGET, "sqeuclidean") + 1e-6
    expected = np.log(squares.min(axis=0)).mean() + np.log(squares.min(axis=1)).mean()
    assert log_chamfer_distance(SOURCE + 1e4, TARGET + 1e4) == pytest.approx(expected)


def test_a_kernel_of_little_weight_is_not_fitted_and_would_not_have_counted():
    X, y, _, _ = domains(600)
    task = task_of(small(SDLKClassifier), X[:300], y[:300], X[300:] + 9)
    quick, whole = (AdaptiveEnsemble(fits_all=each).fit(task) for each in (False, True))
    assert len(quick.members_) < len(whole.members_) == 5
    assert_close(quick.predictions_, whole.predictions_)


def test_a_shift_that_only_the_own_models_confidence_shows_is_evidence():
    rng, y = np.random.default_rng(1), np.arange(300) % 2
    source, target = rng.normal(size=(2, 300, 100))
    source[:, 0] = 2 * y - 1 + 0.1 * source[:, 0]
    report = small(SDLKClassifier).fit(source, y, X_target=target).report()
    assert len(report.members) > 1


def votes_of(source, y, target):
    [alone] = small(SDLKClassifier).fit(source, y, X_target=target).estimators_
    return {name: member.predict_proba(target) for name, member in alone.items()}


def test_the_own_model_for_other_shares_leans_toward_the_commoner_class():
    rng, y, z = np.random.default_rng(0), np.arange(300) % 2, 1 * (np.arange(300) % 10 > 0)
    source, target = (rng.normal(labels[:, None], size=(300, 2)) for labels in (y, z))
    votes = votes_of(source, y, target)
    assert votes["baseline, label shift"][:, 1].mean() > votes["unadapted"][:, 1].mean() + 0.05


def test_the_mapped_member_undoes_an_offset_and_a_gain_exactly():
    model = small(SDLKClassifier).fit(SOURCE, Y, X_target=3 * SOURCE + 5)
    expected = model.predict_proba(SOURCE, sample_domain="source")
    assert_close(votes_of(SOURCE, Y, 3 * SOURCE + 5)["baseline, target mapped"], expected, 0.05)


def test_the_process_shrinks_the_direction_of_the_offset_and_no_other():
    reduction = SimpleNamespace(base_map=lambda X: X, base_features=np.array([[1.0, 1], [-1, -1]]))
    matrix = members._distrust_offset(np.array([[0.0, 0], [3, 0]]), 2, reduction)
    assert matrix[0, 0] < 0.05
    assert_close(matrix[:, 1], [0, 1])


def test_a_member_gains_nothing_by_favouring_the_class_that_was_labelled():
    known = np.where((Y_TARGET == 1) & (np.arange(90) < 18), 1, np.nan)
    assert_close(evidence_of(SOURCE, Y, BENT, known).likelihoods, np.ones((5, 6)))


def test_a_gap_where_the_source_hardly_varies_is_a_shift(monkeypatch):
    rng = np.random.default_rng(0)
    latent, loadings = rng.normal(size=(90, 3)), rng.normal(size=(3, 40))
    X = latent @ loadings + 0.001 * rng.normal(size=(90, 40))
    target = X[50:] + 0.01 * rng.normal(size=40)

    def count_members():
        return len(SDLKRegressor().fit(X[:50], latent[:50, 0], X_target=target).report().members)

    assert count_members() > 1
    monkeypatch.setattr(TwoSampleTest, "_classifier_p_value", lambda *_: 1.0)
    assert count_members() == 1
