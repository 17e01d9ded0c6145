"""Type aliases shared by the package."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A NumPy array, a SciPy sparse matrix or a Dask array: they share no base class.
Matrix: TypeAlias = Any
# An argument that has not been read yet: an array, a list, or a frame of any library.
Input: TypeAlias = Any
# The labels of a frame's columns.
Names: TypeAlias = list[Hashable]
Seed: TypeAlias = int | np.random.RandomState | None
