"""skops stores a fitted model without pickle."""

import pytest
from helpers import assert_close, domains, small
from make_fixtures import answer
from sklearn.neighbors import KNeighborsClassifier

import sdlk

SOURCE, Y, TARGET, _ = domains()
MODELS = [small(cls) for cls in (sdlk.SDLKTCA, sdlk.SDLKClassifier, sdlk.SDLKRegressor)]
MODELS += [
    sdlk.DomainScaler(),
    sdlk.BatchCorrector(),
    sdlk.make_adaptation_pipeline(sdlk.TCA(3), KNeighborsClassifier()),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_model_comes_back_whole(model):
    io = pytest.importorskip("skops.io")
    stored = io.dumps(model.fit(SOURCE, Y, X_target=TARGET))
    loaded = io.loads(stored, trusted=io.get_untrusted_types(data=stored))
    assert_close(answer(loaded, TARGET), answer(model, TARGET))
