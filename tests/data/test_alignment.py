"""Labels are matched to rows by index, and outputs to each other by name."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, domains, small

from sdlk import SDLKClassifier, SDLKRegressor

SOURCE, Y, TARGET, Y_TARGET = domains()
FRAME = pd.DataFrame(SOURCE, columns=list("abcdef"))
TARGET_FRAME = pd.DataFrame(TARGET, [f"row {n}" for n in range(36)], list("abcdef"))
KNOWN = pd.Series(Y_TARGET, TARGET_FRAME.index).where(np.arange(36) < 6)


def fit(y=Y, target=TARGET_FRAME, known=KNOWN):
    return small(SDLKClassifier).fit(FRAME, y, X_target=target, y_target=known)


def test_target_labels_in_another_order_follow_the_index():
    assert_close(fit(known=KNOWN[::-1]).label_distributions_, fit().label_distributions_)


def test_a_bare_index_beside_a_shuffled_frame_is_refused():
    shuffled = TARGET_FRAME.reset_index(drop=True)[::-1]
    with pytest.raises(ValueError, match="in another order"):
        fit(target=shuffled, known=KNOWN.reset_index(drop=True))


def test_y_in_another_order_is_warned_of():
    with pytest.warns(UserWarning, match="y's index is X's in another order"):
        fit(y=pd.Series(Y)[::-1], known=None)


def test_outputs_are_matched_by_name():
    y, truth = (pd.DataFrame({"fat": X[:, 0], "water": 90 - X[:, 1]}) for X in (SOURCE, TARGET))
    known = truth.where(pd.Series(np.arange(36) < 6), axis=0)
    found, expected = (
        small(SDLKRegressor).fit(SOURCE, y, X_target=TARGET, y_target=each).predict(TARGET)
        for each in (known[["water", "fat"]], known)
    )
    assert_close(found, expected)
