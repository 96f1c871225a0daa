import os
import signal

import numpy as np
import ptxas
import pytest
from hypothesis import HealthCheck, settings

import oarlock as paddle

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="use hardware, and not the emulator")
    parser.addoption("--thorough", action="store_true", help="also run the slow repetitions")


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    os.environ["OARLOCK_GPU"] = "" if config.getoption("--real-gpu") else "emulate"


def _is_slow(item):
    parameters = getattr(item, "callspec", None) and item.callspec.params or {}
    marks = item.iter_markers("thorough")
    return any(mark.kwargs.items() <= parameters.items() for mark in marks)


def pytest_collection_modifyitems(config, items):
    if not (config.getoption("--thorough") or config.getoption("--real-gpu")):
        config.hook.pytest_deselected(items=list(filter(_is_slow, items)))
        items[:] = [item for item in items if not _is_slow(item)]


def pytest_terminal_summary(terminalreporter):
    if not ptxas.IS_PRESENT:
        terminalreporter.write_line("ptxas is not on the PATH, so no PTX was assembled")


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OARLOCK_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def ptxas_accepts_every_kernel(pytestconfig):
    with ptxas.judging(pytestconfig.getoption("--thorough")):
        yield


@pytest.fixture(autouse=True)
def dygraph_afterwards():
    yield
    paddle.disable_static(paddle.CPUPlace())


@pytest.fixture
def gpu():
    return paddle.set_device("gpu")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "gpu" else paddle.CPUPlace()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def program():
    """Static mode, with new default programs and a new scope."""
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with (
        paddle.static.program_guard(main, startup),
        paddle.static.scope_guard(paddle.static.Scope()),
    ):
        yield main
