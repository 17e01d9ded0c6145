"""y_target is read as y is, or the fit says why it may not have been."""

import numpy as np
import pyarrow as pa
import pytest
from helpers import assert_close, domains, small
from sklearn.neighbors import KNeighborsClassifier

from sdlk import SDLKTCA, SDLKClassifier, make_adaptation_pipeline

SOURCE, Y, TARGET, Y_TARGET = domains(90, 60, seed=4)
NAMES = np.array(["a", "b", "c"])
FEW = [*NAMES[Y_TARGET[:6]].tolist(), *[None] * 54]


def probabilities(y, y_target, source=SOURCE, target=TARGET):
    model = small(SDLKClassifier).fit(source, y, X_target=target, y_target=y_target)
    return model.label_distributions_


def test_arrow_nulls_are_blanks():
    expected = probabilities(NAMES[Y], FEW)
    for y_target in (pa.array(FEW), pa.chunked_array([pa.array(FEW).dictionary_encode()])):
        assert_close(probabilities(NAMES[Y], y_target), expected)
    with pytest.raises(ValueError, match="y has missing"):
        probabilities(pa.chunked_array([pa.array([None, *NAMES[Y[1:]]]).dictionary_encode()]), None)


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_numpys_string_type():
    text = np.dtypes.StringDType(na_object=None)
    y, y_target = NAMES[Y].astype(text), np.array(FEW, text)
    assert_close(probabilities(y, y_target), probabilities(NAMES[Y], FEW))
    pipe = make_adaptation_pipeline(small(SDLKTCA), KNeighborsClassifier())
    assert pipe.fit(SOURCE, y, X_target=TARGET).score(TARGET, NAMES[Y_TARGET]) > 0.9
    model = small(SDLKClassifier).fit(
        SOURCE, y, X_target=TARGET, sample_domain=y[::-1].repeat(3)[:90]
    )
    assert model.score(TARGET, NAMES[Y_TARGET].astype(text)) > 0.9
