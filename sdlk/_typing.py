"""Type aliases shared by the package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A NumPy array, a SciPy sparse matrix or a Dask array: they share no base class.
Matrix: TypeAlias = Any
