import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import oarlock as paddle

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OARLOCK_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def dygraph_afterwards():
    yield
    paddle.disable_static()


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
