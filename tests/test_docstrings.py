"""The parameter descriptions that estimators share."""

import inspect
import re

import pytest

import sdlk
from sdlk._docstrings import with_shared_docs


def test_an_unknown_key_is_an_error():
    def documented():
        """Do nothing.

        {random_stat}
        """

    with pytest.raises(KeyError, match="random_stat"):
        with_shared_docs(documented)


@pytest.mark.parametrize("name", sdlk.__all__)
def test_no_key_is_left_unfilled(name):
    item = getattr(sdlk, name)
    for each in (item, *dict(inspect.getmembers(item, inspect.isfunction)).values()):
        assert not re.findall(r"^ *\{\w+\}$", each.__doc__ or "", re.MULTILINE)
