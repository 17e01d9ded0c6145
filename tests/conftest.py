import gc
import os
import socket
from pathlib import Path

import matplotlib
import pytest
import sklearn
from hypothesis import settings

# The tests run in parallel processes, which inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    # A full garbage collection over all that the tests import takes over half a second. joblib's
    # cache warns of a pause that long, and warnings are errors here.
    gc.freeze()


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, request):
    """Fail a test that looks up another machine, even where the network would answer."""
    if request.node.get_closest_marker("hub"):
        if request.config.option.markexpr != "hub":
            pytest.skip("downloads a model: choose it by -m hub")
        return
    look_up = socket.getaddrinfo

    def on_this_machine(host, *arguments, **keywords):
        if host not in (None, "localhost", "127.0.0.1", "::1", socket.gethostname()):
            pytest.fail(f"The test tried to reach {host}.")
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", on_this_machine)


@pytest.fixture(autouse=True)
def routing_off():
    # Importing skada turns routing on for the whole process.
    with sklearn.config_context(enable_metadata_routing=False):
        yield


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request, routing_off):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.fixture
def real_data():
    """Give a function that skips the test unless SDLK_DATA holds these folders."""

    def need(*folders):
        root = os.environ.get("SDLK_DATA")
        for folder in folders:
            if not root or not Path(root, folder).is_dir():
                pytest.skip(f"needs the real data: {folder}/ in the folder that SDLK_DATA names")
        return Path(root)

    return need
