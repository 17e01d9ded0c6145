"""Our estimators in skada's pipelines, on its data sets."""

import numpy as np
import pytest
import sklearn
from helpers import domains, every_subspace, small
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from sdlk import make_adaptation_pipeline

with sklearn.config_context():
    skada = pytest.importorskip("skada")
    datasets = pytest.importorskip("skada.datasets")


@every_subspace
def test_make_da_pipeline_equals_our_own(cls):
    X, y, marks = datasets.make_shifted_datasets(8, 7, noise=0.2, random_state=0)
    y = np.where(marks < 0, -1, y)
    steps = small(cls, n_components=2), KNeighborsClassifier()
    ours = make_adaptation_pipeline(*sklearn.clone(steps)).fit(X, y, sample_domain=marks)
    with sklearn.config_context(enable_metadata_routing=True):
        theirs = skada.make_da_pipeline(*steps).fit(X, y, sample_domain=marks)
        found = theirs.predict_proba(X[marks < 0], sample_domain=marks[marks < 0])
    assert np.allclose(found, ours.predict_proba(X[marks < 0]))


@pytest.mark.parametrize("name", ["CORALAdapter", "PerDomain"])
def test_skadas_own_steps_are_refused_by_name(name):
    step = skada.PerDomain(StandardScaler()) if name == "PerDomain" else skada.CORALAdapter()
    source, y, target, _ = domains()
    with pytest.raises(ValueError, match=f"skada's {name} needs the rows of all domains"):
        make_adaptation_pipeline(step, KNeighborsClassifier()).fit(source, y, X_target=target)
