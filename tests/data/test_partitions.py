"""The function that Dask's workers apply to each block of rows."""

import threading

import numpy as np
import pytest

from sdlk._data.rows import Partitions

da = pytest.importorskip("dask.array")
cloudpickle = pytest.importorskip("cloudpickle")


class Doubling:
    """Once it has been called, it cannot be pickled, as if a call were filling its caches."""

    def __call__(self, block):
        self.lock = threading.Lock()
        return 2 * block


def test_a_worker_can_hand_on_a_function_that_it_has_called():
    X = np.arange(12.0).reshape(6, 2)
    [task, _] = Partitions.of(da.from_array(X, chunks=3)).apply(Doubling())
    for _ in range(3):
        task = cloudpickle.loads(cloudpickle.dumps(task))
        np.testing.assert_array_equal(task.compute(scheduler="sync"), 2 * X[:3])


def test_on_one_machine_a_function_is_never_pickled():
    function, X = Doubling(), np.arange(12.0).reshape(6, 2)
    function(X)
    lazy = Partitions.of(da.from_array(X, chunks=3)).to_array(function, 2, float)
    np.testing.assert_array_equal(lazy.compute(scheduler="threads"), 2 * X)
